"""Read-out regions as camera pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.devices import CameraConfig, Roi
from labctl.errors import InputError
from labctl.networks.masks import Region
from labctl.optics.geometry import mapped

_MARGIN = 4
"""Bins that a frame keeps around its regions."""


@dataclass(frozen=True)
class Patch:
    """One region on one frame: the share of each pixel of a window that lies inside it."""

    window: tuple[slice, slice]
    weights: Array


def corners_of(regions: Sequence[Region]) -> Array:
    """Regions × 4 corners × (x, y), in metres."""
    unit = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
    return np.array([unit * (r.width, r.height or r.width) + (r.x, r.y) for r in regions])


def outlines(
    alignment: Alignment, setup: str, regions: Sequence[Region], shift: tuple[float, float] = (0, 0)
) -> Array:
    """Regions × 4 corners × (column, row), in raw sensor pixels."""
    camera = alignment.bench.camera(setup)
    pixels = mapped(alignment.placement(camera, setup), corners_of(regions) + shift)
    size = np.array(alignment.bench.device(camera, CameraConfig).pixels)
    for region, outline in zip(regions, pixels, strict=True):
        if (outline < -0.5).any() or (outline > size - 0.5).any():
            raise InputError(
                f"the region of class {region.label!r} lies off the sensor of {camera!r}"
            )
    return pixels


def roi_around(points: Array, config: CameraConfig, binning: int | None = None) -> Roi:
    """The smallest region of interest, in whole bins, that holds these raw pixel positions."""
    size, flat = binning or config.binning, points.reshape(-1, 2)
    low = np.maximum(np.floor(flat.min(0) / size) - _MARGIN, 0)
    high = np.minimum(np.ceil(flat.max(0) / size) + _MARGIN, np.array(config.pixels) // size)
    return Roi(*(int(value) * size for value in (*low, *(high - low))))


def in_frame(points: Array, roi: Roi, binning: int) -> Array:
    """Raw pixel positions as columns and rows of a binned frame."""
    return np.asarray((points - (roi.left, roi.top) + 0.5) / binning - 0.5)


def patches(corners: Array, roi: Roi, binning: int) -> list[Patch]:
    shape = roi.height // binning, roi.width // binning
    return [_patch(outline, shape) for outline in in_frame(corners, roi, binning)]


def region_powers(pixels: Array, regions: Sequence[Patch]) -> Array:
    return np.array([np.vdot(patch.weights, pixels[patch.window]) for patch in regions], float)


def _patch(outline: Array, shape: tuple[int, int]) -> Patch:
    rows, columns = (
        slice(max(math.floor(values.min()), 0), min(math.ceil(values.max()) + 1, side))
        for values, side in zip(outline.T[::-1], shape, strict=True)
    )
    y, x = np.mgrid[rows, columns]
    weights = np.ones(x.shape)
    # Between two opposite edges lies what is inside the one, less what is beyond the other.
    for first in (0, 1):
        inside = [_inside(outline, edge, x, y) for edge in (first, first + 2)]
        weights *= np.maximum(inside[0] + inside[1] - 1, 0)
    return Patch((rows, columns), weights)


def _inside(outline: Array, edge: int, x: Array, y: Array) -> Array:
    """The share of each pixel that is on the inner side of one edge."""
    start, along = outline[edge], outline[(edge + 1) % 4] - outline[edge]
    normal = np.array([-along[1], along[0]]) / np.hypot(*along)
    normal *= np.sign(normal @ (outline.mean(0) - start))
    return np.asarray(np.clip(normal[0] * (x - start[0]) + normal[1] * (y - start[1]) + 0.5, 0, 1))
