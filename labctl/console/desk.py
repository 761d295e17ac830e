"""What all pages share: the aligner, the queue, the runs that are followed, and the beam."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

from labctl.console.aligner import Aligner
from labctl.console.beam_status import beam_status, guarded_benches
from labctl.console.orders import Order
from labctl.console.pages import Page, Questions
from labctl.console.place import Place
from labctl.console.run_queue import RunQueue
from labctl.console.watch import LIVE, Watcher
from labctl.errors import DeviceError, InputError
from labctl.safety.channel import BeamState, Post
from labctl.safety.make_safe import make_safe
from labctl.store import requests

POLL = 0.25
_STALE = 1.5
"""Seconds after which the beam's last known state is no longer shown."""
_GUARDIAN_TIME = 30.0
_CLOSING_TIME = 30.0
log = logging.getLogger("labctl.console")


class Desk:
    def __init__(self, place: Place) -> None:
        self.place = place
        self._backend = place.backend()
        self.pages: dict[str, Page] = {}
        self.questions = Questions()
        self.aligner = Aligner(place, self.questions, self._is_attended)
        self.watcher = Watcher(place)
        self.queue = RunQueue(place, self._make_way)
        self._beam: tuple[float, dict[str, Any]] = (-_STALE, {"simulated": place.level != "real"})
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_watch, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Gives up the bench. Runs go on."""
        self._closing.set()
        self.questions.close()
        self.aligner.stop(_CLOSING_TIME)
        self._thread.join(_CLOSING_TIME)

    def status(self) -> dict[str, Any]:
        seen, beam = self._beam
        if time.monotonic() - seen > _STALE:
            beam = {**beam, "state": "unknown", "why": "waiting for an answer"}
        return {
            "bench": self._backend.bench.name,
            "level": self.place.level,
            "flaws": self.place.flaws,
            "beam": beam,
            "align": self.aligner.status(),
            "runs": self.watcher.views,
            "queue": self.queue.status(),
            "questions": self.questions.listed(),
        }

    def start_aligning(self) -> None:
        order = self.queue.under_way
        if order is not None and order.level == self.place.level:
            raise InputError("a run has the bench. Stop it, or wait for its end")
        self.aligner.start()

    def block(self) -> str:
        """Stops whatever uses a beam. Raises `DeviceError` unless the block is confirmed."""
        self.aligner.stop()
        if time.monotonic() - self._beam[0] > _STALE:  # No page is connected, or a poll is stuck.
            with suppress(OSError):
                self.watcher.poll()
        live = self.watcher.live
        self.queue.halt(live)
        for run in live:
            with suppress(OSError):
                requests.request(run.folder, "stop")
        done, faults = [], []
        own = self._backend.bench.name, self.place.level
        for bench in guarded_benches(*own, self._live_views()):
            try:
                if bench == own and own[1] == "real":
                    done.append(make_safe(self._backend, self.questions.ask))
                elif Post.of(*bench).tell("safe", "shutter", _GUARDIAN_TIME):
                    done.append(f"The beam of {bench[0]} is blocked")
                elif bench[1] == "real":
                    raise DeviceError(bench[0], "THE BEAM MAY BE ON. No guardian answers for it")
            except DeviceError as fault:
                faults.append(fault)
        if faults:
            raise faults[0]
        return ". ".join(done) or "The simulated beam is blocked, and what used it stops"

    def _is_attended(self) -> bool:
        return any(page.is_there for page in self.pages.copy().values())

    def _live_views(self) -> list[dict[str, Any]]:
        return [view for view in self.watcher.views if view["status"] in LIVE]

    def _make_way(self, order: Order) -> bool:
        """Whether a run can start now. Aligning gives the bench up for it."""
        if order.level != "dry-run" and any(v["level"] == order.level for v in self._live_views()):
            return False
        if order.level == self.place.level and self.aligner.is_active:
            self.aligner.stop()
            return False
        return True

    def _by_hand(self) -> BeamState | None:
        if not self.aligner.is_active:
            return None
        return "open" if self.aligner.may_pass else "blocked"

    def _keep_watch(self) -> None:
        """One poll serves all pages, and without a page or a queue there is none."""
        while not self._closing.wait(POLL):
            if not (self.pages or self.queue.is_busy):
                continue
            try:
                self.watcher.poll()
                self.queue.poll(self.watcher.live)
                name, level = self._backend.bench.name, self.place.level
                asked = time.monotonic()
                self._beam = asked, beam_status(name, level, self._live_views(), self._by_hand())
            except Exception:
                log.exception("Could not look at the runs")
