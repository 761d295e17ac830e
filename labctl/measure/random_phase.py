"""Random phase maps that cycle on an SLM during an exposure, to make the light partly coherent."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from labctl.alignment.alignment import Alignment, coherence_fact
from labctl.alignment.grey import level_table, look_up, phase_steps
from labctl.alignment.scatter import MIDDLES, Scatter, response_is_measured
from labctl.arrays import Array, Levels
from labctl.devices import Presentations, SLMConfig
from labctl.devices.slm import MAX_MAP_BYTES, cell_grid, check_interval, effective_maps, swap_frames
from labctl.errors import InputError
from labctl.files.model import Model
from labctl.units import Angle, Duration, Length, Share, show

LEEWAY = 0.05
"""Seconds by which an exposure may begin after it was due."""
_SLACK = LEEWAY + 0.06
"""Seconds of spare maps, in case the camera is then triggered late."""
_ENOUGH = 0.9


class RandomPhase(Model):
    incoherence: Share | None = None
    """From 0 (coherent) to 1. A calibration, if there is one, finds the depth that gives it."""
    depth: Share | None = None
    """In place of an incoherence: phases are uniform over this share of a turn. Under a wavefront
    correction, each cell gets the depth that gives it the same incoherence."""
    interval: Duration = 0.02
    """The time between maps."""
    cell: Length = 40e-6
    """The size of a square of equal phase: a whole number of the panel's pixels."""
    mean: Angle = 180.0
    """The middle of the range of phases."""
    role: str = "diffuser"
    """The SLM that shows the maps."""

    @model_validator(mode="after")
    def _one_strength(self) -> Self:
        if (self.incoherence is None) == (self.depth is None):
            raise ValueError("give either `incoherence` or `depth`")
        return self


@dataclass(frozen=True)
class Cycle:
    """The maps of one exposure. With a key, this is all that is needed to make them again."""

    role: str
    depth: float
    mean: float
    interval: float
    cell: int
    """In pixels."""
    count: int
    lead: float
    """From the first map's presentation until the exposure may start."""
    refresh: float

    def maps(self, alignment: Alignment, key: Sequence[int]) -> Levels:
        """Count × rows × columns of grey levels, independent from cell to cell and map to map."""
        config = alignment.bench.device(self.role, SLMConfig)
        shape = (self.count, *cell_grid(config, self.cell))
        size = math.prod(shape)
        # NumPy promises that the raw stream of a bit generator never changes.
        raw = np.random.PCG64(list(key)).random_raw(-(-size // 8))
        draws = raw.astype("<u8", copy=False).view(np.uint8)[:size].reshape(shape)
        if (correction := alignment.correction(self.role)) is None:
            return look_up(draws, level_table(alignment, self.role)[self._steps(self.depth)])
        rows, columns = (
            np.minimum(np.arange(cells) * self.cell + self.cell // 2, side - 1)
            for cells, side in zip(shape[1:], config.shape, strict=True)
        )
        steps = self._steps(cell_depths(alignment, self)[:, None])
        table = level_table(alignment, self.role)[steps + np.arange(256, dtype=np.uint8)[:, None]]
        starts = 256 * phase_steps(correction[np.ix_(rows, columns)]).astype(np.intp)
        for one in draws:
            table.take(starts + one, out=one, mode="wrap")
        return draws

    def _steps(self, depth: Array | float) -> Levels:
        """The step of phase for each of the 256 draws."""
        spread = 2 * np.pi * depth * (np.arange(256) - 127.5) / 256
        return phase_steps(np.radians(self.mean) + spread + 1e-4)

    def ideal(self, began: float, end: float) -> Presentations:
        """What a faultless panel shows from the first map until a time."""
        index = np.arange(math.ceil((end - began) / self.interval) + 2)
        return Presentations(
            index, began + swap_frames(len(index), self.interval, self.refresh) / self.refresh
        )

    def is_short(self, shown: Presentations, start: float, end: float) -> bool:
        """Whether an exposure averaged over clearly fewer maps than it should have."""
        due = effective_maps(self.ideal(float(shown.time[0]), end).dwell(start, end))
        return effective_maps(shown.dwell(start, end)) < min(_ENOUGH * due, due - 1)

    def seconds(self) -> float:
        """What cycling adds to each exposure."""
        return self.lead + 0.5 / self.refresh

    def describe(self, exposure: float) -> str:
        frames = np.diff(swap_frames(101, self.interval, self.refresh))
        lengths = " or ".join(str(length) for length in np.unique(frames))
        dwell = self.ideal(0, self.lead + exposure).dwell(self.lead, self.lead + exposure)
        return (
            f"At {self.refresh:g} Hz, maps every {show(self.interval, 's')} last {lengths} "
            f"refreshes, so {show(exposure, 's')} averages {effective_maps(dwell):.1f} "
            "effective maps"
        )

    def recipe(self) -> dict[str, Any]:
        return asdict(self)


@lru_cache(maxsize=16)
def cell_depths(alignment: Alignment, cycle: Cycle) -> Array:
    """For each step of correction, the depth that gives the incoherence of a cell without any.

    Until the panel's response is measured, that is the cycle's own.
    """
    if not response_is_measured(alignment, cycle.role):
        return np.full(256, cycle.depth)
    scatter = Scatter(alignment, cycle.role, cycle.interval)
    middles = np.radians(cycle.mean) + MIDDLES
    return scatter.depths(middles, float(scatter.incoherence(middles[:1], cycle.depth)[0]))


def _is_measured(alignment: Alignment, spec: RandomPhase) -> bool:
    """Unmodulated light makes a curve hold for one mean phase, which is the default."""
    fact = coherence_fact(spec.role, spec.interval, spec.cell)
    return fact in alignment.facts and spec.mean == RandomPhase(depth=0).mean


def depth_notes(alignment: Alignment, spec: RandomPhase | None) -> list[str]:
    """A warning, where coherence has been calibrated but not for these maps."""
    if spec is None or not spec.incoherence or _is_measured(alignment, spec):
        return []
    if not any(name.startswith(f"coherence/{spec.role}/") for name in alignment.facts):
        return []
    return [
        "Coherence was calibrated for another interval, cell or mean phase, so the depth of these "
        "maps comes from theory. The step `double_slit` measures what they give"
    ]


def plan_cycle(alignment: Alignment, spec: RandomPhase | None, exposure: float) -> Cycle | None:
    """None where the light is to stay coherent."""
    if spec is None or not (spec.incoherence or spec.depth):
        return None
    bench = alignment.bench
    config = bench.device(spec.role, SLMConfig)
    if config.mode != "phase":
        raise InputError(f"random phase needs a phase SLM, and {spec.role!r} is in amplitude mode")
    check_interval(config, spec.interval)
    cell = round(spec.cell / config.pitch)
    if not math.isclose(cell * config.pitch, spec.cell, rel_tol=1e-3):
        raise InputError(
            f"a `cell` of {show(spec.cell, 'm')} is not a whole number of the "
            f"{show(config.pitch, 'm')} pixels of {spec.role!r}"
        )
    known = alignment if _is_measured(alignment, spec) else Alignment(bench)
    depth = spec.depth or known.depth(spec.role, spec.incoherence or 0, spec.interval, spec.cell)
    lead = alignment.settle(spec.role)
    count = math.ceil((lead + exposure + _SLACK) / spec.interval)
    if count * math.prod(cell_grid(config, cell)) > MAX_MAP_BYTES:
        raise InputError(f"{count} maps need over 2 GiB. Use larger cells or a shorter exposure")
    return Cycle(spec.role, depth, spec.mean, spec.interval, cell, count, lead, config.refresh)
