"""Takes one frame, or one after another, for aligning by hand."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from labctl.bench.config import MAIN_SETUP
from labctl.bench.rig import Rig
from labctl.devices import CameraConfig, Frame
from labctl.devices.camera import check_exposure
from labctl.engine.job import choose_backend
from labctl.errors import MeasurementError
from labctl.measure.brightness import Brightness, find_setting
from labctl.measure.spot import Spot, measure_spot
from labctl.tools.pictures import save_picture
from labctl.tools.scene import Patterns, make_scene
from labctl.units import show

_FIRST, _LONGEST, _LONGEST_LIVE = 0.01, 1.0, 0.2
"""Seconds: where the search for an exposure starts, and how far it goes."""
_DARK = 0.02


@dataclass(frozen=True)
class Snapshot:
    frame: Frame
    spot: Spot
    exposure: float
    power: float | None
    """Watts, or None with the beam blocked."""
    simulated: bool
    advice: str | None = None
    """Why no exposure gave a well-lit frame, if none did."""

    def describe(self) -> str:
        mark = "SIMULATED  " if self.simulated else ""
        light = "beam blocked" if self.power is None else show(self.power, "W")
        return f"{mark}{light}, {show(self.exposure, 's')}: {self.spot.describe()}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
            "exposure": self.exposure,
            "power": self.power,
            "roi": asdict(self.frame.roi),
            "binning": self.frame.binning,
            "full_scale": self.frame.full_scale,
            "figures": self.spot.as_dict(),
            "advice": self.advice,
        }

    def save(self, path: str | Path) -> None:
        """As a new 16-bit TIFF or PNG, with `as_dict` for its description."""
        save_picture(Path(path), self.frame.pixels, self.as_dict())


def snap(
    patterns: Patterns | None = None,
    *,
    masks: str | Path | None = None,
    power: float | None = None,
    exposure: float | None = None,
    live: Callable[[Snapshot], bool] | None = None,
    seconds: float | None = None,
    setup: str = MAIN_SETUP,
    bench: str | Path | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
) -> Snapshot:
    """Take a frame of the whole sensor. The beam stays blocked unless a `power` in watts is given.

    Without an `exposure` in seconds, one is found. With `live`, frames go to that function until it
    returns false or `seconds` have passed, and the last is returned. It must return within a
    second, or the guardian may block the beam.
    """
    backend = choose_backend(bench, dry_run, emulate, flaws)
    scene = make_scene(backend, patterns or {}, masks, power, setup)
    config = backend.bench.device(backend.bench.camera(setup), CameraConfig)
    if exposure is not None:
        check_exposure(config, exposure)
    with scene.staged() as rig:
        rig.open_all([rig.bench.camera(setup)])
        with scene.lit(rig):
            longest = _LONGEST_LIVE if live else _LONGEST
            shot = _search(rig, power, longest) if exposure is None else _take(rig, power, exposure)
            end = rig.clock.now() + (math.inf if seconds is None else seconds)
            while live and live(shot) and rig.clock.now() < end:
                # Better alignment brings more light, which would otherwise end in saturation.
                shorter = exposure is None and shot.spot.saturated
                shot = _take(
                    rig, power, max(shot.exposure / 2, config.min_exposure) if shorter else None
                )
    return shot


def _take(rig: Rig, power: float | None, exposure: float | None) -> Snapshot:
    """An exposure of None keeps the last."""
    camera = rig.camera
    if exposure is not None:
        camera.configure(exposure)
    frame = camera.capture()
    rig.verify()
    spot = measure_spot(frame.pixels, frame.full_scale)
    return Snapshot(frame, spot, camera.exposure or 0.0, power, rig.simulated)


def _search(rig: Rig, power: float | None, longest: float) -> Snapshot:
    """A frame that is too dark or too bright is still worth seeing, so it comes with advice."""
    config, shots = rig.camera.config, []
    black = config.black_level / (2**config.bits - 1)

    def measure(exposure: float) -> Brightness:
        shots.append(_take(rig, power, exposure))
        spot = shots[-1].spot
        fill = (spot.fill - black) / (1 - black)
        return Brightness(fill, spot.centroid is None and fill < _DARK)

    bounds = config.min_exposure, max(min(config.max_exposure, longest), config.min_exposure)
    try:
        find_setting(measure, _FIRST, bounds, "s", target=0.5)
    except MeasurementError as error:
        best = next((shot for shot in reversed(shots) if not shot.spot.saturated), shots[-1])
        return best if power is None else replace(best, advice=str(error))
    return shots[-1]
