"""A strict Basler camera. `vendor` makes the stand-in for pylon that leads to it."""

import math
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labctl.arrays import Counts
from labctl.devices import Roi

from ..faults import KINDS, FaultPlan, Kind
from ..world import World
from .basler_nodes import NodeMap, PylonError, Quirks
from .basler_pylon import vendor

__all__ = ["BaslerEmulator", "Quirks", "vendor"]
_TRIGGER_LATENCY = 30e-6
_STREAM_START = 0.005
_LATE_BY = 0.4


@dataclass(frozen=True)
class _Exposure:
    timer: threading.Timer
    """Renders the frame once its exposure has ended, whether or not the driver waits for it."""
    pixels: Future[Counts]
    arrival: float
    fault: Kind | None


def _sleep_until(moment: float) -> None:
    if (left := moment - time.perf_counter()) > 0:
        time.sleep(left)


class BaslerEmulator:
    def __init__(
        self, role: str, config: Any, world: World, faults: FaultPlan, quirks: Quirks | None = None
    ) -> None:
        self.overrides: dict[str, Any] = {}
        self._role, self._config, self._world, self._faults = role, config, world, faults
        self._address = getattr(config, "address", None)
        self._quirks = quirks or Quirks(sfnc=1 if self._address else 2)
        self.nodes = NodeMap(config, self._quirks)
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._removed = False
        self._queue: deque[_Exposure] = deque()
        self._ready = 0.0
        self._block = 0

    def close(self) -> None:
        self._do_stop()
        self._folder.cleanup()

    def describe(self) -> dict[str, Any]:
        """How the camera is found. Its owner holds `lock`, which a killed process lets go of."""
        return {
            "layer": "BaslerGigE" if self._address else "BaslerUsb",
            "address": str(self._address),
            "serial": getattr(self._config, "serial", None) or "00000000",
            "model": "emulated",
            "lock": str(Path(self._folder.name) / "camera.lock"),
        }

    def call(self, operation: str, *arguments: Any) -> tuple[str | None, Any]:
        """Returns None and the result, or the name of one of pylon's exceptions and its message."""
        try:
            if self._removed and operation not in ("open", "removed", "stop", "grabbing"):
                raise PylonError("RuntimeException", "The device has been physically removed.")
            return None, getattr(self, f"_do_{operation}")(*arguments)
        except PylonError as error:
            return error.args[0], error.args[1]

    def _do_open(self) -> None:
        if self._removed:
            self._removed, self.nodes = False, NodeMap(self._config, self._quirks)
        self._do_stop()

    def _do_removed(self) -> bool:
        return self._removed

    def _do_grabbing(self) -> bool:
        return self.nodes.locked

    def _do_read(self, name: str) -> dict[str, Any]:
        return self.nodes.describe(name)

    def _do_write(self, name: str, value: Any) -> None:
        self.nodes.write(name, value)

    def _do_start(self) -> None:
        if self.nodes.locked:
            raise PylonError("RuntimeException", "Grabbing has already been started.")
        time.sleep(_STREAM_START)
        self.nodes.locked, self._block, self._ready = True, 0, time.perf_counter()

    def _do_stop(self) -> None:
        self.nodes.locked = False
        while self._queue:
            self._queue.pop().timer.cancel()

    def _source(self) -> str | None:
        """What starts the next frame, if anything can."""
        nodes = self.nodes
        if not nodes.locked or nodes[f"TriggerMode {nodes.burst}"] == "On":
            return None
        triggered = nodes["TriggerMode FrameStart"] == "On"
        return str(nodes["TriggerSource FrameStart"]) if triggered else "free run"

    def _do_wait_ready(self, timeout: float) -> bool:
        deadline = time.perf_counter() + timeout
        ready = self._ready if self._source() else math.inf
        _sleep_until(min(ready, deadline))
        return ready <= deadline

    def _do_trigger(self) -> None:
        now = time.perf_counter()
        if self._source() == "Software" and now >= self._ready:
            self._expose(now)

    def _expose(self, trigger: float) -> None:
        nodes, config = self.nodes, self._config
        roi = Roi(nodes["OffsetX"], nodes["OffsetY"], nodes["Width"], nodes["Height"])
        start = trigger + _TRIGGER_LATENCY + nodes["TriggerDelay"] / 1e6
        end = start + nodes["ExposureTime"] / 1e6
        self._ready = arrival = end + roi.height * config.row_time
        fault = self._faults.strike(self._role, *KINDS["camera"])
        if fault == "late-reply":
            arrival += config.timeout + _LATE_BY
        if fault == "timeout":
            return
        pixels: Future[Counts] = Future()

        def render() -> None:
            _sleep_until(end)
            try:
                pixels.set_result(nodes.process(self._world.expose(start, end, roi)))
            except Exception as error:
                pixels.set_exception(error)

        timer = threading.Timer(end - time.perf_counter(), render)
        timer.daemon = True
        timer.start()
        self._queue.append(_Exposure(timer, pixels, arrival, fault))

    def _do_retrieve(self, timeout: float) -> dict[str, Any] | None:
        deadline, source = time.perf_counter() + timeout, self._source()
        if not self._queue and source not in (None, "Software"):
            # Such a camera did not wait to be asked, so the frame may be long past.
            wait = 0 if source == "free run" else self._quirks.line_period
            if self._ready + wait <= deadline:
                self._expose(self._ready + wait)
        if not self._queue or self._queue[0].arrival > deadline:
            _sleep_until(deadline)
            return None
        frame = self._queue.popleft()
        pixels = frame.pixels.result()
        if frame.fault == "unplugged":
            self._removed = True
            raise PylonError("RuntimeException", "The device has been physically removed.")
        failed = frame.fault == "failed-buffer"
        if failed:
            pixels = np.concatenate([pixels[:1], np.zeros_like(pixels[1:])])
        _sleep_until(frame.arrival)
        self._block += 1
        return {"pixels": pixels, "block": self._block - 1, "failed": failed}
