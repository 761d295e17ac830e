"""A spot of light that needs no calibration: a square in the middle of each DMD, and blank SLMs."""

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.panels import blank_levels
from labctl.alignment.regions import roi_around
from labctl.arrays import Array, Levels
from labctl.bench.config import Bench
from labctl.devices import CameraConfig, DMDConfig, Pattern, Roi
from labctl.routines.taker import Taker

_FLOOR = 0.2
"""The share of the peak below which light is left out of a spot."""


def lit_roles(bench: Bench, setup: str, kind: str) -> list[str]:
    return [e.device for e in bench.path(setup) if e.device and e.device in bench.roles(kind)]


def finest_binning(config: CameraConfig) -> int:
    return 1 if config.bayer is None else 2


def beacon(bench: Bench, setup: str, side: float) -> dict[str, Levels | Pattern]:
    """The patterns for a square of this side. Without a DMD the spot is the whole beam."""
    nominal = Alignment(bench)
    patterns: dict[str, Levels | Pattern] = {
        role: blank_levels(nominal, role) for role in lit_roles(bench, setup, "slm")
    }
    for role in lit_roles(bench, setup, "dmd"):
        config = bench.device(role, DMDConfig)
        count = min(max(round(side / config.pitch), 1), *config.shape)
        top, left = ((whole - count) // 2 for whole in config.shape)
        patterns[role] = Pattern(np.ones((count, count), bool), top, left)
    return patterns


def find_beacon(taker: Taker, margin: float) -> Roi:
    """Look at the whole sensor. Returns the spot's part of it, with `margin` metres around."""
    camera = taker.rig.camera
    frame = taker.expose()
    taker.require_inside(frame)
    rows, columns = np.nonzero(spot_weights(taker, frame))
    corners = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
    spare = margin / camera.config.pitch
    return roi_around(corners * camera.binning + [[-spare], [spare]], camera.config)


def spot_weights(taker: Taker, frame: Array) -> Array:
    """The light that stands well above both the noise and the spot's skirt."""
    taker.require_light(frame)
    return np.asarray(np.maximum(frame - np.maximum(_FLOOR * frame.max(), 6 * taker.noise()), 0))


def centroid(taker: Taker, frame: Array) -> Array:
    """The raw column and row of the spot in a frame that was just taken."""
    weights = spot_weights(taker, frame).astype(float)
    sums = weights.sum(0), weights.sum(1)
    middle = np.array([np.average(np.arange(len(line)), weights=line) for line in sums])
    return taker.in_raw(middle)
