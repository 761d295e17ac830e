"""Bounded retries after a device fault. A step is resumable, so trying again is resuming it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from labctl.bench.rig import Rig
from labctl.errors import DeviceError

T = TypeVar("T")
RETRIES = 3
_PAUSE = 0.5


def with_retries(
    rig: Rig,
    work: Callable[[], T],
    record: Callable[[str], None],
    progress: Callable[[], int] = int,
) -> T:
    """Reconnect and call `work` again after a transient fault, while `progress` is being made."""
    failures, reached = 0, progress()
    broken: list[str] = []
    while True:
        try:
            while broken:
                rig.recover(broken[-1])
                broken.pop()
            return work()
        except DeviceError as fault:
            failures = 1 if progress() > reached else failures + 1
            reached = progress()
            if not fault.transient:
                raise
            if failures > RETRIES:
                raise DeviceError(fault.role, f"{fault.cause} (after {RETRIES} retries)") from fault
            record(str(fault))
            broken = [*(role for role in broken if role != fault.role), fault.role]
            rig.clock.sleep(_PAUSE * (failures - 1))


@contextmanager
def driver_retries(record: Callable[[str], None]) -> Iterator[None]:
    """Record the retries that drivers make by themselves, which they log to `labctl.retry`."""

    class Recorder(logging.Handler):
        def emit(self, entry: logging.LogRecord) -> None:
            record(entry.getMessage())

    logger, handler = logging.getLogger("labctl.retry"), Recorder()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
