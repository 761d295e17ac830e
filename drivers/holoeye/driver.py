"""The driver. Every frame is loaded as a handle, because only handles report when they show."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from labctl.arrays import Levels
from labctl.clock import poll
from labctl.devices import SLM, Presentations, Surroundings
from labctl.devices.slm import expand_cells
from labctl.errors import InputError, LabctlError

from . import install
from .config import HoloeyeConfig
from .cycle import Cycle
from .sdk import MAX_FRAMES, Sdk, Sdk3, Sdk4, SdkError


class Holoeye(SLM):
    Config = HoloeyeConfig
    config: HoloeyeConfig

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self._connection: Sdk | None = None
        self._refresh = self.config.refresh
        self._maps: list[Any] = []
        """Handles of the next cycle. SDK 3 releases a handle that nothing refers to."""
        self._shown: list[Any] = []
        """Handles that have been queued and not released. The one on the panel comes first."""
        self._cycle: Cycle | None = None
        self._interval = 0.0
        """A stopped cycle's last map keeps the panel for up to this long."""

    def verify(self) -> None:
        self._begin()
        with self._translated():
            if self._cycle is not None:
                # Nothing says that the SDK may be called from two threads at once.
                if self._cycle.failure:
                    raise self._cycle.failure
            elif self._shown:
                self._sdk.was_shown(self._shown[0])

    def diagnose(self) -> dict[str, str]:
        return {"refresh": f"{self._refresh:.2f} Hz, as the SDK reports it"}

    @property
    def _sdk(self) -> Sdk:
        if self._connection is None:
            raise self.fault("is not open", transient=True)
        return self._connection

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except SdkError as error:
            raise self.fault(str(error), transient=error.transient) from error
        except LabctlError:
            raise
        except (Exception, SystemExit) as error:  # The bindings also assert, raise and exit.
            raise self.fault(f"the SDK failed ({type(error).__name__}: {error})") from error

    def _open(self) -> dict[str, str]:
        with self._translated():
            module = self.surroundings.vendor
            minor = (*install.wanted_version(self.config), 0, 0)[1]
            if module is None:
                found = install.find(self.config, os.environ)
                module, minor = install.load(found), found.version[1]
            if hasattr(module, "SLMInstance"):
                self._connection, version = Sdk3(module, self.config, minor), "3"
            elif hasattr(module, "SDK"):
                self._connection, version = Sdk4(module, self.config, minor), f"4.{minor}"
            else:
                raise SdkError("this SDK has the interface of version 2. Install version 3 or 4")
            self._sdk.open()
            width, height, pitch, self._refresh = self._sdk.geometry()
        # The SDK would centre, pad or crop frames of another size without a word.
        if (width, height) != self.config.pixels or abs(
            pitch * 1e-6 / self.config.pitch - 1
        ) > 0.01:
            raise self.fault(
                "the panel is not the one that the bench describes. If it is the right one, "
                f"write `pixels: [{width}, {height}]` and `pitch: {pitch:.4g} um`"
            )
        self._require_refresh(self._refresh)
        return {
            "model": self.config.name or "Holoeye",
            "serial": self.config.serial or "unknown",
            "sdk": version,
        }

    def _close(self) -> None:
        cycle, sdk, self._cycle, self._connection = self._cycle, self._connection, None, None
        if cycle is not None:
            cycle.stop(self.config.timeout)
        with self._translated():
            try:
                self._release(self._maps)
                self._release(self._shown)
            finally:
                if sdk is not None:
                    sdk.close()

    def _show(self, levels: Levels) -> float:
        with self._translated():
            self._shown.insert(0, self._sdk.load(levels))
            self._sdk.show(self._shown[0], 1)
            presented = self._await_visible(self._shown[0])
            self._release(self._shown, keep=1)
        return presented

    def _preload(self, maps: Levels, cell: int) -> None:
        with self._translated():
            self._release(self._maps)
            self._release(self._shown, keep=1)
            for cells in maps:
                self._maps.append(self._sdk.load(expand_cells(cells, cell, self.config.shape)))
        self.wire.debug("loaded %d maps", len(maps))

    def _start_cycle(self, interval: float) -> float:
        if interval * self._refresh > MAX_FRAMES:
            raise InputError(
                f"{self.role}: the SDK holds a map for at most {MAX_FRAMES} refreshes. "
                f"Use an interval below {MAX_FRAMES / self._refresh:.2f} s"
            )
        maps, self._maps = self._maps, []
        self._shown[:0] = maps
        cycle = Cycle(self._sdk, maps, interval, self._refresh, self.clock)
        with self._translated():
            cycle.queue(0)
            cycle.follow(self._await_visible(maps[0]))
        self._cycle, self._interval = cycle, interval
        return cycle.started

    def _stop_cycle(self) -> Presentations:
        cycle, self._cycle = self._cycle, None
        if cycle is None or not cycle.stop(self.config.timeout):
            raise self.fault("the SDK hangs in the cycle", transient=True)
        with self._translated():
            if cycle.failure:
                raise cycle.failure
            *replaced, held = (self._shown[index] for index in cycle.queued)
            seen = self._await_visible(held)
            seconds = np.array([0.0, *map(self._sdk.visible_seconds, replaced)])
        self._shown.insert(0, self._shown.pop(cycle.queued[-1]))
        # The SDK counts whole milliseconds, whose rounding would add up over a cycle.
        offsets = np.cumsum(np.round(seconds * self._refresh)) / self._refresh
        self.wire.debug("maps %s were shown after %s s", cycle.queued, offsets)
        # It tells durations but no times. A sighting can only be late, so the earlier one is best.
        start = min(cycle.started, seen - offsets[-1])
        return Presentations(np.array(cycle.queued), start + offsets)

    def _await_visible(self, handle: Any) -> float:
        # Polled, because the wait of SDK 4 takes no timeout.
        timeout = self.config.timeout + self._interval
        if not poll(self.clock, lambda: self._sdk.was_shown(handle), timeout, 0.001):
            cause = f"the SDK did not show a frame within {timeout:g} s"
            raise self.fault(cause, transient=True)
        return self.clock.now()

    @staticmethod
    def _release(handles: list[Any], keep: int = 0) -> None:
        while len(handles) > keep:
            handles.pop().release()
