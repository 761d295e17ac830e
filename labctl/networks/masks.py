"""A trained network with everything that is needed to show it, in physical units."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from labctl.arrays import Array
from labctl.files.model import Model
from labctl.units import Length, Offset, Share


class Region(Model):
    """A rectangle in the camera's plane, measured from the optical axis."""

    label: str
    """The class that this region votes for."""
    x: Offset
    """Its centre, to the right of the axis."""
    y: Offset
    """Its centre, below the axis."""
    width: Length
    """Its width."""
    height: Length | None = None
    """Its height, if that is not its width."""
    sign: Literal[1, -1] = 1
    """-1 for the second region of a differential pair, whose score is (a - b) / (a + b)."""


class InputEncoding(Model):
    """How an image becomes light."""

    role: str = "input"
    """The DMD or amplitude SLM that shows it."""
    shape: tuple[Annotated[int, Field(gt=0, le=4096)], Annotated[int, Field(gt=0, le=4096)]] = (
        28,
        28,
    )
    """Rows and columns of an image."""
    pitch: Length
    """The size of one image pixel on that panel."""
    encoding: Literal["binary", "dithered", "grey"] = "binary"
    """A threshold, a share of lit mirror columns, or a true grey amplitude, which needs an SLM."""
    threshold: Share = 0.5
    """The value from which a binary pixel is lit."""


class MaskInfo(Model):
    """Everything in a mask file but its arrays."""

    wavelength: Length
    pitch: dict[str, Length]
    """The size of one mask pixel, by role."""
    input: InputEncoding | None = None
    regions: Annotated[tuple[Region, ...], Field(max_length=4096)] = ()
    focal_length: Length | None = None
    """From the input to a Fourier-plane mask. The mask only fits a bench with the same."""
    carrier: tuple[Offset, Offset] = (0.0, 0.0)
    """How far a grating added to the last mask moves the output, regions included."""
    training: dict[str, Any] = Field(default_factory=dict)
    """How the masks were made, and what they scored."""

    @model_validator(mode="after")
    def _pairs_are_whole(self) -> Self:
        positive = {region.label for region in self.regions if region.sign > 0}
        negative = {region.label for region in self.regions if region.sign < 0}
        if negative and negative != positive:
            odd = ", ".join(sorted(negative ^ positive))
            raise ValueError(f"differential regions come in pairs, but these have one sign: {odd}")
        return self

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(region.label for region in self.regions))


@dataclass(frozen=True)
class Masks:
    info: MaskInfo
    phases: dict[str, Array]
    """Radians as float32, by role. The middle of each array lies on the optical axis."""
    amplitudes: dict[str, Array] = field(default_factory=dict)
    """Factors from 0 to 1, by role, for amplitude SLMs."""
