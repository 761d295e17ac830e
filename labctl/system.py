"""The one place for code that differs between Windows and POSIX."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any


def detached_process_options() -> dict[str, Any]:
    """Arguments for `Popen`, for a child that outlives Ctrl-C and a closed terminal."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def ask_for_real_time(process: int = 0) -> None:
    """Have a thread run ahead of all ordinary programs, if Linux grants this user an `rtprio`."""
    if sys.platform == "linux":
        with suppress(OSError):
            policy = os.SCHED_RR | os.SCHED_RESET_ON_FORK
            os.sched_setscheduler(process, policy, os.sched_param(1))


def stop_signals() -> list[signal.Signals]:
    """The signals that ask this process to stop."""
    if sys.platform == "win32":
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
    # Under `nohup` the operator has asked for the run to outlive its terminal.
    hang_up = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up]


def enter_pressed() -> bool:
    """Whether Enter has come since the last call. No thread waits, to steal a later answer."""
    if sys.platform == "win32":
        import msvcrt

        return any(msvcrt.getwch() == "\r" for _ in iter(msvcrt.kbhit, 0))
    try:
        ready = select.select([sys.stdin], [], [], 0)[0]
        return bool(ready) and b"\n" in os.read(sys.stdin.fileno(), 4096)
    except (OSError, ValueError, TypeError):  # There is no standard input to read.
        return False
