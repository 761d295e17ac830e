"""The field that enters the light path, and the fixed phase errors that it picks up."""

import numpy as np

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.optics.propagation import gaussian_beam

from .flaws import Flaws, Surface
from .grids import phasor
from .textures import generator, ripple, swing

_DUSTY_WIDTH = 16e-3
_ROUGHNESS_GRAIN = 50e-6


def beam(bench: Bench, flaws: Flaws, x: Array, y: Array, time: float) -> Array:
    """One watt of light, in √W/m."""
    own, seed = flaws.beam, flaws.seed
    radius = bench.beam_radius * own.radius
    field = gaussian_beam(x - own.offset[0], y - own.offset[1], radius).astype(np.complex64)
    if own.dust:
        field *= _dust(bench.wavelength, flaws, x, y)
    if own.etalon:
        angle, phase = generator(seed, "etalon").uniform(0, 2 * np.pi, 2)
        phase += np.radians(flaws.drift.etalon) * swing(seed, "etalon drift", time)
        across = np.cos(angle) * x[None, :] + np.sin(angle) * y[:, None]
        field *= 1 + own.etalon * phasor(2 * np.pi * across / own.etalon_period + phase)
    if own.roughness:
        field *= phasor(np.radians(own.roughness) * ripple(seed, "rough", x, y, _ROUGHNESS_GRAIN))
    if flaws.drift.pointing:
        tilt = 2 * np.pi / bench.wavelength * np.radians(flaws.drift.pointing)
        tx, ty = (tilt * swing(seed, f"pointing {axis}", time) for axis in "xy")
        field *= np.outer(phasor(ty * y), phasor(tx * x))
    return field


def _dust(wavelength: float, flaws: Flaws, x: Array, y: Array) -> Array:
    """Opaque grains a few centimetres upstream, each of which leaves its Fresnel rings."""
    rng = generator(flaws.seed, "dust")
    count = round(flaws.beam.dust * (_DUSTY_WIDTH * 1e3) ** 2)
    places = rng.uniform(-_DUSTY_WIDTH / 2, _DUSTY_WIDTH / 2, (count, 2))
    radii = flaws.beam.dust_size * rng.uniform(0.5, 1.5, count)
    spreads = wavelength * rng.uniform(20e-3, 80e-3, count)
    # A Gaussian grain keeps its shadow separable, so all of them are one matrix product.
    width = (radii**2 + 1j * spreads / np.pi)[:, None]
    across, down = (np.exp(-((v - places[:, n, None]) ** 2) / width) for n, v in enumerate((x, y)))
    shadows = (down * radii[:, None] ** 2 / width).astype(np.complex64).T
    return np.asarray(1 - shadows @ across.astype(np.complex64))


def surface_phase(
    role: str, own: Surface, seed: int, wavelength: float, x: Array, y: Array
) -> Array:
    """The wavefront error of a panel, in radians, at positions in its plane."""
    xx, yy, xy = own.curvature
    u, v = x[None, :], y[:, None]
    phase = np.pi / wavelength * (xx * u**2 + yy * v**2 + 2 * xy * u * v)
    if own.ripple:
        phase += np.radians(own.ripple) * ripple(seed, f"ripple {role}", x, y, own.ripple_size)
    return np.asarray(phase)
