"""Maps between planes and pixels, as 3×3 matrices on (x, y, 1)."""

import numpy as np

from labctl.arrays import Array


def affine(sx: float, sy: float, x: float = 0.0, y: float = 0.0) -> Array:
    """Scale each axis, then shift."""
    return np.array([[sx, 0, x], [0, sy, y], [0, 0, 1.0]])


def rotation(degrees: float) -> Array:
    """Turns x towards y."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1.0]])


def centred_pixels(shape: tuple[int, ...], pitch: float) -> Array:
    """From metres to the column and row of an array whose middle lies on the axis."""
    return affine(1 / pitch, 1 / pitch, (shape[1] - 1) / 2, (shape[0] - 1) / 2)


def transform(matrix: Array, x: Array | float, y: Array | float) -> tuple[Array, Array]:
    u, v, w = (row[0] * np.asarray(x) + row[1] * np.asarray(y) + row[2] for row in matrix)
    return u / w, v / w


def mapped(matrix: Array, points: Array) -> Array:
    """`transform` for points whose last axis is x and y."""
    return np.stack(transform(matrix, points[..., 0], points[..., 1]), -1)


def bounds(
    matrix: Array, x: tuple[float, float], y: tuple[float, float]
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The ranges of x and y that a rectangle covers once it is transformed."""
    u, v = transform(matrix, np.array(x)[None, :], np.array(y)[:, None])
    return (float(u.min()), float(u.max())), (float(v.min()), float(v.max()))
