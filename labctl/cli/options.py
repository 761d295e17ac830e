"""Options that several commands share, and how every command reports."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from labctl.errors import InputError, LabctlError

BenchFile = Annotated[
    Path | None,
    typer.Option("--bench", metavar="FILE", help="The bench file. [default: bench.yaml]"),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Simulated devices on a virtual clock.")]
Emulate = Annotated[bool, typer.Option("--emulate", help="The real drivers, on emulators.")]
Flaws = Annotated[
    int | None, typer.Option("--flaws", metavar="SEED", help="Give the simulated bench flaws.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter.")
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder that holds runs.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
RUNS = Path("runs")


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """Values are read as in a protocol file. `a.b=1` sets the key `b` inside `a`."""
    from labctl.files import yaml

    parsed: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals and text):
            raise InputError(f"--set {setting}: write NAME=VALUE")
        *parents, key = name.split(".")
        target = parsed
        for parent in parents:
            target = target.setdefault(parent, {}) if isinstance(target, dict) else target
        if not isinstance(target, dict) or key in target:
            raise InputError(f"--set {setting}: {name!r} is set twice")
        structured = text[0] in "[{'\""
        target[key] = (
            yaml.parse(text.encode(), f"--set {name}")[0] if structured else yaml.scalar(text)
        )
    return parsed


def say(text: str) -> None:
    """For people, on standard error, so that it never mixes with a result."""
    print(text, file=sys.stderr, flush=True)


@contextmanager
def reporting(as_json: bool = False) -> Iterator[dict[str, Any]]:
    """Turns failures into a message and an exit code. With `--json`, prints the yielded object."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    outcome: dict[str, Any] = {}
    code = 0
    try:
        with redirect_stdout(sys.stderr) if as_json else nullcontext():
            yield outcome
    except (LabctlError, KeyboardInterrupt) as error:
        code = getattr(error, "exit_code", 130)
        outcome.setdefault(
            "status", "stopped" if code == 130 else "refused" if code == 2 else "failed"
        )
        outcome["error"] = str(error) or "interrupted"
        with suppress(OSError):  # The terminal may be gone.
            say(f"labctl: {outcome['error']}")
            for note in getattr(error, "__notes__", ()):
                say(note)
    if as_json:
        print(json.dumps(outcome))
    if code:
        raise typer.Exit(code)
