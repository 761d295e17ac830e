"""The driver, which leaves the window and its timing to a process of its own."""

from typing import Any

import numpy as np

from labctl.arrays import Levels
from labctl.devices import SLM, Presentations, Surroundings

from . import system
from .config import DisplayConfig
from .link import Link, Message, SharedLevels

_MEASURE_SECONDS = 5.0


class DisplaySLM(SLM):
    Config = DisplayConfig
    config: DisplayConfig

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self._link: Link | None = None
        self._frame, self._maps = SharedLevels(), SharedLevels()
        self._prepared: Message = {}

    def verify(self) -> None:
        self._begin()
        self._ask("verify")

    def diagnose(self) -> dict[str, str]:
        if self._cycling:
            self.stop_cycle()
        self._begin(_MEASURE_SECONDS)
        refresh = self._ask("measure", _MEASURE_SECONDS)
        if refresh is None:
            return {
                "refresh": "not measurable",
                "warning": "swaps do not wait for the panel's refresh, so maps can tear and the "
                "logged times are not the panel's",
            }
        return {"refresh": f"{refresh:.2f} Hz"}

    def _open(self) -> dict[str, str]:
        if not system.SUPPORTED:
            raise self.fault("the display driver runs on Windows and Linux only")
        self._link = Link(self.role, self.config.x_display, self.wire)
        screen = self._link.ask(
            self.open_timeout - _MEASURE_SECONDS - self.config.timeout,
            config=self.config.model_dump(mode="json"),
        )
        if self.config.vsync:
            refresh = self._ask("measure", _MEASURE_SECONDS)
            if refresh is None:
                raise self.fault(
                    "swaps do not wait for the panel's refresh. Turn vertical sync on and variable "
                    "refresh off in the graphics driver, or accept torn maps with `vsync: false`"
                )
            self._require_refresh(refresh)
        return {
            "model": screen["name"] or "unknown",
            "serial": screen["serial"] or "unknown",
            "connector": screen["connector"],
            "renderer": screen["renderer"],
        }

    def _close(self) -> None:
        link, self._link = self._link, None
        if link is not None:
            link.close()
        self._frame.close()
        self._maps.close()

    def _show(self, levels: Levels) -> float:
        return float(self._ask("show", levels=self._frame.put(levels)))

    def _preload(self, maps: Levels, cell: int) -> None:
        self._prepared = {"maps": self._maps.put(maps), "cell": cell}

    def _start_cycle(self, interval: float) -> float:
        return float(self._ask("start", interval=interval, **self._prepared))

    def _stop_cycle(self) -> Presentations:
        index, time = zip(*self._ask("stop"), strict=True)
        return Presentations(np.array(index), np.array(time))

    def _ask(self, do: str, seconds: float = 0.0, **arguments: Any) -> Any:
        if self._link is None:
            raise self.fault("is not open", transient=True)
        return self._link.ask(seconds + self.config.timeout, do=do, **arguments)
