"""The command that serves the operator's console."""

import webbrowser
from collections.abc import Callable
from typing import Annotated

import typer

from labctl.cli.options import RUNS, BenchFile, DryRun, Emulate, Flaws, Out, reporting, say


def console(
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    out: Out = RUNS,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    browse: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve a page on this computer for aligning, running and watching. Ctrl-C ends it."""
    from labctl.console.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        say("Open that address, and keep it to yourself: it controls the beam.")
        say("Ctrl-C ends the console. A run that has started goes on.")
        if browse:
            webbrowser.open(address)

    with reporting():
        serve(
            announce, bench=bench, dry_run=dry_run, emulate=emulate, flaws=flaws, out=out, port=port
        )


COMMANDS: tuple[Callable[..., None], ...] = (console,)
