"""Kernels of scalar diffraction, as NumPy arrays that the twin and the trainers both apply."""

import numpy as np

from labctl.arrays import Array
from labctl.bench.light_path import Iris


def centres(count: int, pitch: float) -> Array:
    """The positions of pixels whose middle lies on the optical axis."""
    return (np.arange(count) - (count - 1) / 2) * pitch


def lens_matrix(after: Array, before: Array, wavelength: float, focal_length: float) -> Array:
    """One axis of a Fourier lens, between any two sets of positions. Not normalised."""
    return np.asarray(np.exp(-2j * np.pi * np.outer(after, before) / (wavelength * focal_length)))


def opening(iris: Iris, x: Array, y: Array, pitch: float) -> Array:
    """The amplitude that an iris passes at each sample, with edge samples partly open."""
    x, y = np.abs(x)[None, :], np.abs(y)[:, None]
    reach = np.hypot(x, y) if iris.shape == "round" else np.maximum(x, y)
    return np.clip((iris.diameter / 2 - reach) / pitch + 0.5, 0, 1).astype(np.float32)


def gaussian_beam(x: Array, y: Array, radius: float) -> Array:
    """The amplitude, in √W/m, of a beam of one watt."""
    profile = np.outer(np.exp(-((y / radius) ** 2)), np.exp(-((x / radius) ** 2)))
    return np.asarray(np.sqrt(2 / np.pi) / radius * profile, np.float32)


def gap_matrix(
    after: Array,
    before: Array,
    wavelength: float,
    rays: tuple[float, float, float, float],
    finest: float = 0.0,
) -> Array:
    """One axis of any paraxial system, given by its ABCD matrix. It conserves power.

    The field is taken as band-limited between its evenly spaced samples `before`, and as zero
    beyond them, so no distance or change of pitch makes light wrap round. Light that would alias
    on a grid of pitch `finest` is dropped.
    """
    a, b, c, d = rays
    pitch = abs(float(before[1] - before[0]))
    x, out = before[None, :], after[:, None]
    if abs(a) < 1e-6:
        phase = np.pi * (d * out**2 - 2 * x * out) / (wavelength * b)
        kept = (2 * pitch * np.abs(out) <= wavelength * abs(b)) & (
            2 * finest * np.abs(d * out - x) <= wavelength * abs(b)
        )
        return np.asarray(pitch / np.sqrt(1j * wavelength * b) * np.exp(1j * phase) * kept)
    band = 1 / (2 * max(pitch, finest / abs(a)))
    chirp = np.exp(1j * np.pi * c * out**2 / (wavelength * a)) / np.sqrt(complex(a))
    return np.asarray(pitch * chirp * _band_integral(out / a - x, wavelength * b / a, band))


def _band_integral(shift: Array, spread: float, band: float) -> Array:
    """The integral of exp(2πi f shift - πi spread f²) over frequencies f within ±band."""
    if abs(spread) * band**2 < 1e-4:
        return np.asarray(2 * band * np.sinc(2 * band * shift))
    from scipy.special import fresnel

    scale = np.sqrt(2 * abs(spread))
    (s1, c1), (s0, c0) = (fresnel(scale * (edge - shift / spread)) for edge in (band, -band))
    spiral = (c1 - c0) - 1j * np.sign(spread) * (s1 - s0)
    return np.asarray(np.exp(1j * np.pi * shift**2 / spread) * spiral / scale)


def pixel_matrix(samples: Array, pixels: Array) -> Array:
    """One axis of evenly spaced square pixels, less the detail that `samples` cannot hold."""
    from scipy.special import sici

    pitch, width = samples[1] - samples[0], pixels[1] - pixels[0]
    edges = np.append(pixels - width / 2, pixels[-1] + width / 2)
    return np.asarray(-np.diff(sici(np.pi * (samples[:, None] - edges) / pitch)[0]) / np.pi)
