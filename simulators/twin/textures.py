"""Random shapes that are fixed by a seed and can be read at any position or time."""

import zlib

import numpy as np

from labctl.arrays import Array

_WAVES = 40


def generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def speckle(seed: int, name: str, x: Array, y: Array, grain: float) -> Array:
    """A complex Gaussian field of unit mean power, whose grains are about this wide."""
    rng = generator(seed, name)
    fx, fy = rng.normal(0, 1 / (np.pi * grain), (2, _WAVES))
    weights = rng.normal(size=(_WAVES, _WAVES, 2)) @ [1, 1j] / (np.sqrt(2) * _WAVES)
    down, across = np.exp(2j * np.pi * np.outer(y, fy)), np.exp(2j * np.pi * np.outer(fx, x))
    return np.asarray((down @ weights).astype(np.complex64) @ across.astype(np.complex64))


def ripple(seed: int, name: str, x: Array, y: Array, grain: float) -> Array:
    """A smooth real field of unit rms."""
    return np.asarray(np.float32(np.sqrt(2)) * speckle(seed, name, x, y, grain).real)


def swing(seed: int, name: str, time: float) -> float:
    """A slow wander that starts at zero and mostly stays within ±1."""
    rng = generator(seed, name)
    periods = 3600 * np.array([3.1, 9.7, 31.0]) * rng.uniform(0.8, 1.25, 3)
    phases = rng.uniform(0, 2 * np.pi, 3)
    return float([0.15, 0.3, 0.55] @ (np.sin(2 * np.pi * time / periods + phases) - np.sin(phases)))
