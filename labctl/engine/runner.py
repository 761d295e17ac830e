"""Plays a protocol on a rig, storing as it goes. A resumed run is played from the top too."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from labctl.bench.rig import Rig
from labctl.devices import Device
from labctl.engine.calls import Call
from labctl.engine.check import Estimate
from labctl.engine.job import Job
from labctl.engine.operator import ask_through_run
from labctl.engine.planner import Planned, Planner
from labctl.engine.progress import Progress, Tracker
from labctl.engine.recovery import driver_retries, with_retries
from labctl.engine.session import Session, Sitting
from labctl.engine.state import Settings
from labctl.errors import InputError, LabctlError, StorageError
from labctl.safety.signals import shielded
from labctl.store import requests
from labctl.store.layout import Status
from labctl.store.run import Run
from labctl.store.writer import RunWriter

T = TypeVar("T")
Listener = Callable[[Progress], None]


class Runner:
    def __init__(
        self, job: Job, rig: Rig, writer: RunWriter, estimate: Estimate, listener: Listener | None
    ) -> None:
        self.job, self.rig, self.writer, self.estimate = job, rig, writer, estimate
        self.run = Run(writer.folder)
        records = self.run.steps
        self.planner = Planner(job.outlook(download=True), records, writer.folder)
        self.tracker = Tracker(estimate, writer, listener, real_time=job.backend.guarded)
        self.settings = Settings(rig, writer, self.run.manifest["calibrations"])
        self._to_restore = next((r.state for r in reversed(records) if r.state is not None), None)
        self._identities = self.run.fact("devices", {})
        self._passed = self.run.bench_seconds
        self._sitting: Sitting | None = None
        self._step: int | None = None
        self._failure: BaseException | None = None

    def play(self) -> None:
        """Returns or raises with the beam blocked and the run's status true."""
        requests.clear_requests(self.writer.folder)
        self.rig.on_open, self.rig.answer = self._admit, self._answer
        if not self.job.backend.guarded:
            self.rig.beam.on_change = self._publish_beam
        try:
            self.writer.set_status("running")
            with driver_retries(partial(self._event, "retry")):
                try:
                    self._open()
                    self.job.protocol.play(self.job.parameters, self._execute)
                    if self._failure is not None:
                        raise self._failure
                finally:
                    self.rig.close()
        except BaseException as error:
            stopped = isinstance(error, KeyboardInterrupt)
            cause = (
                str(error) if isinstance(error, LabctlError | KeyboardInterrupt) else repr(error)
            )
            with suppress(StorageError):
                self._end("stopped" if stopped else "failed", cause)
            raise
        self._end("finished", "")

    def _open(self) -> None:
        self._retry(self.rig.start)
        self._retry(lambda: self.rig.open_all(self.estimate.roles))
        origin = self.rig.clock.now() - self._passed
        seed = self.job.parameters["seed"]
        self._sitting = Sitting(self.rig, self.writer, self.run, self.settings, seed, origin)

    def _execute(self, call: Call) -> Mapping[str, Any]:
        # A script that catches a step's error must not go on as if the step had been done.
        if self._failure is not None:
            raise self._failure
        try:
            planned = self.planner.next(call)
            if planned.record is not None and planned.record.result is not None:
                return planned.record.result
            return self._do(planned)
        except BaseException as error:
            self._failure = error
            raise

    def _do(self, planned: Planned) -> Mapping[str, Any]:
        assert self._sitting is not None
        rig, self._step = self.rig, planned.index
        if (state := self._to_restore) is not None:
            self._retry(lambda: self.settings.restore(state))
            self._to_restore = None
        record = planned.record or planned.new_record(self.writer.points)
        if planned.record is None:
            self.writer.begin_step(record)
        session = Session(
            self._sitting,
            planned.index,
            record.first_point,
            lambda activity: self.tracker.update(planned, activity),
            fresh=planned.record is None,
        )

        def work() -> dict[str, Any]:
            session.begin("starting")
            self.settings.restore_power()
            with planned.call.document.blame(*planned.call.at):
                result = planned.step.run(planned.arguments, session) or {}
            if rig.beam.is_open:
                rig.beam.block()
            return result

        result = self._retry(work, lambda: session.progress)
        self.writer.fact("clock", self._now())
        self.writer.finish_step(planned.index, result, self.settings.snapshot())
        self.planner.align(rig.alignment)
        return result

    def _retry(self, work: Callable[[], T], progress: Callable[[], int] = int) -> T:
        return with_retries(self.rig, work, partial(self._event, "retry"), progress)

    def _answer(self, prompt: str) -> str:
        answer = "" if self.rig.simulated else ask_through_run(self.writer.folder, prompt)
        self._event("prompt", f"{prompt}: {answer}" if answer else prompt)
        return answer

    def _admit(self, device: Device) -> None:
        before = self._identities.setdefault(device.role, device.identity)
        if before.get("serial") != device.identity.get("serial"):
            raise InputError(
                f"the run began with the serial number {before.get('serial')} as {device.role!r}, "
                f"and this one is {device.identity.get('serial')}. Start a new run"
            )
        self.writer.fact("devices", self._identities)

    def _publish_beam(self, may_pass: bool) -> None:
        """A bench without a guardian has nobody else whom the console could ask."""
        with suppress(StorageError):
            self.writer.fact("beam", "open" if may_pass else "blocked")

    def _now(self) -> float:
        return self._sitting.now() if self._sitting else self._passed

    def _event(self, kind: str, text: str) -> None:
        self.writer.event(self._now(), self._step, kind, text)

    def _end(self, status: Status, message: str) -> None:
        with shielded():
            self.writer.set_status(status, message)
            if status != "finished":
                self._event(status, message)
