"""Takes the frames of a calibration routine, and names the cause when they are useless."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.regions import in_frame
from labctl.alignment.sensor import known_sensor
from labctl.arrays import Array, Levels
from labctl.bench.rig import Rig
from labctl.devices import DMD, Frame, Pattern, Roi
from labctl.devices.camera import useful_sites, whole_sensor
from labctl.errors import LimitError, MeasurementError
from labctl.measure.brightness import Brightness, find_setting, usable_powers
from labctl.measure.random_phase import Cycle
from labctl.measure.reading import dark_noise
from labctl.measure.shots import Shooter
from labctl.routines import causes
from labctl.safety.limits import power_limit, power_range
from labctl.units import show

_RETAKES = 2
_SIGNIFICANT = 7.0
"""Standard deviations that no pixel of a dark frame reaches."""
_FIRST_MARK = 1 << 20
"""Simulated noise is keyed by step. These lie beyond the steps of any run."""


class Taker:
    """`show` a probe, `expose` for it, then `take` frames. The beam opens when a frame needs it."""

    def __init__(
        self, rig: Rig, key: str, checkpoint: Callable[[], None] = lambda: None, seed: int = 0
    ) -> None:
        """`key` seeds `rng` and simulated noise. `checkpoint` acts on a pause or a stop."""
        self.rig, self.bench = rig, rig.bench
        self.frames = 0
        """How many have been taken, backgrounds and retakes included."""
        self._key, self._checkpoint = (seed, zlib.crc32(key.encode())), checkpoint
        self.rng = np.random.default_rng(self._key)
        self.last: Frame | None = None
        """The latest frame as the camera gave it, with its times."""
        self.fill = 0.0
        """How much of its range the fullest pixel of the latest `take` has used."""
        self._shooter, self._shortest = Shooter(rig), np.inf
        self._backgrounds: dict[tuple[float, Roi, int], Frame] = {}
        self._mark()

    @property
    def alignment(self) -> Alignment:
        return self.rig.alignment

    def show(self, patterns: Mapping[str, Levels | Pattern] | None = None) -> None:
        """Put up grey levels and mirrors by role. Other SLMs go blank; other DMDs stay as they are.

        Loading a DMD is slow, so `load` a batch first where there are many patterns.
        """
        levels = {}
        for role, pattern in (patterns or {}).items():
            if not isinstance(pattern, Pattern):
                levels[role] = pattern
                continue
            dmd = self.rig.dmd(role)
            if not any(pattern is loaded for loaded in dmd.batch):
                self.load(role, [pattern])
            if dmd.showing is not pattern:
                dmd.show(next(n for n, loaded in enumerate(dmd.batch) if loaded is pattern))
        self.rig.display(levels)

    def load(self, role: str, patterns: list[Pattern]) -> None:
        """Load a DMD with the beam blocked. `expose` keeps the whole batch within the limits."""
        self.rig.beam.block()
        self.rig.dmd(role).load(patterns)

    def expose(
        self,
        roi: Roi | None = None,
        binning: int | None = None,
        *,
        shortest: float = 1 / 60,
        longest: float = 1.0,
        fill: float = 0.5,
        first: float = 0.0,
        keep_power: bool = False,
    ) -> Array:
        """Set power and exposure so that what is shown now peaks near `fill` of the full scale.

        The exposure is a whole multiple of `shortest`, which averages a panel's flicker, and
        grows only once the power is at its limit, or is to be kept. `first` is a guess at it.
        Without a DMD to make the probe small, it is shorter where the least power is too much.
        Returns the last frame.
        """
        camera = self.rig.camera
        shortest = min(shortest, self._shortest)
        shortest = min(max(shortest, camera.config.min_exposure), camera.config.max_exposure)
        most = max(int(min(longest, camera.config.max_exposure) / shortest + 1e-6), 1)
        low, high = (self.watts, self.watts) if keep_power else self.power_bounds()
        tries: list[tuple[Array, Brightness] | None] = []

        def measure(dose: float) -> Brightness:
            tries.append(None)
            count = min(int(np.ceil(dose / high - 1e-6)), most)
            self.set_power(high if keep_power else min(dose / count, high))
            self.configure(count * shortest, roi, binning)
            frame = self.take(may_saturate=True)
            seen = Brightness(self.fill, not self.is_lit(frame))
            tries[-1] = frame, seen
            return seen

        start = (self.watts or (low * high) ** 0.5) * max(first / shortest, 1)
        can_shorten = not self.bench.roles("dmd") and shortest > camera.config.min_exposure
        try:
            find_setting(measure, start, (low, high * most), "W", fill)
        except MeasurementError:
            if (last := tries[-1]) is None:
                raise
            at = f"{show(self.watts, 'W')} for {show(camera.exposure or 0, 's')}"
            if last[1].dark:
                raise self._darkness(at) from None
            if last[1].fill > 0.95 and not can_shorten:
                raise causes.saturated(f"even with {at}") from None
            # A dim frame is still a frame. Whether it is good enough is for `verify` to say.
        last = tries[-1]
        assert last is not None
        if can_shorten and last[1].fill > min(fill / 0.7, 0.95):
            self._shortest = shortest / 16
            return self.expose(roi, binning, longest=longest, fill=fill, keep_power=keep_power)
        return last[0]

    def power_bounds(self) -> tuple[float, float]:
        """The watts that the stage can hold, and that every loaded DMD pattern allows."""
        rig = self.rig
        allowed = [
            power_limit(self.bench, rig.setup, {role: pattern})
            for role, device in rig.devices.items()
            if isinstance(device, DMD)
            for pattern in device.batch
        ]
        low, high = usable_powers(self.bench, min([rig.beam.power_limit(), *allowed]))
        if high < (lowest := power_range(self.bench)[0]):
            raise LimitError(
                f"the probe allows {show(high, 'W')} within `limits.irradiance`, and the power "
                f"stage cannot pass less than {show(lowest, 'W')}. Lower the laser's `power`"
            )
        return low, high

    @property
    def watts(self) -> float:
        setting = self.rig.beam.setting
        return setting.watts if setting else 0.0

    def set_power(self, watts: float) -> None:
        if watts != self.watts:
            self.rig.beam.block()
            self.rig.beam.set_power(watts)

    def configure(
        self, exposure: float, roi: Roi | None = None, binning: int | None = None
    ) -> None:
        """Set the camera up by hand. The first frame with new settings takes a background too."""
        self.rig.camera.configure(exposure, roi, binning)

    def take(self, cycle: Cycle | None = None, *, may_saturate: bool = False) -> Array:
        """A lit frame less its background, in counts, with random maps if there is a `cycle`."""
        background = self.background()
        self.rig.beam.open()
        frame, sensor = self.raw(cycle), known_sensor(self.alignment, self.rig.camera.role)
        dark = sensor.mended(background).astype(np.float32)
        signal = sensor.mended(frame) - dark
        self.fill = sensor.fill(signal, dark, background.full_scale)
        if self.fill >= 1 and not may_saturate:
            raise causes.saturated(f"with {show(self.watts, 'W')}")
        return np.asarray(signal)

    def raw(self, cycle: Cycle | None = None) -> Frame:
        """A frame as the camera gives it, with the beam as it is."""
        self._checkpoint()
        self._shooter.cycle = cycle
        for _ in range(_RETAKES + 1):
            self._mark()
            self.frames += 1
            point = self._shooter.take((*self._key, self.frames))
            if not point.flags:
                self.last = point.frame
                return point.frame
        raise MeasurementError(
            f"frames keep being flagged `{point.flags[0]}`. Check the bench with `labctl doctor`"
        )

    def background(self) -> Frame:
        """The frame with the beam blocked, for the camera's present settings."""
        camera = self.rig.camera
        key = camera.exposure or 0.0, camera.roi, camera.binning
        if key not in self._backgrounds:
            self.rig.beam.block()
            frame = self.raw()
            if np.median(frame.pixels) > 0.5 * frame.full_scale:
                raise causes.saturated("it is over half full with the beam blocked")
            self._backgrounds[key] = replace(frame, pixels=frame.pixels.copy())
        return self._backgrounds[key]

    def in_frame(self, points: Array) -> Array:
        """Raw pixels as columns and rows of the camera's present frames."""
        return in_frame(points, self.rig.camera.roi, self.rig.camera.binning)

    def in_raw(self, points: Array) -> Array:
        """The reverse of `in_frame`."""
        roi, binning = self.rig.camera.roi, self.rig.camera.binning
        return np.asarray((points + 0.5) * binning - 0.5 + (roi.left, roi.top))

    def noise(self, signal: Array | float = 0.0) -> Array:
        """The standard deviation of each pixel of a frame from `take` that has this signal."""
        config, frame = self.rig.camera.config, self.background()
        sites = int(useful_sites(config, self.bench.wavelength, frame.binning).sum())
        gain = ((1 << config.bits) - 1 - config.black_level) / config.full_well
        dark = frame.pixels.astype(np.float32)
        hot = np.maximum(dark - np.median(dark[::4, ::4]), 0)
        floor = max(dark_noise(frame) ** 2, 2 * sites * (gain * config.read_noise) ** 2)
        return np.asarray(np.sqrt(floor + gain * (2 * hot + np.maximum(signal, 0))), np.float32)

    def is_lit(self, frame: Array) -> bool:
        return bool((frame > _SIGNIFICANT * self.noise()).any())

    def require_light(self, frame: Array) -> None:
        if not self.is_lit(frame):
            raise self._darkness(show(self.watts, "W"))

    def require_inside(self, frame: Array) -> None:
        """Raise if the edge of the frame is nearly as bright as anything in it."""
        self.require_light(frame)
        edge = max(frame[[0, -1]].max(), frame[:, [0, -1]].max())
        if edge > max(0.3 * frame.max(), _SIGNIFICANT * float(np.median(self.noise()))):
            raise causes.off_sensor(self.rig.camera.role, "the light runs over the frame's edge")

    def require_response(self, role: str, before: Array, after: Array) -> None:
        """Raise unless two frames differ clearly, as two very different patterns must make them."""
        brighter = np.maximum(before, after)
        self.require_light(brighter)
        margin = np.maximum(_SIGNIFICANT * self.noise(2 * brighter), 0.2 * brighter.max())
        if not (np.abs(after - before) > margin).any():
            raise causes.wrong_panel(role)

    def _darkness(self, setting: str) -> MeasurementError:
        """Looks at the whole sensor, to tell light in the wrong place from no light."""
        camera = self.rig.camera
        if camera.roi != whole_sensor(camera.config, camera.binning):
            self.configure(camera.exposure or 0.0)
            if self.is_lit(self.take(may_saturate=True)):
                return causes.off_sensor(camera.role, "there is light, but not where it should be")
        return causes.beam_blocked(f"the camera sees nothing even with {setting}")

    def _mark(self) -> None:
        self.rig.backend.mark(_FIRST_MARK + self._key[1], -1, self.frames)
