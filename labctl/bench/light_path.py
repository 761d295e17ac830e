"""The nominal light path: planes, and the propagations between them.

Every plane has its own x (to the right) and y (downwards), in metres from the optical axis, as the
device in that plane counts its pixels.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from labctl.files.model import Model
from labctl.units import Length


class Relay(Model):
    magnification: float = -1.0
    """Negative where the image is turned by 180 degrees, as a 4f relay turns it."""

    @model_validator(mode="after")
    def _not_zero(self) -> Self:
        if not 0.01 <= abs(self.magnification) <= 100:
            raise ValueError("the size of a magnification must be between 0.01 and 100")
        return self


class Lens(Model):
    focal_length: Length
    """The planes before and after lie this far from the lens, so it makes a Fourier transform."""


class Iris(Model):
    diameter: Length
    """The width of the opening."""
    shape: Literal["round", "square"] = "round"
    """The shape of the opening."""


class Filter(Model):
    density: Annotated[float, Field(ge=0, le=12)]
    """Optical density: each unit passes a tenth of the power."""


class Element(Model):
    """One entry of the light path. It has exactly one key."""

    device: str | None = None
    """The role of the SLM, DMD or camera in this plane."""
    relay: Relay | None = None
    """Images the plane before onto the plane after."""
    lens: Lens | None = None
    """A Fourier lens."""
    distance: Length | None = None
    """Free space."""
    iris: Iris | None = None
    """An opening centred on the axis."""
    filter: Filter | None = None
    """A neutral-density filter."""
    mirror: Literal["x", "y"] | None = None
    """A reflection that reverses this axis."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(f"each entry has exactly one of: {', '.join(type(self).model_fields)}")
        return self


LightPath = tuple[Element, ...]


class Setup(Model):
    """Another arrangement of the bench, which the operator makes by hand."""

    instruction: str
    """What the operator is asked to do."""
    light_path: Annotated[LightPath, Field(min_length=1, max_length=100)]
    """The whole light path in this arrangement."""


def position(path: LightPath, role: str) -> int | None:
    return next((n for n, element in enumerate(path) if element.device == role), None)


def ray_matrix(path: LightPath) -> tuple[float, float, float, float]:
    """The ABCD matrix of a stretch of the path. B = 0 images; A = 0 is a Fourier transform."""
    a, b, c, d = 1.0, 0.0, 0.0, 1.0
    for element in path:
        if element.relay:
            m = element.relay.magnification
            a, b, c, d = m * a, m * b, c / m, d / m
        elif element.lens:
            f = element.lens.focal_length
            a, b, c, d = f * c, f * d, -a / f, -b / f
        elif element.distance:
            a, b = a + element.distance * c, b + element.distance * d
    return a, b, c, d


def flips(path: LightPath) -> tuple[int, int]:
    """The signs that the mirrors of a stretch of the path give to x and y."""
    x, y = (sum(element.mirror == axis for element in path) % 2 for axis in "xy")
    return 1 - 2 * x, 1 - 2 * y


def imaging_scale(path: LightPath) -> tuple[float, float]:
    """The signed magnification along x and y of a stretch that images one plane onto another."""
    magnification, (x, y) = ray_matrix(path)[0], flips(path)
    return magnification * x, magnification * y
