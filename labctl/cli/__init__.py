"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import atexit
import gc
from typing import Annotated

import typer

from labctl.cli import bench, calibrating, console, results, running, setting_up

app = typer.Typer(
    help="Runs optical neural network benches: real, emulated or simulated.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    *running.COMMANDS,
    *results.COMMANDS,
    *setting_up.COMMANDS,
    *bench.COMMANDS,
    *calibrating.COMMANDS,
    *console.COMMANDS,
):
    # Left to itself, the list of commands cuts each summary short.
    app.command(short_help=(_command.__doc__ or "").partition(". ")[0].rstrip("."))(_command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"labctl {version('labctl')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Everything is closed by then, and a last collection would add a tenth to a short command.
    atexit.register(gc.freeze)
    app(prog_name="labctl")
