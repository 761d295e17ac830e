"""The bench as far as it is known: nominal, except where a calibration has measured it."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from labctl.alignment.belonging import misfit, other_device
from labctl.alignment.record import Calibration
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.devices import SLMConfig
from labctl.devices.slm import PanelConfig
from labctl.errors import InputError
from labctl.files.binary import show_shape
from labctl.optics.coherence import depth_for
from labctl.optics.geometry import affine, centred_pixels, mapped
from labctl.units import show


class Alignment:
    def __init__(self, bench: Bench, calibrations: Sequence[Calibration] = ()) -> None:
        """Where two calibrations state the same fact, the later one holds."""
        self.bench, self.calibrations = bench, tuple(calibrations)
        self.facts = {name: fact for c in calibrations for name, fact in c.facts.items()}
        self._corrections: dict[str, Array | None] = {}
        for calibration in calibrations:
            _refuse(calibration, misfit(calibration, bench))

    def check_identity(self, role: str, serial: str) -> None:
        for calibration in self.calibrations:
            _refuse(calibration, other_device(calibration, {role: serial}))

    def placement(self, role: str, setup: str = MAIN_SETUP) -> Array:
        """From metres in a device's plane to its column and row. Only cameras move with set-ups."""
        config = self.bench.device(role, PanelConfig)
        moves = setup != MAIN_SETUP and role in self.bench.roles("camera")
        name = f"placement/{role}/{setup}" if moves else f"placement/{role}"
        return self.facts.get(name, centred_pixels(config.shape, config.pitch))

    def axis(self, role: str) -> Array:
        """The column and row of a device that lie on the optical axis."""
        return mapped(self.placement(role), np.zeros(2))

    def moved(self, role: str, pixels: Array) -> "Alignment":
        """The same, but with the axis this many columns and rows further along a panel."""
        other = copy(self)
        shifted = affine(1, 1, *pixels) @ self.placement(role)
        other.facts = self.facts | {f"placement/{role}": shifted}
        return other

    def phases(self, role: str) -> Array:
        """The retardance, in radians, that each grey level gives."""
        nominal = 2 * np.pi * np.arange(256) / self.bench.device(role, SLMConfig).two_pi_level
        return self.facts.get(f"phases/{role}", nominal)

    def amplitudes(self, role: str) -> Array:
        """The complex amplitude that each grey level of a panel between polarisers passes."""
        return self.facts.get(f"amplitudes/{role}", (1 + np.exp(1j * self.phases(role))) / 2)

    def correction(self, role: str) -> Array | None:
        """The phase to add to every frame of a panel: its maker's file less its measured error."""
        if role not in self._corrections:
            flatness = _flatness(role, self.bench.device(role, SLMConfig))
            error = self.facts.get(f"wavefront/{role}")
            parts = [
                part for part in (flatness, None if error is None else -error) if part is not None
            ]
            self._corrections[role] = np.asarray(sum(parts), np.float32) if parts else None
        return self._corrections[role]

    def settle(self, role: str) -> float:
        """From a frame's presentation until a panel has followed it."""
        return float(self.facts.get(f"settle/{role}", self.bench.device(role, SLMConfig).settle))

    def depth(self, role: str, incoherence: float, interval: float, cell: float) -> float:
        """The depth of random maps that gives this incoherence."""
        curve = self.facts.get(coherence_fact(role, interval, cell))
        if curve is None or not incoherence:
            return depth_for(incoherence)
        depths, measured = curve[0], np.maximum.accumulate(curve[1].clip(0))
        if incoherence > measured[-1] + 0.01:
            raise InputError(
                f"with maps every {show(interval, 's')} this bench reaches an incoherence of "
                f"{measured[-1]:.2f} at most, not {incoherence:g}. A longer interval reaches more"
            )
        return float(np.interp(np.sqrt(incoherence), np.sqrt(measured), depths))


def coherence_fact(role: str, interval: float, cell: float) -> str:
    """A curve of incoherence against depth holds for one interval and one size of cell."""
    return f"coherence/{role}/{show(interval, 's')}/{show(cell, 'm')}"


def _refuse(calibration: Calibration, cause: str | None) -> None:
    if cause:
        raise InputError(f"the calibration {calibration.name!r} {cause}. Run `labctl calibrate`")


def _flatness(role: str, config: SLMConfig) -> Array | None:
    if config.flatness is None:
        return None
    from labctl.files.images import read_grey

    image = read_grey(config.flatness)
    if image.shape != config.shape:
        raise InputError(
            f"{config.flatness}: the flatness file of {role!r} must be 8-bit grey, "
            f"{show_shape(config.shape)}. This is {image.dtype.name}, {show_shape(image.shape)}"
        )
    return image * np.float32(config.flatness_sign * 2 * np.pi / 256)
