"""Runs routines on a rig: acquires, fits, verifies, and puts the result on the shelf."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.belonging import geometry, misfit, other_device
from labctl.alignment.record import Calibration
from labctl.alignment.shelf import Shelf
from labctl.bench.rig import Rig
from labctl.engine.recovery import with_retries
from labctl.errors import MeasurementError
from labctl.files.binary import write_whole
from labctl.reports.chart import Chart, render
from labctl.routines.order import Task, bench_tasks, with_needs
from labctl.routines.routine import Check, Fit
from labctl.routines.standing import Standing, standings, timestamp
from labctl.routines.taker import Taker
from labctl.safety.signals import shielded
from labctl.store.writer import to_json

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """What came of measuring or re-checking one result."""

    name: str
    passed: bool = False
    cause: str = ""
    """Why it did not pass, and what to look at."""
    version: int | None = None
    """None where it could not even be tried."""
    checks: list[dict[str, Any]] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    frames: int = 0
    bench_seconds: float = 0.0
    computing: float = 0.0
    """Wall seconds of fitting."""
    plot: str | None = None
    method: str = ""
    """The routine's probe, camera position and capture range, if it was tried and failed."""


class Calibrator:
    def __init__(
        self,
        rig: Rig,
        tell: Callable[[str], None] = lambda _: None,
        checkpoint: Callable[[], None] = lambda: None,
        on_retry: Callable[[str], None] | None = None,
    ) -> None:
        self.rig, self.shelf = rig, Shelf.of(rig.backend)
        self.tasks = bench_tasks(rig.bench)
        self._tell, self._checkpoint = tell, checkpoint
        self._on_retry = on_retry or (lambda fault: tell(f"trying again after: {fault}"))
        self._failed: set[str] = set()
        self._frames = 0

    def open(self, names: Sequence[str]) -> None:
        """Open the devices of these tasks, so that their serial numbers are known."""
        tasks = [self.tasks[name] for name in names]
        roles = [role for t in tasks for role in t.routine.roles(self.rig.bench, t.target)]
        with_retries(self.rig, lambda: self.rig.open_all(dict.fromkeys(roles)), self._on_retry)

    def standings(self) -> dict[str, Standing]:
        return standings(self.rig.bench, self.shelf, self.tasks, self._serials())

    @contextmanager
    def borrowing(self) -> Iterator[None]:
        """Give the rig back its masks and calibrations, and if all went well its set-up."""
        rig = self.rig
        masks, alignment, setup = rig.masks, rig.alignment, rig.setup
        rig.use_masks(None)
        try:
            yield
        finally:
            rig.align(alignment)
            rig.use_masks(masks)
        rig.arrange(setup)

    def measure(self, name: str) -> Outcome:
        """Keep a new version, which becomes current only if it passes."""
        task, rig = self.tasks[name], self.rig
        basis = self._basis(task)
        have = {result.name: result.version for result in basis if result.name not in self._failed}
        if lacking := [need for need in task.needs if need not in have]:
            self._failed.add(name)
            return Outcome(name, cause=f"not tried, as it needs {lacking[0]!r}")
        version = max(self.shelf.versions(name), default=0) + 1
        began, self._frames = rig.clock.now(), 0
        data, fit, computing, result = None, Fit({}), 0.0, None
        checks: Sequence[Check] = ()
        try:
            data = self._stage(task, basis, task.routine.acquire, f"{version} acquiring")
            self._tell(f"{name}: fitting")
            started = time.perf_counter()
            fit = task.routine.fit(data, rig.alignment, task.target)
            computing = time.perf_counter() - started
            if unusable := [key for key, fact in fit.facts.items() if not np.isfinite(fact).all()]:
                raise MeasurementError(f"the fit gave no finite `{unusable[0]}`")
            result = self._record(task, fit, have)
            checks = self._stage(
                task, [*basis, result], task.routine.verify, f"{version} verifying"
            )
            cause = _cause(checks)
        except MeasurementError as error:
            cause = str(error)
        outcome = replace(
            self._outcome(name, version, cause, checks, began),
            figures=json.loads(to_json(fit.figures), parse_constant=lambda _: None),
            computing=computing,
        )
        summary = {k: v for k, v in asdict(outcome).items() if k not in _NOT_SUMMARY}
        kept = result or self._record(task, Fit({}), have)
        self.shelf.add(replace(kept, passed=outcome.passed, summary=summary))
        if not outcome.passed:
            self._failed.add(name)
        return outcome if result is None else self._plotted(task, data, fit, outcome)

    def recheck(self, name: str) -> Outcome:
        """Test the current version on fresh frames. It stays current, but is stale if it fails."""
        task, standing = self.tasks[name], self.standings()[name]
        if standing.verdict not in ("fresh", "stale") or standing.version is None:
            detail = standing.reason if standing.verdict == "foreign" else "has no current version"
            return Outcome(name, cause=f"{detail}. Run `labctl calibrate`")
        results = [*self._basis(task), self.shelf.load(name, standing.version)]
        began, self._frames = self.rig.clock.now(), 0
        checks: Sequence[Check] = ()
        try:
            checks = self._stage(task, results, task.routine.verify, f"{standing.version} checking")
            cause = _cause(checks)
        except MeasurementError as error:
            cause = str(error)
        outcome = self._outcome(name, standing.version, cause, checks, began)
        self.shelf.note_check(name, standing.version, {"time": timestamp(), **asdict(outcome)})
        return replace(outcome, plot=standing.plot)

    def _basis(self, task: Task) -> list[Calibration]:
        """The current results that a task works with."""
        wanted = {*with_needs(self.tasks, task.needs), *task.helped_by}
        return [
            self.shelf.load(result.name, result.version)
            for result in self.shelf.current(with_facts=False)
            if result.name in wanted
            and not (misfit(result, self.rig.bench) or other_device(result, self._serials()))
        ]

    def _stage(
        self, task: Task, results: Sequence[Calibration], work: Callable[[Taker, str], T], key: str
    ) -> T:
        """Work with light. After a transient fault it starts again."""
        rig = self.rig
        self._tell(f"{task.name}: {key.split()[-1]}")
        rig.arrange(task.routine.setup(rig.bench, task.target))
        rig.align(Alignment(rig.bench, results))

        def attempt() -> T:
            taker = Taker(rig, f"{task.name} {key}", self._checkpoint, rig.backend.request.seed)
            try:
                return work(taker, task.target)
            finally:
                self._frames += taker.frames
                with shielded():
                    rig.beam.block()

        return with_retries(rig, attempt, self._on_retry)

    def _record(self, task: Task, fit: Fit, versions: dict[str, int]) -> Calibration:
        bench, serials, routine = self.rig.bench, self._serials(), task.routine
        roles, setup = routine.roles(bench, task.target), routine.setup(bench, task.target)
        whole_path = all(e.device in roles for e in bench.path(setup) if e.device)
        return Calibration(
            task.name,
            bench.name,
            self.shelf.flaws,
            bench.wavelength,
            {role: serials.get(role, "") for role in roles},
            timestamp(),
            passed=False,
            facts=fit.facts,
            geometry=geometry(bench, roles, [setup] * whole_path),
            built_on={need: versions[need] for need in task.needs},
        )

    def _outcome(
        self, name: str, version: int, cause: str, checks: Sequence[Check], began: float
    ) -> Outcome:
        listed = [
            {
                "what": check.what,
                "value": float(check.value) if math.isfinite(check.value) else None,
                "limit": float(check.limit),
                "unit": check.unit,
                "passed": check.passed,
            }
            for check in checks
        ]
        seconds = self.rig.clock.now() - began
        method = self.tasks[name].routine.method() if cause else ""
        return Outcome(
            name, not cause, cause, version, listed, {}, self._frames, seconds, method=method
        )

    def _plotted(self, task: Task, data: Any, fit: Fit, outcome: Outcome) -> Outcome:
        assert outcome.version is not None
        path = self.shelf.plot(task.name, outcome.version)
        verdict = "passed" if outcome.passed else "FAILED"
        title = f"{task.name}, version {outcome.version}: {verdict}"
        chart = Chart(task.name, title, lambda f: task.routine.plot(f, data, fit), size=(10, 3.8))
        write_whole(path, render(chart, "png", simulated=self.rig.simulated, titled=True))
        return replace(outcome, plot=str(path))

    def _serials(self) -> dict[str, str]:
        return {role: d.identity.get("serial", "") for role, d in self.rig.devices.items()}


_NOT_SUMMARY = ("name", "passed", "version", "plot", "method")


def _cause(checks: Sequence[Check]) -> str:
    if not checks:
        return "the routine checked nothing"
    return " ".join(f"{check}. {check.advice}".strip() for check in checks if not check.passed)
