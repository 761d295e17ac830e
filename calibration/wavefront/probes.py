"""Random blocks on the DMD, seen through smooth random phase on the Fourier panel.

The phase makes distant blocks interfere, so the speckle depends on the wavefronts of both planes.
"""

import math
from dataclasses import dataclass

import numpy as np

from labctl.alignment.fields import correction_at, pixels_at
from labctl.alignment.grey import phase_levels
from labctl.alignment.panels import stripes
from labctl.alignment.response import Response
from labctl.arrays import Array, Levels
from labctl.devices import Pattern
from labctl.optics.geometry import bounds, centred_pixels
from labctl.optics.propagation import centres
from labctl.routines import Taker, causes

from ..dmd_image import frame_positions, require_image
from ..four_f import FourF

PATTERNS_PER_SCREEN = 3
_LIT = 0.25
"""The share of the field that the blocks cover."""
_FINER = 3


@dataclass(frozen=True)
class Grids:
    """The positions at which the model samples each plane. Camera ones are scaled to the DMD."""

    light: Array
    pupil: Array
    camera: Array
    pixels: Array
    """Those of the Fourier panel that are probed."""

    @classmethod
    def of(cls, parts: FourF) -> "Grids":
        def covering(width: float, pitch: float) -> Array:
            return centres(2 * math.ceil(width / pitch / 2), pitch)

        lit, width = _LIT * parts.field, 1.125 * parts.pupil
        return cls(
            covering(1.06 * lit, 0.56 * parts.resolution),
            covering(width, parts.lever / (1.6 * lit)),
            covering(1.3 * lit, 0.75 * parts.resolution),
            covering(0.999 * width, parts.geometry.mask_pitch),
        )


@dataclass(frozen=True)
class Speckles:
    grids: Grids
    lit: int
    """Mirrors across the blocks."""
    inputs: Array
    """For each frame, the field that the DMD and the diffuser make of a flat wave."""
    retardances: Array
    """For each screen, that of the Fourier panel's pixels."""
    frames: Array
    """Screens × patterns × rows × columns, with a mean of one."""


def low_pass(after: Array, before: Array) -> Array:
    """From even samples to coarser ones, without aliasing."""
    step = after[1] - after[0]
    matrix = np.sinc(np.subtract.outer(after, before) / step) * (before[1] - before[0]) / step
    return np.asarray(matrix, np.float32)


