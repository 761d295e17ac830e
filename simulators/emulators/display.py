"""An SLM on a video output: a private X server whose pixels go to the twin."""

import os
import signal
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from labctl.arrays import Levels
from labctl.devices import SLMConfig
from labctl.system import ask_for_real_time

from ..faults import FaultPlan, Kind
from ..world import World
from .xserver import XServer

_STALL = 0.4
_CYCLING = 0.25
"""Three frames within this time are taken for a cycle, in which maps can be dropped."""
_SWAP_TIME = 0.002
"""Reading freezes the server, so it waits until the swap that it reads has been acknowledged."""
_TIMEOUT = 30.0


def reduce_to_cells(frame: Levels) -> tuple[Levels, int]:
    """A frame of uniform squares as one value for each, with their side. Any other, as it is."""
    height, width = frame.shape
    lines = (*frame[height // 4 :: height // 4 + 1], *frame.T[width // 4 :: width // 4 + 1])
    edges = np.concatenate([np.flatnonzero(line[1:] != line[:-1]) + 1 for line in lines])
    cell = int(np.gcd.reduce(edges))
    if cell < 2:
        return frame, 1
    cells = np.ascontiguousarray(frame[::cell, ::cell])
    rows = cells.repeat(cell, 1)[:, :width]
    for offset in range(min(cell, height)):
        found = frame[offset::cell]
        if not np.array_equal(found, rows[: len(found)]):
            return frame, 1
    return cells, cell


class DisplayEmulator:
    def __init__(self, role: str, config: SLMConfig, world: World, faults: FaultPlan) -> None:
        self._role, self._shape, self._world, self._faults = role, config.shape, world, faults
        self._server = XServer(*(getattr(config, "signal", None) or config.pixels))
        self.overrides: dict[str, Any] = {
            "x_display": self._server.display,
            "screen": "screen",
            "allow_primary": True,
            "vsync": False,
        }
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._last: Levels = np.zeros(config.shape, np.uint8)
        self._times: deque[float] = deque([-np.inf] * 3, maxlen=3)
        self._stopped: list[int] = []
        self._failure: BaseException | None = None
        # The twin may be busy for longer than a map lasts, so frames wait for it in a queue.
        self._courier = ThreadPoolExecutor(1, f"{role}-frames")
        self._reader = threading.Thread(target=self._watch, name=f"{role}-screen", daemon=True)
        self._reader.start()

    def sync(self) -> None:
        """Return once the world has the frame that is on the screen now."""
        self._capture()
        self._courier.submit(lambda: None).result(_TIMEOUT)
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._reader.join(_TIMEOUT)
        self._courier.shutdown()
        for process in self._stopped:
            _send(process, signal.SIGCONT)
            os.close(process)
        self._server.close()

    def _watch(self) -> None:
        ask_for_real_time()  # A panel misses no frame, however busy the computer.
        try:
            while not self._closing.is_set():
                self._server.await_change(0.1)
                time.sleep(_SWAP_TIME)
                self._capture()
        except OSError as error:
            self._failure = error

    def _capture(self) -> None:
        with self._lock, self._server.frozen() as screen:
            changes = self._server.changes
            if not changes or changes[-1].unfinished:
                return
            frame = screen[: self._shape[0], : self._shape[1]].copy()
            self._courier.submit(self._deliver, frame, changes[-1].at).add_done_callback(self._done)
            changes.clear()

    def _done(self, delivery: Future[None]) -> None:
        self._failure = self._failure or delivery.exception()

    def _deliver(self, frame: Levels, at: float) -> None:
        middle = len(frame) // 2
        if np.array_equal(frame[middle], self._last[middle]) and np.array_equal(frame, self._last):
            return
        self._last = frame
        self._times.append(max(at, self._times[-1]))
        cells, cell = reduce_to_cells(frame)
        self._world.set_levels(self._role, cells, self._times[-1], cell=cell)
        # A black screen is also what a closed window leaves, with nothing there to fail.
        if cells.any():
            self._inject_fault()

    def _inject_fault(self) -> None:
        kinds: list[Kind] = ["timeout", "dead-display"]
        if self._times[-1] - self._times[0] < _CYCLING:
            kinds.append("dropped-maps")
        fault = self._faults.strike(self._role, *kinds)
        if fault is None:
            return
        with self._lock:
            client = self._server.top_client()
        if client is None or client == os.getpid():
            return
        # A descriptor goes on meaning this process, even if its number is given to another.
        process = os.pidfd_open(client)
        self._stopped.append(process)
        _send(process, signal.SIGKILL if fault == "dead-display" else signal.SIGSTOP)
        if fault == "dropped-maps":
            time.sleep(_STALL)
            _send(process, signal.SIGCONT)


def _send(process: int, number: int) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(process, number)
