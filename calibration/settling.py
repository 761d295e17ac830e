"""Measures how long an SLM takes to start following a frame, and to finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import phase_levels
from labctl.alignment.panels import stripes
from labctl.arrays import Array, Levels
from labctl.bench.config import Bench
from labctl.bench.light_path import position, ray_matrix
from labctl.clock import sleep_until
from labctl.devices import SLMConfig
from labctl.errors import MeasurementError
from labctl.routines import Check, Cost, Fit, Routine, Taker, causes
from labctl.routines.beacon import beacon, centroid, find_beacon, lit_roles, spot_weights
from labctl.units import show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOW, _HIGH = 0.3 * np.pi, 0.7 * np.pi
"""Heights of a grating between which the spot's power falls steeply all the way."""
_DELAYS = 14
_EXPOSURE = 2e-3
_CONSTANTS = 6.0
"""Time constants after which a swing of 2π is within 0.02 rad."""
_MARGIN = 0.25e-3
_STRIPE = 2


@dataclass(frozen=True)
class Transitions:
    times: Array
    """For the rise and the fall, the middle of each exposure after the frame was presented."""
    progress: Array
    """How much of its swing the phase had made."""
    exposure: float


class Settling(Routine[Transitions]):
    """The latency and time constant of an SLM, and from them how long to wait for it."""

    probe = "a fine grating that steps in height, dimming the spot from a square on the DMD"
    camera_position = "in the first set-up that has this SLM"
    capture_range = "the spot anywhere on the sensor; settling within twice `settle`, or 0.2 s"
    helped_by = ("camera", "power")

    def targets(self, bench: Bench) -> Sequence[str]:
        lit = (role for setup in bench.setups for role in lit_roles(bench, setup, "slm"))
        return list(dict.fromkeys(lit))

    def setup(self, bench: Bench, target: str) -> str:
        return next(s for s in bench.setups if position(bench.path(s), target) is not None)

    def roles(self, bench: Bench, target: str) -> Sequence[str]:
        return [target]

    def cost(self, bench: Bench, target: str) -> Cost:
        rest = _rest(bench.device(target, SLMConfig))
        return Cost(frames=2 * _DELAYS + 30, seconds=(2 * _DELAYS + 12) * rest + 5, computing=0.1)

    def acquire(self, taker: Taker, target: str) -> Transitions:
        probe = _Probe(taker, target)
        delays = np.geomspace(2e-3, probe.rest / 2, _DELAYS) - 2e-3
        probe.after(probe.low, probe.rest)
        seen = [[probe.after(end, d) for end in (probe.high, probe.low)] for d in delays.tolist()]
        times, phases = np.array(seen).T
        risen = (phases - _LOW) / (_HIGH - _LOW)
        return Transitions(times, np.array([risen[0], 1 - risen[1]]), probe.exposure)

    def fit(self, data: Transitions, alignment: Alignment, target: str) -> Fit:
        curves = [
            _fit_curve(*pair, data.exposure) for pair in zip(data.times, data.progress, strict=True)
        ]
        settle = max(latency + _CONSTANTS * constant for latency, constant, _ in curves)
        if settle > data.times.max() or max(misfit for *_, misfit in curves) > 0.1:
            raise MeasurementError(
                f"{target!r} does not come to rest within {show(data.times.max(), 's')}. If it is "
                "that slow, raise its `settle` in the bench file. Otherwise look for flicker"
            )
        figures = {
            "latency, rising and falling": [latency for latency, _, _ in curves],
            "time constant, rising and falling": [constant for _, constant, _ in curves],
            "settle": settle,
            "remark": "the latency includes any delay of the camera's trigger",
        }
        facts = {
            f"settle/{target}": np.array(settle),
            f"time-constant/{target}": np.array(np.mean([constant for _, constant, _ in curves])),
        }
        return Fit(facts, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        probe, settle = _Probe(taker, target), taker.alignment.settle(target)
        middle, errors = probe.grating(np.pi / 2), []
        # Large swings are the slowest, and the fit has seen none.
        for start in (probe.grating(0), probe.grating(1.95 * np.pi)):
            probe.put(start)
            early = probe.after(middle, settle)[1]
            errors.append(abs(early - probe.after(middle, 0)[1]))
        advice = f"Large swings of {target!r} settle more slowly than small ones. Warm the panel up"
        return [Check("the phase still to go after the wait", max(errors), 0.1, "rad", advice)]

    def plot(self, figure: "Figure", data: Transitions, fit: Fit) -> None:
        settle = fit.figures["settle"]
        fine = np.linspace(0, max(1.5 * settle, 0.02), 300)
        for n, axes in enumerate(figure.subplots(1, 2, sharey=True)):
            latency = fit.figures["latency, rising and falling"][n]
            constant = fit.figures["time constant, rising and falling"][n]
            axes.plot(1e3 * fine, _curve(fine, latency, constant, data.exposure), label="fit")
            axes.plot(1e3 * data.times[n], data.progress[n], "o", label="frames")
            axes.axvline(1e3 * settle, color="0.5", linestyle=":", label="wait")
            axes.set(xlim=(0, 1e3 * fine[-1]), xlabel="time since the frame was presented (ms)")
            axes.set(title=("Rising", "Falling")[n], ylabel="share of the swing")
        axes.legend()


def _rest(config: SLMConfig) -> float:
    return max(4 * config.settle, 0.4)


class _Probe:
    """Reads the height of a grating on one panel from the light that stays in the spot."""

    def __init__(self, taker: Taker, role: str) -> None:
        self.taker, self.role, self.slm = taker, role, taker.rig.slm(role)
        self.rest, self._nominal = _rest(self.slm.config), Alignment(taker.bench)
        self.low, self.high = self.grating(_LOW), self.grating(_HIGH)
        taker.show(beacon(taker.bench, taker.rig.setup, 0.5e-3))
        taker.rig.clock.sleep(self.rest)
        roi = find_beacon(taker, _MARGIN)
        blank = taker.expose(roi, first=taker.rig.camera.exposure or 0)
        self._weights, middle = spot_weights(taker, blank), centroid(taker, blank)
        self.put(self.grating(np.pi))
        taker.require_response(role, blank, taker.take(may_saturate=True))
        self._require_own_plane(middle)
        self.put(self.low)
        taker.expose(roi, shortest=_EXPOSURE, longest=_EXPOSURE, fill=0.4)
        self.exposure = taker.rig.camera.exposure or 0.0
        self._bright = self._power()
        self.put(self.high)
        self._dim = self._power()
        noise = float(np.linalg.norm(self._weights * taker.noise()))
        if abs(self._bright - self._dim) < 30 * noise:
            raise MeasurementError(
                f"frames of {show(self.exposure, 's')} are too dim to follow {role!r}. "
                "Take a filter out for this routine, or raise `limits.power`"
            )

    def grating(self, height: float) -> Levels:
        return self._levels(stripes(self.slm.config, _STRIPE, height))

    def put(self, levels: Levels) -> None:
        sleep_until(self.taker.rig.clock, self.slm.show(levels, settle=False) + self.rest)

    def after(self, levels: Levels, delay: float) -> tuple[float, float]:
        """Show a frame, and read the time and the grating's height after a delay."""
        clock, presented = self.taker.rig.clock, self.slm.show(levels, settle=False)
        sleep_until(clock, presented + delay)
        share = (self._power() - self._bright) / (self._dim - self._bright)
        frame = self.taker.last
        assert frame is not None
        sleep_until(clock, presented + self.rest)
        # The light that a binary grating leaves in place is linear in the cosine of its height.
        cosine = np.cos(_LOW) + share * (np.cos(_HIGH) - np.cos(_LOW))
        return (frame.start + frame.end) / 2 - presented, float(np.arccos(np.clip(cosine, -1, 1)))

    def _power(self) -> float:
        return float(np.vdot(self._weights, self.taker.take()))

    def _levels(self, phase: Array) -> Levels:
        whole = np.broadcast_to(phase.astype(np.float32), self.slm.config.shape)
        return phase_levels(self._nominal, self.role, whole)

    def _require_own_plane(self, middle: Array) -> None:
        """A tilt moves the spot unless the camera images the panel, which tells two SLMs apart."""
        taker, config = self.taker, self.slm.config
        bench, camera = taker.bench, taker.rig.camera
        if config.mode != "phase":
            return
        ahead = bench.between(self.role, camera.role, taker.rig.setup)
        lever = abs(ray_matrix(ahead)[1]) * bench.wavelength
        period = max(lever / _MARGIN, 40 * config.pitch)
        self.put(self._levels(2 * np.pi * np.arange(config.pixels[0]) * config.pitch / period))
        frame = taker.take(may_saturate=True)
        if not taker.is_lit(frame):
            raise causes.wrong_panel(self.role, "a tilt on it takes the spot away")
        moved = float(np.linalg.norm(centroid(taker, frame) - middle)) * camera.config.pitch
        if abs(moved - lever / period) > 0.6 * _MARGIN:
            raise causes.wrong_panel(
                self.role,
                f"a tilt on it moves the spot by {moved * 1e3:.2f} mm, not "
                f"{lever / period * 1e3:.2f} mm",
            )


def _curve(times: Array, latency: Array | float, constant: Array | float, exposure: float) -> Array:
    """A delayed exponential, averaged over the exposure."""
    start, end = (np.maximum(times + side * exposure / 2 - latency, 0) for side in (-1, 1))
    left = constant * (np.exp(-start / constant) - np.exp(-end / constant))
    return np.asarray((end - start - left) / exposure)


def _fit_curve(times: Array, progress: Array, exposure: float) -> tuple[float, float, float]:
    """Latency, time constant and rms misfit. A grid has no wrong minimum to fall into."""
    latencies = np.geomspace(1e-3, times.max(), 400) - 1e-3
    constants = np.geomspace(1e-4, times.max(), 200)
    model = _curve(times, latencies[:, None, None], constants[:, None], exposure)
    misfits = ((model - progress) ** 2).mean(-1)
    first, second = np.unravel_index(misfits.argmin(), misfits.shape)
    return float(latencies[first]), float(constants[second]), float(np.sqrt(misfits.min()))
