"""Protocols in YAML: parameters, steps and sweeps, and nothing more."""

import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from labctl.engine.calls import MAX_STEPS, Call, Execute, conditions, sweep_size
from labctl.files.document import Document, read_document
from labctl.files.model import FilePath, Model
from labctl.files.yaml import MAX_VALUES, Location
from labctl.registry import suggest

_REFERENCE = re.compile(r"\$([^\W\d][\w-]*)")
Steps = Annotated[list[Any], Field(min_length=1)]


class ProtocolFile(Model):
    description: str = ""
    """What the protocol is for."""
    bench: FilePath | None = None
    """The bench file to use when `--bench` names none."""
    parameters: dict[str, Any] | None = None
    """Values that steps refer to as `$name`, and that `--set` can change."""
    steps: Steps
    """Each is the name of a step with its arguments, or a `sweep`."""


class Sweep(Model):
    """Runs its steps once for every combination of values."""

    over: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """A list of values for each name. Steps refer to them as `$name`."""
    repeat: Annotated[int, Field(ge=1, le=MAX_STEPS)] | None = None
    """How often to go through them all. Steps can refer to the turn, from 0, as `$repeat`."""
    shuffle: bool = False
    """A random order, so that drift cannot pose as an effect."""
    steps: Steps
    """The steps to run for each combination."""


@dataclass(frozen=True)
class YamlProtocol:
    path: Path
    document: Document
    description: str
    bench: Path | None
    parameters: dict[str, Any]

    def play(self, parameters: dict[str, Any], execute: Execute) -> None:
        _Player(self.document, parameters, execute).steps(
            self.document.data["steps"], ("steps",), {}, 1
        )


def load_yaml_protocol(path: Path) -> YamlProtocol:
    document = read_document(path)
    file = document.validate(ProtocolFile, document.data)
    return YamlProtocol(path, document, file.description.strip(), file.bench, file.parameters or {})


class _Player:
    def __init__(self, document: Document, parameters: dict[str, Any], execute: Execute) -> None:
        self.document, self.parameters, self.execute = document, parameters, execute
        self._sweeps = count()
        self._room = 0

    def steps(self, entries: list[Any], at: Location, condition: dict[str, Any], size: int) -> None:
        for n, entry in enumerate(entries):
            if isinstance(entry, str):
                entry = {entry: None}
            if not isinstance(entry, dict) or len(entry) != 1:
                cause = "a step is one name, with its arguments indented below it or in {braces}"
                raise self.document.error((*at, n), cause)
            ((name, arguments),) = entry.items()
            self._room = MAX_VALUES
            if name == "sweep":
                self.sweep(arguments, (*at, n, name), condition, size)
            else:
                filled = self.fill(arguments, (*at, n, name), self.parameters | condition)
                self.execute(Call(name, filled, condition, self.document, (*at, n, name)))

    def sweep(self, written: Any, at: Location, outer: dict[str, Any], size: int) -> None:
        names = self.parameters | outer
        if isinstance(written, dict):
            written = {
                key: value if key == "steps" else self.fill(value, (*at, key), names)
                for key, value in written.items()
            }
            if isinstance(over := written.get("over"), dict):
                # `--set` may well give one value where the protocol has a list.
                written["over"] = {k: v if isinstance(v, list) else [v] for k, v in over.items()}
        sweep = self.document.validate(Sweep, written, at)
        for name in [*sweep.over, *(["repeat"] if sweep.repeat else [])]:
            if name in names:
                cause = f"{name!r} is already a parameter or swept. Give one of them another name"
                raise self.document.error((*at, "over", name), cause)
        with self.document.blame(*at):
            size = sweep_size(sweep.over, sweep.repeat or 1, size)
        key = (self.parameters["seed"], next(self._sweeps))
        for condition in conditions(sweep.over, sweep.repeat, key if sweep.shuffle else None):
            self.steps(sweep.steps, (*at, "steps"), outer | condition, size)

    def fill(self, value: Any, at: Location, names: dict[str, Any]) -> Any:
        """Replace every `$name` by its value. `$$` stands for a `$` at the start of a text."""
        if isinstance(value, dict):
            return {key: self.fill(item, (*at, key), names) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, (*at, n), names) for n, item in enumerate(value)]
        if not isinstance(value, str) or not value.startswith("$"):
            return value
        if value.startswith("$$"):
            return value[1:]
        if not (match := _REFERENCE.fullmatch(value)):
            cause = f"{value!r}: `$name` stands for a whole value. Put its unit in the parameter"
            raise self.document.error(at, cause)
        if match[1] not in names:
            raise self.document.error(at, f"no parameter {match[1]!r}. {suggest(match[1], names)}")
        self._room -= _size(names[match[1]])
        if self._room < 0:
            raise self.document.error(at, f"this step has more than {MAX_VALUES:,} values")
        return names[match[1]]


def _size(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(_size, items))
