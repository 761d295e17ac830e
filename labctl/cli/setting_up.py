"""Commands that make the files for an experiment."""

import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import labctl
from labctl.cli.options import BenchFile, Json, Settings, parse_settings, reporting
from labctl.errors import InputError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make.")],
    protocol: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Copy this shipped protocol, to change it."),
    ] = None,
) -> None:
    """Make a working folder with a bench file, protocols and schemas for editors."""
    with reporting():
        for path in labctl.init(folder, protocol):
            print(path)
        place = f'"{folder}"' if " " in str(folder) else folder
        print(f"Try it: cd {place}, then labctl run {protocol or 'classify'}.yaml --dry-run")


def protocols(as_json: Json = False) -> None:
    """List the shipped protocols and their parameters. `init --protocol` copies one."""
    from labctl.engine.job import load_protocol
    from labctl.engine.library import shipped_protocols

    with reporting(as_json) as outcome:
        listed = outcome.setdefault("protocols", {})
        for name, path in shipped_protocols().items():
            protocol, _ = load_protocol(path)
            description, parameters = protocol.description.strip(), protocol.parameters
            listed[name] = {"description": description, "parameters": parameters}
            print(name)
            for text in (description, f"Parameters: {', '.join(parameters)}"):
                print(textwrap.indent(textwrap.fill(text, 76), "    "))


def train(
    bench: BenchFile = None,
    settings: Settings = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The mask file to write.")] = Path(
        "masks.npz"
    ),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    as_json: Json = False,
) -> None:
    """Train masks for a bench. --set takes the keys of a recipe, such as incoherence=0.49."""

    def progress(done: int, steps: int) -> None:
        if sys.stderr.isatty() and (done % 10 == 0 or done == steps):
            print(f"\rtraining: {done / steps:.0%}", end="\n" * (done == steps), file=sys.stderr)

    with reporting(as_json) as outcome:
        if out.suffix.lower() != ".npz":
            raise InputError(f"{out}: a mask file's name ends in .npz")
        if out.exists() and not overwrite:
            raise InputError(f"{out} exists. Name another file with --out, or add --overwrite")
        masks = labctl.train(parse_settings(settings), bench=bench, progress=progress)
        labctl.save_masks(masks, out)
        outcome.update(status="finished", masks=str(out.resolve()), training=masks.info.training)
        if scores := masks.info.training.get("held_out"):
            print(
                f"In the model, on held-out training images: accuracy {scores['accuracy']:.2%}, "
                f"efficiency {scores['efficiency']:.1%}, margin {scores['margin']:.2f}"
            )
        print(f"Masks: {out}")


COMMANDS: tuple[Callable[..., None], ...] = (init, protocols, train)
