"""How far a run has come, and how long it has left."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from labctl.engine.check import Estimate
from labctl.engine.planner import Planned
from labctl.store.writer import RunWriter

_TELL_EVERY = 0.1


@dataclass(frozen=True)
class Progress:
    step: str
    activity: str
    points: int
    """Taken in the whole run. The last may still be on its way to the disk."""
    total: int
    seconds_left: float | None
    """Wall time. None while there is nothing to go by."""


class Tracker:
    """Tells a listener, and through the run folder any other process."""

    def __init__(
        self,
        estimate: Estimate,
        writer: RunWriter,
        listener: Callable[[Progress], None] | None,
        *,
        real_time: bool,
    ) -> None:
        self._estimate, self._writer, self._listener = estimate, writer, listener
        self._real_time = real_time
        self._total = writer.points + estimate.points
        self._done = 0.0
        """Planned bench seconds of the points taken in this sitting."""
        self._spent = 0.0
        """The wall time that they took."""
        self._points, self._last, self._told = writer.points, time.monotonic(), 0.0

    def update(self, planned: Planned, activity: str) -> None:
        now, points = time.monotonic(), self._writer.points
        if points > self._points:
            self._done += (
                (points - self._points) * planned.plan.seconds / max(planned.plan.points, 1)
            )
            self._spent += now - self._last
        self._points, self._last = points, now
        if not activity and now - self._told < _TELL_EVERY and points != self._total:
            return
        self._told = now
        pace = self._spent / self._done if self._done else 1.0 if self._real_time else None
        known = pace is not None and self._estimate.stopped_at is None
        left = max(self._estimate.seconds - self._done, 0) * pace if pace and known else None
        progress = Progress(planned.call.name, activity, points, max(self._total, points), left)
        self._writer.send_fact("progress", asdict(progress))
        if self._listener is not None:
            self._listener(progress)
