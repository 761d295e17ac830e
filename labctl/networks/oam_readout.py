"""What a decoder reads, as modes in the plane of the last layer."""

import numpy as np

from labctl.arrays import Array
from labctl.networks.masks import MaskInfo
from labctl.networks.oam_decoders import plates
from labctl.networks.oam_geometry import Receiver, Stop


def bowed(x: Array, curvature: Array, wavelength: float) -> Array:
    """The factor of a wavefront that is curved along x, along y and diagonally, in dioptres."""
    u, v = x[None, :], x[:, None]
    sag = curvature[0] * u**2 + curvature[1] * v**2 + 2 * curvature[2] * u * v
    return np.asarray(np.exp(1j * (np.pi / wavelength * sag).astype(np.float32)))


def readout_modes(
    receiver: Receiver, info: MaskInfo, grid: Array, points: int, errors: Array
) -> Array:
    """Draws × rows × modes × columns, with `points`² modes for each region in turn.

    A mode's sum with a field on `grid` is, squared, that point's part of the region's power.
    Each row of `errors` is a draw: the decoder's offset along x and y, and three curvatures.
    """
    assert info.decoder is not None
    wavelength, stops = receiver.wavelength, receiver.panels
    grids = [grid, *(stop.plate_grid for stop in stops)]
    gaps = [
        [m.astype(np.complex64) for m in stop.gap.matrices(x, x, before, wavelength)]
        for stop, before, x in zip(stops, grids, grids[1:], strict=False)
    ]
    nodes, weights = np.polynomial.legendre.leggauss(points)
    lenses = []
    for region in info.regions:
        half = region.width / 2
        x, y = region.x + half * nodes, region.y + half * nodes
        pair = receiver.camera.matrices(x, y, grids[-1], wavelength)
        lenses.append([(m * np.sqrt(half * weights)[:, None]).astype(np.complex64) for m in pair])
    draws = []
    for error in errors:
        shown = plates(receiver, (info.decoder, info.regions), (error[0], error[1]))
        screens = [[_screen(stop, plate[stop.role]) for stop in stops] for plate in shown]
        bow = bowed(grids[1], error[2:], wavelength)
        modes = []
        for channel, (rows, columns) in zip(info.decoder.channels, lenses, strict=True):
            first, *later = screens[channel.plate]
            for mode in (np.outer(row, column) for row in rows for column in columns):
                for screen, (down, across) in zip(
                    [first * bow, *later][::-1], gaps[::-1], strict=True
                ):
                    mode = down.T @ (mode * screen) @ across
                modes.append(mode)
        draws.append(np.stack(modes, axis=1))
    return np.stack(draws)


def _screen(stop: Stop, phase: Array) -> Array:
    turn = (phase % (2 * np.pi)).astype(np.float32)
    return np.asarray((np.cos(turn) + 1j * np.sin(turn)) * stop.opening(stop.plate_grid))
