"""Turns requests to stop into `Interrupted`, and keeps them out of clean-up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from labctl.errors import DeviceError, Interrupted
from labctl.system import stop_signals


@dataclass
class _State:
    installed: bool = False
    shields: int = 0
    waiting: int | None = None


_state = _State()


def _interruption(number: int) -> Interrupted:
    return Interrupted(f"stopped by {signal.Signals(number).name}")


def _on_signal(number: int, _: object) -> None:
    # A second signal may come while the first unwinds, before any shield is up.
    if isinstance(sys.exception(), Interrupted):
        return
    if not _state.shields:
        raise _interruption(number)
    _state.waiting = number


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise `Interrupted` on Ctrl-C, SIGTERM or a closed terminal. Main thread only."""
    if _state.installed or not _in_main_thread():
        yield
        return
    previous = {number: signal.signal(number, _on_signal) for number in stop_signals()}
    _state.installed = True
    try:
        yield
    finally:
        _state.installed = False
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextmanager
def shielded() -> Iterator[None]:
    """Make signals wait until the block has ended. An error that ends the run goes first."""
    if not _in_main_thread():
        yield
        return
    with interruptible():
        _state.shields += 1
        goes_on = True
        try:
            yield
        except BaseException as error:
            goes_on = isinstance(error, DeviceError) and error.transient
            raise
        finally:
            _state.shields -= 1
            if not _state.shields and (number := _state.waiting) is not None:
                _state.waiting = None
                if goes_on:
                    raise _interruption(number)
