"""The step that measures the incoherence that random maps of one depth give."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from labctl.arrays import Array
from labctl.devices.camera import check_exposure
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError, MeasurementError
from labctl.files.model import Model
from labctl.measure.double_slit import DoubleSlit, Shot
from labctl.measure.fringe_plots import draw_curve, draw_fringes
from labctl.measure.fringes import Fringes, expose_slit
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.measure.shots import Shooter, frame_bytes, shot_seconds
from labctl.optics.coherence import incoherence_of
from labctl.reports.chart import TWO_COLUMNS, Chart
from labctl.routines import Taker
from labctl.store.layout import Point, StepRecord
from labctl.store.run import Run
from labctl.units import Duration

from .timing import power_seconds, shutter_seconds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_TRIES = 3
_MOST_DRAWN = 6


class DoubleSlitArgs(Model):
    """Measures incoherence from the fringes of many double slits. It finds its own power.

    The camera stays where it is, and must be registered. Each use takes its own coherent fringes.
    """

    random_phase: RandomPhase
    """The maps to measure."""
    exposure: Duration = 0.8
    """For each frame."""


def _lay_out(args: DoubleSlitArgs, outlook: Outlook) -> tuple[DoubleSlit, float, list[Shot]]:
    slit = DoubleSlit(outlook.alignment, args.random_phase, args.exposure)
    cycle = plan_cycle(outlook.alignment, args.random_phase, args.exposure)
    depth = cycle.depth if cycle else 0.0
    return slit, depth, slit.shots([depth])


def _plan(args: DoubleSlitArgs, outlook: Outlook) -> Plan:
    bench, (slit, _, shots) = outlook.bench, _lay_out(args, outlook)
    bench.between(slit.fourier, bench.camera(outlook.setup), outlook.setup)
    if bench.path(outlook.setup) != bench.path():
        raise InputError("the double slit needs the `main` set-up. Change back with `ask`")
    check_exposure(slit.camera, args.exposure)
    shot = shot_seconds(slit.camera, slit.roi, args.exposure, slit.cycle)
    shot += outlook.alignment.settle(slit.fourier)
    finding = _USUAL_TRIES * (power_seconds(bench) + shutter_seconds(bench))
    return Plan(
        roles=outlook.path_roles(),
        points=len(shots),
        seconds=(len(shots) + _USUAL_TRIES + 1) * shot + finding,
        bytes=len(shots) * frame_bytes(slit.roi, slit.camera.binning),
        notes=(slit.cycle.describe(args.exposure),),
    )


def _run(args: DoubleSlitArgs, session: Session) -> Result:
    rig, (slit, depth, shots) = session.rig, _lay_out(args, session.outlook)
    session.note("maps", replace(slit.cycle, depth=depth).recipe())

    def find_power() -> float:
        taker = Taker(rig, f"slit {session.key(0)}", session.checkpoint)
        expose_slit(taker, slit)
        return taker.watts

    watts = session.remember("watts", find_power)
    session.begin("setting the power")
    slit.load(rig)
    rig.beam.set_power(watts)
    rig.camera.configure(args.exposure, slit.roi)
    shooter = Shooter(rig)

    def take(n: int) -> Point:
        shooter.cycle = slit.put_up(rig, shots[n])
        point = shooter.take(session.key(n))
        spots = slit.at_spots(point.frame.pixels)
        flags = ("saturated",) * bool(spots.max() >= point.frame.full_scale)
        return replace(point, flags=point.flags + flags, extra=asdict(shots[n]))

    def refuse(point: Point) -> None:
        if "saturated" in point.flags:
            raise MeasurementError("the camera is saturated in the fringes. Is the laser steady?")

    with rig.light():
        points = session.collect(len(shots), take, refuse)
    fringes = Fringes(slit, {s: p.frame.pixels for s, p in zip(shots, points, strict=True)})
    found = fringes.estimate(depth)
    return {
        "depth": depth,
        "incoherence": found.incoherence,
        "error": found.error,
        "theory": incoherence_of(depth),
        "visibility": found.visibility,
        "pairs": fringes.pairs,
        "fringe": found.fringe.tolist(),
    }


def _charts(run: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
    done = sorted((s for s in steps if s.result), key=lambda s: (s.result or {})["depth"])
    rows = [step.result for step in done if step.result]
    if not rows:
        return

    def curve(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2)
        few = rows[:: -(-len(rows) // _MOST_DRAWN)]
        draw_fringes(left, {row["depth"]: np.array(row["fringe"]) for row in few})
        points = [(row["depth"], row["incoherence"], row["error"]) for row in rows]
        draw_curve(right, points, "simulated" if run.simulated else "measured")

    def frames(figure: "Figure") -> None:
        ends = [done[0], done[-1]]
        pictures = [_two_steps(run, step) for step in ends]
        top = max(picture.max() for pair in pictures for picture in pair)
        names = [f"depth {(s.result or {})['depth']:g}, {n}" for s in ends for n in ("A", "B")]
        shown = (picture for pair in pictures for picture in pair)
        for axes, name, picture in zip(figure.subplots(1, 4), names, shown, strict=True):
            axes.imshow(picture, "inferno", vmin=0, vmax=top)
            axes.set(title=name, xticks=[], yticks=[])

    caption = (
        "The first harmonic of the fringes, summed over all pairs. Their visibility is not "
        "1 − incoherence: an opening holds several cells, and the grating has further orders. "
        "Bars are one standard error."
    )
    yield Chart("coherence", "Fringes and incoherence", curve, caption, (TWO_COLUMNS, 2.8))
    caption = "Two steps of the grating, 0.8π apart. Every second stripe is where two slits meet."
    yield Chart("fringes", "Frames of the double slits", frames, caption, (TWO_COLUMNS, 2.0))


def _two_steps(run: Run, step: StepRecord) -> list[Array]:
    points, depth = run.points_of(step.index), (step.result or {})["depth"]
    shots = [Shot(**extra) for extra in points.extras]
    haze, *pair = (
        points[shots.index(shot)].frame.pixels.astype(float)
        for shot in (Shot(None), Shot(depth, 0), Shot(depth, 1))
    )
    return [frame - haze for frame in pair]


double_slit = Step(DoubleSlitArgs, _plan, _run, reports=True, charts=_charts)
