"""How each calibration of a bench stands, and which ones are due. Touches no device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from labctl.alignment.belonging import misfit, other_device
from labctl.alignment.record import Calibration
from labctl.alignment.shelf import Shelf
from labctl.bench.config import Bench
from labctl.routines.order import Task, Tasks, matching, with_needs
from labctl.routines.routine import DAY

Verdict = Literal["fresh", "stale", "foreign", "failed", "missing"]


@dataclass(frozen=True)
class Standing:
    name: str
    verdict: Verdict
    """`foreign` results are refused by runs. `failed` and `missing` have no current version."""
    reason: str = ""
    version: int | None = None
    """The current version, or where there is none the latest."""
    age: float | None = None
    """Seconds since it was measured."""
    plot: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    versions: tuple[int, ...] = ()
    """All that are kept."""


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def standings(
    bench: Bench, shelf: Shelf, tasks: Tasks, serials: Mapping[str, str] | None = None
) -> dict[str, Standing]:
    """For every task, and every other current result. `serials` are those of open devices."""
    current = {c.name: c for c in shelf.current(with_facts=False)}
    found: dict[str, Standing] = {}
    for name in dict.fromkeys([*tasks, *current]):
        versions = tuple(shelf.versions(name))
        if not versions:
            found[name] = Standing(name, "missing")
            continue
        latest = shelf.load(name, versions[-1], with_facts=False)
        shown = current.get(name, latest)
        failure = "" if latest.passed else str(latest.summary.get("cause", ""))
        verdict: Verdict
        if name not in current:
            verdict, reason = ("missing", "set aside") if latest.passed else ("failed", failure)
        elif reason := misfit(shown, bench) or other_device(shown, serials or {}) or "":
            verdict = "foreign"
        else:
            reason = _staleness(shown, shelf, tasks[name], current, found) if name in tasks else ""
            verdict = "stale" if reason else "fresh"
        if name in current and failure:
            reason = "; ".join(
                filter(None, (reason, f"version {latest.version} failed: {failure}"))
            )
        plot = shelf.plot(name, shown.version)
        picture = str(plot) if plot.exists() else None
        age = _age(shown.created)
        found[name] = Standing(
            name, verdict, reason, shown.version, age, picture, shown.summary, versions
        )
    return found


def due(
    tasks: Tasks, found: Mapping[str, Standing], wanted: Sequence[str], *, force: bool = False
) -> list[str]:
    """What must be measured, in order, for the wanted routines to be fresh."""
    named = matching(tasks, wanted)
    chosen: list[str] = []
    for name in with_needs(tasks, named, helpers=True):
        renewed = any(need in chosen for need in tasks[name].needs)
        if renewed or found[name].verdict != "fresh" or (force and name in named):
            chosen.append(name)
    return chosen


def _staleness(
    result: Calibration,
    shelf: Shelf,
    task: Task,
    current: Mapping[str, Calibration],
    found: Mapping[str, Standing],
) -> str:
    for need in task.needs:
        if need not in current or result.built_on.get(need) != current[need].version:
            return f"{need!r} has changed since"
        if found[need].verdict != "fresh":
            return f"{need!r} is {found[need].verdict}"
    check = shelf.last_check(result.name, result.version)
    if check is not None and not check["passed"]:
        return f"its last check failed: {check['cause']}"
    if _age(check["time"] if check else result.created) > task.routine.fresh_for:
        return f"not measured or checked for over {task.routine.fresh_for / DAY:g} days"
    return ""


def _age(time: str) -> float:
    return datetime.now().timestamp() - datetime.fromisoformat(time).timestamp()
