"""A parsed file that can say where in itself something is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from labctl.errors import InputError
from labctl.files import yaml
from labctl.files.yaml import Location
from labctl.registry import suggest

M = TypeVar("M", bound=BaseModel)
# pydantic's own words for these are Python's.
_EXPECTED = {
    **dict.fromkeys(("model_type", "dict_type"), "keys and values"),
    **dict.fromkeys(("tuple_type", "list_type"), "a list in [square brackets]"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "a plain number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    "string_type": "text",
}


@dataclass(frozen=True)
class Document:
    name: str
    folder: Path
    """Relative paths in the document start here."""
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def where(self, at: Location) -> str:
        """The file, and the line of the nearest part of `at` that it holds."""
        known = next((at[:n] for n in range(len(at), -1, -1) if at[:n] in self.lines), None)
        return self.name if known is None else f"{self.name}, line {self.lines[known]}"

    def error(self, at: Location, cause: str) -> InputError:
        return InputError(f"{self.where(at)}: {cause}")

    @contextmanager
    def blame(self, *at: str | int) -> Iterator[None]:
        """Add the file and line to any input error raised inside."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.where(at)}: {error}") from None

    def validate(self, model: type[M], data: Any, at: Location = ()) -> M:
        """Check `data`, which stands at `at`, and report every fault with its line."""
        try:
            return model.model_validate(
                {} if data is None else data, context={"folder": self.folder}
            )
        except ValidationError as error:
            # A misspelt key also makes the real one go missing, so it is named first.
            faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            messages = dict.fromkeys(
                f"{self.where((*at, *fault['loc']))}: {_explain(model, fault)}"
                for fault in faults[:20]
            )
            raise InputError("\n".join(messages)) from None


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(yaml.MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    return Document(str(path), path.resolve().parent, *yaml.parse(content, str(path)))


def _explain(model: type[BaseModel], fault: Any) -> str:
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    key = keys[-1] if keys else ""
    if fault["type"] == "extra_forbidden":
        return f"unknown key {key!r}. {suggest(key, _keys(model, keys[:-1]))}"
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], str):
        return f"the key {key!r} is missing"
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["input"] is None:
        cause = "has no value"
    elif fault["type"] in _EXPECTED:
        cause = f"expected {_EXPECTED[fault['type']]}, not {fault['input']!r:.60}"
    else:
        cause = f"{fault['msg'].replace('Input should', 'must')}, not {fault['input']!r:.60}"
    return f"{key}: {cause}" if key else cause


def _keys(model: type[BaseModel], path: list[str]) -> list[str]:
    for key in path:
        if key in model.model_fields:
            model = next(_models(model.model_fields[key].annotation), model)
    return list(model.model_fields)


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
