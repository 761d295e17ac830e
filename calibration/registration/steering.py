"""How the Fourier panel steers the light, and where on it the focus lies."""

import math

import numpy as np

from labctl.alignment.grey import phase_levels
from labctl.alignment.regions import roi_around
from labctl.arrays import Array
from labctl.routines import Taker, causes

from ..four_f import FourF
from .spots import brightest, centroid, window_sum

_LEAST_STEERED = 0.03
_BLAZE = 4 * np.pi / 3


class Steering:
    """Lights a square in the middle of the DMD, and moves its image with gratings.

    They are blazed to two thirds of a turn, which favours one side whatever the phase table.
    """

    def __init__(self, taker: Taker, parts: FourF) -> None:
        self.taker, self.parts = taker, parts
        whole = parts.lever / parts.geometry.mask_pitch
        self.period = max(math.ceil(3.9 * whole / parts.field), 4)
        side = whole / self.period / 2
        self._square = parts.square(side)
        self._width = parts.in_pixels(side)
        taker.show({parts.dmd: self._square})
        self._blank = taker.expose()
        taker.require_inside(self._blank)
        self._bins = self._width / taker.rig.camera.binning
        self.origin, self._power = self._find(self._blank)

    def _find(self, frame: Array) -> tuple[Array, float]:
        start = brightest(frame, self._bins)
        point, power = centroid(frame - np.median(frame[::4, ::4]), start, self._bins / 2)
        return point, power

    def _take(self, along: int, sign: Array | int) -> Array:
        """`sign` says which way the grating along this axis is blazed, for each line of pixels."""
        parts = self.parts
        shape = parts.slm(parts.fourier).shape
        ramp = (np.arange(shape[1 - along]) % self.period * _BLAZE / self.period).astype(np.float32)
        rising = np.broadcast_to(np.greater(sign, 0), shape[along])[:, None]
        phase = np.where(rising, ramp, ramp.max() - ramp)
        phase = np.ascontiguousarray(phase.T) if along else phase
        levels = phase_levels(self.taker.alignment, parts.fourier, phase)
        self.taker.show({parts.dmd: self._square, parts.fourier: levels})
        return self.taker.take()

    def orders(self) -> Array:
        """The raw pixel of the first order: along x and y of the panel, by rising and falling."""
        taker, role = self.taker, self.parts.fourier
        y, x = np.ogrid[: len(self._blank), : self._blank.shape[1]]
        away = np.hypot(x - self.origin[0], y - self.origin[1]) > 1.1 * self._bins
        found = np.zeros((2, 2, 2))
        for along, way in np.ndindex(2, 2):
            frame = self._take(along, 1 - 2 * way)
            found[along, way], power = self._find(frame * away)
            if power < _LEAST_STEERED * self._power:
                self._require_room()
                raise causes.wrong_panel(role, "a grating on it does not move the image")
        if np.abs(found.mean(1) - self.origin).max() > self._bins / 10:
            self._require_room()
            raise causes.wrong_panel(role, "opposite gratings do not move the image opposite ways")
        return taker.in_raw(found)

    def _require_room(self) -> None:
        room = np.minimum(self.origin, np.subtract(self._blank.shape[::-1], self.origin)).min()
        if room < 2.6 * self._bins:
            camera = self.taker.rig.camera.role
            raise causes.off_sensor(camera, "the image is too near the edge to be steered")

    def focus(self, orders: Array, near: Array | None = None) -> Array:
        """The column and row of the panel that have half of the light on either side.

        The two sides steer to opposite orders, and the line between them moves until both match.
        """
        size = self.parts.slm(self.parts.fourier).pixels
        found = []
        for axis, pair in enumerate(orders[::-1]):
            corners = np.concatenate([pair - self._width, pair + self._width])
            self.taker.configure(
                self.taker.rig.camera.exposure or 0.0, roi_around(corners, self.parts.camera)
            )
            low, high = (0, size[axis]) if near is None else np.rint(near[axis] + (-7.5, 8.5))
            balance = {}
            while high - low > 1:
                edge = (low + high) // 2
                frame = self._take(1 - axis, edge - np.arange(size[axis]))
                before, after = (
                    window_sum(frame, point, 0.75 * self._bins)
                    for point in self.taker.in_frame(pair)
                )
                balance[edge] = (before - after) / max(before + after, 1.0)
                low, high = (edge, high) if balance[edge] < 0 else (low, edge)
            under, over = balance.get(low, -1.0), balance.get(high, 1.0)
            found.append(low - 0.5 + under / (under - over))
        return np.array(found)
