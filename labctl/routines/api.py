"""What `labctl calibrate` does, for Python programs, notebooks and the console."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from labctl.alignment.alignment import Alignment
from labctl.alignment.belonging import geometry, misfit
from labctl.alignment.record import Calibration
from labctl.alignment.shelf import Shelf
from labctl.bench.backend import Backend
from labctl.bench.rig import Rig, claim
from labctl.devices.slm import PanelConfig
from labctl.engine.job import choose_backend
from labctl.engine.operator import operator_for
from labctl.engine.recovery import with_retries
from labctl.errors import InputError, MeasurementError
from labctl.routines.calibrator import Calibrator, Outcome
from labctl.routines.order import bench_tasks, matching, with_needs
from labctl.routines.standing import Standing, due, standings, timestamp
from labctl.safety.ownership import own_bench

Names = str | Sequence[str]


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    """What was measured or checked. Results that were fresh already are not among them."""
    simulated: bool
    bench_seconds: float

    @property
    def frames(self) -> int:
        return sum(outcome.frames for outcome in self.outcomes)

    def require_passed(self) -> None:
        if failed := [outcome for outcome in self.outcomes if not outcome.passed]:
            error = MeasurementError("\n".join(f"{o.name}: {o.cause}" for o in failed))
            error.report = self  # type: ignore[attr-defined]
            raise error


def calibrate(
    routines: Names = (),
    *,
    bench: str | Path | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
    force: bool = False,
    verify: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    """Measure what is missing or stale, of all routines or the named ones and what they need.

    `force` measures them even if they are fresh. `verify` re-checks them and replaces nothing.
    If any misses its limit, the `MeasurementError` has the whole report as its attribute `report`.
    """
    if force and verify:
        raise InputError("choose one of --force and --verify")
    backend, wanted = choose_backend(bench, dry_run, emulate, flaws), _names(routines)
    named = matching(bench_tasks(backend.bench), wanted)
    # The start is nominal, since results that runs refuse are just what has to be measured again.
    with claim(backend, Alignment(backend.bench), operator_for(backend.level)) as rig:
        began = rig.clock.now()
        with_retries(rig, rig.start, progress)
        calibrator = Calibrator(rig, progress)
        tasks = calibrator.tasks
        calibrator.open(with_needs(tasks, named, helpers=True))
        found = calibrator.standings()
        with calibrator.borrowing():
            if verify:
                kept = calibrator.shelf.current_versions()
                chosen = named if wanted else [name for name in named if name in kept]
                if not chosen:
                    raise InputError("there is no calibration to check. Run `labctl calibrate`")
                outcomes = [calibrator.recheck(name) for name in chosen]
            else:
                for name, standing in found.items():
                    if standing.verdict == "foreign" and name not in tasks:
                        calibrator.shelf.choose(name, None)
                        progress(f"{name}: set aside, as it {standing.reason}")
                outcomes = [calibrator.measure(n) for n in due(tasks, found, wanted, force=force)]
        report = Report(outcomes, rig.simulated, rig.clock.now() - began)
    report.require_passed()
    return report


def calibrations(
    routines: Names = (),
    *,
    bench: str | Path | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
) -> list[Standing]:
    """Each result with its verdict, version, age and plot. Touches no device."""
    found = list_calibrations(choose_backend(bench, dry_run, emulate, flaws))
    chosen = matching([standing.name for standing in found], _names(routines))
    return [standing for standing in found if standing.name in chosen]


def list_calibrations(backend: Backend) -> list[Standing]:
    return list(standings(backend.bench, Shelf.of(backend), bench_tasks(backend.bench)).values())


def roll_back(
    routines: Names,
    *,
    version: int | None = None,
    bench: str | Path | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
) -> dict[str, int | None]:
    """Go back to the last version before the current one that passed and fits, or to `version`.

    Where there is none, and for version 0, the bench file's nominal values hold again.
    """
    backend, wanted = choose_backend(bench, dry_run, emulate, flaws), _names(routines)
    if not wanted:
        raise InputError("name the routine to roll back. `labctl calibrate --list` shows them")
    shelf = Shelf.of(backend)
    with own_bench(backend.bench, backend.level):
        current = shelf.current_versions()
        names = matching(dict.fromkeys([*bench_tasks(backend.bench), *current]), wanted)
        chosen: dict[str, int | None] = {}
        for name in names:
            kept = [shelf.load(name, n, with_facts=False) for n in shelf.versions(name)]
            good = [c.version for c in kept if c.passed and not misfit(c, backend.bench)]
            if version and version not in good:
                usable = ", ".join(map(str, good)) or "none"
                raise InputError(
                    f"{name!r} has no version {version} that passed and fits this bench. "
                    f"Those that do: {usable}"
                )
            if version is not None:
                chosen[name] = version or None
            elif name in current:
                chosen[name] = max((n for n in good if n < current[name]), default=None)
        if not chosen:
            raise InputError(f"{names[0]!r} has no current version to go back from")
        for name, number in chosen.items():
            shelf.choose(name, number)
    return chosen


def save_centre(rig: Rig, role: str, column: float, row: float) -> Calibration:
    """Keep a panel's centre that was found by hand: the pixel on the optical axis.

    It applies at once, and holds until a routine places that panel again.
    """
    bench, shelf = rig.bench, Shelf.of(rig.backend)
    if role not in bench.roles("slm") + bench.roles("dmd"):
        raise InputError(f"{role!r} is not an SLM or DMD, so it has no centre to save")
    width, height = bench.device(role, PanelConfig).pixels
    if not (0 <= column <= width - 1 and 0 <= row <= height - 1):
        raise InputError(f"column {column}, row {row} is not on the {width} × {height} of {role!r}")
    rig.open_all([role])
    moved = rig.alignment.moved(role, (column, row) - rig.alignment.axis(role))
    saved = shelf.add(
        Calibration(
            f"hand-centre {role}",
            bench.name,
            shelf.flaws,
            bench.wavelength,
            {role: rig.devices[role].identity.get("serial", "")},
            timestamp(),
            passed=True,
            summary={"figures": {"column": column, "row": row, "remark": "set by hand, unchecked"}},
            facts={f"placement/{role}": moved.placement(role)},
            geometry=geometry(bench, [role]),
        )
    )
    others = [c for c in rig.alignment.calibrations if c.name != saved.name]
    rig.align(Alignment(bench, [*others, saved]))
    return saved


def _names(routines: Names) -> list[str]:
    return [routines] if isinstance(routines, str) else list(routines)
