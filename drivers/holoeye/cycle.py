"""Feeds preloaded handles to the SDK, which paces them by their durations."""

import math
import threading
from collections.abc import Sequence
from typing import Any

from labctl.clock import Clock
from labctl.devices.slm import swap_frames

from .sdk import Sdk

_LEAD = 3
"""Refreshes by which a map is queued early. A queued map cannot be taken back on stopping."""


class Cycle:
    def __init__(
        self, sdk: Sdk, handles: Sequence[Any], interval: float, refresh: float, clock: Clock
    ) -> None:
        self._sdk, self._handles, self._refresh, self._clock = sdk, handles, refresh, clock
        self._frames = [int(frame) for frame in swap_frames(len(handles), interval, refresh)]
        self._stopping = threading.Event()
        self._feeder = threading.Thread(target=self._feed, name="holoeye-cycle", daemon=True)
        self.queued: list[int] = []
        self.started = 0.0
        self.failure: Exception | None = None

    def queue(self, index: int, earliest: int = 0) -> None:
        """Durations are minima, so a late map is shortened or left out to spare the later ones."""
        frames = 1
        if index + 1 < len(self._frames):
            frames = self._frames[index + 1] - max(self._frames[index], earliest)
        if frames > 0:
            self._sdk.show(self._handles[index], frames)
            self.queued.append(index)

    def follow(self, started: float) -> None:
        """Queue the rest in the background, given when the first map appeared."""
        self.started = started
        self._feeder.start()

    def stop(self, timeout: float) -> bool:
        """Queue no more, and say whether the SDK let go in time."""
        self._stopping.set()
        if self._feeder.is_alive():
            self._feeder.join(timeout)
        return not self._feeder.is_alive()

    def _feed(self) -> None:
        try:
            for index in range(1, len(self._frames)):
                wait = (self._frames[index] - _LEAD - self._frame_now()) / self._refresh
                if self._stopping.wait(max(wait, 0)):
                    return
                self.queue(index, math.floor(self._frame_now()) + 1)
        except Exception as error:
            self.failure = error

    def _frame_now(self) -> float:
        return (self._clock.now() - self.started) * self._refresh
