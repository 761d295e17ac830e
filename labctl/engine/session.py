"""What a running step works with: the rig, and its own part of the run folder."""

import json
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from labctl.alignment.record import Calibration
from labctl.bench.rig import Rig
from labctl.devices import Presentations
from labctl.engine.state import Settings
from labctl.engine.step import Outlook
from labctl.errors import Interrupted, MeasurementError
from labctl.networks.masks import Masks
from labctl.store import requests
from labctl.store.layout import Point
from labctl.store.points import Points
from labctl.store.run import Run
from labctl.store.writer import RunWriter, to_json

T = TypeVar("T")
RETAKES = 2
_FAULTS_OF_THE_BENCH = {
    "few-maps": "the SLM keeps showing too few maps in an exposure. Close other programs, check "
    "the panel with `labctl doctor`, or use a longer interval",
    "stale": "the camera keeps sending the same frame. Check it with `labctl doctor`",
}


@dataclass(frozen=True)
class Sitting:
    """What all steps of one sitting at the bench share."""

    rig: Rig
    writer: RunWriter
    run: Run
    settings: Settings
    seed: int
    origin: float
    """What the clock would have read when the run began."""

    def now(self) -> float:
        return self.rig.clock.now() - self.origin


class Session:
    def __init__(
        self,
        sitting: Sitting,
        step: int,
        first_point: int,
        tell: Callable[[str], None],
        *,
        fresh: bool,
    ) -> None:
        self.rig, self.run, self.step = sitting.rig, sitting.run, step
        self._sitting, self._writer, self._first = sitting, sitting.writer, first_point
        self.tell = tell
        """Shows the operator what is going on."""
        self._notes = {} if fresh else self.run.notes(step)

    @property
    def stored(self) -> int:
        """How many of this step's points are in the run."""
        return self._writer.points - self._first

    @property
    def progress(self) -> int:
        """Grows whenever the step gets something done that it need not do again."""
        return self.stored + len(self._notes)

    @property
    def points(self) -> Points:
        self._writer.flush()
        return Points(self.run.folder, range(self._first, self._writer.points))

    @property
    def outlook(self) -> Outlook:
        """How the bench stands now, in the form that plans are given."""
        rig, power = self.rig, self._sitting.settings.power
        masks = None if rig.masks is None else rig.masks.info
        return Outlook(rig.alignment, rig.setup, power, masks, download=True)

    def key(self, what: int | str) -> tuple[int, ...]:
        """The seed for a point, by its position, or for something else of this step, by a name."""
        own = (0, what) if isinstance(what, int) else (1, zlib.crc32(what.encode()))
        return (self._sitting.seed, self.step, *own)

    def begin(self, activity: str) -> None:
        """Say what the step does next, outside its points. Pause and stop can act here."""
        self.checkpoint()
        self.rig.backend.mark(self.step, -1, zlib.crc32(activity.encode()))
        self.tell(activity)

    def remember(self, name: str, find: Callable[[], T]) -> T:
        """Do something once for this step. After a fault or a resume its JSON result comes back."""
        if name not in self._notes:
            self.begin(name)
            value = json.loads(to_json(find()))
            self._writer.note(self.step, name, value)
            self._notes[name] = value
        result: T = self._notes[name]
        return result

    def note(self, name: str, value: Any) -> None:
        """Keep something for reports, such as the outlines of the regions."""
        self.remember(name, lambda: value)

    def keep(self, name: str, point: Point) -> None:
        """Store a frame that serves the points from here on, such as their background."""
        self._writer.add_aid(self.step, self.stored, name, self._dated(point), self._sitting.now())

    def event(self, kind: str, text: str) -> None:
        self._writer.event(self._sitting.now(), self.step, kind, text)

    def collect(
        self,
        count: int,
        take: Callable[[int], Point],
        accept: Callable[[Point], None] = lambda point: None,
        until: Callable[[], bool] = bool,
    ) -> Points:
        """Take and store the points, of `count`, that are not stored yet.

        A flagged frame is taken again. If it stays flagged, `accept` may raise to keep it out.
        `until` is asked after each point, and ends this call early.
        """
        for position in range(self.stored, count):
            self.checkpoint()
            point = self._take(position, take, accept)
            self._writer.send_point(self.step, position, self._dated(point), self._sitting.now())
            self.tell("")
            if until():
                break
        return self.points

    def set_power(self, watts: float) -> None:
        """For this step and the later ones."""
        self._sitting.settings.set_power(watts)

    def use_masks(self, masks: Masks) -> None:
        """For this step and the later ones. The run keeps a copy."""
        self._sitting.settings.use_masks(masks)

    def use_calibrations(self, calibrations: Sequence[Calibration]) -> None:
        """For this step and the later ones. The run keeps a copy."""
        self._sitting.settings.use_calibrations(calibrations)

    def checkpoint(self) -> None:
        """Act on a request to pause or stop."""
        folder = self.run.folder
        if requests.requested(folder, "pause"):
            with self.rig.dark():
                self._writer.set_status("paused")
                self.event("pause", "paused")
                self.tell("paused")
                while requests.requested(folder, "pause"):
                    self._stop_if_asked()
                    time.sleep(0.05)  # The operator takes real time, whatever the bench's clock.
                self._writer.set_status("running")
                self.event("pause", "went on")
        self._stop_if_asked()

    def _stop_if_asked(self) -> None:
        if requests.requested(self.run.folder, "stop"):
            raise Interrupted("stopped on request")

    def _take(
        self, position: int, take: Callable[[int], Point], accept: Callable[[Point], None]
    ) -> Point:
        for attempt in range(RETAKES + 1):
            self.rig.backend.mark(self.step, position, attempt)
            point = take(position)
            if not point.flags:
                break
            # Before the last attempt too, as testing the bench may be what mends it.
            if attempt >= RETAKES - 1:
                accept(point)
            if attempt < RETAKES:
                self.event("retake", f"point {position}: {', '.join(point.flags)}")
        for flag in point.flags:
            if flag in _FAULTS_OF_THE_BENCH:
                raise MeasurementError(_FAULTS_OF_THE_BENCH[flag])
        return replace(point, attempt=attempt) if attempt else point

    def _dated(self, point: Point) -> Point:
        origin, frame, maps = self._sitting.origin, point.frame, point.maps
        frame = replace(frame, start=frame.start - origin, end=frame.end - origin)
        return replace(
            point, frame=frame, maps=maps and Presentations(maps.index, maps.time - origin)
        )
