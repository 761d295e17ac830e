"""The command that measures, checks, lists and rolls back calibrations."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import labctl
from labctl.cli.options import BenchFile, DryRun, Emulate, Flaws, Json, reporting, say
from labctl.errors import InputError, MeasurementError

if TYPE_CHECKING:
    from labctl.routines.api import Report

Routines = Annotated[
    list[str] | None,
    typer.Argument(metavar="ROUTINE", help="Routines, or results such as 'settling fourier'."),
]


def calibrate(
    routines: Routines = None,
    force: Annotated[bool, typer.Option("--force", help="Measure even what is fresh.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check on fresh frames, and replace nothing.")
    ] = False,
    listing: Annotated[
        bool, typer.Option("--list", help="Show verdicts, versions, ages and plots.")
    ] = False,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Go back to the version before.")
    ] = False,
    to: Annotated[
        int | None,
        typer.Option(
            metavar="VERSION", min=0, help="For --rollback. 0 is the bench file's values."
        ),
    ] = None,
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    as_json: Json = False,
) -> None:
    """Measure the calibrations that are missing or stale, in the order that they need."""
    from labctl.routines.text import standings_text

    names = routines or []
    where: dict[str, Any] = {"bench": bench, "dry_run": dry_run, "emulate": emulate, "flaws": flaws}
    with reporting(as_json) as outcome:
        if force + verify + listing + rollback > 1:
            raise InputError("choose one of --force, --verify, --list and --rollback")
        if to is not None and not rollback:
            raise InputError("--to goes with --rollback")
        if listing:
            found = labctl.calibrations(names, **where)
            outcome.update(status="ok", simulated=dry_run or emulate)
            outcome.update(calibrations=[asdict(standing) for standing in found])
            print(standings_text(found, simulated=dry_run or emulate))
        elif rollback:
            chosen = labctl.roll_back(names, version=to, **where)
            outcome.update(status="ok", current=chosen)
            for name, version in chosen.items():
                print(f"{name}: now " + (f"version {version}" if version else "nominal"))
        else:
            began = time.perf_counter()
            try:
                report = labctl.calibrate(names, force=force, verify=verify, progress=say, **where)
            except MeasurementError as error:
                if hasattr(error, "report"):
                    _show(error.report, outcome, began)
                raise
            outcome.update(status="finished")
            _show(report, outcome, began)


def _show(report: "Report", outcome: dict[str, Any], began: float) -> None:
    from labctl.routines.text import report_text

    wall = time.perf_counter() - began
    outcome.update(
        simulated=report.simulated,
        frames=report.frames,
        bench_seconds=report.bench_seconds,
        wall_seconds=wall,
        results=[asdict(result) for result in report.outcomes],
    )
    print(report_text(report, wall))


COMMANDS: tuple[Callable[..., None], ...] = (calibrate,)
