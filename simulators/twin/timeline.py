"""The states that one part of the bench has been in."""

import math
from bisect import bisect_left, bisect_right
from typing import Generic, TypeVar

T = TypeVar("T")


class Timeline(Generic[T]):
    def __init__(self, first: T) -> None:
        self.times = [-math.inf]
        self.values = [first]

    def set(self, value: T, at: float) -> None:
        """Change state. Anything that was planned for later is called off."""
        keep = bisect_left(self.times, at)
        self.times[keep:], self.values[keep:] = [at], [value]

    def index(self, at: float) -> int:
        return bisect_right(self.times, at) - 1

    def at(self, time: float) -> T:
        return self.values[self.index(time)]

    def changes(self, start: float, end: float) -> list[float]:
        return self.times[bisect_right(self.times, start) : bisect_left(self.times, end)]

    def forget(self, before: float) -> None:
        if (old := self.index(before)) > 0:
            del self.times[:old], self.values[:old]
            self.times[0] = -math.inf
