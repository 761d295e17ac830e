"""From phase or amplitude to grey levels, for every kind of SLM."""

from functools import lru_cache

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array, Levels
from labctl.errors import InputError

_STEPS_PER_RADIAN = np.float32(256 / (2 * np.pi))
_ROUNDER = np.float32(1.5 * 2**23)
"""Adding it rounds a float to an integer and leaves that, modulo 256, in its lowest byte."""
_LARGEST_PHASE = 5e4
_BLOCK = 1 << 16


def phase_steps(phase: Array, correction: Array | None = None) -> Levels:
    """Phase in radians, wrapped and rounded to 256 steps of a turn."""
    flat = phase.reshape(-1)
    steps, work = np.empty(flat.size, np.uint8), np.empty(min(flat.size, _BLOCK), np.float32)
    # Blocks that fit the processor's cache make this several times faster.
    for start in range(0, flat.size, _BLOCK):
        span = slice(start, start + _BLOCK)
        block = work[: len(flat[span])]
        if correction is None:
            np.multiply(flat[span], _STEPS_PER_RADIAN, out=block)
        else:
            np.add(flat[span], correction.reshape(-1)[span], out=block)
            block *= _STEPS_PER_RADIAN
        limit = _LARGEST_PHASE * _STEPS_PER_RADIAN
        # One fast pass clears nearly every block.
        if not (np.vdot(block, block) < limit**2 or np.abs(block).max() < limit):
            raise InputError(f"a phase is NaN, or beyond ±{_LARGEST_PHASE:g} rad")
        block += _ROUNDER
        np.copyto(steps[span], block.view(np.uint32), casting="unsafe")
    return steps.reshape(phase.shape)


@lru_cache(maxsize=16)
def level_table(alignment: Alignment, role: str) -> Levels:
    """For each step of phase, the grey level that comes nearest, from the panel's first turn."""
    phases = alignment.phases(role)
    phases = phases - phases[0]
    usable = np.flatnonzero(np.abs(phases) < 2 * np.pi - 1e-6)
    wanted = 2 * np.pi * np.arange(256) / 256
    return np.asarray(usable[np.cos(wanted[:, None] - phases[usable]).argmax(axis=1)], np.uint8)


def look_up(values: Levels, table: Levels) -> Levels:
    """Replace the values, in place, by their entries in a table of 256."""
    if not np.array_equal(table, np.arange(256)):
        import cv2

        rows = values.reshape(-1, values.shape[-1])
        values = cv2.LUT(rows, table, rows).reshape(values.shape)
    return values


def phase_levels(alignment: Alignment, role: str, phase: Array) -> Levels:
    """A whole panel of phase as grey levels: corrected, wrapped, and through its look-up table."""
    return look_up(phase_steps(phase, alignment.correction(role)), level_table(alignment, role))


def amplitude_levels(alignment: Alignment, role: str, amplitude: Array) -> Levels:
    """Amplitudes from 0 to 1 as grey levels, from between the brightest level and the darkest."""
    if not 0 <= amplitude.min() <= amplitude.max() <= 1 + 1e-6:
        raise InputError(f"the amplitudes for {role!r} must lie between 0 and 1")
    passed = np.abs(alignment.amplitudes(role))
    darkest = int(passed.argmin())
    brightest = int(passed[: darkest + 1].argmax()) if darkest > 16 else int(passed.argmax())
    branch = np.arange(min(brightest, darkest), max(brightest, darkest) + 1)
    wanted = np.linspace(0, passed[brightest], 256)
    table = branch[np.abs(wanted[:, None] - passed[branch]).argmin(axis=1)].astype(np.uint8)
    return look_up((amplitude * np.float32(255) + np.float32(0.5)).astype(np.uint8), table)
