"""From the fringes of many double slits to a degree of incoherence.

Let a cell's phasor have the mean m and the variance v, so that μ = v / (v + |m|²). Relative to
coherent light, a fringe's amplitude is |m|² and its mean is |m|² + v/n, where n is the number of
cells that an opening in effect holds. So the visibility alone is 1 - μ only for n = 1.

n follows from the light that must be there. All of it, v + |m|², would be constant were it not
for unmodulated light, which adds a term in the mean phasor. The diffuser's measured response gives
that term. Without one, a fringe at the opposite mean phase measures it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from labctl.arrays import Array
from labctl.measure.double_slit import PHASES, RULER_DEPTH, DoubleSlit, Shot, fringe_shots
from labctl.routines import Taker, causes

_GROUPS = 8
_LEAST_SWING = 0.3
"""From dark to bright in coherent light, as a share of the brightest light."""


@dataclass(frozen=True)
class Estimate:
    depth: float
    incoherence: float
    error: float
    """One standard error, from the scatter between places, which is in part real."""
    visibility: float
    """Signed, and relative to that of coherent light."""
    fringe: Array
    """The spots' power at each of `PHASES`, where coherent light has a mean of 1."""


class Fringes:
    def __init__(self, slit: DoubleSlit, frames: Mapping[Shot, Array]) -> None:
        """`frames` holds those of `slit.shots`."""
        haze = slit.at_spots(frames[Shot(None)])
        self._spots = {shot: slit.at_spots(frame) - haze for shot, frame in frames.items()}
        self.depths = sorted({shot.depth for shot in frames if shot.depth is not None})
        self._mean, self._swing = self._harmonics(0)
        steps = np.array([frames[shot] for shot in fringe_shots(0)], float) - frames[Shot(None)]
        if np.ptp(steps, axis=0).max() < _LEAST_SWING * steps.max():
            raise causes.wrong_panel(slit.fourier, "its grating makes no fringes")
        if 4 * np.abs(self._swing).mean() < _LEAST_SWING * np.percentile(steps.max(0), 99):
            raise causes.off_sensor(
                slit.alignment.bench.camera(), "the fringes are not where the registration has them"
            )
        self.pairs, self._pieces = len(haze), slit.pieces
        self._light = slit.light(0), slit.light(RULER_DEPTH)
        if self._parts(RULER_DEPTH, np.ones(self.pairs))[0] > 0.9:
            raise causes.wrong_panel(slit.role, "its random maps leave the fringes as they are")

    @property
    def cells(self) -> float:
        """n."""
        return self._cells(np.ones(self.pairs))

    def estimate(self, depth: float) -> Estimate:
        everything, group = np.ones(self.pairs), np.arange(self.pairs) * _GROUPS // self.pairs
        # A jackknife: how the result moves when each group of pairs is left out.
        moved = [self._incoherence(depth, group != n) for n in np.unique(group)]
        error = float(np.std(moved) * np.sqrt(len(moved) - 1))
        coherent, scattered = self._parts(depth, everything)
        swing = self._lined_up(depth).sum() / self._mean.sum()
        fringe = coherent + scattered + 2 * (swing * np.exp(1j * PHASES)).real
        visibility = coherent / (coherent + scattered)
        return Estimate(depth, self._incoherence(depth, everything), error, visibility, fringe)

    def _harmonics(self, depth: float) -> tuple[Array, Array]:
        steps = np.array([self._spots[shot] for shot in fringe_shots(depth)])
        return steps.mean(0), np.tensordot(np.exp(-1j * PHASES), steps, 1) / len(PHASES)

    def _lined_up(self, depth: float) -> Array:
        """Each pair's fringe, turned to where it is expected. So noise averages out to zero.

        That is the phase of coherent light, but where a wavefront is corrected, the unmodulated
        light turns it slowly along a slit. Pairs that share no cell with this one tell how far.
        """
        swings = (self._harmonics(depth)[1] * np.exp(-1j * np.angle(self._swing))).sum(1)
        gaps, places = swings.reshape(-1, self._pieces), np.arange(self._pieces)
        near = np.isin(np.abs(places - places[:, None]), (2, 3))
        return np.asarray((gaps * np.exp(-1j * np.angle(gaps @ near))).ravel())

    def _parts(self, depth: float, kept: Array) -> tuple[float, float]:
        """|m|² and v/n, over the pairs that are kept."""
        coherent = kept @ self._lined_up(depth).real / (kept @ np.abs(self._swing).sum(1))
        total = kept @ self._harmonics(depth)[0].sum(1) / (kept @ self._mean.sum(1))
        return float(coherent), float(total - coherent)

    def _cells(self, kept: Array) -> float:
        (coherent, scattered), (still, moving) = self._parts(RULER_DEPTH, kept), self._light
        if still is not None and moving is not None:
            return float((kept @ moving / (kept @ still) - coherent) / scattered)
        usual, opposite = (
            sum(kept @ self._spots[shot].sum(1) for shot in fringe_shots(0, opposite=flag))
            for flag in (False, True)
        )
        level = (1 + opposite / usual) / 2
        # With the modulated light's mean phasor r: v = level (1 - r²), and all the light is
        # level + (1 - level) r. That is a quadratic in r.
        tilt = 1 - level
        r = (np.sqrt(max(tilt**2 + 4 * level * coherent, 0)) - tilt) / (2 * level)
        return float(level * (1 - r**2) / scattered)

    def _incoherence(self, depth: float, kept: Array) -> float:
        coherent, scattered = self._parts(depth, kept)
        variance = self._cells(kept) * scattered
        return variance / (variance + coherent)


def expose_slit(taker: Taker, slit: DoubleSlit) -> None:
    """Load the openings, and find the power at which no step of their fringes saturates."""
    slit.load(taker.rig)
    slit.put_up(taker.rig, Shot(0))
    # The first step may be a dark fringe, when the brightest light is that of the side orders.
    frame = taker.expose(slit.roi, shortest=slit.exposure, longest=slit.exposure, fill=0.2)
    taker.require_inside(frame)
