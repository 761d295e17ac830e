"""Finds a window that a sensor can read and that holds the one asked for."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """What a sensor allows along its width or height."""

    smallest: int
    largest: int
    size_step: int
    offset_step: int

    def cover(self, start: int, size: int) -> tuple[int, int]:
        """Offset and size. The offset is even, which keeps the phase of a colour mosaic."""
        step = math.lcm(self.offset_step, 2)
        for offset in range(start - start % step, -1, -step):
            steps = math.ceil(max(start + size - offset - self.smallest, 0) / self.size_step)
            if offset + (covering := self.smallest + steps * self.size_step) <= self.largest:
                return offset, covering
        return 0, self.largest
