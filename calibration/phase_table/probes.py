"""Reads the orders of gratings on each kind of panel, through the optics that the bench has."""

import math
from abc import ABC, abstractmethod

import numpy as np

from labctl.alignment.panels import plane_positions
from labctl.arrays import Array, Levels
from labctl.devices import Pattern, SLMConfig
from labctl.routines import Taker, causes
from labctl.routines.beacon import find_beacon, spot_weights
from labctl.routines.chain import Chain

from ..dmd_image import frame_positions, require_image
from ..four_f import FourF
from .fit import Readings

_FILL = 0.35
"""Unmodulated light can make one grey level twice as bright as another."""
_NEVER_DARK = "no grey level is dark, as between polarisers"


class Probe(ABC):
    periods: tuple[int, int]
    """A long one for the table, and a short one for the blur between pixels."""
    leaky = False

    def __init__(self, taker: Taker, role: str) -> None:
        self.taker, self.role = taker, role
        self.config = taker.bench.device(role, SLMConfig)
        self.others: dict[str, Levels | Pattern] = {}

    @abstractmethod
    def orders(self, frame: Array, period: int) -> list[float]:
        """The power of order 0 and, if the camera sees them, of the first orders."""

    def grating(self, first: int, second: int, period: int) -> Levels:
        row = np.where(np.arange(self.config.pixels[0]) % period < period / 2, first, second)
        return np.tile(row.astype(np.uint8), (self.config.pixels[1], 1))

    def take(self, levels: Levels) -> Array:
        self.taker.show({**self.others, self.role: levels})
        # What is settled enough for a mask still leaves a few per cent of a step to go.
        self.taker.rig.clock.sleep(max(self.taker.alignment.settle(self.role), 0.05))
        return self.taker.take()

    def read(self, gratings: Array) -> Readings:
        """Each row is two grey levels, and which of the periods."""
        rows = []
        for first, second, which in gratings.tolist():
            period = self.periods[which]
            powers = self.orders(self.take(self.grating(first, second, period)), period)
            rows += [(first, second, period, order, power) for order, power in enumerate(powers)]
        table = np.array(rows)
        whole = table[:, :4].astype(int)
        readings = Readings(whole[:, :2], whole[:, 2], whole[:, 3], table[:, 4], self.leaky)
        self.require_contrast(readings)
        return readings

    def require_contrast(self, readings: Readings) -> None:
        for order in np.unique(readings.order):
            if np.ptp(readings.power[readings.order == order]) < 0.1 * readings.power.max():
                raise causes.wrong_panel(self.role, f"its grey levels hardly change order {order}")


class FourierProbe(Probe):
    """A dot on the DMD lights the panel, and each order is an image of that dot."""

    def __init__(self, taker: Taker, parts: FourF) -> None:
        super().__init__(taker, parts.fourier)
        self._whole = parts.lever / parts.geometry.mask_pitch
        short = 2 * max(math.ceil(1.9 * self._whole / parts.field), 2)
        long = 2 * int(min(self._whole / (24 * parts.resolution), 8))
        self.periods = max(long, short + 2), short
        self._half = 0.35 * self._whole / self.periods[0]
        self.others = {parts.dmd: parts.square(0.7 * self._half)}
        taker.show(self.others)
        view = parts.view(taker.alignment, (self._whole / short + self._half, 1.5 * self._half))
        blank = taker.expose(view, fill=_FILL)
        self._x, self._y = frame_positions(taker, parts)
        require_image(taker, blank, self._window(0.0))

    def _window(self, x: float) -> Array:
        return np.asarray(np.maximum(np.abs(self._x - x), np.abs(self._y)) < self._half)

    def orders(self, frame: Array, period: int) -> list[float]:
        frame = frame - np.median(frame)
        zero, *first = (frame[self._window(n * self._whole / period)].sum() for n in (0, 1, -1))
        return [float(zero), float(np.mean(first))]


