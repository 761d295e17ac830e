"""The base of every model that is read from an operator's file."""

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


def beside_file(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | int | float | Path) or not str(value).strip():
        raise ValueError("must be a path")
    folder = (info.context or {}).get("folder", Path.cwd())
    path = value if isinstance(value, Path) else Path(str(value).replace("\\", "/"))
    return Path(folder / path.expanduser()).resolve()


FilePath = Annotated[Path, BeforeValidator(beside_file)]
"""A path, taken from the folder of the file that names it. Either kind of slash works."""
