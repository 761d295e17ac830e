"""Phase plates that turn orders of OAM into spots behind a lens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labctl.arrays import Array
from labctl.optics.modes import azimuth

_ROUNDS = 60
_RATE = 0.5


@dataclass(frozen=True)
class Term:
    """One elementary grating: it undoes the twist of one order and tilts it to its spot."""

    order: int
    frequency: tuple[float, float]
    """Cycles in a metre, along x and y."""
    weight: complex = 1.0
    radii: tuple[float, float] = (0.0, np.inf)
    """It covers the ring between these."""

    def field(self, x: Array, y: Array) -> Array:
        across, down = (
            np.exp(2j * np.pi * f * v) for f, v in zip(self.frequency, (x, y), strict=True)
        )
        radius = np.hypot(x[None, :], y[:, None])
        ring = (self.radii[0] <= radius) & (radius < self.radii[1])
        twist = (self.order * azimuth(x, y)).astype(np.float32)
        untwist = np.cos(twist) - 1j * np.sin(twist)
        return np.asarray(np.outer(down, across) * untwist * ring, np.complex64)


def plate_phase(terms: Sequence[Term], x: Array, y: Array) -> Array:
    """The phase of the sum of the terms, which is all that a phase panel can show of it."""
    return np.asarray(np.angle(sum(term.weight * term.field(x, y) for term in terms)))


def term_powers(phase: Array, terms: Sequence[Term], x: Array, opening: Array) -> Array:
    """The share of a plate's light that each term gets, within the opening."""
    plate = np.exp(1j * phase) * opening / opening.sum()
    return np.array([abs(np.vdot(term.field(x, x), plate)) ** 2 for term in terms])


def uniformity(powers: Array) -> float:
    return float(1 - np.ptp(powers) / (powers.max() + powers.min()))


def balance(terms: Sequence[Term], x: Array, opening: Array, shares: Array) -> list[Term]:
    """Weights with which the phase-only plate shares its light among the terms as asked.

    Each round moves a weight's modulus by what its term lacks, and gives it that term's phase.
    """
    inside = opening > 0.5
    basis = np.array([term.field(x, x)[inside] for term in terms])
    wanted = np.sqrt(shares / shares.sum())
    weights = wanted * np.exp(2j * np.pi * np.random.default_rng(0).random(len(terms)))
    best, evenness = weights, -np.inf
    for _ in range(_ROUNDS):
        total = weights.astype(np.complex64) @ basis
        got = np.conj(basis @ np.conj(total / (np.abs(total) + 1e-12)))
        got /= np.linalg.norm(got)
        if (now := uniformity(np.abs(got) ** 2 / shares)) > evenness:
            best, evenness = weights, now
        weights = np.abs(np.abs(weights) + _RATE * (wanted - np.abs(got))) * got / np.abs(got)
    return [replace(term, weight=complex(w)) for term, w in zip(terms, best, strict=True)]


def unwrapper_phase(x: Array, y: Array, scale: float, radius: float, reach: float) -> Array:
    """The first plate of a log-polar sorter, before a lens whose λf is `reach`.

    It sends the light at (r, φ) to (-scale ln(r / radius), scale φ).
    """
    across, down = x[None, :], y[:, None]
    logarithm = np.log(np.maximum(np.hypot(across, down) / radius, 1e-9))
    path = down * azimuth(x, y) - across * logarithm + across
    return np.asarray(2 * np.pi * scale / reach * path)


def corrector_phase(x: Array, y: Array, scale: float, radius: float, reach: float) -> Array:
    """The second plate, which leaves order l as a plane wave exp(i l y / scale)."""
    path = np.outer(np.cos(y / scale), np.exp(-x / scale))
    return np.asarray(-2 * np.pi * scale * radius / reach * path)
