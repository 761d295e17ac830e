"""Measures what each grey level of an SLM does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.response import Response
from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.devices import SLMConfig
from labctl.routines import Check, Cost, Fit, Routine, Taker
from labctl.routines.chain import find_chain

from ..four_f import find_four_f, four_f
from .fit import Readings, fit_response, phase_error, predict
from .probes import AmplitudeProbe, ChainProbe, DiffuserProbe, FourierProbe, Probe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEVELS_PER_TURN = 14
_FRESH = 12
_LEAST_TURNS = 0.75


class PhaseTable(Routine[Readings]):
    """Each SLM's table from grey to phase or amplitude, its unmodulated light and its crosstalk."""

    probe = "gratings of two grey levels, and even levels"
    capture_range = "a smooth table that spans 0.75 to 2.5 times what `two_pi_level` says"
    needs = ("registration",)

    def targets(self, bench: Bench) -> Sequence[str]:
        if parts := find_four_f(bench):
            return [parts.fourier, *filter(None, [parts.diffuser])]
        if chain := find_chain(bench):
            return chain.roles
        lit = [element.device for element in bench.path()]
        panels = [] if bench.roles("dmd") else [role for role in bench.roles("slm") if role in lit]
        return [role for role in panels if _is_amplitude(bench, role)]

    def roles(self, bench: Bench, target: str) -> Sequence[str]:
        return [target]

    def cost(self, bench: Bench, target: str) -> Cost:
        config = bench.device(target, SLMConfig)
        frames = len(_gratings(bench, target)) + _FRESH + 12
        return Cost(frames, frames * (2 * config.settle + 0.1), computing=1)

    def acquire(self, taker: Taker, target: str) -> Readings:
        probe = _probe(taker, target)
        # In a random order, a laser that drifts adds noise and does not bend the table.
        return probe.read(taker.rng.permutation(_gratings(taker.bench, target)))

    def fit(self, data: Readings, alignment: Alignment, target: str) -> Fit:
        config = alignment.bench.device(target, SLMConfig)
        # Between polarisers, half of the light acts as if it were not modulated.
        is_amplitude = config.mode == "amplitude"
        response = fit_response(data, config.two_pi_level, 0.7 * is_amplitude)
        facts, figures = response.facts(target), {"turns": response.phases[-1] / (2 * np.pi)}
        if is_amplitude:
            passed = response.passed(response.phases)
            facts[f"amplitudes/{target}"] = passed / np.abs(passed).max()
            figures["extinction"] = float(np.abs(facts[f"amplitudes/{target}"]).min() ** 2)
            figures["coupled_phase"] = (
                "measured" if np.diff(data.levels).any() else "inferred from the powers alone"
            )
        else:
            figures["unmodulated"] = abs(response.unmodulated) ** 2
            figures["crosstalk_pixels"] = response.crosstalk
        figures["residual_radians"] = phase_error(data, response)
        figures["unobservable"] = "the sign of the phase, which is taken to rise with grey"
        return Fit(facts, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        response, probe = Response.of(taker.alignment, target), _probe(taker, target)
        first = np.linspace(5, 250, _FRESH).astype(int)
        turns = 0.0 if isinstance(probe, AmplitudeProbe) else taker.rng.permutation(first) / 400
        second = (first + turns * probe.config.two_pi_level).astype(int) % 256
        fresh = probe.read(np.c_[first, second, np.zeros(_FRESH, int)])
        unsteady = "Check the panel's polariser and `settle`, and that the laser is steady"
        short = "Load the maker's table for this wavelength into the panel"
        least = _LEAST_TURNS / (2 if probe.config.mode == "amplitude" else 1)
        lacking = max(1 - float(np.ptp(response.phases)) / (2 * np.pi), 0.0)
        return [
            Check(
                "the error on fresh gratings", phase_error(fresh, response), 0.08, "rad", unsteady
            ),
            Check("the part of a turn that the panel lacks", lacking, 1 - least, "", short),
        ]

    def plot(self, figure: "Figure", data: Readings, fit: Fit) -> None:
        named = {name.partition("/")[0]: fact for name, fact in fit.facts.items()}
        response = Response(
            named["phases"], complex(named["unmodulated"]), float(named["crosstalk"])
        )
        table, powers = figure.subplots(1, 2)
        table.plot(response.phases / (2 * np.pi))
        table.set(xlabel="grey level", ylabel="phase (turns)")
        scaled = replace(data, power=data.power / data.power.max())
        steps = response.phases[data.levels] @ (-1, 1) if np.diff(data.levels).any() else None
        x = data.levels[:, 0] if steps is None else np.abs(steps) / (2 * np.pi)
        powers.plot(x, scaled.power, "o", fillstyle="none", label="measured")
        powers.plot(x, predict(scaled, response), ".", label="fitted")
        powers.set(xlabel="grey level" if steps is None else "step (turns)", ylabel="power")
        powers.legend()


def _is_amplitude(bench: Bench, role: str) -> bool:
    return bench.device(role, SLMConfig).mode == "amplitude"


def _probe(taker: Taker, role: str) -> Probe:
    if chain := find_chain(taker.bench):
        return ChainProbe(taker, role, chain)
    if _is_amplitude(taker.bench, role):
        return AmplitudeProbe(taker, role)
    parts = four_f(taker.bench)
    return (FourierProbe if role == parts.fourier else DiffuserProbe)(taker, parts)


def _gratings(bench: Bench, role: str) -> Array:
    """Rows of two grey levels and the index of a period."""
    config = bench.device(role, SLMConfig)
    count = round(_LEVELS_PER_TURN * 256 / config.two_pi_level)
    if config.mode == "amplitude" and not find_chain(bench):
        return np.array([(g, g, 0) for g in np.linspace(0, 255, 3 * count)]).astype(int)
    levels, quarter = np.linspace(0, 255, count + 1), config.two_pi_level / 4
    # Where the power against one reference is flat, that against the other is steepest.
    rows = [(reference, level, 0) for reference in (0, quarter) for level in levels]
    rows += [(level, level, 0) for level in (levels[2::2] if config.mode == "phase" else levels)]
    rows += [(0, level, 1) for level in levels[2::2]]
    return np.array(rows).astype(int)
