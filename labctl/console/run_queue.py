"""Starts runs one after another, each as a process that owes nothing to the console."""

import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import count
from typing import Any

from labctl.console.orders import Order, command, read_outcome
from labctl.console.place import Place
from labctl.errors import InputError
from labctl.store import requests
from labctl.store.run import Run
from labctl.system import detached_process_options

MOST_WAITING = 100


class Child:
    def __init__(self, place: Place, order: Order) -> None:
        self.order, self.run = order, order.resumes
        self.was_live = False
        self._earlier = set(place.runs.glob("*"))
        with ExitStack() as stack:
            # Files, as a pipe that nobody reads any more would end the run.
            self._printed = stack.enter_context(tempfile.TemporaryFile())
            self._said = stack.enter_context(tempfile.TemporaryFile())
            self.process = subprocess.Popen(
                command("resume" if order.resumes else "run", *order.arguments),
                cwd=place.folder,
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._said,
                **detached_process_options(),
            )
            self.close = stack.pop_all().close

    def recognise(self, live: Sequence[Run]) -> None:
        for run in live:
            is_new = run.folder not in self._earlier
            if self.run is None and is_new and run.manifest["protocol"] == self.order.protocol:
                self.run = run.folder
            self.was_live |= run.folder == self.run

    def stop(self, live: Sequence[Run]) -> None:
        """One that is still starting reads no requests."""
        self.recognise(live)
        if not self.was_live:
            self.process.terminate()
        elif self.run and any(run.folder == self.run for run in live):
            requests.request(self.run, "stop")

    def outcome(self) -> dict[str, Any]:
        with closing(self):
            self._printed.seek(0)
            self._said.seek(0)
            return read_outcome(self._printed.read(), self._said.read())


class RunQueue:
    """A run that does not finish holds the rest, until the operator lets them go on."""

    def __init__(self, place: Place, make_way: Callable[[Order], bool]) -> None:
        self._place, self._make_way = place, make_way
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._waiting: dict[int, Order] = {}
        self._held = self._halting = False
        self._message = ""
        self._child: Child | None = None

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return self._child is not None or (bool(self._waiting) and not self._held)

    @property
    def under_way(self) -> Order | None:
        with self._lock:
            return self._child.order if self._child else None

    def status(self) -> dict[str, Any]:
        with self._lock:
            child = self._child
            return {
                "busy": self._child is not None or bool(self._waiting),
                "starting": child.order.title if child and not child.was_live else None,
                "waiting": [
                    {"number": number, "title": order.title, "level": order.level}
                    for number, order in self._waiting.items()
                ],
                "held": self._held and bool(self._waiting),
                "message": self._message,
            }

    def add(self, order: Order) -> None:
        """A run that is resumed goes first, and the queue goes on after it."""
        with self._lock:
            if len(self._waiting) >= MOST_WAITING:
                raise InputError(f"the queue holds {MOST_WAITING} runs at most")
            if order.resumes or not self._waiting:
                self._held, self._message = False, ""
            new = {next(self._numbers): order}
            self._waiting = new | self._waiting if order.resumes else self._waiting | new

    def remove(self, number: int) -> None:
        with self._lock:
            self._waiting.pop(number, None)

    def go_on(self) -> None:
        with self._lock:
            self._held, self._message = False, ""

    def halt(self, live: Sequence[Run]) -> None:
        """Start nothing more, and stop the run that is under way, even if it is only starting."""
        with self._lock:
            self._held, self._halting = True, self._child is not None
            if self._child is not None:
                with suppress(OSError):
                    self._child.stop(live)

    def poll(self, live: Sequence[Run]) -> None:
        with self._lock:
            if self._child is not None:
                self._look_after(self._child, live)
            elif self._waiting and not self._held:
                number, order = next(iter(self._waiting.items()))
                if self._make_way(order):
                    self._start(number, order)

    def _start(self, number: int, order: Order) -> None:
        try:
            self._child = Child(self._place, order)
        except OSError as error:
            self._held, self._message = True, f"{order.title} could not start: {error}"
        else:
            del self._waiting[number]

    def _look_after(self, child: Child, live: Sequence[Run]) -> None:
        child.recognise(live)
        if child.process.poll() is None:
            # A run clears old requests as it begins, so one request may not be enough.
            if self._halting and child.was_live:
                child.stop(live)
            return
        outcome = child.outcome()
        if outcome["status"] != "finished":
            cause = "stopped" if self._halting else outcome.get("error", outcome["status"])
            self._held |= not self._halting
            self._message = f"{child.order.title}: {cause}"
        self._child, self._halting = None, False
