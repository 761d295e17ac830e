"""The step that brings calibrations up to date, and applies them to the rest of the run."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from labctl.alignment.alignment import Alignment
from labctl.alignment.record import Calibration
from labctl.alignment.shelf import Shelf
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError, MeasurementError
from labctl.files.model import Model
from labctl.routines.calibrator import Calibrator
from labctl.routines.order import Tasks, bench_tasks, matching, with_needs
from labctl.routines.standing import Standing, due, standings


class Calibrate(Model):
    """Measures the calibrations that are missing or stale. Later steps use the results."""

    routine: str | tuple[str, ...] = "all"
    """A routine, a list of them, or `all`. What they need is measured too."""
    only: bool = False
    """Later steps use just these results and what they need, and nominal values for the rest."""
    force: bool = False
    """Measure the named routines even if their results are fresh."""

    @property
    def wanted(self) -> list[str]:
        names = [self.routine] if isinstance(self.routine, str) else list(self.routine)
        if not names:
            raise InputError("name at least one `routine`, or `all`")
        return [] if names == ["all"] else names


def _required(args: Calibrate, tasks: Tasks) -> list[str]:
    return with_needs(tasks, matching(tasks, args.wanted))


def _applied(
    args: Calibrate, tasks: Tasks, shelf: Shelf, without: Sequence[str] = ()
) -> list[Calibration]:
    required = _required(args, tasks)
    return [
        shelf.load(result.name, result.version)
        for result in shelf.current(with_facts=False)
        if (result.name in required or not args.only) and result.name not in without
    ]


def _plan(args: Calibrate, outlook: Outlook) -> Plan:
    bench, shelf = outlook.bench, outlook.shelf
    assert shelf is not None
    tasks = bench_tasks(bench)
    found = standings(bench, shelf, tasks) | {n: Standing(n, "fresh") for n in outlook.unmeasured}
    coming = [tasks[name] for name in due(tasks, found, args.wanted, force=args.force)]
    costs = [task.routine.cost(bench, task.target) for task in coming]
    names = [task.name for task in coming]
    unmeasured = tuple(dict.fromkeys([*outlook.unmeasured, *names]))
    notes = []
    if coming:
        notes.append(
            f"Calibrates {', '.join(names)} in about {sum(cost.frames for cost in costs)} frames. "
            "Later steps are checked again with the results, once those are known"
        )
    if any(task.routine.setup(bench, task.target) != outlook.setup for task in coming):
        notes.append("The operator must be there to answer a prompt")
    alignment = Alignment(bench, _applied(args, tasks, shelf, without=unmeasured))
    return Plan(
        roles=tuple(role for task in coming for role in task.routine.roles(bench, task.target)),
        seconds=sum(cost.seconds for cost in costs),
        computing=sum(cost.computing for cost in costs),
        notes=tuple(notes),
        after=replace(outlook, alignment=alignment, unmeasured=unmeasured),
    )


def _run(args: Calibrate, session: Session) -> Result:
    calibrator = Calibrator(
        session.rig, session.tell, session.checkpoint, partial(session.event, "retry")
    )
    tasks = calibrator.tasks
    required = _required(args, tasks)
    calibrator.open(with_needs(tasks, required, helpers=True))
    coming = session.remember(
        "what is due", lambda: due(tasks, calibrator.standings(), args.wanted, force=args.force)
    )

    def measure(name: str) -> dict[str, Any]:
        outcome = calibrator.measure(name)
        session.event("calibration", f"{name}: {outcome.cause or 'passed'}")
        if name in required and not outcome.passed:
            raise MeasurementError(f"the calibration {name!r} failed: {outcome.cause}")
        return asdict(outcome)

    with calibrator.borrowing():
        outcomes = [session.remember(name, partial(measure, name)) for name in coming]
    applied = _applied(args, tasks, calibrator.shelf)
    session.use_calibrations(applied)
    return {
        "measured": outcomes,
        "frames": sum(outcome["frames"] for outcome in outcomes),
        "applied": {result.name: result.version for result in applied},
    }


calibrate = Step(Calibrate, _plan, _run)
