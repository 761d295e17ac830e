"""Commands for the operator at the bench: doctor, show, snap and safe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import labctl
from labctl.cli.options import BenchFile, DryRun, Emulate, Flaws, Json, reporting, say
from labctl.errors import DeviceError, InputError
from labctl.system import enter_pressed

if TYPE_CHECKING:
    from labctl.tools.snapshot import Snapshot

_PATTERNS = (
    "Such as fourier=grating,period=80um,angle=30deg. The patterns are blank, all-on, all-off, "
    "grey, image, grating, vortex, lens, cross, slit, double-slit, spot and checker."
)
Masks = Annotated[Path | None, typer.Option("--masks", metavar="FILE", help="Show these masks.")]
Power = Annotated[
    str | None,
    typer.Option("--power", metavar="POWER", help="Let light out, such as 2mW. [default: blocked]"),
]
For = Annotated[str | None, typer.Option("--for", metavar="TIME", help="End after, say, 30s.")]
Setup = Annotated[str, typer.Option("--setup", metavar="NAME", help="A set-up of the bench file.")]


def doctor(
    bench: BenchFile = None,
    contracts: Annotated[
        bool,
        typer.Option("--contracts", help="Also run the contract tests. Leaves the laser off."),
    ] = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the folder of logs is made.")
    ] = Path("doctor"),
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    as_json: Json = False,
) -> None:
    """Examine every device and say what to fix. Lets no light out."""
    with reporting(as_json) as outcome:
        diagnosis = labctl.doctor(
            bench, contracts=contracts, out=out, dry_run=dry_run, emulate=emulate, flaws=flaws
        )
        outcome.update(diagnosis.as_dict())
        print(diagnosis.text(), flush=True)
        if diagnosis.faulty:
            raise DeviceError(", ".join(diagnosis.faulty), "see the faults in the report")


def show(
    patterns: Annotated[
        list[str] | None, typer.Argument(metavar="ROLE=PATTERN...", help=_PATTERNS)
    ] = None,
    masks: Masks = None,
    power: Power = None,
    duration: For = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each frame there, as ROLE.png.")
    ] = None,
    setup: Setup = "main",
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    as_json: Json = False,
) -> None:
    """Hold patterns or masks up until Enter or Ctrl-C."""
    from labctl.optics.patterns import parse_patterns

    calls = count()

    def until() -> bool:
        if next(calls) == 0:
            mark = "SIMULATED  " if dry_run or emulate else ""
            light = f"THE BEAM IS ON at {power}" if power else "The beam is blocked"
            say(f"{mark}Showing. {light}. Press Enter to stop")
        return enter_pressed()

    with reporting(as_json) as outcome:
        frames = labctl.show(
            parse_patterns(patterns or ()),
            masks=masks,
            power=_amount("--power", power, "W", "2mW"),
            seconds=_amount("--for", duration, "s", "30s"),
            until=until,
            export=export,
            setup=setup,
            bench=bench,
            dry_run=dry_run,
            emulate=emulate,
            flaws=flaws,
        )
        outcome.update(status="finished", simulated=dry_run or emulate, roles=list(frames))
        print("Done. The beam is blocked" + (f". Frames: {export}" if export else ""))


def snap(
    patterns: Annotated[
        list[str] | None, typer.Option("--show", metavar="ROLE=PATTERN", help=_PATTERNS)
    ] = None,
    masks: Masks = None,
    power: Power = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 20ms. [default: found by itself]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new .tif or .png. [default: snap-N.tif]")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Go on until Enter. Saves only with --out.")
    ] = False,
    duration: For = None,
    setup: Setup = "main",
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    flaws: Flaws = None,
    as_json: Json = False,
) -> None:
    """Take a frame, save it with 16 bits, and print its figures."""
    from labctl.optics.patterns import parse_patterns
    from labctl.tools.pictures import check_new_picture

    with reporting(as_json) as outcome:
        if duration and not live:
            raise InputError("--for needs --live. The length of one frame is its --exposure")
        if out is not None:
            check_new_picture(out)
        elif not live:
            stem = "snap-simulated" if dry_run or emulate else "snap"
            out = next(path for n in count(1) if not (path := Path(f"{stem}-{n}.tif")).exists())
        with _watching(live) as watcher:
            shot = labctl.snap(
                parse_patterns(patterns or ()),
                masks=masks,
                power=_amount("--power", power, "W", "2mW"),
                exposure=_amount("--exposure", exposure, "s", "20ms"),
                live=watcher,
                seconds=_amount("--for", duration, "s", "30s"),
                setup=setup,
                bench=bench,
                dry_run=dry_run,
                emulate=emulate,
                flaws=flaws,
            )
        print(shot.describe())
        if shot.advice or power is None:
            say(f"Note: {shot.advice or 'add --power to let light out'}")
        if out is not None:
            shot.save(out)
            print(f"Frame: {out}")
        outcome.update(status="finished", file=out and str(out.resolve()), **shot.as_dict())


def safe(
    bench: BenchFile = None,
    dry_run: DryRun = False,
    emulate: Emulate = False,
    as_json: Json = False,
) -> None:
    """Block the beam now, whoever is using the bench."""
    with reporting(as_json) as outcome:
        outcome.update(blocked=False, simulated=dry_run or emulate)
        done = labctl.safe(bench, dry_run=dry_run, emulate=emulate)
        outcome.update(status="finished", blocked=True, message=done)
        print(("SIMULATED  " if dry_run or emulate else "") + done)


def _amount(option: str, text: str | None, unit: str, example: str) -> float | None:
    from labctl.units import parse

    try:
        value = None if text is None else parse(text, unit, example)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if value is not None and value < 0:
        raise InputError(f"{option}: {text} is below zero")
    return value


@contextmanager
def _watching(live: bool) -> Iterator[Callable[["Snapshot"], bool] | None]:
    """The window opens before the beam does, since that can outlast the guardian's lease."""
    from labctl.tools.viewer import Viewer

    if not live:
        yield None
        return
    try:
        viewer = Viewer()
    except Exception as error:
        viewer = None
        say(f"No window can be opened ({error}), so here are the figures alone")
    say("Press Enter to stop")
    in_place = sys.stderr.isatty()

    def watch(shot: "Snapshot") -> bool:
        line = shot.describe()
        print(f"\r{line:110}" if in_place else f"{line}\n", end="", file=sys.stderr, flush=True)
        return (viewer is None or viewer.draw(shot)) and not enter_pressed()

    try:
        yield watch
    finally:
        if viewer is not None:
            viewer.close()
        if in_place:
            say("")


COMMANDS: tuple[Callable[..., None], ...] = (doctor, show, snap, safe)
