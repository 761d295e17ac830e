"""Everything that the command line does, for Python programs and notebooks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from labctl.bench.rig import Ask, Rig, claim
from labctl.engine import launch
from labctl.engine.check import Estimate, check_job
from labctl.engine.job import choose_backend, choose_level, current_alignment, make_job
from labctl.engine.operator import answer_by_itself, ask_in_terminal
from labctl.engine.runner import Listener
from labctl.store.run import Run, open_run

Place = str | Path


def check(
    protocol: Place,
    *,
    bench: Place | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    out: Place = "runs",
) -> Estimate:
    """Raise `InputError` for whatever is wrong with a protocol. Touches no device."""
    level = choose_level(dry_run, emulate, flaws)
    return check_job(make_job(protocol, bench, level, flaws, parameters or {}), Path(out))


def run(
    protocol: Place,
    *,
    bench: Place | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    out: Place = "runs",
    progress: Listener | None = None,
) -> Run:
    """Check and run a protocol file, a script, or a shipped protocol by name.

    An exception that ends a run has that run's folder as its attribute `run`.
    """
    level = choose_level(dry_run, emulate, flaws)
    return launch.start(
        make_job(protocol, bench, level, flaws, parameters or {}), Path(out), progress
    )


def resume(folder: Place, *, progress: Listener | None = None) -> Run:
    """Go on from the last stored point. A paused run goes on in its own process."""
    return launch.resume(open_run(folder), progress)


@contextmanager
def open_bench(
    bench: Place | None = None,
    *,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
    seed: int = 0,
    ask: Ask = ask_in_terminal,
) -> Iterator[Rig]:
    """The devices of a bench, within its limits. The beam is blocked at the start and the end."""
    backend = choose_backend(bench, dry_run, emulate, flaws, seed)
    ask = ask if backend.level == "real" else answer_by_itself
    with claim(backend, current_alignment(backend), ask) as rig:
        rig.start()
        yield rig
