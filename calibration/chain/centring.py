"""Centres each panel of a chain on the beam in turn, and finds which way round it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import phase_levels
from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.errors import MeasurementError
from labctl.routines import Check, Cost, Fit, Routine, Taker, causes
from labctl.routines.beacon import centroid
from labctl.routines.chain import Chain, chain_of, find_chain
from labctl.routines.knife_edge import KnifeEdge, view_of

from .spot import light_up

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEER = 3.5
"""Widths of the spot by which a tilt moves it: clear of the untilted light, within the irises."""
_MOST_SCALE = 1.35
_MOST_TURN = 5.0
_UNOBSERVABLE = (
    "a mirror image of the whole bench, so the first panel defines right, down and the sign of l"
)


@dataclass(frozen=True)
class Sighting:
    spot: Array
    """The raw column and row of the light, with blank panels."""
    steering: Array
    """From cycles a pixel along the panel's columns and rows to raw pixels that the spot moves."""
    centre: Array
    curves: Sequence[Sequence[tuple[float, float]]]


class Centring(Routine[Sighting]):
    """The pixel of each panel that the beam is centred on, its flips, and so its sign of l."""

    probe = "tilts, and stripes that throw away the light on one side of a line"
    capture_range = (
        f"the beam anywhere on the panel and the spot on the sensor; any flips and quarter turns; "
        f"panels within {_MOST_TURN:g} degrees of the first; any turn of the camera"
    )

    def targets(self, bench: Bench) -> Sequence[str]:
        return chain.roles if (chain := find_chain(bench)) else []

    def needs_for(self, bench: Bench, target: str) -> Sequence[str]:
        roles = chain_of(bench).roles
        before = roles[: roles.index(target)][-1:]
        return [f"phase-table {target}", *(f"centring {role}" for role in before)]

    def cost(self, bench: Bench, target: str) -> Cost:
        return Cost(frames=40, seconds=10)

    def acquire(self, taker: Taker, target: str) -> Sighting:
        chain = chain_of(taker.bench)
        spot, edge = light_up(taker, chain, [target]), KnifeEdge(taker, chain, target)
        centre = edge.centre((np.array(edge.config.pixels) - 1) / 2)
        return Sighting(spot, _steering(taker, chain, target, spot), centre, edge.curves)

    def fit(self, data: Sighting, alignment: Alignment, target: str) -> Fit:
        chain, camera = chain_of(alignment.bench), alignment.bench.camera()
        pitch, lever, facts = chain.slm(target).pitch, chain.lever(target), {}
        if target == chain.roles[0]:
            turn = _orthogonal(data.steering * pitch * chain.camera.pitch / lever, target)
            facts[f"placement/{camera}"] = _placement(turn / chain.camera.pitch, data.spot)
            turn = np.eye(2)
        else:
            turn = _turn(data.steering, alignment, chain, target)
        upright = np.rint(turn)
        if (degrees := _degrees(turn, upright)) > _MOST_TURN or np.abs(upright).sum() != 2:
            raise MeasurementError(
                f"{target!r} is turned by {degrees:.0f} degrees against {chain.roles[0]!r}. "
                "Turn its mount until their rows are parallel"
            )
        # The panels' own curvature bends the tilts, so the small turn is left to `chain-model`.
        facts[f"placement/{target}"] = _placement(upright / pitch, data.centre)
        middle = (np.array(chain.slm(target).pixels) - 1) / 2
        figures = {
            "column and row": data.centre,
            "millimetres from the panel's middle": 1e3 * pitch * (data.centre - middle),
            "columns and rows along x and y": upright.astype(int),
            "sign of l": round(np.linalg.det(upright)),
            "unobservable": _UNOBSERVABLE,
        }
        return Fit(facts, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        chain, alignment = chain_of(taker.bench), taker.alignment
        spot, edge = light_up(taker, chain, [target]), KnifeEdge(taker, chain, target)
        known = alignment.placement(target)[:2, :2] * chain.slm(target).pitch
        lines = np.rint(alignment.axis(target) + 0.5).astype(int).tolist()
        uneven = max(abs(edge.balance(axis, line)) for axis, line in enumerate(lines))
        turn = _turn(_steering(taker, chain, target, spot), alignment, chain, target)
        moved = f"A mount has moved, or is loose. Run `labctl calibrate 'centring {target}'`"
        return [
            Check("the imbalance of the light about the centre", 100 * uneven, 8, "%", moved),
            Check(
                "the error in a tilt's direction", _degrees(turn, known), _MOST_TURN, "deg", moved
            ),
        ]

    def plot(self, figure: "Figure", data: Sighting, fit: Fit) -> None:
        for n, axes in enumerate(figure.subplots(1, 2, sharey=True)):
            axes.plot(*np.array(sorted(data.curves[n])).T, "o-", label="frames")
            axes.plot(data.centre[n], 0, "+", markersize=14, label="centre")
            axes.set(xlabel=("column", "row")[n], ylabel="light after the line, less that before")
        axes.legend()


def _steering(taker: Taker, chain: Chain, role: str, spot: Array) -> Array:
    """Between polarisers a ramp of grey tilts half of the light, so it serves there too."""
    config, moves = chain.slm(role), []
    taker.configure(taker.rig.camera.exposure or 0.0, view_of(chain, spot, 2 * _STEER))
    cycles = _STEER * chain.widest_spot / abs(chain.lever(role)[0]) * config.pitch
    for along in np.ogrid[: config.shape[0], : config.shape[1]][::-1]:
        frames = []
        for sign in (1, -1):
            ramp = (sign * 2 * np.pi * cycles * along).astype(np.float32)
            levels = phase_levels(taker.alignment, role, np.broadcast_to(ramp, config.shape))
            taker.show({role: levels})
            frames.append(taker.take(may_saturate=True))
        taker.require_response(role, *frames)
        # The light that is not tilted drops out of the difference.
        there, back = frames[0] - frames[1], frames[1] - frames[0]
        if not 0.1 < there.max() / back.max() < 10:
            raise causes.off_sensor(taker.rig.camera.role, f"a tilt on {role!r} loses the spot")
        moves.append((centroid(taker, there) - centroid(taker, back)) / (2 * cycles))
    return np.array(moves).T


def _turn(steering: Array, alignment: Alignment, chain: Chain, role: str) -> Array:
    """From x and y in a panel's plane to the directions of its columns and rows."""
    on_camera = alignment.placement(alignment.bench.camera())[:2, :2] * chain.lever(role)
    return _orthogonal(np.linalg.solve(on_camera, steering).T * chain.slm(role).pitch, role)


def _orthogonal(matrix: Array, role: str) -> Array:
    left, scales, right = np.linalg.svd(matrix)
    if not 1 / _MOST_SCALE < (scale := np.sqrt(scales.prod())) < _MOST_SCALE:
        raise causes.wrong_panel(
            role, f"a tilt on it moves the spot {scale:.2f} times as far as `pitch` and lens say"
        )
    return np.asarray(left @ right)


def _degrees(turn: Array, other: Array) -> float:
    """The larger angle between the axes of two orientations."""
    cosines = (turn * other).sum(0) / np.linalg.norm(other, axis=0)
    return float(np.degrees(np.arccos(cosines.min().clip(-1, 1))))


def _placement(linear: Array, centre: Array) -> Array:
    return np.vstack([np.c_[linear, centre], [0, 0, 1]])