def take_speckles(taker: Taker, parts: FourF, screens: int) -> Speckles:
    grids, alignment = Grids.of(parts), taker.alignment
    patterns = _blocks(taker, parts, screens * PATTERNS_PER_SCREEN)
    taker.load(parts.dmd, patterns)
    levels = [_screen(taker, parts, grids, n) for n in range(screens)]
    _expose(taker, parts, grids, patterns[0])
    seen = taker.in_frame(
        parts.on_camera(alignment, np.stack(np.meshgrid(*[grids.camera] * 2), -1))
    )
    frames = []
    for n, pattern in enumerate(patterns):
        taker.show({parts.dmd: pattern, parts.fourier: levels[n // PATTERNS_PER_SCREEN]})
        # The model is not misled by the few pixels that the brightest speckles may fill.
        frames.append(_sampled(taker.take(may_saturate=True), seen))
    if (mean := np.mean(frames)) <= 0:
        raise causes.beam_blocked("the light went out while the frames were taken")
    x, y = grids.pixels[None, :], grids.pixels[:, None]
    shown = [pixels_at(alignment, parts.fourier, screen, x, y) for screen in levels]
    return Speckles(
        grids,
        len(patterns[0].mirrors),
        _inputs(taker, parts, grids, patterns),
        alignment.phases(parts.fourier)[np.array(shown)].astype(np.float32),
        np.reshape(frames, (screens, PATTERNS_PER_SCREEN, *frames[0].shape)) / mean,
    )


def _blocks(taker: Taker, parts: FourF, count: int) -> list[Pattern]:
    """They share one grid of blocks, which keeps a DMD's compressed upload small."""
    block, (rows, columns) = parts.in_mirrors(1.4 * parts.resolution), parts.mirrors.shape
    edge = (-_LIT * parts.field / 2, _LIT * parts.field / 2)
    x, y = bounds(np.linalg.inv(taker.alignment.placement(parts.dmd)), (0, 1), (0, 1))
    pitch = max(np.ptp(x), np.ptp(y))
    across = int(min(np.ptp(edge) / pitch, rows, columns) / block)
    top, left = ((side - across * block) // 2 for side in (rows, columns))
    lit = taker.rng.random((count, across, across)) < 0.5
    return [Pattern(blocks.repeat(block, 0).repeat(block, 1), top, left) for blocks in lit]


def _screen(taker: Taker, parts: FourF, grids: Grids, n: int) -> Levels:
    """A lens of either sign, and bumps. Together they move rays by a tenth of the lit square."""
    from scipy.ndimage import gaussian_filter

    size = len(grids.pixels)
    bumps = gaussian_filter(taker.rng.standard_normal((size, size)), size / (12, 24)[n // 2 % 2])
    return _lens(taker, parts, grids, (-1) ** n, bumps / np.diff(bumps).std())


def _lens(
    taker: Taker, parts: FourF, grids: Grids, strength: float, bumps: Array | float = 0.0
) -> Levels:
    size, pitch, alignment = len(grids.pixels), parts.geometry.mask_pitch, taker.alignment
    slope = 2 * np.pi * pitch * 0.06 * _LIT * parts.field / parts.lever
    u = centres(size, 1.0)
    phase = slope * (bumps + strength * 1.6 * (u**2 + u[:, None] ** 2) / size)
    return parts.stop(alignment, alignment.axis(parts.fourier), size * pitch / 2, phase)


def _expose(taker: Taker, parts: FourF, grids: Grids, pattern: Pattern) -> None:
    """Sets the camera up, and makes sure that each panel does what the model will assume."""
    alignment, half = taker.alignment, float(grids.camera[-1])
    stop = parts.stop(alignment, alignment.axis(parts.fourier), float(grids.pixels[-1]))
    taker.show({parts.dmd: pattern, parts.fourier: stop})
    view = parts.view(alignment, (half, half), parts.fine_binning)
    sharp = taker.expose(view, parts.fine_binning, longest=0.5, fill=0.25)
    inside = np.abs(frame_positions(taker, parts)).max(0) < 0.52 * _LIT * parts.field
    require_image(taker, sharp, inside)
    if parts.diffuser:
        striped = phase_levels(alignment, parts.diffuser, stripes(parts.slm(parts.diffuser), 2))
        taker.show({parts.fourier: stop, parts.diffuser: striped})
        if taker.take().sum() > 0.9 * sharp.sum():
            raise causes.wrong_panel(parts.diffuser, "fine stripes on it do not darken the image")
    # A random screen would not do: its bumps may happen to keep the light inside.
    taker.show({parts.fourier: _lens(taker, parts, grids, 4)})
    blurred = taker.take(may_saturate=True)
    before, after = (frame[~inside].sum() / frame.sum() for frame in (sharp, blurred))
    if after < before + 0.01:
        raise causes.wrong_panel(parts.fourier, "a lens on it does not blur the image")


def _sampled(frame: Array, points: Array) -> Array:
    """The intensity at these columns and rows, as points and not as means over a pixel."""
    import cv2

    sharpen = np.array([-1, 26, -1], np.float32) / 24
    frame = cv2.sepFilter2D(frame, -1, sharpen, sharpen)
    return np.asarray(cv2.remap(frame, points.astype(np.float32), None, cv2.INTER_LANCZOS4))


def _inputs(taker: Taker, parts: FourF, grids: Grids, patterns: list[Pattern]) -> Array:
    import cv2

    alignment, count = taker.alignment, _FINER * len(grids.light)
    pitch = float(grids.light[1] - grids.light[0]) / _FINER
    fine = centres(count, pitch)
    to_mirrors = alignment.placement(parts.dmd) @ np.linalg.inv(centred_pixels((count,) * 2, pitch))
    to_mirrors[:2] -= np.outer((patterns[0].left, patterns[0].top), to_mirrors[2])
    coarser, flags = low_pass(grids.light, fine), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    lit = [
        cv2.warpPerspective(p.mirrors.astype(np.float32), to_mirrors, (count, count), flags=flags)
        for p in patterns
    ]
    inputs = np.array([coarser @ mirrors @ coarser.T for mirrors in lit], np.complex64)
    if role := parts.diffuser:
        sx, sy = parts.diffuser_scale
        x, y = fine[None, :] / sx, fine[:, None] / sy
        levels = pixels_at(alignment, role, taker.rig.resting_levels(role), x, y)
        response = Response.of(alignment, role)
        passed = response.passed(response.phases[levels]) * np.exp(
            -1j * correction_at(alignment, role, x, y)
        )
        inputs *= passed.reshape(-1, _FINER, len(grids.light), _FINER).mean((1, 3))
    return inputs
