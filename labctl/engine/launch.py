"""Starts a job as a new run, or takes a stored run up again."""

import json
import logging
import platform
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from labctl.alignment.alignment import Alignment
from labctl.bench.rig import claim
from labctl.engine.check import check_job
from labctl.engine.job import Job, load_backend, load_protocol, resolve_parameters
from labctl.engine.operator import answer_by_itself
from labctl.engine.planner import first_difference
from labctl.engine.protocol_file import YamlProtocol
from labctl.engine.runner import Listener, Runner
from labctl.engine.state import calibration_files, load_calibrations
from labctl.errors import InputError
from labctl.reports.summary import draw_summary
from labctl.store import requests
from labctl.store.run import Run
from labctl.store.writer import RunWriter, create_run, to_json

_PACKAGES = ("labctl", "numpy", "scipy", "torch", "pyvisa", "pyglet", "hidapi", "pypylon")
_MAY_CHANGE = ("address", "screen", "timeout", "sdk")
"""Keys of a device that plugging it in again may change. Its serial number is checked instead."""


def start(job: Job, out: Path, listener: Listener | None) -> Run:
    estimate = check_job(job, out, download=True)
    files = calibration_files(job.alignment.calibrations)
    manifest = _manifest(job, list(files))
    files[f"protocol{job.protocol.path.suffix}"] = job.protocol.path.read_bytes()
    files["bench.yaml"] = Path(job.backend.bench.file).read_bytes()
    with (
        claim(job.backend, job.alignment, answer_by_itself) as rig,
        closing(create_run(out, job.protocol.path.stem, manifest, files)) as writer,
        _naming(writer.folder),
    ):
        for warning in estimate.warnings:
            logging.getLogger("labctl").warning(warning)
            writer.event(0.0, None, "warning", warning)
        Runner(job, rig, writer, estimate, listener).play()
    return _summarised(Run(writer.folder))


def resume(run: Run, listener: Listener | None) -> Run:
    if (status := run.status) == "paused":
        requests.withdraw(run.folder, "pause")
    if status in ("paused", "finished"):
        return run
    with closing(RunWriter(run.folder)) as writer, _naming(run.folder):
        job = _job_of(run)
        estimate = check_job(
            job, run.folder, download=True, records=run.steps, stored=writer.points
        )
        with claim(job.backend, job.alignment, answer_by_itself) as rig:
            writer.event(run.bench_seconds, None, "resume", f"with {_versions()}")
            _keep_edited_script(job, writer)
            Runner(job, rig, writer, estimate, listener).play()
    return _summarised(run)


def _summarised(run: Run) -> Run:
    # The picture can be drawn again from the run, so a full disk must not fail a finished one.
    with suppress(OSError):
        draw_summary(run)
    return run


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """Whatever ends a run says which run that was."""
    try:
        yield
    except BaseException as error:
        error.run = folder  # type: ignore[attr-defined]
        raise


def _manifest(job: Job, calibrations: list[str]) -> dict[str, Any]:
    protocol, backend = job.protocol, job.backend
    return {
        "protocol": protocol.path.stem,
        "description": protocol.description,
        "protocol_file": None if job.shipped else str(protocol.path.resolve()),
        "steps": _written_steps(job),
        "settings": dict(job.settings),
        "parameters": job.parameters,
        "folder": str(Path.cwd()),
        "started": datetime.now().astimezone().isoformat(timespec="seconds"),
        "level": backend.level,
        "flaws": backend.request.flaws,
        "simulation": backend.describe() or None,
        "bench_file": str(Path(backend.bench.file).resolve()),
        "bench": backend.bench.dump(),
        "calibrations": calibrations,
        "versions": _versions(),
    }


def _written_steps(job: Job) -> Any:
    return job.protocol.document.data["steps"] if isinstance(job.protocol, YamlProtocol) else None


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "system": sys.platform}
    for name in _PACKAGES:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found


def _job_of(run: Run) -> Job:
    """The job from the files that it was started with, if they still say the same."""
    manifest = run.manifest
    protocol, shipped = load_protocol(manifest["protocol_file"] or manifest["protocol"])
    parameters = resolve_parameters(protocol, manifest["settings"], Path(manifest["folder"]))
    backend = load_backend(
        Path(manifest["bench_file"]),
        manifest["level"],
        manifest["flaws"],
        seed=parameters["seed"],
        start=run.bench_seconds,
        faults=False,
    )
    alignment = Alignment(backend.bench, load_calibrations(run.folder, manifest["calibrations"]))
    job = Job(protocol, shipped, manifest["settings"], parameters, backend, alignment)
    now = json.loads(to_json(_manifest(job, [])))
    for file, keys in (
        (protocol.path, ("parameters", "steps")),
        (backend.bench.file, ("bench", "simulation")),
    ):
        if cause := first_difference(_fixed_part(now, keys), _fixed_part(manifest, keys)):
            raise InputError(
                f"{file} has changed since the run began: {cause}. The run folder has a copy of "
                "the original. Put it back as it was, or start a new run"
            )
    return job


def _fixed_part(manifest: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    part = {key: manifest[key] for key in keys}
    if "bench" in part:
        devices = {
            role: {key: value for key, value in entry.items() if key not in _MAY_CHANGE}
            for role, entry in part["bench"]["devices"].items()
        }
        part["bench"] = part["bench"] | {"devices": devices}
    return part


def _keep_edited_script(job: Job, writer: RunWriter) -> None:
    """A script may be mended between sittings, as long as its finished steps stay the same."""
    path = job.protocol.path
    content, kept = path.read_bytes(), list(writer.folder.glob(f"protocol*{path.suffix}"))
    if all(copy.read_bytes() != content for copy in kept):
        writer.keep_file(f"protocol-{len(kept) + 1}{path.suffix}", content)
