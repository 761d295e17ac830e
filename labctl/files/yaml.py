"""Reads YAML into plain data, with the line of every value.

Only what looks like a JSON number, `true`, `false` or `null` stops being text, so names such as
`no`, `010` and `2024-01-01` stay as they were typed.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.reader import ReaderError

from labctl.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000

Location = tuple[str | int, ...]

_INTEGER = re.compile(r"0|-?[1-9]\d{0,30}")
_DECIMAL = re.compile(r"[-+]?((0|[1-9]\d{0,30})(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
_WINDOWS_PATH = "Put Windows paths in 'single quotes' or none, or write them with /"


class _Decimal(float):
    """A number that remembers its spelling, in case it turns out to be a name such as 1.10."""

    text: str

    def __str__(self) -> str:
        return self.text


def scalar(text: str) -> Any:
    """The value of an unquoted word."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        number = _Decimal(text)
        number.text = text
        return number
    return text


@dataclass
class _Builder:
    name: str
    stream: Iterator[Any]
    lines: dict[Location, int] = field(default_factory=dict)
    anchors: dict[str, tuple[Any, int, int]] = field(default_factory=dict)
    values: int = 0
    deepest: int = 0

    def refuse(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self.name}, line {event.start_mark.line + 1}: {cause}")

    def count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.refuse(event, f"nested more than {MAX_DEPTH} deep")
        if self.values > MAX_VALUES:
            raise self.refuse(event, f"more than {MAX_VALUES:,} values, counting aliases in full")

    def value(self, event: Any, at: Location) -> Any:
        self.lines.setdefault(at, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(event, f"*{event.anchor} names no finished anchor above it")
            result, values, height = self.anchors[event.anchor]
            self.count(event, values, len(at) + height)
            return result
        if event.tag is not None:
            raise self.refuse(event, "YAML tags are not supported. Quote text that starts with !")
        values_before, deepest_before, self.deepest = self.values, self.deepest, 0
        self.count(event, 1, len(at))
        if isinstance(event, events.ScalarEvent):
            result = self.scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            result = []
            while not isinstance(item := next(self.stream), events.SequenceEndEvent):
                result.append(self.value(item, (*at, len(result))))
        else:
            result = self.mapping(at)
        if event.anchor:
            height = self.deepest - len(at)
            self.anchors[event.anchor] = (result, self.values - values_before, height)
        self.deepest = max(self.deepest, deepest_before)
        return result

    def scalar(self, event: Any) -> Any:
        if event.style == '"' and _CONTROL.search(event.value):
            raise self.refuse(event, f"a backslash in double quotes is an escape. {_WINDOWS_PATH}")
        return event.value if event.style else scalar(event.value)

    def mapping(self, at: Location) -> dict[str, Any]:
        result: dict[str, Any] = {}
        merges = False
        while not isinstance(event := next(self.stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self.refuse(event, "a key must be a plain name")
            key = event.value
            merges |= key == "<<" and not event.style
            if key in result:
                first = self.lines[(*at, key)]
                raise self.refuse(event, f"the key {key!r} is repeated (first on line {first})")
            self.lines[(*at, key)] = event.start_mark.line + 1
            result[key] = self.value(next(self.stream), (*at, key))
        merged = result.pop("<<") if merges else []
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self.refuse(event, "<< takes a mapping, or a list of mappings")
            result = source | result
        return result


def parse(content: bytes, name: str) -> tuple[Any, dict[Location, int]]:
    """The data in a YAML file, and the line of each location in it."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: larger than {MAX_BYTES // 1024} KiB, the limit for YAML files")
    stream = _events(content, name)
    builder = _Builder(name, stream)
    data, lines = None, {}
    for event in stream:
        if isinstance(event, events.NodeEvent):
            builder.lines = {}
            if (document := builder.value(event, ())) is None:
                continue
            if data is not None:
                raise builder.refuse(event, "a second document starts here. Remove the ---")
            data, lines = document, builder.lines
    return data, lines


def _events(content: bytes, name: str) -> Iterator[Any]:
    line = 1
    try:
        for event in YAML(typ="safe", pure=True).parse(content):
            line = event.end_mark.line + 1
            yield event
    except ReaderError as error:
        raise InputError(_character_error(name, content, error)) from None
    except YAMLError as error:
        raise InputError(_syntax_error(name, error)) from None
    except (AssertionError, OverflowError, ValueError):
        # The parser has no error of its own for these.
        raise InputError(
            f"{name}, near line {line}: an unknown %YAML version or escape. {_WINDOWS_PATH}"
        ) from None


def _character_error(name: str, content: bytes, error: Any) -> str:
    if error.encoding != "unicode":
        line = content[: error.position].count(b"\n") + 1
        return f"{name}, line {line}: not UTF-8 text. Save the file as UTF-8"
    line = content.decode(errors="replace")[: error.position].count("\n") + 1
    return f"{name}, line {line}: holds the invisible character U+{error.character:04X}. Remove it"


def _syntax_error(name: str, error: Any) -> str:
    problem = str(error.problem)
    if "escape" in problem:
        problem += f". {_WINDOWS_PATH}"
    elif "'\\t'" in problem:
        problem = "a tab. YAML needs spaces"
    elif "'`'" in problem:
        problem = "a backtick. Remove the ``` lines that were copied with an example, or add quotes"
    elif "mapping values" in problem or "expected ':'" in problem:
        problem += (
            ". Here and just above, check the indentation and that an ordinary space follows "
            "each key's colon, and quote any text that holds a colon"
        )
    elif error.context_mark is not None:
        problem += f" ({error.context} on line {error.context_mark.line + 1})"
    return f"{name}, line {error.problem_mark.line + 1}: {problem}"
