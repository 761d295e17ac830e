"""The keys with which a protocol asks for images."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import Field, GetJsonSchemaHandler, field_validator, model_validator

from labctl.datasets.catalogue import SAMPLES, SETS
from labctl.datasets.dataset import MAX_CLASSES, Split
from labctl.files.model import FilePath, Model
from labctl.registry import suggest

_Side = Annotated[int, Field(gt=0, le=4096)]


class DatasetSpec(Model):
    """Which images to use. A name alone stands for that set's test images."""

    name: str | None = None
    """A known set, such as mnist, fashion-mnist, emnist-letters or mnist-sample."""
    path: FilePath | None = None
    """Your own images: IDX files, a .npz file, or a folder with a folder for each class."""
    folder: FilePath | None = None
    """A local folder with the files of the named set, in place of a download."""
    split: Split = "test"
    """The training or the test images."""
    count: Annotated[int, Field(gt=0)] | None = None
    """How many images. All that are left, if not given."""
    start: Annotated[int, Field(ge=0)] = 0
    """How many images of the chosen classes to skip."""
    classes: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    """Only these classes, in this order."""
    size: tuple[_Side, _Side] | None = None
    """Resize each image to [rows, columns]."""
    invert: bool = False
    """Swap dark and light, for dark writing on white."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler, /) -> Any:
        return {"anyOf": [handler(schema), {"enum": [*SETS, *SAMPLES]}]}

    @field_validator("name")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name is not None and name.lower() not in (known := [*SETS, *SAMPLES]):
            raise ValueError(
                f"unknown data set {name!r}. {suggest(name.lower(), known)} "
                "Use `path` for your own images"
            )
        return name and name.lower()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.name is None) == (self.path is None):
            raise ValueError("give either `name` or `path`")
        if self.folder is not None and self.name not in SETS:
            raise ValueError("`folder` goes with the `name` of a full data set")
        for name, times in Counter(self.classes).items():
            if times > 1:
                raise ValueError(f"the class {name!r} is listed {times} times")
        return self
