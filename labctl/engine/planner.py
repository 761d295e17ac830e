"""Follows a protocol call by call: checks each one, and holds it against an earlier record."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labctl import registry
from labctl.alignment.alignment import Alignment
from labctl.engine.calls import MAX_STEPS, Call
from labctl.engine.state import load_calibrations
from labctl.engine.step import Outlook, Plan, Step
from labctl.errors import InputError
from labctl.store.layout import StepRecord
from labctl.store.writer import to_json


@dataclass(frozen=True)
class Planned:
    index: int
    call: Call
    step: Step[Any]
    arguments: Any
    plan: Plan
    record: StepRecord | None
    """What an earlier sitting stored of this step."""

    def new_record(self, first_point: int) -> StepRecord:
        arguments = self.arguments.model_dump(mode="json")
        described = self.call.name, arguments, self.call.condition, self.plan.inputs
        return StepRecord(
            self.index, *described, self.step.reports, self.plan.points, first_point, None, None
        )


class Planner:
    def __init__(
        self, outlook: Outlook, records: Sequence[StepRecord] = (), folder: Path = Path()
    ) -> None:
        """`records` are the steps of the run in `folder`."""
        self.outlook, self.records, self._folder = outlook, records, folder
        self._stored: tuple[list[str], Alignment] | None = None
        self.count = 0
        self._plans: dict[tuple[str, str, Outlook], Plan] = {}

    def next(self, call: Call) -> Planned:
        if self.count >= MAX_STEPS:
            raise call.document.error(call.at, f"a run has at most {MAX_STEPS:,} steps")
        with call.document.blame(*call.at):
            step: Step[Any] = registry.load("steps", call.name)
        arguments = call.document.validate(step.Args, call.arguments, call.at)
        record = self.records[self.count] if self.count < len(self.records) else None
        with call.document.blame(*call.at):
            key = call.name, arguments.model_dump_json(), self.outlook
            if key not in self._plans:
                self._plans[key] = step.plan(arguments, self.outlook)
            planned = Planned(self.count, call, step, arguments, self._plans[key], record)
            if record is not None:
                _require_same(planned.new_record(0), record)
        self.outlook = planned.plan.after or self.outlook
        if record is not None and record.state is not None:
            self.align(self._stored_alignment(record.state["calibrations"]))
        self.count += 1
        return planned

    def align(self, alignment: Alignment) -> None:
        """Plan later steps with the calibrations that a finished step really left."""
        if self.outlook.alignment is not alignment:
            self.outlook = replace(self.outlook, alignment=alignment, unmeasured=())

    def _stored_alignment(self, files: list[str]) -> Alignment:
        if self._stored is None or self._stored[0] != files:
            calibrations = load_calibrations(self._folder, files)
            self._stored = files, Alignment(self.outlook.bench, calibrations)
        return self._stored[1]

    def require_all_seen(self) -> None:
        if self.count < len(self.records):
            raise InputError(
                f"the protocol now ends after {self.count} steps, and the run has "
                f"{len(self.records)}. Put the protocol back as it was, or start a new run"
            )


def first_difference(now: Any, then: Any, at: str = "") -> str | None:
    """Names the first place in which two pieces of JSON data differ."""
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        now, then = dict(enumerate(now)), dict(enumerate(then))
    if not (isinstance(now, dict) and isinstance(then, dict)):
        return None if now == then else f"`{at}` was {then!r:.80} and is now {now!r:.80}"
    found = (
        first_difference(now.get(key), then.get(key), f"{at}.{key}".lstrip("."))
        for key in {**then, **now}
    )
    return next(filter(None, found), None)


def _require_same(now: StepRecord, then: StepRecord) -> None:
    changed = [name for name, digest in then.inputs.items() if now.inputs.get(name) != digest]
    was, is_now = (
        {"step": record.name, **record.arguments, "condition": record.condition}
        for record in (then, now)
    )
    cause = first_difference(json.loads(to_json(is_now)), was)
    if cause or changed:
        cause = cause or f"{changed[0]} has changed"
        raise InputError(
            f"step {then.index + 1} is not what the run began with: {cause}. "
            "Put it back as it was, or start a new run"
        )
