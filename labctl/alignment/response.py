"""What a phase SLM does to the light, beyond its table of phases."""

import math
from dataclasses import dataclass

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.devices import SLMConfig
from labctl.optics.propagation import centres

SAMPLES = 3
"""Points across a pixel at which a blurred phase is taken."""


@dataclass(frozen=True)
class Response:
    phases: Array
    """The retardance of each grey level."""
    unmodulated: complex
    """The amplitude of the light that the panel does not modulate. Its square is that share."""
    crosstalk: float
    """The standard deviation, in pixels, of the Gaussian that blurs the phase."""

    @classmethod
    def of(cls, alignment: Alignment, role: str) -> "Response":
        stated = math.sqrt(alignment.bench.device(role, SLMConfig).zero_order)
        return cls(
            alignment.phases(role),
            complex(alignment.facts.get(f"unmodulated/{role}", stated)),
            float(alignment.facts.get(f"crosstalk/{role}", 0.0)),
        )

    def facts(self, role: str) -> dict[str, Array]:
        return {
            f"phases/{role}": self.phases,
            f"unmodulated/{role}": np.array(self.unmodulated),
            f"crosstalk/{role}": np.array(self.crosstalk),
        }

    @property
    def modulated(self) -> float:
        return math.sqrt(1 - abs(self.unmodulated) ** 2)

    def passed(self, retardance: Array) -> Array:
        return np.asarray(self.modulated * np.exp(1j * retardance) + self.unmodulated)

    def grating(self, levels: Array, period: int) -> Array:
        """For each pair of grey levels, the field across one period of their stripes."""
        weights = edge_weights(2 * period, self.crosstalk)
        weights = weights[SAMPLES * period // 2 : -SAMPLES * period // 2]
        second = weights @ (np.arange(2 * period) % period >= period / 2)
        phases = self.phases[levels]
        return self.passed(phases[:, :1] + np.diff(phases) * second)


def edge_weights(pixels: int, crosstalk: float) -> Array:
    """From the phase of a row of pixels to the blurred phase at `SAMPLES` points inside each."""
    from scipy.special import ndtr

    distances = np.subtract.outer(centres(pixels * SAMPLES, 1 / SAMPLES), centres(pixels + 1, 1.0))
    # Vanishing weights would be denormal in single precision, which is slow.
    return np.asarray(np.round(-np.diff(ndtr(distances / max(crosstalk, 1e-3))), 12))
