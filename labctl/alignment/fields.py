"""The fixed complex factors of a 4f bench that `bench-model` measures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.optics.geometry import transform
from labctl.optics.propagation import centres

MODEL = "model"


@dataclass(frozen=True)
class Field:
    """A square of samples about the optical axis."""

    values: Array
    pitch: float

    @property
    def positions(self) -> Array:
        return centres(len(self.values), self.pitch)

    def at(self, x: Array, y: Array) -> Array:
        """Interpolated. Beyond its edge the nearest value holds."""
        from scipy.ndimage import map_coordinates

        where = np.array(np.broadcast_arrays(y, x)) / self.pitch + (len(self.values) - 1) / 2
        return np.asarray(map_coordinates(self.values, where, order=3, mode="nearest"))


@dataclass(frozen=True)
class Fields:
    """Both are what is left once the SLMs show their corrections."""

    light: Field
    """On the DMD, without what the diffuser does to it."""
    pupil: Field
    """On the Fourier panel, with the iris."""
    lit: int
    """Mirrors across the square over which the light is known."""

    @classmethod
    def of(cls, facts: Mapping[str, Array], name: str = MODEL) -> "Fields":
        light, pupil, lit = facts[f"{name}/sizes"].tolist()
        return cls(
            Field(facts[f"{name}/light"], light), Field(facts[f"{name}/pupil"], pupil), int(lit)
        )

    def facts(self, name: str = MODEL) -> dict[str, Array]:
        return {
            f"{name}/light": self.light.values.astype(np.complex64),
            f"{name}/pupil": self.pupil.values.astype(np.complex64),
            f"{name}/sizes": np.array([self.light.pitch, self.pupil.pitch, self.lit]),
        }


def pixels_at(alignment: Alignment, role: str, frame: Array, x: Array, y: Array) -> Array:
    """The values of a whole frame of a panel at positions in its plane, never interpolated."""
    columns, rows = transform(alignment.placement(role), x, y)
    index = (
        np.floor(v + 0.5 + 1e-5).astype(np.intp).clip(0, side - 1)
        for v, side in zip((rows, columns), frame.shape, strict=True)
    )
    return np.asarray(frame[tuple(index)])


def correction_at(alignment: Alignment, role: str, x: Array, y: Array) -> Array:
    if (correction := alignment.correction(role)) is None:
        return np.zeros(np.broadcast(x, y).shape, np.float32)
    return pixels_at(alignment, role, correction, x, y)
