"""Measures a camera's dark frame, hot pixels, linearity and exposure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.devices import CameraConfig, Frame
from labctl.errors import MeasurementError
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker
from labctl.routines.beacon import beacon, find_beacon, finest_binning, spot_weights

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONG = 1.0
_BASE = 0.2
"""Seconds to half scale, where the light allows: long beside a panel's flicker."""
_FILLS = np.array([0.1, 0.2, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9])
_STRAIGHT = 0.02
_HOT = 8.0
"""Standard deviations above the other pixels. Noise does not reach that in millions of them."""
_BRIGHT_SHARE = 0.7


@dataclass(frozen=True)
class Linearity:
    exposures: Array
    signal: Array
    """Of the spot's brightest pixels, as a share of the full scale."""
    level: Array
    """The same with the background."""
    watts: float

    def line(self) -> Array:
        """Slope and intercept, from the lower half of the range."""
        return np.polyfit(self.exposures[:4], self.signal[:4], 1)

    def errors(self) -> Array:
        return np.asarray(self.signal / np.polyval(self.line(), self.exposures) - 1)


@dataclass(frozen=True)
class Frames:
    short: Frame
    again: Frame
    long: Frame
    linearity: Linearity


class CameraRoutine(Routine[Frames]):
    """The dark level, noise and hot pixels, and how far counts follow the exposure."""

    probe = "no light, then a square in the middle of the DMD with blank SLMs"
    camera_position = "in the first set-up that ends in this camera"
    capture_range = "the spot anywhere on the sensor, and under half scale in a dark second"
    helped_by = ("power",)
    fresh_for = 90 * DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        return list(dict.fromkeys(bench.camera(setup) for setup in bench.setups))

    def setup(self, bench: Bench, target: str) -> str:
        return next(setup for setup in bench.setups if bench.camera(setup) == target)

    def roles(self, bench: Bench, target: str) -> Sequence[str]:
        return [target]

    def cost(self, bench: Bench, target: str) -> Cost:
        return Cost(frames=50, seconds=20, computing=0.2)

    def acquire(self, taker: Taker, target: str) -> Frames:
        config = taker.rig.camera.config
        short = _dark(taker, max(config.min_exposure, 1e-3))
        return Frames(short, taker.raw(), _dark(taker, _LONG), _linearity(taker, _FILLS))

    def fit(self, data: Frames, alignment: Alignment, target: str) -> Fit:
        short, long, linearity = data.short, data.long, data.linearity
        offset = float(np.median(short.pixels[::4, ::4]))
        growth = float(long.pixels[::4, ::4].mean() - short.pixels[::4, ::4].mean())
        if (short.pixels == 0).mean() > 0.01:
            raise MeasurementError(
                "dark pixels are cut off at zero, which would bias every background. "
                f"Raise the `black_level` of {target!r}"
            )
        straight = np.abs(linearity.errors()) <= _STRAIGHT
        straight[:4] = True  # These made the line, so `verify` judges them.
        linear = 1.0 if straight.all() else float(linearity.level[straight.argmin() - 1])
        hot, (slope, intercept) = _hot_pixels(long), linearity.line()
        noise = (short.pixels[::4].astype(np.float32) - data.again.pixels[::4]).std() / 2**0.5
        return Fit(
            {
                f"dark/{target}": np.array([offset, growth / (long.end - long.start)]),
                f"hot-pixels/{target}": hot,
                f"linear/{target}": np.array(linear),
            },
            {
                "dark counts": offset,
                "dark counts a second": growth / (long.end - long.start),
                "read noise in counts": float(noise),
                "hot pixels": len(hot),
                "linear up to": linear,
                "tested up to": float(linearity.level.max()),
                "exposure less its setting, in s": float(intercept / slope),
                "joules that fill the spot": float(linearity.watts / slope),
                "remark": "dark current cannot be told from room light, nor gain from the beam",
            },
        )

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        facts, dark = taker.alignment.facts, _dark(taker, _LONG)
        offset, rate = facts[f"dark/{target}"]
        drift = dark.pixels[::4, ::4].mean() - offset - rate * (dark.end - dark.start)
        known = {tuple(pixel) for pixel in facts[f"hot-pixels/{target}"].tolist()}
        # Pixels near the threshold come and go, so only clearly hot ones count as missed.
        missed = sum(tuple(pixel) not in known for pixel in _hot_pixels(dark, 2 * _HOT).tolist())
        top = min(float(facts[f"linear/{target}"]), 0.8)
        linearity = _linearity(taker, top * np.array([0.15, 0.4, 0.65, 0.9]))
        bent = np.abs(np.polyval(linearity.line(), linearity.exposures) - linearity.signal).max()
        light = "Shut out the room light, and let the camera warm up"
        curve = (
            "Switch off the camera's gamma and automatic gain, and check that the laser is steady"
        )
        return [
            Check("the dark level's error", 100 * abs(drift) / dark.full_scale, 1, "%", light),
            Check("the count of unknown hot pixels", missed, 3 + 0.05 * len(known), "", light),
            Check("the departure from a line", 100 * bent / linearity.signal.max(), 1, "%", curve),
        ]

    def plot(self, figure: "Figure", data: Frames, fit: Fit) -> None:
        levels, places, curve = figure.subplots(1, 3)
        for frame in (data.short, data.long):
            counts, edges = np.histogram(frame.pixels, np.geomspace(1, frame.full_scale + 1, 100))
            levels.stairs(counts, edges, label=f"{frame.end - frame.start:g} s")
        levels.set(
            xscale="log", yscale="log", xlabel="counts", ylabel="pixels", title="Dark frames"
        )
        levels.legend()
        hot, roi = _hot_pixels(data.long), data.long.roi
        places.plot(*hot.T, ".", markersize=2)
        places.set(xlim=(0, roi.width), ylim=(roi.height, 0), aspect="equal", xlabel="column")
        places.set(ylabel="row", title=f"{len(hot)} hot pixels")
        curve.plot(100 * data.linearity.level, 100 * data.linearity.errors(), "o-")
        curve.axhspan(-100 * _STRAIGHT, 100 * _STRAIGHT, color="0.92")
        curve.set(xlabel="share of the full scale (%)", ylabel="departure (%)", title="Linearity")


