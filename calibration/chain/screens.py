"""Smooth random phase on every panel of a chain at once, and the speckle that it makes."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from labctl.alignment.grey import phase_levels
from labctl.alignment.regions import roi_around
from labctl.alignment.response import Response
from labctl.arrays import Array, Levels
from labctl.devices import Roi
from labctl.optics.geometry import affine
from labctl.routines import Taker, causes
from labctl.routines.chain import Chain

from .spot import require_as_centred

SEEN = 16
"""Widths of the finest spot, on each side of the axis, over which frames are compared."""
_WAVES = 8
_CYCLES = 0.7, 3.5
"""The range of their frequencies, in cycles across the iris."""
_SHEAR = 5.0
"""Cycles across the iris, rms, of tilts that later panels undo. They tell the planes apart."""
_CARRIER = 7.0
"""Cycles of the last panel's tilt. A decoder's spots are steered, so that scale must be exact."""
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_SAME_LAST = 4
"""Frames for which the last panel, which has the most pixels to draw, keeps its screen."""


@dataclass(frozen=True)
class Screens:
    """For each frame of one panel a sum of plane waves, which is exact wherever it is sampled."""

    frequencies: Tensor
    """Frames × waves × (x, y), in radians a metre."""
    heights: Tensor
    """Frames × waves, complex, in radians."""
    tilts: Tensor
    """Frames × (x, y), in radians a metre."""
    piston: float

    def phase(self, chosen: Tensor | slice, to_plane: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """Frames × rows × columns, at the places that a 2 × 3 matrix takes `u` and `v` to."""
        waves, tilts = self.frequencies[chosen] @ to_plane, self.tilts[chosen] @ to_plane
        across = waves[..., 0, None] * u + (waves[..., 2] + self.heights[chosen].angle())[..., None]
        down, heights = waves[..., 1, None] * v, self.heights[chosen].abs()[..., None]
        level = torch.ones_like(down[:, :1]), torch.ones_like(across[:, :1])
        ramp_down = (tilts[:, 1, None] * v + tilts[:, 2, None] + self.piston)[:, None]
        rows = [heights * down.cos(), -heights * down.sin(), level[0], ramp_down]
        columns = [across.cos(), across.sin(), (tilts[:, 0, None] * u)[:, None], level[1]]
        return torch.cat(rows, 1).mT @ torch.cat(columns, 1)


@dataclass(frozen=True)
class Speckles:
    screens: dict[str, Screens]
    frames: Array
    """From the weakest screens to the strongest."""
    to_frame: Array
    """From raw pixels to their columns and rows."""


def take_speckles(taker: Taker, chain: Chain, strengths: Array) -> Speckles:
    """One frame for each strength, which is about the rms phase of each panel in radians."""
    require_as_centred(taker, chain, chain.roles)
    screens, roles = _draw(taker, chain, strengths), chain.roles
    view, frames = _view(taker, chain), []
    shown: dict[str, Levels] = {}
    for n in range(len(strengths)):
        for role in roles[:-1] if n % _SAME_LAST else roles:
            shown[role] = _levels(taker, chain, role, screens[role], n)
        taker.show(shown)
        frame = taker.take(may_saturate=True) if n else None
        # The model gives each frame its own gain, so the exposure can follow the light.
        if frame is None or not 0.08 < taker.fill < 0.95:
            frame = taker.expose(view, fill=0.35, first=taker.rig.camera.exposure or 0)
        frames.append(frame)
    scale = 1 / taker.rig.camera.binning
    return Speckles(screens, np.array(frames), affine(scale, scale, *taker.in_frame(np.zeros(2))))


def _view(taker: Taker, chain: Chain) -> Roi:
    camera = chain.camera
    reach = 1.15 * SEEN * chain.spot(chain.roles[-1]) / camera.pitch
    corners = taker.alignment.axis(taker.rig.camera.role) + np.array([[-reach], [reach]])
    if (corners < 0).any() or (corners > camera.pixels).any():
        raise causes.off_sensor(taker.rig.camera.role, "the light is too near the sensor's edge")
    return roi_around(corners, camera)


def _draw(taker: Taker, chain: Chain, strengths: Array) -> dict[str, Screens]:
    rng, count, screens = taker.rng, len(strengths), {}
    steering = [role for role in chain.roles[:-1] if chain.slm(role).mode == "phase"]
    # As moves of the spot on the camera, which add up to none.
    moves = rng.normal(0, _SHEAR * chain.widest_spot, (len(steering), count, 2))
    moves = (moves - moves.sum(0) / max(len(steering), 1)) * strengths[:, None] ** 2
    for role in chain.roles:
        waves = rng.uniform(*_CYCLES, (count, _WAVES)) * _turns(rng, count) / chain.width(role)
        heights = strengths[:, None] * math.sqrt(2 / _WAVES) * _turns(rng, count)
        tilts = np.zeros((count, 2))
        if role in steering:
            tilts = moves[steering.index(role)] / chain.lever(role)
        kept = np.arange(count)
        if role == chain.roles[-1]:
            kept -= kept % _SAME_LAST
            turns = np.exp(1j * _GOLDEN_ANGLE * (kept // _SAME_LAST))
            tilts = _CARRIER / chain.width(role) * np.c_[turns.real, turns.imag]
        screens[role] = Screens(
            torch.view_as_real(torch.tensor(2 * np.pi * waves[kept], dtype=torch.complex64)),
            torch.tensor(heights[kept], dtype=torch.complex64),
            torch.tensor(2 * np.pi * tilts, dtype=torch.float32),
            # Between polarisers this is where the panel is brightest.
            float(np.angle(Response.of(taker.alignment, role).unmodulated)),
        )
    return screens


def _turns(rng: np.random.Generator, count: int) -> Array:
    return np.asarray(np.exp(2j * np.pi * rng.random((count, _WAVES))))


def _levels(taker: Taker, chain: Chain, role: str, screens: Screens, n: int) -> Levels:
    """Drawn on a square half as wide again as the iris, in case the panel is not yet centred."""
    alignment, config = taker.alignment, chain.slm(role)
    half = 0.75 * chain.width(role) / config.pitch
    columns, rows = (
        slice(max(int(middle - half), 0), min(int(middle + half) + 1, side))
        for middle, side in zip(alignment.axis(role), config.pixels, strict=True)
    )
    u, v = (torch.arange(s.start, s.stop, dtype=torch.float32) for s in (columns, rows))
    to_plane = torch.tensor(np.linalg.inv(alignment.placement(role))[:2], dtype=torch.float32)
    phase = np.zeros(config.shape, np.float32)
    phase[rows, columns] = screens.phase(slice(n, n + 1), to_plane, u, v)[0].numpy()
    return phase_levels(alignment, role, phase)
