"""Commands that work on stored runs, without a bench."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import labctl
from labctl.cli.options import Json, reporting

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A run's folder, or several to compare.")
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


COMMANDS: tuple[Callable[..., None], ...] = (report,)
