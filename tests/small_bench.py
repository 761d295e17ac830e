"""Benches and protocols for tests of the engine and the twin."""

import json
import textwrap

import labctl
from labctl.protocols import LIBRARY

AFNN = LIBRARY / "benches" / "afnn.yaml"
MASKS = LIBRARY / "masks" / "afnn.npz"
SMALL_FRAME = "{exposure: 10 ms, roi: [992, 992, 64, 64], binning: 1"


def write_bench(folder, *, drop=(), devices=None, **keys):
    """The shipped Fourier bench with changes, as bench.yaml in a folder."""
    bench = labctl.load_bench(AFNN).dump() | keys
    for role in drop:
        del bench["devices"][role]
    for role, changes in (devices or {}).items():
        bench["devices"][role] = bench["devices"].get(role, {}) | changes
    path = folder / "bench.yaml"
    path.write_text(json.dumps(bench, indent=1), encoding="utf-8")
    return path


def write_protocol(folder, text, name="protocol.yaml"):
    """In the text, MASKS stands for the shipped masks and FRAME for a small capture's keys."""
    if not (folder / "bench.yaml").exists():
        write_bench(folder)
    text = textwrap.dedent(text).lstrip().replace("MASKS", MASKS.as_posix())
    path = folder / name
    path.write_text(text.replace("{FRAME", SMALL_FRAME), encoding="utf-8")
    return path


def dry_run(protocol, **options):
    return labctl.run(protocol, dry_run=True, out=protocol.parent / "runs", **options)


def command(*arguments):
    """Run the command line in this process."""
    from typer.testing import CliRunner

    from labctl.cli import app

    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )
