"""Writes reference.md from the models that check bench and protocol files.

Run `python docs/make_reference.py` after changing one. A test fails while the page is out of date.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from labctl import registry
from labctl.bench.config import BenchFile
from labctl.engine.protocol_file import ProtocolFile, Sweep
from labctl.engine.schemas import model_schemas
from labctl.simulators.settings import Simulation

PAGE = Path(__file__).with_name("reference.md")
_WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "keys"}
_QUANTITIES = {"m": "length", "s": "time", "W": "power", "Hz": "frequency", "deg": "angle"}


def _name(reference: dict[str, str]) -> str:
    return reference["$ref"].rsplit("/", 1)[1]


def _kind(schema: dict[str, Any]) -> str:
    if "$ref" in schema and _name(schema) == "JsonValue":
        return "any"
    if "$ref" in schema:
        return f"[{_name(schema)}](#{_name(schema).lower()})"
    if "x-unit" in schema:
        return _QUANTITIES.get(schema["x-unit"], schema["x-unit"])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        if [option.get("type") for option in options] == ["number", "string"]:
            return "share"
        return " or ".join(dict.fromkeys(_kind(o) for o in options if o.get("type") != "null"))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if "prefixItems" in schema:
        return f"[{', '.join(map(_kind, schema['prefixItems']))}]"
    if schema.get("type") == "array":
        return f"list of {_kind(schema['items'])}" if schema.get("items") else "list"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"{_kind(values)} by name"
    return _WORDS.get(schema.get("type", "any"), schema.get("type", "any"))


def _table(definition: dict[str, Any], skip: frozenset[str] = frozenset()) -> Iterator[str]:
    definition = definition.get("anyOf", [definition])[0]
    if about := definition.get("description"):
        yield f"{about}\n"
    keys = {
        key: value for key, value in definition.get("properties", {}).items() if key not in skip
    }
    if keys:
        yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for key, value in keys.items():
        default = value.get("default")
        shown = default if isinstance(default, str) else json.dumps(default)
        shown = "" if default in (None, "", []) or isinstance(default, dict) else f"`{shown}`"
        meaning = " ".join(value.get("description", "").split()).replace("|", "\\|")
        required = key in definition.get("required", ())
        yield f"| `{key}` | {_kind(value)} | {'required' if required else shown} | {meaning} |"
    yield ""


def _own(group: str) -> dict[str, Any]:
    """A third party's plug-ins are not part of this page."""
    plugins = {name: registry.load(group, name) for name in registry.names(group)}
    return {
        n: p for n, p in plugins.items() if getattr(p, "Args", p).__module__.startswith("labctl.")
    }


def reference() -> str:
    drivers = _own("drivers")
    kinds = {
        d.kind: next(b.Config for b in d.__mro__ if "kind" in vars(b)) for d in drivers.values()
    }
    sections: dict[str, dict[str, type[BaseModel]]] = {
        "Files": {"Bench": BenchFile, "Simulation": Simulation, "Protocol": ProtocolFile},
        "Steps": {"sweep": Sweep, **{name: step.Args for name, step in _own("steps").items()}},
        "Kinds of device": kinds,
        "Drivers": {name: driver.Config for name, driver in drivers.items()},
    }
    models = list(
        dict.fromkeys(model for entries in sections.values() for model in entries.values())
    )
    references, definitions = model_schemas(models)
    names = dict(zip(models, map(_name, references), strict=True))
    lines = ["# Reference\n", "Made from the schemas by `python docs/make_reference.py`.\n"]
    for title, entries in sections.items():
        lines.append(f"## {title}\n")
        for name, model in entries.items():
            lines.append(f"### {name}\n")
            common = frozenset()
            if title == "Drivers":
                kind = drivers[name].kind
                lines.append(f"Has the keys of [{kind}](#{kind}).\n")
                fields = kinds[kind].model_fields
                common = frozenset(
                    k for k in fields if model.model_fields[k].default == fields[k].default
                )
            lines += _table(definitions[names[model]], common)
    lines.append("## Parts\n")
    for name, definition in definitions.items():
        if definition and name not in names.values():
            lines += [f"### {name}\n", *_table(definition)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
