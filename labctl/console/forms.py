"""A protocol's parameters as a form. Each is described by the argument that it is used for."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from labctl.engine.job import load_protocol
from labctl.engine.protocol_file import YamlProtocol
from labctl.engine.schemas import protocol_schema
from labctl.files import yaml

Schema = dict[str, Any]
_BOUNDS = {
    "minimum": "from",
    "exclusiveMinimum": "above",
    "maximum": "up to",
    "exclusiveMaximum": "below",
}
_SEED = {"description": "All the randomness of the run comes from it.", "type": "integer"}
_schema = cache(protocol_schema)


def protocol_form(path: Path) -> dict[str, Any]:
    protocol, _ = load_protocol(path)
    uses: dict[str, tuple[str, list[Schema]]] = {}
    if isinstance(protocol, YamlProtocol):
        for name, where, schemas in _uses(protocol.document.data, [_schema()], ()):
            uses.setdefault(name, (where, schemas))
    uses["seed"] = "", [{**_SEED, "minimum": 0}]
    defaults = {**protocol.parameters, "seed": protocol.parameters.get("seed", 0)}
    return {
        "description": protocol.description,
        "fields": [_field(name, v, *uses.get(name, ("", []))) for name, v in defaults.items()],
    }


def _alternatives(schemas: list[Schema]) -> Iterator[Schema]:
    for schema in schemas:
        yield schema
        if "$ref" in schema:
            yield from _alternatives([_schema()["$defs"][schema["$ref"].rpartition("/")[2]]])
        for key in ("anyOf", "oneOf", "allOf"):
            yield from _alternatives(schema.get(key, []))


def _inside(schemas: list[Schema], key: str | int) -> list[Schema]:
    found = (
        s.get("items", (s.get("prefixItems") or [None])[0])
        if isinstance(key, int)
        else s.get("properties", {}).get(key, s.get("additionalProperties"))
        for s in _alternatives(schemas)
    )
    return [schema for schema in found if isinstance(schema, dict)]


def _uses(value: Any, schemas: list[Schema], at: tuple[str, ...]) -> Iterator[tuple[str, str, Any]]:
    """Each `$name`, with where it stands and the schemas that hold there."""
    if isinstance(value, str) and value.startswith("$"):
        yield value[1:], " > ".join(at), list(_alternatives(schemas))
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from _uses(item, _inside(schemas, n), at)
    elif isinstance(value, dict):
        found = [
            use
            for key, item in value.items()
            if key != "over"
            for use in _uses(item, _inside(schemas, key), () if key == "steps" else (*at, key))
        ]
        yield from found
        # A parameter that lists a sweep's values is described by where those values go.
        over = value.get("over")
        for swept, values in over.items() if isinstance(over, dict) else ():
            if isinstance(values, str):
                yield from ((values[1:], f"sweep of {w}", s) for n, w, s in found if n == swept)


def _field(name: str, default: Any, where: str, schemas: list[Schema]) -> dict[str, Any]:
    def first(key: str) -> Any:
        return next((schema[key] for schema in schemas if key in schema), None)

    hints = ["a whole number"] if any(s.get("type") == "integer" for s in schemas) else []
    hints += [
        f"{word} {first(key):.12g}" for key, word in _BOUNDS.items() if first(key) is not None
    ]
    if first("x-unit"):
        hints.append(f"with a unit, such as {first('examples')[0]}")
    is_switch = isinstance(default, bool)
    return {
        "name": name,
        "default": _as_typed(default),
        "where": where,
        "description": first("description") or "",
        "hint": ", ".join(hints),
        "choices": ["true", "false"] if is_switch else [_as_typed(v) for v in first("enum") or []],
    }


def _as_typed(value: Any) -> str:
    """As it would be written after `--set NAME=`."""
    if isinstance(value, str) and value[:1] not in "[{'\"" and yaml.scalar(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
