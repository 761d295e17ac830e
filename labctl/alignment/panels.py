"""Puts masks where they belong on their panels."""

import math

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import amplitude_levels, phase_levels
from labctl.arrays import Array, Levels
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.bench.light_path import flips, position, ray_matrix
from labctl.devices import SLMConfig
from labctl.devices.slm import PanelConfig
from labctl.errors import InputError
from labctl.files.binary import show_shape
from labctl.networks.masks import MaskInfo, Masks
from labctl.networks.oam_geometry import read_receiver
from labctl.optics.geometry import bounds, centred_pixels, transform
from labctl.units import show

_LEAST_KEPT = 0.8
"""The mean phasor below which a mask is too fine for a panel's pixels."""


def plane_positions(alignment: Alignment, role: str) -> tuple[Array, Array]:
    """The x and y of every pixel of a panel, in metres from the optical axis."""
    rows, columns = alignment.bench.device(role, PanelConfig).shape
    to_plane = np.linalg.inv(alignment.placement(role)).astype(np.float32)
    down, across = (np.arange(count, dtype=np.float32) for count in (rows, columns))
    return transform(to_plane, across[None, :], down[:, None])


def check_fit(bench: Bench, info: MaskInfo) -> None:
    """Refuse masks that were made for another wavelength, lens or set of roles."""
    if not math.isclose(info.wavelength, bench.wavelength, rel_tol=2e-3):
        raise InputError(
            f"the masks are for a wavelength of {show(info.wavelength, 'm')}, and the bench has "
            f"{show(bench.wavelength, 'm')}"
        )
    for role in info.pitch:
        bench.device(role, SLMConfig)
    if info.decoder:
        read_receiver(bench, info.decoder.role)
    if info.focal_length and info.input:
        focal_length = abs(ray_matrix(bench.between(info.input.role, next(iter(info.pitch))))[1])
        if not math.isclose(info.focal_length, focal_length, rel_tol=5e-3):
            raise InputError(
                f"the masks are for a focal length of {show(info.focal_length, 'm')}, and the "
                f"bench has {show(focal_length, 'm')}. Train masks for this bench"
            )


def place(alignment: Alignment, role: str, values: Array, pitch: float, *, is_phase: bool) -> Array:
    """An array centred on the axis, as pixels of a panel. It is zero outside the array."""
    window, block = place_block(alignment, role, values, pitch, is_phase=is_phase)
    panel = np.zeros(alignment.bench.device(role, SLMConfig).shape, np.float32)
    panel[window] = block
    return panel


def place_block(
    alignment: Alignment, role: str, values: Array, pitch: float, *, is_phase: bool
) -> tuple[tuple[slice, slice], Array]:
    """The window of a panel that a centred array covers, and the array as its pixels.

    Wrapped phase is never interpolated: a pixel takes the value that it lies on, or where it
    covers several, the angle of their mean phasor.
    """
    config = alignment.bench.device(role, SLMConfig)
    to_panel = alignment.placement(role) @ np.linalg.inv(centred_pixels(values.shape, pitch))
    x, y = bounds(to_panel, (-0.5, values.shape[1] - 0.5), (-0.5, values.shape[0] - 0.5))
    if min(x[0], y[0]) < -1.01 or x[1] > config.pixels[0] + 0.01 or y[1] > config.pixels[1] + 0.01:
        raise InputError(
            f"the mask for {role!r} is {show_shape(values.shape)} pixels of {show(pitch, 'm')}. "
            f"That size does not fit a panel of {show_shape(config.shape)} pixels of "
            f"{show(config.pitch, 'm')}"
        )
    rows, columns = (
        np.arange(max(math.ceil(low - 1e-6), 0), min(math.ceil(high - 1e-6), side))
        for (low, high), side in zip((y, x), config.shape, strict=True)
    )
    parts = max(math.ceil(config.pitch / pitch - 0.05), 1)
    to_values, offsets = np.linalg.inv(to_panel), (np.arange(parts) + 0.5) / parts - 0.5
    padded, total = np.pad(values, 1), np.zeros((len(rows), len(columns)), np.complex64)
    averaged = np.exp(1j * padded) if is_phase and parts > 1 else padded
    for dy in offsets:
        for dx in offsets:
            u, v = transform(to_values, columns[None, :] + dx, rows[:, None] + dy)
            row, column = (np.floor(w + 1.5 + 1e-5).astype(np.intp) for w in (v, u))
            total += averaged[row.clip(0, len(padded) - 1), column.clip(0, padded.shape[1] - 1)]
    if averaged is not padded and np.abs(total).mean() < _LEAST_KEPT * parts**2:
        raise InputError(
            f"the mask for {role!r} has detail at {show(pitch, 'm')}, which pixels of "
            f"{show(config.pitch, 'm')} cannot show"
        )
    down, across = (
        slice(span[0], span[-1] + 1) if len(span) else slice(0) for span in (rows, columns)
    )
    return (down, across), total.real / parts**2 if averaged is padded else np.angle(total)


def mask_levels(alignment: Alignment, masks: Masks) -> dict[str, Levels]:
    """The frame of every panel that has a mask, but for the one that shows the images."""
    bench, info = alignment.bench, masks.info
    check_fit(bench, info)
    frames = {}
    path = bench.path()
    last = max(masks.phases, key=lambda role: position(path, role) or 0, default=None)
    for role, values in masks.phases.items():
        _require_mode(bench, role, "phase")
        phase = place(alignment, role, values, info.pitch[role], is_phase=True)
        if role == last and any(info.carrier):
            phase += carrier_phase(alignment, role, info.carrier)
        frames[role] = phase_levels(alignment, role, phase)
    for role, values in masks.amplitudes.items():
        _require_mode(bench, role, "amplitude")
        amplitude = place(alignment, role, values, info.pitch[role], is_phase=False)
        if info.input is None or role != info.input.role:
            frames[role] = amplitude_levels(alignment, role, amplitude)
    return frames


def carrier_phase(
    alignment: Alignment, role: str, shift: tuple[float, float], setup: str = MAIN_SETUP
) -> Array:
    """The grating on a panel that moves the light on the camera by this much."""
    bench = alignment.bench
    stretch = bench.between(role, bench.camera(setup), setup)
    lever = ray_matrix(stretch)[1] * bench.wavelength
    if 2 * max(map(abs, shift)) * bench.device(role, SLMConfig).pitch > abs(lever):
        raise InputError(f"{role!r} cannot move the light on the camera as far as the carrier asks")
    (x, y), (sx, sy) = plane_positions(alignment, role), flips(stretch)
    return np.asarray(2 * np.pi / lever * (sx * shift[0] * x + sy * shift[1] * y), np.float32)


def stripes(config: SLMConfig, width: int, height: float = np.pi) -> Array:
    """A whole panel of phase: upright stripes of 0 and `height`, each this many pixels wide."""
    row = np.arange(config.pixels[0]) // width % 2 * height
    return np.broadcast_to(row.astype(np.float32), config.shape)


def blank_levels(alignment: Alignment, role: str) -> Levels:
    """The frame with which a panel is a plain mirror."""
    config = alignment.bench.device(role, SLMConfig)
    if config.mode == "amplitude":
        return amplitude_levels(alignment, role, np.ones(config.shape, np.float32))
    return phase_levels(alignment, role, np.zeros(config.shape, np.float32))


def _require_mode(bench: Bench, role: str, mode: str) -> None:
    if (actual := bench.device(role, SLMConfig).mode) != mode:
        raise InputError(f"the mask for {role!r} is of {mode}, and the panel's `mode` is {actual}")
