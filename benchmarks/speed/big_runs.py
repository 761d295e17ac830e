"""100,000 points of 64 × 64 pixels against 1,000: writing, opening, reporting and exporting."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from instant import instant_run
from measuring import memory, peak_megabytes, python, seconds, within

import labctl

POINTS, FEW = 100_000, 1_000


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1]) * 4096 / 1e6


def rows(scratch: Path) -> Iterator[str]:
    log = []
    small = instant_run(scratch, 64, FEW)
    big = instant_run(
        scratch,
        64,
        POINTS,
        lambda told: log.append((told.points, time.perf_counter(), resident_megabytes())),
    )
    points, times, held = np.array([entry for entry in log if entry[0]]).T
    first, last = (
        np.diff(np.interp([start, start + FEW], points, times))[0]
        for start in (points[0], POINTS - FEW)
    )
    yield within("Writing the last 1,000 of 100,000 points", last, "the first 1,000", first, 1.2)
    yield memory("Memory after them", held[-1], 1.1 * held[0], f"at the start, {held[0]:.0f} MB")

    few, many = (
        seconds(lambda run=run: labctl.open_run(run.folder).frames[-7], 51) for run in (small, big)
    )
    yield within("Opening 100,000 points and reading a frame", many, "1,000 points", few, 2)
    for name, suffix in (("report", "html"), ("export", "h5")):
        commands = [
            [name, run.folder, "--out", scratch / f"{n}.{suffix}"]
            for n, run in enumerate((small, big) * 2)
        ]
        few, many = (seconds(lambda c=c: python("-m", "labctl", *c), 1) for c in commands[:2])
        yield within(f"`labctl {name}` of 100,000 points", many, "1,000 points", few, 100)
        few, many = (peak_megabytes(*command) for command in commands[2:])
        yield memory("Its memory", many, 1.5 * few, f"1,000 points, {few:.0f} MB")
