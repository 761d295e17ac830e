"""The mirrors of the emulated DLPC900, and the sequencer that moves them."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labctl.devices import Pattern


@dataclass(frozen=True)
class Entry:
    """One line of the look-up table."""

    exposure: float
    dark: float
    triggered: bool
    depth: int
    image: int
    bit: int
    ends_black: bool = False


class Sequencer:
    def __init__(self, put: Callable[[Pattern | None, float], None], *, holds: bool) -> None:
        self._put = put
        self._holds = holds
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._waiting = False
        self.running = False
        self.position = 0

    def show(self, pattern: Pattern | None) -> None:
        self._put(pattern, time.perf_counter())

    def start(
        self, entries: Sequence[Entry], shown: int, plane: Callable[[Entry], Pattern | None]
    ) -> None:
        """Play on from `position` until `shown` patterns have been up, or for ever if that is 0."""
        self.running = True
        first = entries[0]
        if len(entries) == 1 and not (shown or first.dark or first.triggered or first.ends_black):
            self.show(plane(first))
            return
        self._waiting = entries[self.position % len(entries)].triggered
        self._thread = threading.Thread(
            target=self._play, args=(entries, shown, plane), daemon=True
        )
        self._thread.start()

    def halt(self) -> None:
        with self._changed:
            was_running, self.running = self.running, False
            self._changed.notify_all()
        if self._thread is not None:
            self._thread.join()
            self._thread = None
        if was_running and not self._holds:
            self.show(None)

    def trigger(self) -> bool:
        """An edge counts only while an entry is waiting for one."""
        with self._changed:
            taken, self._waiting = self._waiting and self.running, False
            self._changed.notify_all()
        return taken

    def _play(
        self, entries: Sequence[Entry], shown: int, plane: Callable[[Entry], Pattern | None]
    ) -> None:
        def halted_within(seconds: float) -> bool:
            return self._changed.wait_for(lambda: not self.running, seconds)

        with self._changed:
            for position in itertools.count(self.position):
                if position == shown > 0:
                    break
                self.position, entry = position, entries[position % len(entries)]
                self._changed.wait_for(lambda: not (self._waiting and self.running))
                if not self.running:
                    return
                self.show(plane(entry))
                if halted_within(entry.exposure):
                    return
                if entry.dark or entry.ends_black:
                    self.show(None)
                    if halted_within(entry.dark):
                        return
                self._waiting = entries[(position + 1) % len(entries)].triggered
            self.running, self.position = False, 0
            if not self._holds:
                self.show(None)
