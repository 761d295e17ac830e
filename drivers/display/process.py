"""The display process: owns one panel's window, answers its owner, and runs the cycle.

Each request and reply is one line of JSON. Pixels come through shared memory.
"""

import json
import os
import queue
import sys
import threading
import time
from dataclasses import asdict
from typing import IO, Any

import numpy as np

from labctl.arrays import Levels
from labctl.system import ask_for_real_time

from .config import DisplayConfig
from .link import REPLY_MARK, Message, attach
from .schedule import Schedule, Swap, measured_refresh, probe_delays
from .screens import ScreenError
from .window import PanelWindow

_IDLE = 0.05
# Waits on a queue are as coarse as 16 ms on Windows, so a cycle sleeps in short steps instead.
_STEP = 0.004


class Panel:
    """The owner can request `measure`, `show`, `start`, `stop` and `verify`."""

    def __init__(self, config: DisplayConfig) -> None:
        self._config = config
        self._window = PanelWindow(config)
        self._refresh: float | None = None
        self._held: tuple[Levels, int] = np.zeros(config.shape, np.uint8), 1
        self._maps: Levels = np.zeros((0, 0, 0), np.uint8)
        self._cell = 1
        self._schedule = Schedule(0, 0.0, None, 0.0)
        self._next: Swap | None = None
        self._log: list[tuple[int, float]] = []
        self._present_held()

    def describe(self) -> Message:
        return {**asdict(self._window.screen), "renderer": self._window.renderer}

    def measure(self) -> float | None:
        times = []
        for delay in probe_delays(self._config.refresh):
            time.sleep(delay)
            times.append(self._present_held())
        refresh = measured_refresh(times, self._config.refresh)
        if self._config.vsync:
            self._refresh = self._refresh or refresh
        return refresh

    def show(self, levels: Message) -> float:
        self._window.check()
        self._held = attach(levels).copy(), 1
        return self._present_held()

    def start(self, maps: Message, cell: int, interval: float) -> float:
        self._window.check()
        self._maps, self._cell, self._log = attach(maps), cell, []
        self._window.draw(self._maps[0], cell)
        started = self._window.swap()
        self._schedule = Schedule(len(self._maps), interval, self._refresh, started)
        self._record(0, started)
        return started

    def stop(self) -> list[tuple[int, float]]:
        self._next = None
        self._window.check()
        return self._log

    def verify(self) -> None:
        self._window.check()

    def _present_held(self) -> float:
        self._window.exposed = False
        self._window.draw(*self._held)
        return self._window.swap()

    def _record(self, index: int, presented: float) -> None:
        self._log.append((index, presented))
        self._next = self._schedule.after(index, presented)
        # A copy, because the owner may overwrite the maps while this one is still held.
        self._held = self._maps[index].copy(), self._cell

    def await_request(self, requests: queue.SimpleQueue[Message]) -> Message:
        """Run the cycle, each map drawn ahead of its swap, or else keep the window alive."""
        while self._next and requests.empty():
            self._window.draw(self._maps[self._next.index], self._cell)
            self._window.pump()
            while (wait := self._next.at - time.perf_counter()) > 0:
                if not requests.empty():
                    return requests.get()
                time.sleep(min(wait, _STEP))
            self._record(self._next.index, self._window.swap())
        while True:
            try:
                return requests.get(timeout=_IDLE)
            except queue.Empty:
                self._window.pump()
                if self._window.exposed:
                    self._present_held()


def _take_input() -> IO[bytes]:
    """On Windows, loading a library can hang while a thread waits on standard input itself."""
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _read_requests(pipe: IO[bytes], requests: queue.SimpleQueue[Message]) -> None:
    try:
        for line in pipe:
            requests.put(json.loads(line))
    finally:
        # The owner has closed or died. The main thread may be stuck in the graphics driver.
        os._exit(0)


def _reply(**message: Any) -> None:
    sys.stdout.buffer.write(b"\n" + REPLY_MARK + json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def main() -> None:
    requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
    reader = threading.Thread(target=_read_requests, args=(_take_input(), requests), daemon=True)
    reader.start()
    try:
        panel = Panel(DisplayConfig.model_validate(requests.get()["config"]))
    except ScreenError as error:
        _reply(error=str(error))
    except Exception as error:  # pyglet's failures have no common base.
        _reply(
            error=f"cannot open a window ({type(error).__name__}: {error}). "
            "This needs a desktop session with OpenGL 3.3"
        )
    else:
        # Otherwise a swap waits for whichever program has the processor.
        ask_for_real_time()
        _reply(result=panel.describe())
        _serve(panel, requests)
    reader.join()


def _serve(panel: Panel, requests: queue.SimpleQueue[Message]) -> None:
    while True:
        request = panel.await_request(requests)
        try:
            _reply(result=getattr(panel, request.pop("do"))(**request))
        except ScreenError as error:
            _reply(error=str(error))


if __name__ == "__main__":
    main()
