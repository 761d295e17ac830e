"""What calibration knows of a camera's sensor, for whoever reads its frames."""

from dataclasses import dataclass

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array, Counts
from labctl.devices import Frame


@dataclass(frozen=True, eq=False)
class KnownSensor:
    hot: Array
    """The raw column and row of each hot pixel."""
    linear: float = 1.0
    """The share of the full scale up to which counts follow the light. Beyond, it is saturated."""

    def mended(self, frame: Frame) -> Counts:
        """The pixels, with the median of its neighbours for each bin that a hot pixel has filled.

        Until it is full, a hot pixel is just background. Once full it would pass for bright light.
        """
        pixels = frame.pixels
        bins = np.asarray((self.hot - (frame.roi.left, frame.roi.top)) // frame.binning, np.intp)
        bins = bins[((bins >= 0) & (bins < pixels.shape[::-1])).all(1)]
        full = bins[pixels[bins[:, 1], bins[:, 0]] >= frame.full_scale]
        if not len(full):
            return pixels
        mended = pixels.copy()
        for x, y in full.tolist():
            mended[y, x] = np.median(pixels[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2])
        return mended

    def fill(
        self, signal: Array, dark: Array, full_scale: int, where: Array | bool = True
    ) -> float:
        """How much of its range above `dark` the fullest pixel has used. 1 is saturated."""
        room = self.linear * full_scale - dark
        # A pixel that is nearly full in the dark is a hot one, and says nothing of the light.
        usable = where & (room > 0.4 * self.linear * full_scale)
        return float((signal / np.maximum(room, 1)).max(where=usable, initial=0))


UNKNOWN_SENSOR = KnownSensor(np.empty((0, 2), np.intp))


def known_sensor(alignment: Alignment, role: str) -> KnownSensor:
    facts = alignment.facts
    return KnownSensor(
        facts.get(f"hot-pixels/{role}", UNKNOWN_SENSOR.hot), float(facts.get(f"linear/{role}", 1.0))
    )
