"""One owner for a bench at a time."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from filelock import FileLock, Timeout

from labctl.bench.backend import Level
from labctl.bench.config import Bench
from labctl.errors import InputError
from labctl.folders import state_folder, unique_name


@contextmanager
def own_bench(bench: Bench, level: Level) -> Iterator[None]:
    """Hold the bench. The system frees it when this process ends, however it ends."""
    if level == "dry-run":
        yield
        return
    folder = state_folder("locks")
    folder.mkdir(parents=True, exist_ok=True)
    # Windows lets nobody read a locked file, so the owner's name goes beside it.
    note = folder / f"{unique_name(bench.name)}-{level}.txt"
    lock = FileLock(note.with_suffix(".lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        holder = ""
        with suppress(OSError):
            holder = note.read_text(encoding="utf-8", errors="replace")
        raise InputError(
            f"the bench {bench.name!r} is in use by {holder or 'another process'}. "
            "Wait for that to end, or stop it. `labctl safe` blocks the beam at any time"
        ) from None
    try:
        note.write_text(_this_process(), encoding="utf-8", errors="replace")
        yield
    finally:
        with suppress(OSError):
            note.unlink()
        lock.release()


def _this_process() -> str:
    user = "an unknown user"
    with suppress(OSError, KeyError):
        user = getpass.getuser()
    since = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
    return f"{user} (process {os.getpid()}, since {since}, running: {' '.join(sys.argv)})"
