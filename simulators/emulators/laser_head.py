"""The emitting part of an emulated laser."""

import threading
import time

from ..faults import Kind
from ..world import World
from .port import PortEmulator


class LaserHead:
    """Lights up some time after it is switched on, and tells the world."""

    def __init__(self, world: World, set_point: float, delay: float) -> None:
        self.set_point = set_point
        self.on = False
        self.lit = False
        self._world, self._delay = world, delay
        self._lock = threading.Lock()
        self._warming: threading.Timer | None = None
        self._publish()

    def output(self) -> float:
        return self.set_point if self.lit else 0.0

    def set_power(self, watts: float) -> None:
        with self._lock:
            self.set_point = watts
            self._publish()

    def switch(self, on: bool) -> None:
        with self._lock:
            if on == self.on:
                return
            self.on = on
            self.stop_warming()
            if on:
                self._warming = threading.Timer(self._delay, self._light)
                self._warming.daemon = True
                self._warming.start()
            else:
                self.lit = False
                self._publish()

    def stop_warming(self) -> None:
        if self._warming is not None:
            self._warming.cancel()

    def _light(self) -> None:
        with self._lock:
            self.lit = self.on
            self._publish()

    def _publish(self) -> None:
        self._world.set_laser(self.output(), time.perf_counter())


class LaserEmulator(PortEmulator):
    """A laser that drops out stays off until it is switched on again."""

    kind = "laser"
    baud = 115200
    reply_end = "\r\n"
    head: LaserHead

    def is_emitting(self) -> bool:
        """Whether light really comes out."""
        return self.head.lit

    def close(self) -> None:
        super().close()
        self.head.stop_warming()

    def _suffer(self, fault: Kind) -> None:
        if fault == "drop-out":
            self.head.switch(False)

    def _fit_head(self, delay: float) -> None:
        self.head = LaserHead(self.world, self.config.power, min(delay, self.config.warm_up))

    def _set_power(self, text: str, lowest: float, highest: float) -> bool:
        """Take a set point in watts, and say whether it was valid."""
        try:
            watts = float(text)
        except ValueError:
            return False
        if valid := lowest <= watts <= highest:
            self.head.set_power(watts)
        return valid
