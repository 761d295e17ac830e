"""Measures the incoherence that random maps give at each depth, with the double slit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment, coherence_fact
from labctl.bench.config import Bench
from labctl.devices import SLMConfig
from labctl.measure.double_slit import RULER_DEPTH, STEPS, DoubleSlit
from labctl.measure.fringe_plots import draw_curve, draw_fringes
from labctl.measure.fringes import Fringes, expose_slit
from labctl.measure.random_phase import RandomPhase
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker

from .four_f import find_four_f

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEPTHS = (0.15, 0.3, RULER_DEPTH, 0.65, 0.8, 1.0)
_MAPS = 40
_ASKED = (0.3, 0.8)
"""Shares of the bench's ceiling that are asked for as a test."""


class Coherence(Routine[Fringes]):
    """Incoherence against depth, so that a protocol gets the incoherence that it asks for."""

    probe = "pairs of openings on the DMD, laid over each other by a grating on the Fourier SLM"
    capture_range = "a registered bench; maps at the default interval, cell and mean phase"
    # These and the panel's settling decide the maps: each cell's middle phase, and its own depth.
    needs = ("registration", "phase-table", "wavefront")
    fresh_for = 7 * DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        parts = find_four_f(bench)
        return [parts.diffuser] if parts and parts.diffuser else []

    def needs_for(self, bench: Bench, target: str) -> Sequence[str]:
        return [*self.needs, f"settling {target}"]

    def cost(self, bench: Bench, target: str) -> Cost:
        frames = 2 * (STEPS + 5) + STEPS * (len(_DEPTHS) + len(_ASKED) + 1)
        return Cost(frames, frames * (_MAPS * _maps(bench, target).interval + 0.15), 0.1)

    def acquire(self, taker: Taker, target: str) -> Fringes:
        return _measure(taker, target, _DEPTHS)

    def fit(self, data: Fringes, alignment: Alignment, target: str) -> Fit:
        from scipy.interpolate import PchipInterpolator

        estimates, maps = [data.estimate(d) for d in data.depths], _maps(alignment.bench, target)
        measured = np.array([estimate.incoherence for estimate in estimates])
        depths = np.linspace(0, 1, 41)
        # The root is straight near zero, and the monotone spline cannot overshoot near one.
        curve = PchipInterpolator(data.depths, np.sqrt(measured.clip(0, 1)))(depths) ** 2
        figures = {
            "depths": data.depths,
            "incoherence": measured,
            "errors": [estimate.error for estimate in estimates],
            "ceiling": float(curve.max()),
            "cells in an opening": data.cells,
            "remark": "holds for one interval, cell and mean phase",
        }
        fact = coherence_fact(target, maps.interval, maps.cell)
        return Fit({fact: np.array([depths, curve])}, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        alignment, maps = taker.alignment, _maps(taker.bench, target)
        ceiling = alignment.facts[coherence_fact(target, maps.interval, maps.cell)][1].max()
        asked = [float(share * ceiling) for share in _ASKED]
        depths = [alignment.depth(target, value, maps.interval, maps.cell) for value in asked]
        fringes = _measure(taker, target, depths)
        error = max(
            abs(fringes.estimate(depth).incoherence - value)
            for depth, value in zip(depths, asked, strict=True)
        )
        advice = f"Check with `labctl doctor` that {target!r} keeps time, and look for vibration"
        return [Check("the error of an incoherence that was asked for", error, 0.02, "", advice)]

    def plot(self, figure: "Figure", data: Fringes, fit: Fit) -> None:
        estimates = [data.estimate(depth) for depth in data.depths]
        left, right = figure.subplots(1, 2)
        draw_fringes(left, {estimate.depth: estimate.fringe for estimate in estimates})
        right.plot(*next(iter(fit.facts.values())), color="C0", linewidth=0.8, label="table")
        draw_curve(right, [(e.depth, e.incoherence, e.error) for e in estimates], "fringes")


def _maps(bench: Bench, role: str) -> RandomPhase:
    """The default maps, or the nearest that the panel can show."""
    config, usual = bench.device(role, SLMConfig), RandomPhase(depth=1, role=role)
    cell = max(round(usual.cell / config.pitch), 1) * config.pitch
    interval = max(usual.interval, 1 / config.refresh)
    return usual.model_copy(update={"cell": cell, "interval": interval})


def _measure(taker: Taker, role: str, depths: Sequence[float]) -> Fringes:
    maps = _maps(taker.bench, role)
    slit = DoubleSlit(taker.alignment, maps, _MAPS * maps.interval)
    expose_slit(taker, slit)
    return Fringes(slit, {s: taker.take(slit.put_up(taker.rig, s)) for s in slit.shots(depths)})