def _dark(taker: Taker, exposure: float) -> Frame:
    config: CameraConfig = taker.rig.camera.config
    taker.configure(min(exposure, config.max_exposure), None, finest_binning(config))
    return taker.background()


def _hot_pixels(dark: Frame, deviations: float = _HOT) -> Array:
    low, middle, high = np.percentile(dark.pixels[::4, ::4], [16, 50, 84])
    rows, columns = np.nonzero(dark.pixels > middle + deviations * max((high - low) / 2, 1))
    return np.stack([columns, rows], -1).astype(np.int32) * dark.binning


def _linearity(taker: Taker, fills: Array) -> Linearity:
    camera = taker.rig.camera
    taker.show(beacon(taker.bench, taker.rig.setup, 0.5e-3))
    roi = find_beacon(taker, 0)
    frame = taker.expose(roi, shortest=_BASE / 4, first=_BASE)
    weights, top = spot_weights(taker, frame), taker.background().full_scale
    bright = weights > _BRIGHT_SHARE * weights.max()
    wanted = fills * (camera.exposure or 0) * (top - np.median(taker.background().pixels))
    wanted /= frame.max()
    config, rows = camera.config, []
    # Too dim a spot is tested as far as the longest exposure takes it.
    wanted *= min(1, min(config.max_exposure, 5 * _LONG) / wanted.max())
    for exposure in np.maximum(wanted, config.min_exposure).tolist():
        taker.configure(exposure, roi)
        signal = taker.take(may_saturate=True)[bright]
        counts = signal + taker.background().pixels[bright]
        if counts.max() < top:
            rows.append((camera.exposure, signal.mean() / top, counts.mean() / top))
    if len(rows) < 4:
        raise MeasurementError("the camera's signal jumps about. Is something flickering?")
    exposures, signals, levels = np.array(rows).T
    return Linearity(exposures, signals, levels, taker.watts)
