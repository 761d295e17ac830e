"""A stored run, finished or not. Every property reads the folder afresh."""

import json
import operator
from pathlib import Path
from typing import Any

from labctl.errors import InputError
from labctl.files.binary import reading
from labctl.files.versions import check_version
from labctl.store import requests
from labctl.store.layout import (
    FORMAT_VERSION,
    MANIFEST,
    Event,
    Point,
    Status,
    StepRecord,
    is_locked,
)
from labctl.store.points import Frames, Points, point_from, query


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        path = self.folder / MANIFEST
        if not path.is_file():
            inside = find_runs(folder)
            hint = f". The newest run in it is {inside[-1]}" if inside else ""
            raise InputError(f"{folder}: not a run folder, as it has no {MANIFEST}{hint}")
        with reading(path, "a run's manifest"):
            self.manifest: dict[str, Any] = json.loads(path.read_bytes())
            version = self.manifest.get("format_version")
        check_version(path, version, FORMAT_VERSION)

    def __repr__(self) -> str:
        return f"<Run {self.folder.name}: {self.status}, {len(self.points)} points>"

    @property
    def simulated(self) -> bool:
        return bool(self.manifest["level"] != "real")

    @property
    def status(self) -> Status:
        status: Status = self.fact("status", ["running"])[0]
        if status not in ("running", "paused") or is_locked(self.folder):
            return status
        # It may have ended properly between the two looks.
        status = self.fact("status", ["running"])[0]
        return "killed" if status in ("running", "paused") else status

    @property
    def message(self) -> str:
        """Why the run stopped or failed."""
        return str(self.fact("status", ["", ""])[1])

    @property
    def bench_seconds(self) -> float:
        """Time on the bench's clock, over all sittings."""
        last = query(self.folder, "SELECT clock FROM points ORDER BY id DESC LIMIT 1")
        return float(max([self.fact("clock", 0.0), *(clock for (clock,) in last)]))

    @property
    def points(self) -> Points:
        ((last,),) = query(self.folder, "SELECT max(id) FROM points")
        return Points(self.folder, range(0 if last is None else last + 1))

    @property
    def frames(self) -> Frames:
        return self.points.frames

    @property
    def steps(self) -> list[StepRecord]:
        return [_step_from(row) for row in query(self.folder, "SELECT * FROM steps ORDER BY id")]

    def step_of(self, point: int) -> StepRecord | None:
        """The step that took the point with this number."""
        chosen = "first_point <= ? ORDER BY id DESC LIMIT 1"
        rows = query(self.folder, f"SELECT * FROM steps WHERE {chosen}", operator.index(point))
        return _step_from(rows[0]) if rows else None

    @property
    def results(self) -> list[dict[str, Any]]:
        """For each finished measurement, its parameter values and its figures."""
        return [
            {**self.manifest["parameters"], **step.condition, "step": step.index, **step.result}
            for step in self.steps
            if step.reports and step.result is not None
        ]

    @property
    def events(self) -> list[Event]:
        """Retries, retakes, pauses, prompts and resumptions."""
        rows = query(self.folder, "SELECT clock, step, kind, text FROM events ORDER BY id")
        return [Event(*row) for row in rows]

    def points_of(self, step: int) -> Points:
        """The points of the step with this number, such as a result's `step`."""
        step = operator.index(step)  # SQLite would take a name or a NumPy number, and find nothing.
        points = self.points
        rows = query(self.folder, "SELECT first_point FROM steps WHERE id >= ? LIMIT 2", step)
        edges = [*(first for (first,) in rows), len(points), len(points)]
        return points[edges[0] : edges[1]]

    def aid(self, step: int, name: str, position: int = 2**62) -> Point | None:
        """The frame, such as `background`, that served a step's point. By default the latest."""
        chosen = "step = ? AND name = ? AND position <= ? ORDER BY id DESC LIMIT 1"
        rows = query(self.folder, f"SELECT * FROM aids WHERE {chosen}", step, name, position)
        return point_from(self.folder, rows[0]) if rows else None

    def notes(self, step: int) -> dict[str, Any]:
        """What a step found or chose on its way, such as its power and regions."""
        rows = query(self.folder, "SELECT name, value FROM notes WHERE step = ?", step)
        return {name: json.loads(value) for name, value in rows}

    def request(self, what: requests.Request) -> None:
        """Ask the process that is writing this run to pause or stop before its next point."""
        if (status := self.status) not in ("running", "paused"):
            raise InputError(f"{self.folder}: is not running. Its status is {status}")
        requests.request(self.folder, what)

    def fact(self, name: str, default: Any = None) -> Any:
        """`devices` (their identities), `progress`, `clock`, `status`, or in a dry run `beam`."""
        rows = query(self.folder, "SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else default


def _step_from(row: tuple[Any, ...]) -> StepRecord:
    arguments, condition, inputs = map(json.loads, row[2:5])
    result, state = (text and json.loads(text) for text in row[8:])
    return StepRecord(
        row[0], row[1], arguments, condition, inputs, bool(row[5]), row[6], row[7], result, state
    )


def open_run(path: Path | str) -> Run:
    return Run(Path(path))


def find_runs(parent: Path | str = "runs") -> list[Path]:
    """The run folders in a folder, oldest first."""
    return sorted(manifest.parent for manifest in Path(parent).glob(f"*/{MANIFEST}"))
