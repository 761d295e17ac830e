"""The simulated light path. It gets what hardware would get, and gives what a sensor would."""

import threading
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from labctl.arrays import Array, Counts, Levels
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.devices import CameraConfig, DMDConfig, Pattern, Roi, SLMConfig

from .ensemble import Ensemble
from .flaws import CameraFlaws, DMDFlaws, Flaws, SLMFlaws
from .grids import Grid
from .mirrors import MirrorArray
from .optics import Optics
from .panel import Panel
from .sensor import Sensor
from .source import Source
from .textures import swing

Mode = Literal["ensemble", "exact"]
_MEMORY = 15.0
"""Seconds, beyond the longest exposure, for which a state is kept."""
_METER_NOISE = 5e-4
_METER_FLOOR = 1e-9


class Twin:
    """Implements `World`."""

    def __init__(
        self,
        bench: Bench,
        flaws: Flaws | None = None,
        *,
        mode: Mode = "ensemble",
        samples: int = 768,
        seed: int = 0,
        origin: float = 0.0,
    ) -> None:
        """`origin` is what the clock reads at the start of the bench's drift."""
        self.bench, self.flaws = bench, flaws or Flaws()
        self.mode, self.samples, self.seed, self.origin = mode, samples, seed, origin
        self.source = Source(bench, self.flaws)
        self.panels: dict[str, Panel] = {}
        self.dmds: dict[str, MirrorArray] = {}
        for role, config in bench.devices.items():
            if isinstance(config, SLMConfig):
                self.panels[role] = Panel(config, self.flaws.slms.get(role, SLMFlaws()))
            elif isinstance(config, DMDConfig):
                self.dmds[role] = MirrorArray(config, self.flaws.dmds.get(role, DMDFlaws()))
        cameras = (bench.device(role, CameraConfig) for role in bench.roles("camera"))
        self._memory = _MEMORY + max(camera.max_exposure for camera in cameras)
        self.methods: Counter[str] = Counter()
        """How many exposures each method has rendered."""
        self._lock = threading.RLock()
        self._libraries = ThreadpoolController()
        self.mark(0, -1, 0)
        self.arrange(MAIN_SETUP)

    def arrange(self, setup: str) -> None:
        role = self.bench.camera(setup)
        config, flaws = self.bench.device(role, CameraConfig), self.flaws
        with self._lock:
            self.optics = Optics(
                self.bench, setup, flaws, {**self.panels, **self.dmds}, self.samples
            )
            self.ensemble = Ensemble(self.optics)
            own = flaws.cameras.get(role, CameraFlaws())
            self.sensor = Sensor(config, own, self.bench.wavelength, flaws.seed)

    def mark(self, step: int, point: int, attempt: int) -> None:
        """Key the noise that follows, so that a point is the same however the run got to it."""
        self._key = [self.seed, step, point + 1, attempt]
        self._draws: Counter[int] = Counter()

    def set_levels(self, role: str, levels: Levels, at: float, cell: int = 1) -> None:
        with self._lock:
            self.panels[role].show(levels, at - self.origin, cell)
            self.panels[role].forget(at - self.origin - self._memory)

    def set_mirrors(self, role: str, pattern: Pattern | None, at: float) -> None:
        with self._lock:
            self.dmds[role].show(pattern, at - self.origin)
            self.dmds[role].forget(at - self.origin - self._memory)

    def set_angle(self, degrees: float, at: float) -> None:
        with self._lock:
            self.source.turn(degrees, at - self.origin)

    def set_shutter(self, passing: bool, at: float) -> None:
        with self._lock:
            self.source.passing.set(passing, at - self.origin)

    def set_laser(self, watts: float, at: float) -> None:
        with self._lock:
            self.source.laser.set(watts, at - self.origin)

    def meter_power(self, at: float) -> float:
        with self._lock:
            gain, floor = self._noise(0).standard_normal(2)
            watts = self.source.on_meter(at - self.origin)
        return float(watts * (1 + _METER_NOISE * gain) + _METER_FLOOR * floor)

    def expose(self, start: float, end: float, roi: Roi, binning: int = 1) -> Counts:
        # These products are small. On a busy computer more threads make them ten times slower.
        with self._libraries.limit(limits=1, user_api="blas"):
            return self._expose(start - self.origin, end - self.origin, roi, binning)

    def _expose(self, start: float, end: float, roi: Roi, binning: int) -> Counts:
        with self._lock:
            grid = self.sensor.grid(roi, self.optics.camera_pitch())
            fluence = self.fluence(start, end, grid)
            sway, minute = self.flaws.drift.camera, start // 60 * 60
            x, y = (sway and sway * swing(self.flaws.seed, f"camera {a}", minute) for a in "xy")
            self.source.forget(start)
            for device in self.optics.devices.values():
                device.forget(start)
            sensor, rng = self.sensor, self._noise(1)
        return sensor.read(fluence, grid, roi, binning, round(end - start, 9), (x, y), rng)

    def fluence(self, start: float, end: float, grid: Grid) -> Array | None:
        """J/m² in the camera's plane. None when the beam was blocked throughout."""
        optics = self.optics
        if not (energy := self.source.energy(start, end)):
            return None
        total = np.full((grid.rows, grid.columns), energy * optics.haze(), np.float32)
        cycling = self.ensemble.cycling(start, end) if self.mode == "ensemble" else None
        method = "exact"
        for a, b in self._slices(start, end, (role for role in optics.devices if role != cycling)):
            mean = self.ensemble.irradiance(cycling, a, b, grid) if cycling else None
            if mean is not None:
                total += self.source.energy(a, b) * mean
                method = "ensemble"
                continue
            for c, d in self._slices(a, b, optics.devices):
                energy, time = self.source.energy(c, d), (c + d) / 2
                if energy and (light := optics.enter(time)) is not None:
                    total += energy * optics.to_camera(light, time, grid)
        self.methods[method] += 1
        return np.asarray(total * np.float32(optics.passed))

    def _slices(self, start: float, end: float, roles: Iterable[str]) -> list[tuple[float, float]]:
        cuts = {time for role in roles for time in self.optics.devices[role].changes(start, end)}
        return list(pairwise([start, *sorted(cuts), end]))

    def _noise(self, stream: int) -> np.random.Generator:
        self._draws[stream] += 1
        return np.random.default_rng([*self._key, stream, self._draws[stream]])
