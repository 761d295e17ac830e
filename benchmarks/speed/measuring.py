"""Timers, and the rows of the table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    """The median wall time, after one call that is not counted if there are several."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[-repeats:])


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def peak_megabytes(*arguments: object) -> float:
    """The most memory that a labctl command holds. POSIX only."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run([sys.executable, '-m', 'labctl', *sys.argv[1:]], check=True, stdout=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(python("-c", script, *arguments)) / 1e3


def _time(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def _row(work: str, ours: str, against: str, ratio: str, goal: str, met: bool) -> str:
    return f"| {work} | {ours} | {against} | {ratio} | {goal} | {'met' if met else '**missed**'} |"


def faster(work: str, ours: float, peer: str, theirs: float, goal: float) -> str:
    ratio = theirs / ours
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    return _row(
        work,
        _time(ours),
        f"{peer}, {_time(theirs)}",
        f"{shown}× as fast",
        f"{goal:,g}×",
        ratio >= goal,
    )


def within(work: str, ours: float, floor: str, theirs: float, goal: float | None) -> str:
    ratio = ours / theirs
    if goal is None:
        return f"| {work} | {_time(ours)} | {floor}, {_time(theirs)} | {ratio:.3g}× as long | | |"
    return _row(
        work,
        _time(ours),
        f"{floor}, {_time(theirs)}",
        f"{ratio:.3g}× as long",
        f"≤ {goal:.3g}×",
        ratio <= goal,
    )


def memory(work: str, megabytes: float, most: float, against: str = "") -> str:
    return _row(work, f"{megabytes:,.0f} MB", against, "", f"≤ {most:,.0f} MB", megabytes <= most)
