"""The step that just takes frames."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from labctl.devices import CameraConfig, Roi
from labctl.devices.camera import check_exposure, check_roi, whole_sensor
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError
from labctl.files.model import Model
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.measure.shots import Shooter, frame_bytes, shot_seconds
from labctl.store.layout import Point
from labctl.units import Duration

from .timing import shutter_seconds

Count = Annotated[int, Field(ge=0)]


class Capture(Model):
    """Takes frames of whatever the bench shows."""

    exposure: Duration
    """For each frame."""
    frames: Annotated[int, Field(ge=1, le=10_000_000)] = 1
    """How many."""
    roi: tuple[Count, Count, Count, Count] | None = None
    """Left, top, width and height in raw pixels. By default the whole sensor."""
    binning: Annotated[int, Field(ge=1, le=16)] | None = None
    """By default the camera's in the bench file."""
    light: bool = True
    """False keeps the beam blocked, for dark frames."""
    random_phase: RandomPhase | None = None
    """Maps to cycle during each exposure."""


def _window(args: Capture, outlook: Outlook) -> tuple[CameraConfig, Roi, int]:
    bench = outlook.bench
    camera = bench.device(bench.camera(outlook.setup), CameraConfig)
    binning = args.binning or camera.binning
    roi = Roi(*args.roi) if args.roi else whole_sensor(camera, binning)
    check_roi(camera, bench.wavelength, roi, binning)
    return camera, roi, binning


def _plan(args: Capture, outlook: Outlook) -> Plan:
    camera, roi, binning = _window(args, outlook)
    check_exposure(camera, args.exposure)
    if args.light and outlook.power is None:
        raise InputError("the power is not set. Put `set_power` before this step")
    cycle = plan_cycle(outlook.alignment, args.random_phase, args.exposure)
    seconds = args.frames * shot_seconds(camera, roi, args.exposure, cycle)
    return Plan(
        roles=outlook.path_roles() if args.light else (outlook.bench.camera(outlook.setup),),
        points=args.frames,
        seconds=seconds + args.light * shutter_seconds(outlook.bench),
        bytes=args.frames * frame_bytes(roi, binning),
        notes=(cycle.describe(args.exposure),) if cycle else (),
    )


def _run(args: Capture, session: Session) -> Result:
    rig = session.rig
    _, roi, binning = _window(args, session.outlook)
    cycle = plan_cycle(rig.alignment, args.random_phase, args.exposure)
    session.note("maps", cycle and cycle.recipe())
    rig.camera.configure(args.exposure, roi, binning)
    shooter = Shooter(rig, cycle)

    def take(n: int) -> Point:
        point = shooter.take(session.key(n))
        pixels = point.frame.pixels
        return replace(point, extra={"peak": int(pixels.max()), "sum": int(pixels.sum(dtype="u8"))})

    if args.light:
        rig.display()
        with rig.light():
            session.collect(args.frames, take)
    points = session.collect(args.frames, take)
    peak = total = 0
    for first in range(0, len(points), 4096):
        extras = points[first : first + 4096].extras
        peak = max(peak, *(extra["peak"] for extra in extras))
        total += sum(extra["sum"] for extra in extras)
    frame = points[-1].frame
    mean = total / len(points) / frame.pixels.size
    return {"count": len(points), "mean": mean, "peak": peak, "saturated": peak >= frame.full_scale}


capture = Step(Capture, _plan, _run, reports=True)
