"""Finds the beam on a panel of a chain, by throwing away the light on either side of a line."""

import numpy as np

from labctl.alignment.grey import amplitude_levels, phase_levels
from labctl.alignment.panels import blank_levels, stripes
from labctl.alignment.regions import roi_around
from labctl.arrays import Array, Levels
from labctl.devices import Roi
from labctl.errors import MeasurementError
from labctl.routines import causes
from labctl.routines.chain import Chain
from labctl.routines.taker import Taker

_VIEW = 3
"""Widths of the spot, on each side of it, that are summed. More would add little but noise."""
_STRIPES = 128
"""Across the iris. Their orders land far outside the view."""
_TRIES = 12


class KnifeEdge:
    def __init__(self, taker: Taker, chain: Chain, role: str) -> None:
        """The camera must be exposed for blank panels, with the spot in view."""
        self.taker, self.role, self.config = taker, role, chain.slm(role)
        self.width = chain.width(role) / self.config.pitch
        """Of the iris, in pixels."""
        self.curves: tuple[list[tuple[float, float]], ...] = [], []
        """Along columns and rows, each line that was tried and its balance."""
        self._blanks, shape = blanks(taker, chain), self.config.shape
        if self.config.mode == "amplitude":
            self._shut = amplitude_levels(taker.alignment, role, np.zeros(shape, np.float32))
        else:
            phase = stripes(self.config, max(round(self.width / _STRIPES), 2))
            self._shut = phase_levels(taker.alignment, role, phase)

    def balance(self, axis: int, line: int) -> float:
        """From -1 where all light lies before this column or row, to 1 where all lies after it."""
        powers = []
        for side in (slice(line, None), slice(line)):
            levels, window = self._blanks[self.role].copy(), (slice(None), side)[:: 1 - 2 * axis]
            levels[window] = self._shut[window]
            self.taker.show(self._blanks | {self.role: levels})
            powers.append(max(float(self.taker.take(may_saturate=True).sum(dtype=float)), 1.0))
        self.curves[axis].append((line - 0.5, balance := (powers[1] - powers[0]) / sum(powers)))
        return balance

    def centre(self, start: Array) -> Array:
        """The column and row that halve the light."""
        return np.array([self._halving(axis, float(start[axis])) for axis in (0, 1)])

    def _halving(self, axis: int, at: float) -> float:
        tried, side = self.curves[axis], self.config.pixels[axis]
        tried.clear()
        for _ in range(_TRIES):
            line = min(max(round(at + 0.5), 1), side - 1)
            if tried and line - 0.5 == tried[-1][0]:
                break
            balance = self.balance(axis, line)
            # The beam may be narrower than the iris, so the slope is measured once it can be.
            slope = 2 / self.width
            if len(tried) > 1 and abs(balance) < 0.5:
                (first, before), (second, now) = tried[-2:]
                slope = max((before - now) / (second - first), slope / 2)
            elif len(tried) > 1 and tried[-2][1] * balance < 0:
                slope = abs(tried[-2][1] - balance) / abs(tried[-2][0] - tried[-1][0])
            at = line - 0.5 + balance / slope
            if abs(balance / slope) < self.width / (150 if len(tried) > 1 else 300):
                return at
        if abs(tried[-1][1]) < 0.1:
            return at
        raise MeasurementError(
            f"no {('column', 'row')[axis]} of {self.role!r} halves the light. Move its mount "
            "until the beam lies well inside the panel"
        )

    def require_dimming(self, blank: Array) -> None:
        self.taker.show(self._blanks | {self.role: self._shut})
        if self.taker.take(may_saturate=True).sum() > 0.5 * blank.sum():
            raise causes.wrong_panel(self.role, "it cannot throw the light away")


def blanks(taker: Taker, chain: Chain) -> dict[str, Levels]:
    """Flat panels, also where a run has its masks up."""
    return {role: blank_levels(taker.alignment, role) for role in chain.roles}


def view_of(chain: Chain, at: Array, spots: float = _VIEW) -> Roi:
    """The part of the sensor about a raw column and row."""
    reach = spots * chain.widest_spot / chain.camera.pitch
    return roi_around(at + np.array([[-reach], [reach]]), chain.camera)
