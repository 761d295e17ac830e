"""JSON schemas of the bench and protocol files, made from the models that check them."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from labctl import registry
from labctl.bench.config import BenchFile
from labctl.engine.protocol_file import ProtocolFile, Sweep
from labctl.units import show

_DRAFT = "http://json-schema.org/draft-07/schema#"
_PARAMETER = {"type": "string", "pattern": r"^\$"}


def model_schemas(models: list[type[BaseModel]]) -> tuple[list[Any], dict[str, Any]]:
    """A reference to each model, and the definitions that they lead to."""
    modes: list[Any] = [(model, "validation") for model in models]
    references, schema = models_json_schema(modes, schema_generator=_WithUnits)
    return [references[mode] for mode in modes], schema["$defs"]


class _WithUnits(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> Any:
        """A physical default is held in SI units, and shown as it would be typed."""
        result = super().default_schema(schema)
        if "x-unit" in result and isinstance(result.get("default"), int | float):
            unit = result["x-unit"]
            plain = unit not in ("m", "s", "W")
            result["default"] = (
                f"{result['default']:g} {unit}" if plain else show(result["default"], unit)
            )
        return result


def bench_schema() -> dict[str, Any]:
    names = registry.names("drivers")
    configs = [registry.load("drivers", name).Config for name in names]
    (root, *references), definitions = model_schemas([BenchFile, *configs])
    definitions["BenchFile"]["properties"]["devices"]["additionalProperties"] = {
        "required": ["driver"],
        "properties": {"driver": {"enum": names}},
        "allOf": [
            {"if": {"properties": {"driver": {"const": name}}}, "then": reference}
            for name, reference in zip(names, references, strict=True)
        ],
    }
    return {"$schema": _DRAFT, "allOf": [root], "$defs": definitions}


def protocol_schema() -> dict[str, Any]:
    names = registry.names("steps")
    models = [registry.load("steps", name).Args for name in names]
    (root, *references), definitions = model_schemas([ProtocolFile, Sweep, *models])
    step = {
        "type": "object",
        "maxProperties": 1,
        "properties": dict(zip(["sweep", *names], references, strict=True)),
        "additionalProperties": False,
    }
    for name, definition in definitions.items():
        definition = definition.get("anyOf", [definition])[0]
        for key, value in definition.get("properties", {}).items():
            if key == "steps":
                value["items"] = {"anyOf": [step, {"enum": names}]}
            elif name != "ProtocolFile":
                told = {part: value[part] for part in ("description", "default") if part in value}
                definition["properties"][key] = {"anyOf": [value, _PARAMETER], **told}
    definitions["Sweep"]["properties"]["over"] = {"type": ["object", "string"]}
    return {"$schema": _DRAFT, "allOf": [root], "$defs": definitions}
