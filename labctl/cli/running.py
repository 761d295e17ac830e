"""Commands that check, run and find experiments."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

import labctl
from labctl.cli.options import (
    RUNS,
    BenchFile,
    DryRun,
    Emulate,
    Flaws,
    Json,
    Out,
    Settings,
    parse_settings,
    reporting,
)
from labctl.errors import InputError, LabctlError

ProtocolName = Annotated[
    str, typer.Argument(metavar="PROTOCOL", help="A file, or a name from `labctl protocols`.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]


def demo(
    flaws: Flaws = None, settings: Settings = None, out: Out = RUNS, as_json: Json = False
) -> None:
    """Classify handwritten digits on the bundled simulated bench."""
    from labctl.engine.job import DEMO

    run(DEMO, dry_run=True, flaws=flaws, settings=settings, out=out, as_json=as_json)


def check(
    protocol: ProtocolName,
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    settings: Settings = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Find what is wrong with a protocol, and its duration and disk use. Touches no device."""
    from labctl.reports.text import estimate_text

    with reporting(as_json) as outcome:
        estimate = labctl.check(
            protocol,
            bench=bench,
            dry_run=dry_run,
            emulate=emulate,
            flaws=flaws,
            parameters=parse_settings(settings),
            out=out,
        )
        outcome.update(status="ok", **asdict(estimate))
        print(estimate_text(estimate))


def run(
    protocol: ProtocolName,
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    settings: Settings = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Check a protocol and run it."""
    _report_run(
        lambda progress: labctl.run(
            protocol,
            bench=bench,
            dry_run=dry_run,
            emulate=emulate,
            flaws=flaws,
            parameters=parse_settings(settings),
            out=out,
            progress=progress,
        ),
        as_json,
    )


def resume(folder: RunFolder, as_json: Json = False) -> None:
    """Go on with a paused, stopped, failed or killed run from its last stored point."""
    _report_run(lambda progress: labctl.resume(folder, progress=progress), as_json)


def pause(folder: RunFolder) -> None:
    """Block the beam and hold a running run before its next point. `resume` lets it go on."""
    with reporting():
        labctl.open_run(folder).request("pause")


def stop(folder: RunFolder) -> None:
    """End a running run before its next point. It can be resumed."""
    with reporting():
        labctl.open_run(folder).request("stop")


def runs(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder that holds runs.")
    ] = RUNS,
    protocol: Annotated[str | None, typer.Option(help="Only runs of this protocol.")] = None,
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    as_json: Json = False,
) -> None:
    """List runs, oldest first."""
    from labctl.registry import suggest
    from labctl.reports.text import runs_text
    from labctl.store.layout import Status
    from labctl.store.listing import list_runs

    with reporting(as_json) as outcome:
        if status not in (None, *(known := [*get_args(Status), "unreadable"])):
            raise InputError(
                f"no run can have the status {status!r}. {suggest(str(status), known)}"
            )
        found = [
            entry
            for entry in list_runs(folder)
            if protocol in (None, entry["protocol"]) and status in (None, entry["status"])
        ]
        outcome.update(runs=found)
        print(runs_text(found) if found else f"No runs in {folder}.")


def _report_run(start: Callable[[Any], Any], as_json: bool) -> None:
    began = time.perf_counter()
    from labctl.cli.progress_bar import progress_bar
    from labctl.reports.text import findings, run_text

    def describe(folder: Path) -> dict[str, Any]:
        stored = labctl.open_run(folder)
        return {
            "status": stored.status,
            "run": str(stored.folder),
            "simulated": stored.simulated,
            "bench_seconds": stored.bench_seconds,
            "wall_seconds": time.perf_counter() - began,
            "results": stored.results,
            "findings": findings(stored),
        }

    with reporting(as_json) as outcome:
        try:
            with progress_bar() as progress:
                finished = start(progress)
        except (LabctlError, KeyboardInterrupt) as error:
            if folder := getattr(error, "run", None):
                error.add_note(f'What was measured is kept. To go on: labctl resume "{folder}"')
                with suppress(InputError):
                    outcome.update(describe(folder))
            raise
        outcome.update(describe(finished.folder))
        if finished.status == "finished":
            print(run_text(finished, outcome["wall_seconds"]))
        else:
            print("The run goes on in the process that started it.")


COMMANDS: tuple[Callable[..., None], ...] = (demo, check, run, resume, pause, stop, runs)
