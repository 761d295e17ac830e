"""Progress on standard error: a live bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labctl.cli.options import say
from labctl.engine.progress import Progress
from labctl.reports.text import duration

_LOG_EVERY = 30.0


def _line(progress: Progress) -> str:
    doing = f"{progress.step}: {progress.activity}" if progress.activity else progress.step
    left = "" if progress.seconds_left is None else f", {duration(progress.seconds_left)} left"
    return f"{progress.points}/{progress.total} points{left} ({doing})"


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield _logger()
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    columns = BarColumn(), TextColumn("{task.description}", markup=False)
    # Drawn only when told, so that it never writes over a question to the operator.
    with Bar(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("opening the devices", total=None)

        def update(progress: Progress) -> None:
            total = progress.total or None
            bar.update(
                task,
                completed=progress.points,
                total=total,
                description=_line(progress),
                refresh=True,
            )

        yield update


def _logger() -> Callable[[Progress], None]:
    last = time.monotonic()

    def log(progress: Progress) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_EVERY:
            last = time.monotonic()
            say(_line(progress))

    return log
