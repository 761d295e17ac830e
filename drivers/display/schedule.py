"""When to swap, and whether swaps follow the panel's refresh. Arithmetic only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labctl.devices.slm import swap_frames

_PROBE_SWAPS = 48
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Swap:
    index: int
    at: float
    """When to issue it."""


class Schedule:
    """Deadlines are counted from the first presentation, so a late map never moves later ones.

    `refresh` is the measured rate, or None where swaps do not wait for the panel.
    """

    def __init__(self, count: int, interval: float, refresh: float | None, start: float) -> None:
        if refresh is None:
            self._period = 0.0
            self.deadlines = start + np.arange(count) * interval
        else:
            self._period = 1 / refresh
            self.deadlines = start + swap_frames(count, interval, refresh) / refresh

    def after(self, index: int, presented: float) -> Swap | None:
        """The swap that follows a presentation. A map is left out once the next is due."""
        if index == len(self.deadlines) - 1:
            return None
        # The last map due at the next refresh. The extra quarter allows for jitter.
        due = int(np.searchsorted(self.deadlines, presented + 1.25 * self._period, "right")) - 1
        following = max(index + 1, due)
        deadline = float(self.deadlines[following])
        if not self._period:
            return Swap(following, deadline)
        # The last presentation gives the phase of the refresh. A swap takes effect at the next
        # one, so it is issued a little after the refresh before the one nearest to the deadline.
        refreshes = round((deadline - presented) / self._period)
        wait = (refreshes - 0.75) * self._period if refreshes > 1 else 0.0
        return Swap(following, presented + wait)


def probe_delays(nominal: float) -> list[float]:
    """Uneven pauses before a burst of swaps. Without them, steady drawing passes for vsync."""
    return [n * _GOLDEN % 1 * 0.5 / nominal for n in range(_PROBE_SWAPS)]


def measured_refresh(times: Sequence[float], nominal: float) -> float | None:
    """The rate of the grid on which the probe's swaps completed, or None if there is none."""
    gaps = np.diff(times)
    period = float(np.median(gaps))
    if period <= 0:
        return None
    steps = np.maximum(np.round(gaps / period), 1)
    if np.mean(np.abs(gaps - steps * period) < 0.06 / nominal) < 0.75:
        return None
    frames, stamps, half = np.append(0, np.cumsum(steps)), np.asarray(times), len(times) // 2
    return float(np.median((frames[half:] - frames[:-half]) / (stamps[half:] - stamps[:-half])))
