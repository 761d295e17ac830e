"""Turns what a page asks for into a command line. Nothing else of a request reaches one."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl.bench.backend import Level
from labctl.cli.options import parse_settings
from labctl.console.place import Place
from labctl.engine.check import Estimate
from labctl.errors import InputError
from labctl.reports.text import estimate_text

_TIMEOUT = 300.0


@dataclass(frozen=True)
class Order:
    title: str
    level: Level
    arguments: tuple[str, ...]
    protocol: str
    """As a run's manifest names it."""
    resumes: Path | None = None


def command(verb: str, *arguments: str) -> list[str]:
    # -P keeps modules in the working folder from standing in for labctl's.
    return [sys.executable, "-P", "-m", "labctl", verb, "--json", *arguments]


def protocol_path(place: Place, name: str) -> Path:
    if (path := place.protocols().get(name)) is None:
        raise InputError(f"{name!r} is not a protocol in the working folder, nor a shipped one")
    return path


def order_run(place: Place, name: str, values: dict[str, str], dry_run: bool) -> Order:
    path = protocol_path(place, name)
    shipped = path != place.folder / name
    settings = [f"{key}={text}" for key, text in values.items()]
    for key, value in parse_settings(settings).items():
        place.require_values(value, key, *([] if shipped else [path.parent]))
    level: Level = "dry-run" if dry_run else place.level
    arguments = [f"--out={place.runs}", *(f"--set={setting}" for setting in settings)]
    if level != "real":
        arguments.append(f"--{level}")
    if place.flaws is not None:
        arguments.append(f"--flaws={place.flaws}")
    # A dry run at a real bench is meant to try that bench, and not the protocol's shipped one.
    if place.named_bench or (shipped and place.level == "real"):
        arguments.append(f"--bench={place.bench_file}")
    return Order(", ".join([name, *settings]), level, (*arguments, "--", name), path.stem)


def order_resume(place: Place, name: str) -> Order:
    run = place.run(name)
    manifest = run.manifest
    if manifest["level"] not in (place.level, "dry-run"):
        raise InputError(f"{name} was not run at this console's level. Use `labctl resume`")
    if manifest["protocol_file"]:
        place.require(Path(manifest["protocol_file"]), f"the protocol of {name}")
    arguments = "--", str(run.folder)
    return Order(f"resume {name}", manifest["level"], arguments, manifest["protocol"], run.folder)


def check(place: Place, order: Order) -> str:
    return estimate_text(Estimate(**ask_labctl(place, "check", *order.arguments)))


def ask_labctl(place: Place, verb: str, *arguments: str) -> dict[str, Any]:
    """In a process of its own, so that loading data and drawing never hold up the beam's thread."""
    try:
        done = subprocess.run(
            command(verb, *arguments),
            cwd=place.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"this takes too long. Use `labctl {verb}` in a terminal") from None
    outcome = read_outcome(done.stdout, done.stderr)
    if outcome.pop("status") != "ok":
        raise InputError(outcome["error"])
    return outcome


def read_outcome(printed: bytes, said: bytes) -> dict[str, Any]:
    """What `--json` printed, or failing that the process's last words."""
    try:
        return dict(json.loads(printed))
    except ValueError:
        last = said.decode("utf-8", "replace").strip()[-1000:]
        return {"status": "failed", "error": last or "its process ended without a word"}
