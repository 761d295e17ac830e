"""How the bench behaved during a run: the timing of maps, and the drift of power."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from labctl.devices.slm import effective_maps
from labctl.reports.chart import TWO_COLUMNS, Chart
from labctl.reports.rows import Row, rows_of
from labctl.store.run import Run

_BINS = 400
_DWELL_STEP = 0.5e-3


class Trace:
    """The least, mean and most of a value in each of a fixed number of stretches of time."""

    def __init__(self, seconds: float) -> None:
        self._scale = _BINS / max(seconds, 1e-9)
        self.bins: dict[int, tuple[int, float, float, float, float]] = {}

    def add(self, time: float, value: float) -> None:
        at = int(time * self._scale)
        count, times, total, low, high = self.bins.get(at, (0, 0.0, 0.0, value, value))
        self.bins[at] = count + 1, times + time, total + value, min(low, value), max(high, value)

    @property
    def extremes(self) -> tuple[float, float]:
        return min(b[3] for b in self.bins.values()), max(b[4] for b in self.bins.values())

    def draw(self, figure: Figure, place: int, label: str, span: tuple[float, float]) -> None:
        """The axis covers at least `span`, so that noise is not blown up into an effect."""
        count, times, total, low, high = np.array(list(self.bins.values())).T
        axes, minutes = figure.add_subplot(place), times / count / 60
        axes.vlines(minutes, low, high, alpha=0.3)
        axes.plot(minutes, total / count, ".", markersize=3)
        axes.set(xlabel="bench time (min)", ylabel=label)
        axes.set_ylim(min(span[0], 1.1 * low.min()), max(span[1], 1.1 * high.max()))


@dataclass
class Health:
    maps: Trace
    drift: Trace
    dwells: Counter[int] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    retaken: int = 0
    dropped: int = 0
    """Maps that never reached the panel."""

    def add_maps(self, row: Row) -> None:
        if row.maps is not None:
            self.maps.add(row.start, effective_maps(row.maps.dwell(row.start, row.end)))
            self.dwells.update(np.rint(np.diff(row.maps.time) / _DWELL_STEP).astype(int).tolist())
            self.dropped += int((np.diff(row.maps.index) - 1).clip(0).sum())


def health_of(run: Run) -> Health:
    seconds = run.bench_seconds
    health = Health(Trace(seconds), Trace(seconds))
    step, wanted = None, None
    for row in rows_of(run.points):
        health.add_maps(row)
        health.flags.update(row.flags.split())
        health.retaken += row.attempt > 0
        if (measured := row.extra.get("power")) is not None:
            if row.step != step:
                step, wanted = row.step, run.notes(row.step).get("power")
            if isinstance(wanted, dict) and wanted.get("watts"):
                health.drift.add(row.start, 100 * (measured / wanted["watts"] - 1))
    return health


def health_charts(health: Health) -> Iterator[Chart]:
    def timing(figure: Figure) -> None:
        axes = figure.add_subplot(121)
        times, counts = np.array(sorted(health.dwells.items())).reshape(-1, 2).T
        milliseconds = times * _DWELL_STEP * 1e3
        axes.vlines(milliseconds, 0.5, counts, linewidth=3)
        axes.set(xlabel="time on the panel (ms)", ylabel="maps", yscale="log")
        axes.set(xlim=(0, 1.1 * milliseconds.max(initial=1)), ylim=(0.5, 2 * counts.max(initial=1)))
        health.maps.draw(figure, 122, "effective maps in an exposure", (0, 1))

    if health.maps.bins:
        ends = " to ".join(dict.fromkeys(f"{end:.1f}" for end in health.maps.extremes))
        caption = (
            f"An exposure averaged {ends} effective maps. "
            f"{health.dropped:,} maps never reached the panel."
        )
        yield Chart("map-timing", "Timing of the random maps", timing, caption, (TWO_COLUMNS, 2.3))
    if health.drift.bins:
        low, high = health.drift.extremes
        yield Chart(
            "power-drift",
            "Power drift",
            lambda figure: health.drift.draw(figure, 111, "from the set power (%)", (-1, 1)),
            f"The meter read {low:+z.2f} % to {high:+z.2f} % from the power that each step set.",
            (TWO_COLUMNS, 2.0),
        )
