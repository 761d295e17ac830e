"""The one source of time for devices, steps and the engine."""

import time
from collections.abc import Callable
from typing import Protocol


class Clock(Protocol):
    repeatable: bool
    """Whether the same work always takes the same time."""

    def now(self) -> float:
        """Seconds from an arbitrary origin."""

    def sleep(self, seconds: float) -> None: ...

    def expect(self, seconds: float) -> None:
        """Announce a call that may block for this long, so that it is not taken for a hang."""


class WallClock:
    """Real time. `perf_counter` is system-wide, so helper processes can share its readings."""

    repeatable = False

    def __init__(self) -> None:
        self.on_expect: Callable[[float], None] | None = None

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            self.expect(seconds)
            time.sleep(seconds)

    def expect(self, seconds: float) -> None:
        if self.on_expect is not None:
            self.on_expect(seconds)


class VirtualClock:
    """Time that passes only when something waits."""

    repeatable = True

    def __init__(self, start: float = 0.0) -> None:
        self._now = start

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        self._now += max(seconds, 0.0)

    def expect(self, seconds: float) -> None:
        pass


def sleep_until(clock: Clock, deadline: float) -> None:
    clock.sleep(deadline - clock.now())


def poll(clock: Clock, done: Callable[[], bool], timeout: float, every: float = 0.01) -> bool:
    """Wait for `done`, and say whether it came true in time."""
    deadline = clock.now() + timeout
    while not done():
        if clock.now() >= deadline:
            return False
        clock.sleep(every)
    return True
