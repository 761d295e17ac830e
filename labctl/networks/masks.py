"""A trained network with everything that is needed to show it, in physical units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from labctl.arrays import Array
from labctl.files.model import Model
from labctl.units import Length, Offset, Share

Order = Annotated[int, Field(ge=-64, le=64)]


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


def classes_of(regions: Sequence[Region]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(region.label for region in regions))


def paired(regions: tuple[Region, ...]) -> tuple[Region, ...]:
    positive = {region.label for region in regions if region.sign > 0}
    negative = {region.label for region in regions if region.sign < 0}
    if negative and negative != positive:
        odd = ", ".join(sorted(negative ^ positive))
        raise ValueError(f"differential regions come in pairs, but these have one sign: {odd}")
    return regions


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
    cancel_on: str | None = None
    """A phase SLM onto which the input is imaged. It undoes the phase that grey levels carry."""


class Channel(Model):
    """What a decoder sends to one region."""

    order: Order
    """The order of OAM, as it arrives at the decoder's panel."""
    plate: Annotated[int, Field(ge=0, lt=256)] = 0
    """The exposure in which it is read."""
    ring: Annotated[int, Field(ge=0, lt=64)] = 0
    """Which of the plate's rings of equal area it covers, from the middle."""
    weight: tuple[float, float] = (1.0, 0.0)
    """The real and imaginary parts of its term in the plate."""


class Decoder(Model):
    """The plates that read orders of OAM. They are drawn from this when they are shown."""

    kind: Literal["spiral", "fork", "hologram", "sorter"]
    role: str
    """The SLM that shows them."""
    curvature: float = 0.0
    """Of the wavefront that arrives, in dioptres. Every plate has the lens that flattens it."""
    channels: Annotated[tuple[Channel, ...], Field(min_length=1)]
    """One for each region."""

    @property
    def plates(self) -> int:
        return 1 + max(channel.plate for channel in self.channels)

    @property
    def rings(self) -> int:
        return 1 + max(channel.ring for channel in self.channels)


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
    decoder: Decoder | None = None
    training: dict[str, Any] = Field(default_factory=dict)
    """How the masks were made, and what they scored."""

    @model_validator(mode="after")
    def _pairs_are_whole(self) -> Self:
        paired(self.regions)
        if self.decoder and len(self.decoder.channels) != len(self.regions):
            raise ValueError("the decoder needs one region for each of its channels")
        return self

    @property
    def classes(self) -> tuple[str, ...]:
        return classes_of(self.regions)


@dataclass(frozen=True)
class Masks:
    info: MaskInfo
    phases: dict[str, Array]
    """Radians as float32, by role. The middle of each array lies on the optical axis."""
    amplitudes: dict[str, Array] = field(default_factory=dict)
    """Factors from 0 to 1, by role, for amplitude SLMs."""
