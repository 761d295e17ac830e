"""Follows runs through their folders. A poll reads only what is new, however long the run."""

import math
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from labctl.console.pictures import pack_frame
from labctl.console.place import Place
from labctl.errors import InputError
from labctl.measure.spot import measure_spot
from labctl.reports.accuracy import wilson
from labctl.reports.text import condition_text, duration
from labctl.store import requests
from labctl.store.layout import StepRecord, is_locked
from labctl.store.points import Points
from labctl.store.run import Run, find_runs

LIVE = ("running", "paused")
POINTS_A_POLL = 2000
_MOST_CLASSES = 40
"""A confusion matrix of more cannot be read on a page."""


class Tally:
    """The running figures of one step."""

    def __init__(self, step: StepRecord) -> None:
        self.step, self.next_point = step, step.first_point
        self._pairs: Counter[tuple[str, str | None]] = Counter()
        self._gaps, self._total, self._squares, self._longest = 0, 0.0, 0.0, 0.0

    def add(self, points: Points) -> None:
        columns = points.labels.tolist(), points.predictions.tolist(), points.flags
        self._pairs.update(
            (label, None if flags else read)
            for label, read, flags in zip(*columns, strict=True)
            if label and read
        )
        gaps = np.concatenate([[], *(np.diff(maps.time) for maps in points.maps if maps)])
        self._gaps += len(gaps)
        self._total += float(gaps.sum())
        self._squares += float(gaps @ gaps)
        self._longest = float(gaps.max(initial=self._longest))
        self.next_point += len(points)

    def accuracy(self) -> dict[str, Any] | None:
        """A flagged frame counts as wrong, and has the matrix's last column to itself."""
        if not (count := self._pairs.total()):
            return None
        correct = sum(n for (label, read), n in self._pairs.items() if label == read)
        names = {name for pair in self._pairs for name in pair if name is not None}
        classes = sorted(
            names, key=lambda name: (len(name) if name.isdecimal() else math.inf, name)
        )
        classes = classes if len(classes) <= _MOST_CLASSES else []
        return {
            "correct": correct,
            "count": count,
            "interval": wilson(correct, count),
            "classes": classes,
            "confusion": [[self._pairs[a, b] for b in (*classes, None)] for a in classes],
        }

    def timing(self) -> dict[str, float] | None:
        """Of the times from one random map to the next."""
        if not self._gaps:
            return None
        mean = self._total / self._gaps
        spread = math.sqrt(max(self._squares / self._gaps - mean**2, 0.0))
        return {"count": self._gaps, "mean": mean, "spread": spread, "longest": self._longest}


class Follower:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._tally: Tally | None = None
        self.view: dict[str, Any] = {}

    @property
    def is_live(self) -> bool:
        return self.view["status"] in LIVE

    def poll(self) -> None:
        run, status = self.run, self.run.status
        points = run.points
        # Between two steps of a sweep, the figures of the one before stay up.
        step = run.step_of(len(points) - 1)
        if step and (not self._tally or self._tally.step.index != step.index):
            self._tally = Tally(step)
        tally = self._tally
        new = points[tally.next_point : tally.next_point + POINTS_A_POLL] if tally else points[:0]
        if tally and new:
            tally.add(new)
        progress, live = run.fact("progress", {}), status in LIVE
        left = progress.get("seconds_left") if live else None
        self.view = {
            "name": run.folder.name,
            "protocol": run.manifest["protocol"],
            "bench": run.manifest["bench"]["name"],
            "level": run.manifest["level"],
            "status": status,
            "message": "" if live else run.message,
            "asked": [w for w in ("pause", "stop") if live and requests.requested(run.folder, w)],
            "question": requests.question(run.folder) if live else None,
            "beam": run.fact("beam", "unknown"),
            "step": progress.get("step", ""),
            "activity": progress.get("activity", "") if live else "",
            "points": len(points),
            "total": progress.get("total", 0),
            "left": None if left is None else duration(left),
            "condition": condition_text(tally.step.condition) if tally else "",
            "accuracy": tally and tally.accuracy(),
            "timing": tally and tally.timing(),
        }


class Watcher:
    """Follows every live run in the folder of runs, and keeps the last one that ended."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._at_rest: dict[str, int] = {}
        """When each folder had last changed. Taking a run up again makes files in it."""
        self._followers: dict[str, Follower] = {}
        self._listed: set[Path] | None = None
        self._polling = threading.Lock()

    @property
    def views(self) -> list[dict[str, Any]]:
        return [follower.view for follower in self._followers.values()]

    @property
    def live(self) -> list[Run]:
        return [follower.run for follower in self._followers.values() if follower.is_live]

    def poll(self) -> None:
        """Returns at once if another thread is at it."""
        if self._polling.acquire(blocking=False):
            try:
                self._poll()
            finally:
                self._polling.release()

    def _poll(self) -> None:
        followers = dict(self._followers)
        folders = find_runs(self._place.runs)
        for folder in folders:
            with suppress(InputError, OSError, KeyError):
                if folder.name not in followers and (run := self._newly_active(folder)):
                    followers[folder.name] = Follower(run)
        self._listed = set(folders)
        for name, follower in list(followers.items()):
            try:
                follower.poll()
            except (InputError, KeyError):
                del followers[name]
                self._at_rest.pop(name, None)
        ended = [name for name, follower in followers.items() if not follower.is_live]
        for name in ended[:-1] if len(ended) == len(followers) else ended:
            del followers[name]
        self._followers = followers

    def _newly_active(self, folder: Path) -> Run | None:
        changed = folder.stat().st_mtime_ns
        if self._at_rest.get(folder.name) == changed:
            return None
        run = self._place.run(folder.name)
        status = run.status
        # A killed run has all its files already, and one that is being resumed has its old status.
        if status not in (*LIVE, "killed") and not is_locked(folder):
            self._at_rest[folder.name] = changed
        # A short run may begin and end between two polls.
        is_new = self._listed is not None and folder not in self._listed
        return run if is_new or status in LIVE else None


def last_frame(run: Run) -> bytes:
    points = run.points
    if (step := run.step_of(len(points) - 1)) is None:
        raise InputError(f"{run.folder.name} has no points yet")
    point, notes = points[-1], run.notes(step.index)
    return pack_frame(
        point.frame,
        measure_spot(point.frame.pixels, point.frame.full_scale),
        np.array(notes.get("outlines", []), float),
        [region["label"] for region in notes.get("regions", [])],
        dark=int(point.frame.pixels.min()),
        label=point.label,
        prediction=point.prediction,
        flags=point.flags,
    )
