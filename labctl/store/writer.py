"""Writes a run. A frame is appended and synced, and only then does its row make it a point."""

import json
import os
import sqlite3
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from labctl.errors import InputError, StorageError
from labctl.files.binary import write_whole
from labctl.folders import readable_name
from labctl.safety.signals import shielded
from labctl.store.layout import (
    DATABASE,
    FORMAT_VERSION,
    FRAMES,
    LOCK,
    MANIFEST,
    SCHEMA,
    Point,
    Status,
    StepRecord,
)

_ROW = ", ".join("?" * 22)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise InputError(f"a {type(value).__name__} cannot be stored in a run. Use numbers and text")


to_json = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def create_run(
    parent: Path, name: str, manifest: dict[str, Any], files: dict[str, bytes]
) -> "RunWriter":
    """Make a new run folder inside `parent`. It never takes the place of another."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{readable_name(name)}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for n in count(1):
            folder = parent / (stem if n == 1 else f"{stem}-{n}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    except OSError as error:
        raise InputError(f"{parent}: no run can be made here ({error.strerror})") from None
    writer = RunWriter(folder.resolve(), fresh=True)
    try:
        for file, content in files.items():
            writer.keep_file(file, content)
        # The manifest comes last: a folder is a run from the moment that it has one.
        text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2, default=_plain)
        writer.keep_file(MANIFEST, text.encode())
    except BaseException:
        writer.close()
        raise
    return writer


class RunWriter:
    def __init__(self, folder: Path, *, fresh: bool = False) -> None:
        self.folder = folder
        with ExitStack() as stack, self._writing():
            try:
                stack.enter_context(FileLock(folder / LOCK, timeout=1))
            except Timeout:
                raise InputError(f"{folder}: this run is still running") from None
            self.db = sqlite3.connect(
                folder / DATABASE, isolation_level=None, timeout=10, check_same_thread=False
            )
            stack.callback(self._close_database)
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute("PRAGMA synchronous = NORMAL")
            if fresh:
                self.db.executescript(f"BEGIN; {SCHEMA} COMMIT;")
            self._frames = stack.enter_context((folder / FRAMES).open("wb" if fresh else "r+b", 0))
            last = [self._last(table) for table in ("points", "aids")]
            self.points, self._aids = (number for number, _ in last)
            self._end = max(end for _, end in last)
            if os.fstat(self._frames.fileno()).st_size < self._end:
                raise InputError(f"{folder / FRAMES}: shorter than its points. Copy the run again")
            # Whatever follows the last point is a frame that never got its row.
            self._frames.truncate(self._end)
            self._scribe = stack.enter_context(ThreadPoolExecutor(1, "run-writer"))
            self._in_flight: Future[None] | None = None
            self._stack = stack.pop_all()

    def close(self) -> None:
        with shielded():
            self._stack.close()

    def flush(self) -> None:
        """Wait until the point in flight is stored, and raise if it could not be."""
        if self._in_flight is not None:
            wait([self._in_flight])
            done, self._in_flight = self._in_flight, None
            done.result()

    def add_point(self, step: int, position: int, point: Point, clock: float) -> None:
        self.send_point(step, position, point, clock)
        self.flush()

    def send_point(self, step: int, position: int, point: Point, clock: float) -> None:
        """Stores in the background, while the bench goes on. Only one point is ever in flight."""
        self.flush()
        key = self.points, step, position, ""
        self._in_flight = self._scribe.submit(self._add, "points", key, point, clock)
        self.points += 1

    def add_aid(self, step: int, position: int, name: str, point: Point, clock: float) -> None:
        """Store a frame that serves the points from `position` on, such as their background."""
        self.flush()
        self._add("aids", (self._aids, step, position, name), point, clock)
        self._aids += 1

    def begin_step(self, step: StepRecord) -> None:
        described = map(to_json, (step.arguments, step.condition, step.inputs))
        row = step.index, step.name, *described, step.reports, step.planned, step.first_point
        self._execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", row)

    def finish_step(self, index: int, result: dict[str, Any], state: dict[str, Any]) -> None:
        row = to_json(result), to_json(state), index
        self._execute("UPDATE steps SET result = ?, state = ? WHERE id = ?", row)

    def note(self, step: int, name: str, value: Any) -> None:
        self._execute("INSERT INTO notes VALUES (?, ?, ?)", (step, name, to_json(value)))

    def event(self, clock: float, step: int | None, kind: str, text: str) -> None:
        self._execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", (clock, step, kind, text))

    def fact(self, name: str, value: Any) -> None:
        self.send_fact(name, value)
        self.flush()

    def send_fact(self, name: str, value: Any) -> None:
        """Stores in the background, after the point in flight."""
        earlier, row = self._in_flight, (name, to_json(value))

        def store() -> None:
            if earlier is not None:
                earlier.result()
            with self._writing():
                self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", row)

        self._in_flight = self._scribe.submit(store)

    def set_status(self, status: Status, message: str = "") -> None:
        self.fact("status", [status, message])

    def keep_file(self, name: str, content: bytes) -> None:
        """Put a file in the run, whole or not at all."""
        try:
            write_whole(self.folder / name, content)
        except InputError as error:
            raise StorageError(str(error)) from None

    def _add(self, table: str, key: tuple[int, int, int, str], point: Point, clock: float) -> None:
        frame, maps = point.frame, point.maps
        pixels = np.ascontiguousarray(frame.pixels, "<u2")
        row = (
            *(*key, point.attempt, frame.start, frame.end, clock, self._end, *pixels.shape),
            *(frame.roi.left, frame.roi.top, frame.binning, frame.full_scale),
            *(point.label, point.prediction, " ".join(point.flags)),
            np.asarray(point.powers, "<f8").tobytes(),
            b"" if maps is None else np.asarray(maps.index, "<i4").tobytes(),
            b"" if maps is None else np.asarray(maps.time, "<f8").tobytes(),
            to_json(point.extra),
        )
        with self._writing():
            self._frames.seek(self._end)
            left = pixels.data.cast("B")
            while left:
                left = left[self._frames.write(left) :]
            os.fsync(self._frames.fileno())
            self.db.execute(f"INSERT INTO {table} VALUES ({_ROW})", row)
        self._end += pixels.nbytes

    def _last(self, table: str) -> tuple[int, int]:
        query = f"SELECT id + 1, offset + 2 * rows * columns FROM {table} ORDER BY id DESC LIMIT 1"
        return self.db.execute(query).fetchone() or (0, 0)

    def _execute(self, statement: str, values: tuple[Any, ...]) -> None:
        self.flush()
        with self._writing():
            self.db.execute(statement, values)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StorageError(
                f"{self.folder}: cannot be written ({cause}). Free some space, or mend the disk"
            ) from error

    def _close_database(self) -> None:
        # A run at rest is one plain file, which opens from read-only media. An open reader or a
        # full disk can prevent that, and the log that then stays is just as good.
        with suppress(sqlite3.Error):
            self.db.execute("PRAGMA busy_timeout = 500")
            self.db.execute("PRAGMA journal_mode = DELETE")
        self.db.close()
