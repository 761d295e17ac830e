"""Carries a coherent field through the planes of one set-up."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.bench.light_path import flips, ray_matrix
from labctl.optics.geometry import affine
from labctl.optics.propagation import gap_matrix, opening

from .flaws import CameraFlaws, Flaws
from .grids import Grid, Window, intensity, phasor
from .illumination import beam, surface_phase
from .mirrors import MirrorArray
from .panel import KEPT_FRAMES, Blend, Panel
from .planes import Layer, find_planes, true_path
from .textures import ripple, speckle

_TILE = 128
_DRIFT_STEP = 60.0
_STRAY_WIDTH = 10e-3


@dataclass(frozen=True)
class Light:
    """A field on part of a plane's grid, for one watt entering the path."""

    values: Array
    window: Window


class Optics:
    def __init__(
        self,
        bench: Bench,
        setup: str,
        flaws: Flaws,
        devices: Mapping[str, Panel | MirrorArray],
        samples: int,
    ) -> None:
        self.bench, self.flaws = bench, flaws
        self.path = true_path(bench.path(setup), flaws)
        self.planes = find_planes(bench, self.path, samples)
        self.devices = {e.device: devices[e.device] for e in self.path[:-1] if e.device}
        self.passed = 10 ** -sum(e.filter.density for e in self.path if e.filter)
        self._defocus = flaws.cameras.get(bench.camera(setup), CameraFlaws()).defocus
        self._gap = lru_cache(maxsize=16)(self._make_gap)
        self._fixed = lru_cache(maxsize=16)(self._make_fixed)
        self._screens = [lru_cache(maxsize=KEPT_FRAMES)(self._make_screen) for _ in self.planes]
        self._arrived: tuple[list[Light], Array] = [], np.empty(0)
        self._stray = lru_cache(maxsize=2)(self._make_stray)
        self.under = lru_cache(maxsize=2)(self._make_under)

    def rays(
        self, first: int, last: int
    ) -> tuple[tuple[float, float, float, float], tuple[int, int]]:
        """The ABCD matrix and flips from one plane to a later one. The camera follows the last."""
        is_camera = last == len(self.planes)
        stretch = self.path[self.planes[first].index : -1 if is_camera else self.planes[last].index]
        a, b, c, d = ray_matrix(stretch)
        extra = self._defocus if is_camera else 0.0
        return (a + extra * c, b + extra * d, c, d), flips(stretch)

    def camera_pitch(self) -> float:
        """The coarsest spacing that still holds all detail of the intensity on the camera."""
        last = self.planes[-1]
        (a, b, _, _), _ = self.rays(len(self.planes) - 1, len(self.planes))
        return max(self.bench.wavelength * abs(b) / last.width, abs(a) * last.grid.pitch) / 2

    def blends(self, time: float) -> tuple[Blend, ...]:
        """What all SLMs after the first plane hold at this moment."""
        later = [layer.element.device for plane in self.planes[1:] for layer in plane.layers]
        panels = [self.devices[role] for role in later if role]
        return tuple(panel.blend(time) for panel in panels if isinstance(panel, Panel))

    def enter(self, time: float, without: str | None = None) -> Light | None:
        """The field just after the first plane, less one SLM. None when no mirror is on."""
        return self._transmission(0, time, without)

    def to_camera(self, light: Light, time: float, camera: Grid, *, stray: bool = True) -> Array:
        """The intensity that a field leaving the first plane makes on the camera, in W/m²."""
        screens = [light]
        for n in range(1, len(self.planes)):
            plane = self._transmission(n, time, None)
            if plane is None:
                return np.zeros((camera.rows, camera.columns), np.float32)
            screens.append(plane)
        if len(screens) > 1:
            light = Light(self._arrive(screens) * screens[-1].values, screens[-1].window)
        field = self._cross(light, len(self.planes), camera, (slice(None), slice(None)))
        if stray and self.flaws.beam.speckle:
            power = (
                float(np.vdot(light.values, light.values).real) * self.planes[-1].grid.pitch ** 2
            )
            field += math.sqrt(self.flaws.beam.speckle * power) / _STRAY_WIDTH * self._stray(camera)
        return intensity(field)

    def haze(self) -> float:
        """The even glow, in W/m², that off mirrors put on the camera."""
        devices = self.devices.values()
        leak = sum(device.flaws.leakage for device in devices if isinstance(device, MirrorArray))
        peak = 2 / (np.pi * self.bench.beam_radius**2)
        return float(leak * peak * math.prod(device.config.efficiency for device in devices))

    def layer(self, role: str) -> Layer | None:
        """A device's layer, if it is in the first plane."""
        return next((la for la in self.planes[0].layers if la.element.device == role), None)

    def _arrive(self, screens: list[Light]) -> Array:
        """The field just before the last plane. It is kept while only that plane changes."""
        earlier, values = self._arrived
        pairs = zip(earlier[:-1], screens, strict=False)
        # Screens without a DMD come from a cache, so the same array means the same screen.
        if (
            earlier
            and not any(p.dmd for p in self.planes)
            and all(a.values is b.values for a, b in pairs)
        ):
            return values
        light = screens[0]
        for n, screen in enumerate(screens[1:], 1):
            values = self._cross(light, n, self.planes[n].grid, screen.window)
            if n < len(screens) - 1:
                light = Light(np.multiply(values, screen.values, out=values), screen.window)
        self._arrived = screens, values
        return values

    def _cross(self, light: Light, n: int, grid: Grid, window: Window) -> Array:
        down, across = self._gap(n, grid)
        rows, columns = light.window
        chain = down[window[0], rows], light.values, across[columns, window[1]]
        return np.asarray(np.linalg.multi_dot(chain))

    def _transmission(self, n: int, time: float, without: str | None) -> Light | None:
        plane = self.planes[n]
        drift = self.flaws.drift
        epoch = (
            time // _DRIFT_STEP * _DRIFT_STEP if not n and (drift.etalon or drift.pointing) else 0.0
        )
        panels = [
            (layer, device.blend(time))
            for layer in plane.layers
            if isinstance(device := self.devices.get(layer.element.device or ""), Panel)
            and layer.element.device != without
        ]
        if plane.dmd is None:
            whole = slice(0, plane.grid.rows), slice(0, plane.grid.columns)
            return Light(self._screens[n](n, tuple(panels), epoch), whole)
        light = self._lit_part(n, time, epoch)
        if light is not None:
            for layer, blend in panels:
                under = self.under(layer, plane.grid.part(light.window))
                light.values[...] *= self.panel(layer).sharp(blend, under)
        return light

    def _lit_part(self, n: int, time: float, epoch: float) -> Light | None:
        plane = self.planes[n]
        dmd = self.devices[str(plane.dmd)]
        assert isinstance(dmd, MirrorArray)
        if (pattern := dmd.frames.at(time)) is None:
            return None
        to_plane = affine(*next(la.scale for la in plane.layers if la.element.device == plane.dmd))
        rows, columns = window = dmd.lit(pattern, plane.grid, to_plane)
        if rows.start >= rows.stop or columns.start >= columns.stop:
            return None
        # The fixed factors are kept for whole tiles, which most patterns of a run then share.
        down, across = (
            slice(s.start // _TILE * _TILE, -(-s.stop // _TILE) * _TILE) for s in window
        )
        fixed = self._fixed(n, plane.grid.part((down, across)), epoch)
        fixed = fixed[rows.start - down.start : rows.stop - down.start]
        fixed = fixed[:, columns.start - across.start : columns.stop - across.start]
        return Light(fixed * dmd.transmission(pattern, plane.grid.part(window), to_plane), window)

    def panel(self, layer: Layer) -> Panel:
        panel = self.devices[str(layer.element.device)]
        assert isinstance(panel, Panel)
        return panel

    def _make_under(self, layer: Layer, grid: Grid) -> tuple[Array, Array, Array]:
        return self.panel(layer).pixels_under(grid, affine(*layer.scale))

    def _make_screen(self, n: int, panels: tuple[tuple[Layer, Blend], ...], epoch: float) -> Array:
        grid = self.planes[n].grid
        screen = self._fixed(n, grid, epoch)
        for layer, blend in panels:
            screen = screen * self.panel(layer).band_limited(blend, grid, affine(*layer.scale))
        return screen

    def _make_fixed(self, n: int, grid: Grid, epoch: float) -> Array:
        """All that a plane does to the light whatever its panels show."""
        flaws, wavelength = self.flaws, self.bench.wavelength
        phase = np.zeros((grid.rows, grid.columns))
        if self.planes[n].focus and flaws.beam.aberration:
            bumps = ripple(flaws.seed, f"lens {n}", grid.x, grid.y, 1e-3)
            phase += np.radians(flaws.beam.aberration) * bumps
        factor = beam(self.bench, flaws, grid.x, grid.y, epoch) if n == 0 else np.float32(1)
        for layer in self.planes[n].layers:
            x, y = grid.x * layer.scale[0], grid.y * layer.scale[1]
            if layer.element.iris:
                factor = factor * opening(
                    layer.element.iris, x, y, grid.pitch * abs(layer.scale[0])
                )
            elif role := layer.element.device:
                phase += surface_phase(role, self.devices[role].flaws, flaws.seed, wavelength, x, y)
        return np.asarray(factor * phasor(phase))

    def _make_gap(self, n: int, grid: Grid) -> tuple[Array, Array]:
        source = self.planes[n - 1].grid
        rays, (sx, sy) = self.rays(n - 1, n)
        finest = grid.pitch if n < len(self.planes) else 0.0
        down, across = (
            gap_matrix(after, before, self.bench.wavelength, rays, finest).astype(np.complex64)
            for after, before in ((sy * grid.y, source.y), (sx * grid.x, source.x))
        )
        return down, np.ascontiguousarray(across.T)

    def _make_stray(self, camera: Grid) -> Array:
        return speckle(self.flaws.seed, "stray", camera.x, camera.y, 8 * self.camera_pitch())
