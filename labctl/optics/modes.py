"""Laguerre-Gauss modes and spectra of orbital angular momentum (OAM).

A field of order l varies as exp(ilφ), with φ turning from x towards y.
"""

import math
from collections.abc import Sequence

import numpy as np

from labctl.arrays import Array
from labctl.optics.propagation import centres


def azimuth(x: Array, y: Array) -> Array:
    return np.asarray(np.arctan2(y[:, None], x[None, :]))


def laguerre_gauss(
    order: int, radial: int, x: Array, y: Array, waist: float, ranges: float = 0.0
) -> Array:
    """The field of one watt, in √W/m, this many Rayleigh `ranges` after its waist."""
    from scipy.special import eval_genlaguerre

    size, radius = abs(order), waist * math.hypot(1, ranges)
    reach = 2 * (x[None, :] ** 2 + y[:, None] ** 2) / radius**2
    peak = math.sqrt(2 / math.pi * math.factorial(radial) / math.factorial(radial + size)) / radius
    gouy = (2 * radial + size + 1) * math.atan(ranges)
    profile = peak * reach ** (size / 2) * eval_genlaguerre(radial, size, reach)
    phase = order * azimuth(x, y) + reach * ranges / 2 - gouy
    return np.asarray(profile * np.exp(1j * phase - reach / 2))


def oam_spectrum(field: Array, orders: Sequence[int]) -> Array:
    """The share of a centred field's power in each order, over all radial modes."""
    from scipy.ndimage import map_coordinates

    radii = np.arange(0.25, math.hypot(*field.shape) / 2, 0.5)
    count = 4 * max(*field.shape, *map(abs, orders))
    circles = np.outer(radii, np.exp(2j * np.pi * np.arange(count) / count))
    middle = (np.array(field.shape) - 1) / 2
    polar = map_coordinates(
        field, [circles.imag + middle[0], circles.real + middle[1]], mode="grid-constant"
    )
    powers = radii @ np.abs(np.fft.fft(polar)) ** 2
    return np.asarray(powers[list(orders)] / powers.sum())


def spectrum_distance(first: Array, second: Array) -> Array:
    """The Euclidean distance between spectra along the last axis, each scaled to a sum of one."""
    first, second = (powers / powers.sum(-1, keepdims=True) for powers in (first, second))
    return np.asarray(np.linalg.norm(first - second, axis=-1))


def diffraction_loss(order: int, radial: int, waist: float, width: float) -> float:
    """The share of a mode's power that misses a square layer of this width at its waist."""
    pitch = min(width, waist * (8 + 2 * math.sqrt(2 * radial + abs(order)))) / 512
    x = centres(512, pitch)
    kept = np.sum(np.abs(laguerre_gauss(order, radial, x, x, waist)) ** 2) * pitch**2
    return max(1 - float(kept), 0.0)
