"""The files of a run folder and the tables in its database, described in docs/runs.md."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock, Timeout

from labctl.arrays import Array
from labctl.devices import Frame, Presentations

FORMAT_VERSION = 1
MANIFEST = "run.json"
DATABASE = "run.sqlite"
FRAMES = "frames.bin"
LOCK = "run.lock"

Status = Literal["running", "paused", "finished", "stopped", "failed", "killed"]

_FRAME_COLUMNS = """
    id INTEGER PRIMARY KEY, step INTEGER NOT NULL, position INTEGER NOT NULL, name TEXT NOT NULL,
    attempt INTEGER NOT NULL, start REAL NOT NULL, end REAL NOT NULL, clock REAL NOT NULL,
    offset INTEGER NOT NULL, rows INTEGER NOT NULL, columns INTEGER NOT NULL,
    left INTEGER NOT NULL, top INTEGER NOT NULL, binning INTEGER NOT NULL,
    full_scale INTEGER NOT NULL, label TEXT, prediction TEXT, flags TEXT NOT NULL,
    powers BLOB NOT NULL, map_index BLOB NOT NULL, map_time BLOB NOT NULL, extra TEXT NOT NULL
"""
SCHEMA = f"""
CREATE TABLE points ({_FRAME_COLUMNS});
CREATE TABLE aids ({_FRAME_COLUMNS});
CREATE TABLE steps (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, arguments TEXT NOT NULL, condition TEXT NOT NULL,
    inputs TEXT NOT NULL, reports INTEGER NOT NULL, planned INTEGER NOT NULL,
    first_point INTEGER NOT NULL, result TEXT, state TEXT
);
CREATE TABLE notes (step INTEGER, name TEXT, value TEXT NOT NULL, PRIMARY KEY (step, name));
CREATE TABLE events (
    id INTEGER PRIMARY KEY, clock REAL NOT NULL, step INTEGER, kind TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE INDEX aids_by_step ON aids (step);
"""


@dataclass(frozen=True)
class Point:
    """One frame and what was read from it."""

    frame: Frame
    powers: Array = field(default_factory=lambda: np.empty(0))
    """Counts above the background in each region."""
    label: str | None = None
    prediction: str | None = None
    flags: tuple[str, ...] = ()
    """Why the frame cannot be trusted: `saturated`, `dark`, `stale` or `few-maps`."""
    maps: Presentations | None = None
    """The random maps that were on the panel during the exposure."""
    extra: dict[str, Any] = field(default_factory=dict)
    attempt: int = 0


@dataclass(frozen=True)
class StepRecord:
    index: int
    name: str
    arguments: dict[str, Any]
    condition: dict[str, Any]
    """The values of the sweeps that it is in."""
    inputs: dict[str, str]
    """A digest of each file or data set that it used, by name."""
    reports: bool
    """Whether its result is one of the run's results."""
    planned: int
    """How many points it takes."""
    first_point: int
    result: dict[str, Any] | None
    """None until it has finished."""
    state: dict[str, Any] | None
    """The settings of the bench after it."""


@dataclass(frozen=True)
class Event:
    clock: float
    step: int | None
    kind: str
    text: str


def is_locked(folder: Path) -> bool:
    """Whether a process is writing this run."""
    try:
        # Waiting a moment tells a writer from another reader that is asking the same.
        with FileLock(folder / LOCK, timeout=0.05, poll_interval=0.005):
            return False
    except Timeout:
        return True
    except OSError:
        return False  # A read-only copy has no writer.
