"""Commands that work on stored runs, without a bench."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import labctl
from labctl.cli.options import Json, reporting
from labctl.cli.running import RunFolder

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN", help="A run's folder, or several to compare.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="An .html file, or a folder. [default: in the run]"),
    ] = None,
    figures: Annotated[
        str | None, typer.Option(metavar="pdf|svg|png", help="Also write each figure as a file.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write one HTML file with the figures of a run, finished or not."""
    with reporting(as_json) as outcome:
        files = labctl.report(folders, out, figures=figures, overwrite=overwrite)
        outcome.update(status="ok", report=str(files[0]), files=list(map(str, files)))
        print(*files, sep="\n")


def export(
    folder: RunFolder,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="hdf5|csv|tiff", help="May be repeated. [default: all]"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder, or one file. [default: RUN/export]"),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a run as HDF5, as CSV tables and as a TIFF stack for ImageJ."""
    with reporting(as_json) as outcome:
        files = labctl.export(folder, out, formats=formats, overwrite=overwrite)
        outcome.update(status="ok", files=list(map(str, files)))
        print(*files, sep="\n")


def rescore(
    folder: RunFolder,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV table. [default: the run's own]")
    ] = None,
    scale: Annotated[float, typer.Option(help="Make each region this many times as wide.")] = 1.0,
    shift: Annotated[
        tuple[str, str], typer.Option(metavar="X Y", help="Move them all, such as 20um -10um.")
    ] = ("0mm", "0mm"),
    as_json: Json = False,
) -> None:
    """Score a run's stored frames again with other regions. The run stays as it is."""
    from labctl.reports.text import rescored_text

    with reporting(as_json) as outcome:
        run = labctl.open_run(folder)
        results = labctl.rescore(run, regions, scale=scale, shift=shift)
        outcome.update(status="ok", run=str(run.folder), simulated=run.simulated, results=results)
        print(rescored_text(run, results))


COMMANDS: tuple[Callable[..., None], ...] = (report, export, rescore)
