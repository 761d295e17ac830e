"""The moving part of an emulated rotation mount."""

import math
import threading
import time

from ..world import World

STEP = 1.0  # Degrees between the angles that the world is told.


class Rotor:
    """Turns at a steady speed in the background, so that a sweep through full power shows."""

    def __init__(self, world: World, degrees: float) -> None:
        self.degrees = degrees
        self._world = world
        self._halt = threading.Event()
        self._turning: threading.Thread | None = None
        world.set_angle(degrees, time.perf_counter())

    def is_moving(self) -> bool:
        return self._turning is not None and self._turning.is_alive()

    def start(self, target: float, speed: float) -> None:
        self.stop()
        self._halt.clear()
        turning = threading.Thread(target=self._turn, args=(target, speed), daemon=True)
        turning.start()
        self._turning = turning

    def wait(self) -> None:
        if self._turning is not None:
            self._turning.join()

    def stop(self) -> None:
        self._halt.set()
        self.wait()

    def _turn(self, target: float, speed: float) -> None:
        began, origin = time.perf_counter(), self.degrees
        steps = math.ceil(abs(target - origin) / STEP)
        for step in range(1, steps + 1):
            degrees = target - (target - origin) * (steps - step) / steps
            at = began + abs(degrees - origin) / speed
            if self._halt.wait(max(at - time.perf_counter(), 0)):
                return
            self.degrees = degrees
            self._world.set_angle(degrees, min(at, time.perf_counter()))
