"""Everything that can be known about a job without hardware."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labctl.engine.calls import Call
from labctl.engine.job import Job
from labctl.engine.planner import Planner
from labctl.engine.script import ScriptError
from labctl.errors import InputError
from labctl.store.layout import StepRecord

_SPARE_BYTES = 20 * 2**20


@dataclass
class Estimate:
    """The work that is still to do, as far as the protocol could be followed."""

    steps: int = 0
    points: int = 0
    seconds: float = 0.0
    """Bench time."""
    computing: float = 0.0
    """Training and fitting, besides."""
    bytes: int = 0
    roles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Those of the notes that a run repeats as it starts, and records."""
    stopped_at: str | None = None
    """The step whose measurement a script needs to go on. None if it was followed whole."""


class _NeedsMeasurement(BaseException):
    """Passes through a script's `except Exception`."""


class _Unmeasured(Mapping[str, Any]):
    def __init__(self, where: str) -> None:
        self._where = where

    def __repr__(self) -> str:
        return "<not measured yet: labctl is checking the script>"

    def __getitem__(self, key: str) -> Any:
        raise _NeedsMeasurement(self._where)

    def __iter__(self) -> Iterator[str]:
        raise _NeedsMeasurement(self._where)

    def __len__(self) -> int:
        raise _NeedsMeasurement(self._where)


def check_job(
    job: Job,
    out: Path,
    *,
    download: bool = False,
    records: Sequence[StepRecord] = (),
    stored: int = 0,
) -> Estimate:
    """Raise `InputError` for the first fault. `records` and `stored` points are already done."""
    estimate = Estimate(warnings=[] if records else _stale_notes(job))
    planner = Planner(job.outlook(download=download), records, out)
    notes = dict.fromkeys(estimate.warnings)

    def follow(call: Call) -> Mapping[str, Any]:
        planned = planner.next(call)
        plan, record = planned.plan, planned.record
        if record is not None and record.result is not None:
            return record.result
        done = stored - record.first_point if record else 0
        left = 1 - done / plan.points if plan.points else 1.0
        estimate.steps += 1
        estimate.points += plan.points - done
        estimate.seconds += plan.seconds * left
        estimate.computing += plan.computing
        estimate.bytes += round(plan.bytes * left)
        estimate.roles += [role for role in plan.roles if role not in estimate.roles]
        notes.update(dict.fromkeys(plan.notes))
        return _Unmeasured(call.document.where(call.at))

    try:
        job.protocol.play(job.parameters, follow)
        planner.require_all_seen()
    except _NeedsMeasurement as stop:
        estimate.stopped_at = str(stop)
    except ScriptError as error:
        raise InputError(str(error)) from error
    estimate.notes = list(notes)
    _require_room(out, estimate.bytes)
    return estimate


def _stale_notes(job: Job) -> list[str]:
    if not job.alignment.calibrations:
        return []
    from labctl.routines.api import list_calibrations

    stale = [s.name for s in list_calibrations(job.backend) if s.verdict == "stale"]
    return [f"Stale calibrations, in use until measured again: {', '.join(stale)}"] * bool(stale)


def _require_room(out: Path, needed: int) -> None:
    out = out.resolve()
    existing = next(folder for folder in (out, *out.parents) if folder.exists())
    if (free := shutil.disk_usage(existing).free) < needed + _SPARE_BYTES:
        raise InputError(
            f"{out}: the run needs {(needed + _SPARE_BYTES) / 1e6:,.0f} MB of disk and "
            f"{free / 1e6:,.0f} MB are free. Free some, or choose another place with --out"
        )
