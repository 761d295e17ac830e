"""The renderer behind Holoeye's SLM Display SDK: it shows queued handles on a refresh grid."""

import itertools
import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from labctl.arrays import Levels
from labctl.devices import SLMConfig

from ..faults import FaultPlan, Kind
from ..world import World
from .holoeye_sdk import Code, Panel, Stage, vendor

__all__ = ["HoloeyeEmulator", "vendor"]

_VIDEO_MEMORY = 2**31
_RENDER_TIME = 0.002
_STALL = 0.4


@dataclass
class _Handle:
    levels: Levels
    frames: int = 1
    appeared: float | None = None
    replaced: float | None = None


class HoloeyeEmulator:
    """Its public methods, but for `sync` and `close`, stand for the SDK's native library."""

    def __init__(self, role: str, config: SLMConfig, world: World, faults: FaultPlan) -> None:
        self._role, self._config, self._world, self._faults = role, config, world, faults
        self.overrides: dict[str, Any] = {}
        self.video_memory = _VIDEO_MEMORY
        self._changed = threading.Condition()
        self._handles: dict[int, _Handle] = {}
        self._numbers = itertools.count(1)
        self._queue: deque[tuple[int, _Handle]] = deque()
        self._visible: _Handle | None = None
        self._free_frame = 0
        self._status = Code.NoSLMConnected
        self._frozen = self._closed = False
        self._renderer = threading.Thread(target=self._render, name=f"{role}-sdk", daemon=True)
        self._renderer.start()

    def panel(self) -> Panel:
        config = self._config
        major, _, minor = (getattr(config, "version", None) or "4").partition(".")
        return Panel(
            (int(major), int(minor or 0)),
            getattr(config, "name", None) or "pluto",
            getattr(config, "serial", None) or "0001",
            *config.pixels,
            config.pitch * 1e6,
            config.refresh,
        )

    def open_window(self) -> None:
        with self._changed:
            self.close_window()
            self._status = Code.NoError

    def close_window(self) -> None:
        with self._changed:
            self._lose_window(Code.NoSLMConnected)

    def load(self, data: bytes, width: int, height: int) -> tuple[int, int]:
        with self._changed:
            if self._status:
                return self._status, 0
            if not width or not height:
                return Code.InvalidDataHeight if width else Code.InvalidDataWidth, 0
            if (len(self._handles) + 1) * math.prod(self._config.pixels) > self.video_memory:
                return Code.OutOfVideoMemory, 0
            number = next(self._numbers)
            image = np.frombuffer(data, np.uint8).reshape(height, width)
            self._handles[number] = _Handle(_centred(image, self._config.shape))
            return Code.NoError, number

    def set_duration(self, number: int, frames: int) -> int:
        with self._changed:
            if code := self._refusal(number):
                return code
            if not 1 <= frames <= 255:
                return Code.InvalidDurationInFrames
            self._handles[number].frames = frames
            return Code.NoError

    def show(self, number: int) -> int:
        with self._changed:
            if code := self._refusal(number):
                return code
            # Maps can be dropped only where one follows another without a pause.
            soonest = self._frame_after(_RENDER_TIME)
            cycling: list[Kind] = ["dropped-maps"] if self._free_frame > soonest else []
            fault = self._faults.strike(self._role, "timeout", "dead-display", *cycling)
            if fault == "dead-display":
                self._lose_window(Code.ConnectionFailed)
                return self._status
            self._frozen |= fault == "timeout"
            handle = self._handles[number]
            handle.appeared = handle.replaced = None
            if not self._frozen:
                stalled = self._frame_after(_STALL) if fault == "dropped-maps" else 0
                frame = max(self._free_frame, soonest, stalled)
                self._free_frame = frame + handle.frames
                self._queue.append((frame, handle))
                self._changed.notify()
            return Code.NoError

    def progress(self, number: int) -> tuple[int, Stage, int | None]:
        """An error code, how far a handle has got, and its visible time in whole milliseconds."""
        with self._changed:
            self.sync()
            if code := self._refusal(number):
                return code, "error", None
            handle, now = self._handles[number], time.perf_counter()
            if handle.appeared is None:
                return Code.NoError, "ready", None
            visible = (handle.replaced or now) - handle.appeared
            overdue = visible * self._config.refresh >= handle.frames
            stage: Stage = "finished" if handle.replaced else "overdue" if overdue else "visible"
            return Code.NoError, stage, int(visible * 1000)

    def release(self, number: int) -> int:
        with self._changed:
            self.sync()
            if code := self._refusal(number):
                return code
            handle = self._handles.pop(number)
            self._queue = deque(entry for entry in self._queue if entry[1] is not handle)
            if handle is self._visible:
                self._blank()
            return Code.NoError

    def live_handles(self) -> int:
        return len(self._handles)

    def sync(self) -> None:
        """Give the world every frame whose refresh has come."""
        with self._changed:
            while self._queue and self._until_next() <= 0:
                frame, handle = self._queue.popleft()
                handle.appeared = frame / self._config.refresh
                if self._visible is not None and self._visible is not handle:
                    self._visible.replaced = handle.appeared
                self._visible = handle
                self._world.set_levels(self._role, handle.levels, handle.appeared)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._renderer.join(10)

    def _render(self) -> None:
        with self._changed:
            while not self._closed:
                self.sync()
                self._changed.wait(self._until_next() if self._queue else None)

    def _until_next(self) -> float:
        return self._queue[0][0] / self._config.refresh - time.perf_counter()

    def _frame_after(self, seconds: float) -> int:
        return math.ceil((time.perf_counter() + seconds) * self._config.refresh)

    def _refusal(self, number: int) -> int:
        return self._status or (Code.NoError if number in self._handles else Code.InvalidHandle)

    def _lose_window(self, status: Code) -> None:
        self.sync()
        self._status, self._frozen, self._free_frame = status, False, 0
        self._handles.clear()
        self._queue.clear()
        self._blank()

    def _blank(self) -> None:
        if self._visible is not None:
            self._visible = None
            black = np.zeros(self._config.shape, np.uint8)
            self._world.set_levels(self._role, black, time.perf_counter())


def _centred(image: Levels, shape: tuple[int, int]) -> Levels:
    """Data of another size is padded or cropped, with no error."""
    if image.shape == shape:
        return image
    padded = np.pad(image, [(side, side) for side in shape])
    top, left = ((have - want) // 2 for have, want in zip(padded.shape, shape, strict=True))
    return padded[top : top + shape[0], left : left + shape[1]].copy()
