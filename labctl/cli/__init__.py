"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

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
    app.command()(_command)


def main() -> None:
    app(prog_name="labctl")
