"""The base of every model that is read from an operator's file."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Model(BaseModel):
    """Immutable, with unknown keys refused. A field's docstring is its description."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


SWITCH = BeforeValidator(lambda value: {} if value is True else None if value is False else value)
"""For an optional group of keys: `true` takes their defaults, and `false` leaves it out."""


class Typed(str):
    """Text from outside the file, such as an option. As a path, it starts at its own folder."""

    folder: Path


def beside_file(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | int | float | Path) or not str(value).strip():
        raise ValueError("must be a path")
    folder = (info.context or {}).get("folder", Path.cwd())
    if isinstance(value, Typed):
        folder = value.folder
    path = value if isinstance(value, Path) else Path(str(value).replace("\\", "/"))
    # Path.expanduser raises for a name such as "~old", where this leaves it alone.
    return Path(folder / os.path.expanduser(path)).resolve()  # noqa: PTH111


FilePath = Annotated[Path, BeforeValidator(beside_file)]
"""A path, taken from the folder of the file that names it. Either kind of slash works."""
