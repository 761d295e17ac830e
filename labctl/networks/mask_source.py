"""The keys with which a protocol names a mask file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from labctl.errors import InputError
from labctl.files.model import FilePath, Model, beside_file
from labctl.networks.masks import InputEncoding, Region
from labctl.networks.region_table import read_regions
from labctl.units import Length, Offset


def _from_table(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    try:
        return read_regions(beside_file(value, info))
    except InputError as error:
        raise ValueError(str(error)) from None


Regions = Annotated[
    tuple[Region, ...], BeforeValidator(_from_table, json_schema_input_type=list[Region] | str)
]
"""A list of regions, or the path of a CSV table of them."""


class PlaneSource(Model):
    """Where one of several masks is. What is not given here is taken from the keys around it."""

    file: FilePath | None = None
    """The file that holds this mask."""
    key: str | None = None
    """The array's name in that file."""
    pitch: Length | None = None
    """The size of one pixel of this mask."""


class MaskSource(Model):
    """A mask file. labctl's own files need only `file`; others need the rest said for them."""

    file: FilePath | None = None
    """labctl's own .npz, or a .npy, .npz, .mat, .pt, PNG, BMP, TIFF or CSV file."""
    role: str | None = None
    """The SLM that shows the mask."""
    key: str | None = None
    """The array's name, if a .npz, .mat or .pt file holds several."""
    planes: Annotated[dict[str, PlaneSource], Field(min_length=1, max_length=64)] | None = None
    """Several masks by role, in place of `role` and `key`."""
    unit: Literal["radians", "waves", "levels"] | None = None
    """What the values measure."""
    two_pi_level: Annotated[float, Field(gt=0)] | None = None
    """The grey level that stands for 2π, such as 256 or 255."""
    any_range: bool = False
    """Accept values that are unusual for their unit, such as an unwrapped phase."""
    phase_only: bool = False
    """Drop the magnitude of a complex array."""
    order: Literal["centred", "fft"] | None = None
    """Whether the optical axis is in the centre of the array, or at its first element."""
    axis: Literal["middle", "fftshift"] | None = None
    """On a centred side of even length n: between the two middle pixels, or on pixel n/2 from 0.
    The default is `fftshift` for a Fourier-plane mask (one with `focal_length`), else `middle`."""
    pitch: Length | None = None
    """The size of one mask pixel, which need not be the panel's."""
    wavelength: Length | None = None
    """The wavelength that the mask was made for."""
    focal_length: Length | None = None
    """From the input to a Fourier-plane mask."""
    input: InputEncoding | None = None
    """How an image becomes light."""
    regions: Regions | None = None
    """Detector regions, as a list or a CSV file. They replace any in the mask file."""
    carrier: tuple[Offset, Offset] | None = None
    """How far a grating added to the last mask moves the output, regions included."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.planes and (self.role or self.key):
            raise ValueError("with `planes`, each plane states its own role and `key`")
        if self.two_pi_level and self.unit not in (None, "levels"):
            raise ValueError(f"`two_pi_level` goes with `unit: levels`, not {self.unit}")
        if self.order == "fft" and self.axis:
            raise ValueError("`axis` goes with `order: centred`")
        return self