class DiffuserProbe(Probe):
    """An iris on the Fourier panel lets only order 0 into the image of a square on the DMD."""

    leaky = True

    def __init__(self, taker: Taker, parts: FourF) -> None:
        super().__init__(taker, str(parts.diffuser))
        half = max(round(1.2 * parts.resolution / parts.diffuser_pixel), 3)
        self.periods = 2 * half, 2 * max(half // 3, 1)
        side, alignment = 18 * self.periods[0] * parts.diffuser_pixel, taker.alignment
        side = min(side, parts.field / 5)
        radius = parts.lever / (self.periods[0] * parts.diffuser_pixel) / 2
        self.others = {
            parts.dmd: parts.square(side),
            parts.fourier: parts.stop(alignment, alignment.axis(parts.fourier), radius),
        }
        taker.show(self.others)
        blank = taker.expose(parts.view(alignment, (0.7 * side, 0.7 * side)), fill=_FILL)
        x, y = frame_positions(taker, parts)
        reach = np.maximum(np.abs(x), np.abs(y)) / side
        require_image(taker, blank, reach < 0.5)
        self._inner, self._outer = reach < 0.425, reach > 0.62
        # Smooth weights average away the fringes of what leaks past the iris.
        self._weights = (
            self._inner * (np.cos(np.pi * x / 0.85 / side) * np.cos(np.pi * y / 0.85 / side)) ** 2
        )
        self._require_imaged(blank, x)

    def _require_imaged(self, blank: Array, x: Array) -> None:
        """Stripes on half of the panel darken half of the image. On another, they would not."""
        step = round(0.4 * self.config.two_pi_level)
        half = plane_positions(self.taker.alignment, self.role)[0] > 0
        frame = self.take(self.grating(0, step, self.periods[0]) * half)
        left, right = (
            frame[side].sum() / blank[side].sum()
            for side in (self._inner & (x < 0), self._inner & (x > 0))
        )
        if min(left, right) > 0.85 * max(left, right) or not 0.6 < max(left, right) < 1.3:
            raise causes.wrong_panel(self.role, "stripes on one half do not darken half the image")

    def orders(self, frame: Array, period: int) -> list[float]:
        return [float(np.average(frame, weights=self._weights) - np.median(frame[self._outer]))]


class AmplitudeProbe(Probe):
    """Even grey levels on a panel between polarisers, and all the light on the camera."""

    periods = (2, 2)

    def __init__(self, taker: Taker, role: str) -> None:
        super().__init__(taker, role)
        taker.show()
        blank = taker.expose(fill=_FILL)
        taker.require_inside(blank)
        self._lit = blank > 0.02 * blank.max()

    def orders(self, frame: Array, period: int) -> list[float]:
        return [float(frame[self._lit].sum())]

    def require_contrast(self, readings: Readings) -> None:
        if not _goes_dark(readings):
            raise causes.wrong_panel(self.role, _NEVER_DARK)


class ChainProbe(Probe):
    """The far field of a chain of panels, in which only order 0 stays in the spot.

    Between polarisers, a grating's two levels interfere there, which shows the phase they carry.
    """

    def __init__(self, taker: Taker, role: str, chain: Chain) -> None:
        super().__init__(taker, role)
        # The first orders then lie this many widths of the spot away from it.
        half = abs(chain.lever(role)[0]) / (24 * chain.widest_spot) / self.config.pitch / 2
        self.periods = 2 * max(round(half), 2), 2 * max(round(half / 3), 1)
        taker.show()
        roi = find_beacon(taker, chain.widest_spot)
        # The spot follows the unmodulated light whole, so it needs more room than an image does.
        blank = taker.expose(roi, fill=0.7 * _FILL, first=taker.rig.camera.exposure or 0)
        self._weights = spot_weights(taker, blank)

    def orders(self, frame: Array, period: int) -> list[float]:
        return [float(np.vdot(self._weights, frame))]

    def require_contrast(self, readings: Readings) -> None:
        super().require_contrast(readings)
        if np.sum(readings.levels[:, 0] == readings.levels[:, 1]) < 5:
            return
        if self.config.mode == "amplitude" and not _goes_dark(readings):
            raise causes.wrong_panel(self.role, _NEVER_DARK)
        if self.config.mode == "phase" and _goes_dark(readings):
            raise causes.wrong_panel(self.role, "a grey level is dark, as between polarisers")


def _goes_dark(readings: Readings) -> bool:
    """Unmodulated light lets even levels of a phase panel change the power too, but not so much."""
    even = readings.power[readings.levels[:, 0] == readings.levels[:, 1]]
    return bool(even.min() <= 0.25 * even.max())
