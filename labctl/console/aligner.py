"""The one thread that holds the bench while the operator aligns."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import labctl
from labctl.console.hands import Choices, Hands
from labctl.console.pages import Questions
from labctl.console.place import Place
from labctl.errors import InputError, LabctlError

Command = Callable[[Hands], object]
_IDLE_WAIT = 0.05
_COMMAND_TIME = 3.0
"""What the guardian is told to allow for computing a command's patterns."""
_SHORTEST_FRAME = 1 / 60
_UNWATCHED = 1.0
"""Frames are taken for this long after a page last asked for one."""
_ABANDONED = 60.0
"""With no page open for this long, the bench is given up, so that a terminal can have it."""
log = logging.getLogger("labctl.console")


class Aligner:
    def __init__(self, place: Place, questions: Questions, attended: Callable[[], bool]) -> None:
        self._place, self._questions, self._attended = place, questions, attended
        self._choices = Choices()
        self._commands: queue.SimpleQueue[tuple[Command, Future[object]]] = queue.SimpleQueue()
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._described: dict[str, Any] = {}
        self._wanted = 0.0
        self.hands: Hands | None = None
        self.may_pass = False
        self.message = ""
        """Why the beam was last blocked, or the bench given up, without the operator asking."""
        self.frame: tuple[int, bytes] = (0, b"")
        """The newest frame and its number. A slow page skips those in between."""

    @property
    def is_active(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def status(self) -> dict[str, Any]:
        state = "on" if self.hands else "starting" if self.is_active else "off"
        if self.is_active and self._stopping.is_set():
            state = "stopping"
        return {"state": state, "message": self.message, **(self._described if self.hands else {})}

    def want_frames(self) -> None:
        self._wanted = time.monotonic()

    def start(self) -> None:
        with self._lock:
            if not self.is_active:
                self._stopping.clear()
                self.message = ""
                self._thread = threading.Thread(target=self._hold_bench, daemon=True)
                self._thread.start()

    def stop(self, wait: float = 0.0) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join(wait)

    def submit(self, command: Command) -> Future[object]:
        done = Future[object]()
        with self._lock:
            if self.hands is None:
                raise InputError("the bench is not open. Press `Start aligning`")
            self._commands.put((command, done))
        return done

    def _hold_bench(self) -> None:
        place = self._place
        try:
            with labctl.open_bench(
                place.bench_file,
                dry_run=place.level == "dry-run",
                emulate=place.level == "emulate",
                flaws=place.flaws,
                ask=self._questions.ask,
            ) as rig:
                rig.beam.on_change = self._note_beam
                self._serve(Hands(rig, self._choices))
        except (LabctlError, KeyboardInterrupt) as error:
            self.message = str(error)
            if isinstance(error, InputError):
                self._choices = Choices()  # They may no longer fit an edited bench file.
        except Exception as error:
            log.exception("Aligning failed")
            self.message = repr(error)

    def _note_beam(self, may_pass: bool) -> None:
        self.may_pass = may_pass

    def _serve(self, hands: Hands) -> None:
        rig, attended = hands.rig, time.monotonic()
        self._described = hands.describe()
        self.hands = hands
        try:
            while not self._stopping.is_set():
                began = time.monotonic()
                if rig.beam.is_open and not (hands.opener and hands.opener.is_there):
                    rig.beam.block()
                    self.message = "The beam was blocked, because the page that opened it had gone"
                    self._described = hands.describe()
                attended = began if self._attended() else attended
                if began - attended > _ABANDONED:
                    self.message = "The bench was given up, because no page was open"
                    return
                if began - self._wanted < _UNWATCHED:
                    on_bench = rig.clock.now()
                    self.frame = self.frame[0] + 1, hands.look()
                    # A virtual clock does not wait, so a simulated camera is held to real time.
                    lasts = max(rig.clock.now() - on_bench, _SHORTEST_FRAME)
                else:
                    rig.verify()
                    lasts = _IDLE_WAIT
                self._obey(hands, max(began + lasts - time.monotonic(), 0.0))
        finally:
            with self._lock, suppress(queue.Empty):
                self.hands = None
                while True:
                    _, done = self._commands.get_nowait()
                    if done.set_running_or_notify_cancel():
                        done.set_exception(InputError("the bench was given up"))

    def _obey(self, hands: Hands, wait: float) -> None:
        hands.rig.clock.expect(wait)
        try:
            command, done = self._commands.get(timeout=wait)
        except queue.Empty:
            return
        if not done.set_running_or_notify_cancel():
            return
        hands.rig.clock.expect(_COMMAND_TIME)
        try:
            if self._stopping.is_set():
                raise InputError("the bench is being given up")
            self.message = ""
            result = command(hands)
        except InputError as error:
            done.set_exception(error)
        except BaseException as error:
            done.set_exception(LabctlError(str(error)))
            raise
        else:
            done.set_result(result)
        finally:
            self._described = hands.describe()
