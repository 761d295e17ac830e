"""Marks in the planes that the camera images: bright on the DMD, and dark on the diffuser."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from labctl.alignment.grey import phase_levels
from labctl.alignment.panels import stripes
from labctl.arrays import Array, Levels
from labctl.devices import Pattern
from labctl.devices.slm import PanelConfig
from labctl.errors import MeasurementError
from labctl.optics.geometry import mapped
from labctl.routines import Taker, causes

from ..four_f import CORNERS, FourF
from .spots import Sightings, brightest, centroid, find_near, fit_map, joined, without_missing

_LEAST_SEEN = 0.7
_STRIPE = 2
"""The width, in pixels, of the stripes that darken the diffuser."""


class Marks(ABC):
    """Lengths are in pixels of the panel."""

    role: str
    pixel: float
    """The size of one of them on the DMD."""
    dot: int
    spacing: int
    stride: int
    """Between the single marks of `rough_map`."""
    half: float
    """How far the lattice reaches from its middle."""

    def __init__(self, taker: Taker, parts: FourF) -> None:
        self.taker, self.parts = taker, parts

    @property
    def config(self) -> PanelConfig:
        return self.parts.bench.device(self.role, PanelConfig)

    @abstractmethod
    def picture(self, middles: Array, side: int) -> Array:
        """A frame in which squares at these columns and rows of the panel are bright."""

    @abstractmethod
    def require_mark(self, picture: Array) -> None:
        """Raise with the cause if a picture of one mark shows none."""

    def in_bins(self, length: float) -> float:
        return self.parts.in_pixels(length * self.pixel) / self.taker.rig.camera.binning

    def covered(self, middles: Array, side: int) -> Array:
        return _squares(self.config.shape, middles, side)

    def find(self, picture: Array, shown: Array, expected: Array) -> Sightings:
        """The dots of a lattice, each near the raw pixel at which it is expected."""
        # A narrow window finds a dot's peak, which aberrations move less than its skirts.
        width = self.in_bins(max(self.dot, 0.5 * self.parts.resolution / self.pixel))
        reach = self.in_bins(self.spacing) / 3
        seen, power = find_near(picture, self.taker.in_frame(expected), reach, width)
        return Sightings(shown, self.taker.in_raw(seen), power)

    def rough_map(self) -> Array:
        """From the panel to the camera, whichever way round they are, by three single marks."""
        side = 2 * (self.stride // 4) + 1
        shown = np.array(self.config.pixels) // 2 + self.stride * np.array([(0, 0), (1, 0), (0, 1)])
        seen = []
        for middle in shown:
            picture = self.picture(middle[None], side)
            self.require_mark(picture)
            width = self.in_bins(side)
            seen.append(centroid(picture, brightest(picture, width), width / 2)[0])
        found = Sightings(shown.astype(float), self.taker.in_raw(np.array(seen)), np.ones(3))
        return fit_map(found, self.role, keystone=False)

    def lattice(self, to_camera: Array, middle: Array, *, fresh: bool = False) -> Sightings:
        """Dots about a raw camera pixel. `fresh` ones lie between the others."""
        count = int(self.half / self.spacing)
        steps = self.spacing * (np.arange(-count, count + 1 - fresh) + fresh / 2)
        shown = np.rint(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2))
        shown += np.rint(mapped(np.linalg.inv(to_camera), middle)) + (self.dot + 1) % 2 / 2
        margin = self.parts.in_pixels(self.spacing * self.pixel) / 2
        shown = shown[
            _within(shown, self.config.pixels, self.dot)
            & _within(mapped(to_camera, shown), self.parts.camera.pixels, margin)
        ]
        if len(shown) < 4:
            raise causes.off_sensor(self.taker.rig.camera.role, f"it sees little of {self.role!r}")
        picture = self.picture(shown, self.dot)
        distance = np.abs(shown - shown.mean(0)).max(1)
        # Each round follows the map a little further out, so that no dot is taken for the next.
        for share in (0.5, 1.0):
            near = shown[distance <= max(share * distance.max(), 1.6 * self.spacing)]
            found = without_missing(self.find(picture, near, mapped(to_camera, near)))
            if len(found.shown) < _LEAST_SEEN * len(near):
                raise MeasurementError(
                    f"the camera sees {len(found.shown)} of {len(near)} dots on {self.role!r} "
                    "where they belong. Check that nothing clips the beam, and focus the camera"
                )
            to_camera = fit_map(found, self.role, keystone=False)
        return found


def _squares(shape: tuple[int, int], middles: Array, side: int) -> Array:
    covered = np.zeros(shape, bool)
    for left, top in np.rint(middles - (side - 1) / 2).astype(int):
        covered[top : top + side, left : left + side] = True
    return covered


def _within(points: Array, size: tuple[int, int], margin: float) -> Array:
    return np.asarray(((points >= margin) & (points < np.subtract(size, margin))).all(-1))


class MirrorMarks(Marks):
    def __init__(self, taker: Taker, parts: FourF) -> None:
        super().__init__(taker, parts)
        self.role, self.pixel = parts.dmd, parts.geometry.input_pitch
        self.dot = parts.in_mirrors(0.4 * parts.resolution)
        self.spacing = parts.in_mirrors(min(12 * parts.resolution, parts.field / 10))
        self.stride, self.half = self.spacing, 0.4 * parts.field / self.pixel
        self._side = 0

    def picture(self, middles: Array, side: int) -> Array:
        taker = self.taker
        taker.show({self.role: Pattern(self.covered(middles, side))})
        binning = self.parts.fine_binning if side == self.dot else None
        frame = taker.take() if side == self._side else taker.expose(None, binning, longest=2.0)
        self._side = side
        # The glow of the mirrors that are off is even.
        return np.asarray(frame - np.median(frame[::4, ::4]))

    def require_mark(self, picture: Array) -> None:
        taker, camera = self.taker, self.taker.rig.camera.role
        if taker.is_lit(picture):
            taker.require_inside(picture)
            if np.count_nonzero(picture > picture.max() / 3) > self.in_bins(2 * self.spacing) ** 2:
                raise causes.wrong_panel(self.role, "the camera sees more than its one mark")
            return
        columns, rows = (
            np.arange(self.spacing, side - self.spacing, self.spacing)
            for side in self.config.pixels
        )
        everywhere = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)
        if taker.is_lit(self.picture(everywhere, 2 * self.dot)):
            raise causes.off_sensor(camera, f"it does not see the middle of {self.role!r}")
        raise causes.wrong_panel(
            self.role, "the camera sees only a glow, as it would if all spots are off the sensor"
        )


class DiffuserMarks(Marks):
    """Fine stripes send the light past an iris on the Fourier panel, so they look dark."""

    def __init__(
        self, taker: Taker, parts: FourF, fourier_centre: Array, from_mirrors: Array
    ) -> None:
        """`from_mirrors` maps the DMD to the camera."""
        super().__init__(taker, parts)
        self.role, self.pixel = str(parts.diffuser), parts.diffuser_pixel
        side = 0.28 * parts.field
        self.dot = 2 * _STRIPE * max(round(1.5 * parts.resolution / self.pixel / _STRIPE), 2)
        self.half = 0.4 * side / self.pixel
        self.stride = int(self.half / 2.5)
        # Marks that crowd each other pull their centroids together.
        self.spacing = max(self.stride, min(2 * self.dot, int(0.8 * self.half)))
        radius = parts.lever / (4 * _STRIPE * self.pixel)
        self._square, self._from_mirrors = parts.square(side), from_mirrors
        self._shown: dict[str, Levels | Pattern] = {
            parts.dmd: self._square,
            parts.fourier: parts.stop(taker.alignment, fourier_centre, radius),
        }
        taker.show(self._shown)
        self._blank = taker.expose(longest=0.5)
        self._bright = float(np.quantile(self._blank[self._blank > self._blank.max() / 4], 0.5))

    def _darkening(self, change: dict[str, Levels | Pattern]) -> Array:
        import cv2

        self.taker.show(self._shown | change)
        lit = np.maximum(cv2.blur(self._blank, (3, 3)), self._bright / 2)
        return np.asarray((self._blank - self.taker.take()) / lit)

    def _striped(self, covered: Array) -> Array:
        """One edge of a mark is a stripe without phase, so both ways round are averaged."""
        phase, alignment = stripes(self.parts.slm(self.role), _STRIPE), self.taker.alignment
        levels = (phase_levels(alignment, self.role, covered * p) for p in (phase, np.pi - phase))
        return np.asarray(sum(self._darkening({self.role: each}) for each in levels) / 2)

    def picture(self, middles: Array, side: int) -> Array:
        return self._striped(self.covered(middles, side))

    def lattice(self, to_camera: Array, middle: Array, *, fresh: bool = False) -> Sightings:
        """Dark marks use the middle of the pupil, whose tilt moves them and not the DMD's dots.

        Holes in the DMD's square, at the same places, are moved alike and tell how far.
        """
        found, parts = super().lattice(to_camera, middle, fresh=fresh), self.parts
        fitted = fit_map(found, self.role, keystone=False)
        places = np.rint(mapped(np.linalg.inv(self._from_mirrors) @ fitted, found.shown))
        side = parts.in_mirrors(self.dot * self.pixel) // 2 * 2 + 1
        shape = parts.mirrors.shape
        holed = Pattern(self._square.full(shape) & ~_squares(shape, places, side))
        expected = mapped(self._from_mirrors, places)
        holes = self.find(self._darkening({parts.dmd: holed}), places, expected)
        return replace(found, seen=found.seen - (holes.seen - expected))

    def lattices(self, middle: Array) -> Sightings:
        """Few marks fit the lit square at once, so four lattices are laid between each other."""
        rough, step = self.rough_map(), self.parts.in_pixels(self.spacing * self.pixel) / 4
        return joined([self.lattice(rough, middle + step * corner) for corner in CORNERS])

    def require_mark(self, picture: Array) -> None:
        width = self.in_bins(self.stride / 2)
        # A mark that is quite dark has about 0.9 of its area under this window.
        if centroid(picture, brightest(picture, width), width / 2)[1] > 0.3 * width**2:
            return
        whole = self._striped(np.ones(self.config.shape, bool))
        if np.median(whole[self._blank > self._bright / 2]) < 0.3:
            raise causes.wrong_panel(self.role, "fine stripes on it do not darken the image")
        raise MeasurementError(
            f"the middle of {self.role!r} is not imaged near the middle of {self.parts.dmd!r}. "
            f"Move the mount of {self.role!r} until `labctl snap` shows crosses on both together"
        )
