"""What a cell of a diffuser gives on average, while it jumps between random phases.

A wavefront correction gives each cell its own middle phase. At one depth, their incoherence then
differs widely: unmodulated light adds to one cell's mean and takes from another's, and a cell whose
range wraps sweeps through a whole turn at many of its jumps. So each cell needs its own depth.
"""

import math

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import level_table
from labctl.alignment.response import Response
from labctl.arrays import Array

MIDDLES = 2 * np.pi * np.arange(256) / 256
"""The phase of each of `phase_steps`."""

_INSTANTS = 12
"""In an interval, at which the phasor is taken."""
_MOST_EARLIER = 12
"""Maps that a slow panel is taken to remember."""
_HALVINGS = 14
_NONE = 1e-6
"""Less incoherence than this is a rounding error."""


def response_is_measured(alignment: Alignment, role: str) -> bool:
    """The bench file does not give the phase of unmodulated light, on which all here depends."""
    return f"unmodulated/{role}" in alignment.facts


class Scatter:
    def __init__(self, alignment: Alignment, role: str, interval: float) -> None:
        self._response = Response.of(alignment, role)
        constant = max(float(alignment.facts.get(f"time-constant/{role}", 0.0)), 1e-9)
        # Most happens just after a jump, so the instants crowd there.
        roots = (np.arange(_INSTANTS) + 0.5) / _INSTANTS
        self._durations = roots / roots.sum()
        earlier = min(math.ceil(4 * constant / interval), _MOST_EARLIER)
        left = np.exp(-interval * (roots**2 + np.arange(earlier + 1)[:, None]) / constant)
        # The liquid crystal holds a weighted sum of the latest maps: maps × instants.
        weights = -np.diff(left, axis=0, prepend=1, append=0)
        retardances = self._response.phases[level_table(alignment, role)]
        turns = np.exp(1j * retardances[:, None, None] * weights)
        # Three turns, so that no range of steps runs off an end.
        self._turns = np.concatenate([turns] * 3)
        self._sums = np.cumsum(self._turns, axis=0) - self._turns

    def moments(self, middles: Array, depths: Array | float) -> tuple[Array, Array]:
        """The mean phasor and the mean power of cells with these middle phases and depths."""
        middle = middles % (2 * np.pi) * (256 / (2 * np.pi)) + 256.5
        half = np.broadcast_to(128 * np.maximum(depths, 1e-4), middle.shape)
        each = self._sum_to(middle + half) - self._sum_to(middle - half)
        # Maps are independent, so the means of their factors multiply.
        turn = (each / (2 * half[:, None, None])).prod(1) @ self._durations
        modulated, unmodulated = self._response.modulated, self._response.unmodulated
        beat = 2 * modulated * (turn * unmodulated.conjugate()).real
        return modulated * turn + unmodulated, 1 + beat

    def incoherence(self, middles: Array, depths: Array | float) -> Array:
        mean, power = self.moments(middles, depths)
        return np.asarray(1 - np.abs(mean) ** 2 / power)

    def depths(self, middles: Array, incoherence: float) -> Array:
        """The depth at which each cell gives this incoherence, or 1 if it cannot."""
        if incoherence < _NONE:
            return np.zeros(len(middles))
        depths = np.full(len(middles), 0.5)
        for step in 0.25 / 2 ** np.arange(_HALVINGS):
            depths += np.where(self.incoherence(middles, depths) < incoherence, step, -step)
        return depths

    def _sum_to(self, ends: Array) -> Array:
        whole = ends.astype(np.intp)
        return np.asarray(self._sums[whole] + self._turns[whole] * (ends - whole)[:, None, None])
