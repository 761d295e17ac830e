"""From the power in each region to a class. There is no digital classifier."""

from collections.abc import Sequence

import numpy as np

from labctl.arrays import Array
from labctl.networks.masks import Decoder, Region, classes_of


def votes(regions: Sequence[Region]) -> tuple[Array, Array | None]:
    """Matrices from region powers to each class's positive and, if any, negative power."""
    classes = classes_of(regions)
    member = np.array([[region.label == name for name in classes] for region in regions])
    positive = np.array([[region.sign > 0] for region in regions])
    negative = (member & ~positive).astype(np.float32)
    return (member & positive).astype(np.float32), negative if negative.any() else None


def order_members(decoder: Decoder) -> tuple[list[int], Array]:
    """The orders that a decoder reads, and the matrix from region powers to their powers."""
    read = np.array([channel.order for channel in decoder.channels])
    return np.unique(read).tolist(), (read[:, None] == np.unique(read)).astype(np.float32)


def target_spectra(decoder: Decoder, regions: Sequence[Region]) -> Array:
    """Classes × orders: each class's light shared evenly among its own orders."""
    owned = np.sign(votes(regions)[0].T @ order_members(decoder)[1])
    return np.asarray(owned / owned.sum(1, keepdims=True))


def class_scores(powers: Array, regions: Sequence[Region]) -> Array:
    """A score for each class along the last axis. The highest is the prediction."""
    plus, minus = votes(regions)
    if minus is None:
        return np.asarray(powers @ plus)
    a, b = np.maximum(powers @ plus, 0), np.maximum(powers @ minus, 0)
    return np.asarray((a - b) / np.maximum(a + b, np.finfo(np.float32).tiny))
