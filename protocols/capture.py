"""The step that just takes frames."""

from dataclasses import replace
from hashlib import sha256
from typing import Annotated

from pydantic import BeforeValidator, Field

from labctl.alignment.showing import dmd_patterns, pattern_frames, show_patterns
from labctl.devices import CameraConfig, Roi
from labctl.devices.camera import check_exposure, check_roi, whole_sensor
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError, MeasurementError
from labctl.files.model import Model
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.measure.reading import dark_limits, total_counts
from labctl.measure.shots import Shooter, frame_bytes, shot_seconds
from labctl.optics.patterns import TestPattern
from labctl.safety.limits import check_irradiance
from labctl.store.layout import Point
from labctl.units import Duration

from .timing import shutter_seconds

Count = Annotated[int, Field(ge=0)]
Written = Annotated[
    TestPattern, BeforeValidator(lambda value: value, json_schema_input_type=TestPattern | str)
]


class Capture(Model):
    """Takes frames through the masks, or through test patterns."""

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
    may_be_dark: bool = False
    """Whether to go on if light should reach the camera and a frame shows none."""
    random_phase: RandomPhase | None = None
    """Maps to cycle during each exposure."""
    show: dict[str, Written] = Field(default_factory=dict)
    """A test pattern for each of these roles, for this step only. A DMD without one is dark."""


def _window(args: Capture, outlook: Outlook) -> tuple[CameraConfig, Roi, int]:
    bench = outlook.bench
    camera = bench.device(bench.camera(outlook.setup), CameraConfig)
    binning = args.binning or camera.binning
    roi = Roi(*args.roi) if args.roi else whole_sensor(camera, binning)
    check_roi(camera, bench.wavelength, roi, binning)
    return camera, roi, binning


def _patterns(args: Capture, outlook: Outlook) -> dict[str, TestPattern]:
    """What an earlier step left on a DMD would be missing after a resume, so it never counts."""
    dmds = [role for role in outlook.path_roles() if role in outlook.bench.roles("dmd")]
    return dict.fromkeys(dmds * args.light, TestPattern(kind="blank")) | args.show


def _expects_light(args: Capture, outlook: Outlook) -> bool:
    dmds = outlook.bench.roles("dmd")
    shown = (p.kind for role, p in _patterns(args, outlook).items() if role in dmds)
    return args.light and not args.may_be_dark and not {*shown} & {"blank", "all-off"}


def _require_light(point: Point) -> None:
    if "dark" in point.flags:
        raise MeasurementError(
            "no light reaches the camera. Check the laser, shutter and beam path, or if dark "
            "frames are to be expected, write `may_be_dark: true`"
        )


def _plan(args: Capture, outlook: Outlook) -> Plan:
    camera, roi, binning = _window(args, outlook)
    check_exposure(camera, args.exposure)
    if args.light and outlook.power is None:
        raise InputError("the power is not set. Put `set_power` before this step")
    cycle = plan_cycle(outlook.alignment, args.random_phase, args.exposure)
    frames = args.frames + _expects_light(args, outlook)
    seconds = frames * shot_seconds(camera, roi, args.exposure, cycle)
    if cycle and cycle.role in args.show:
        raise InputError(f"{cycle.role!r} cannot show both a pattern and the random maps")
    shown = pattern_frames(outlook.alignment, _patterns(args, outlook))
    if args.light and outlook.power and (mirrors := dmd_patterns(shown)):
        check_irradiance(outlook.bench, outlook.setup, mirrors, outlook.power)
    camera_alone = not (args.light or args.show)
    roles = (outlook.bench.camera(outlook.setup),) if camera_alone else outlook.path_roles()
    return Plan(
        roles=tuple(dict.fromkeys([*roles, *args.show])),
        points=args.frames,
        seconds=seconds + args.light * shutter_seconds(outlook.bench),
        bytes=frames * frame_bytes(roi, binning),
        notes=(cycle.describe(args.exposure),) if cycle else (),
        inputs={
            f"the image {pattern.file}": sha256(pattern.file.read_bytes()).hexdigest()
            for pattern in args.show.values()
            if pattern.file
        },
    )


def _run(args: Capture, session: Session) -> Result:
    rig = session.rig
    _, roi, binning = _window(args, session.outlook)
    cycle = plan_cycle(rig.alignment, args.random_phase, args.exposure)
    session.note("maps", cycle and cycle.recipe())
    rig.camera.configure(args.exposure, roi, binning)
    shooter, least_peak, least_sum = Shooter(rig, cycle), -1.0, -1.0
    if _expects_light(args, session.outlook) and session.stored < args.frames:
        session.begin("background")
        session.keep("background", background := Shooter(rig).take())
        least_peak, least_sum = dark_limits(background.frame)

    def take(n: int) -> Point:
        point = shooter.take(session.key(n))
        peak, total = int(point.frame.pixels.max()), total_counts(point.frame.pixels)
        dark = ("dark",) * (peak < least_peak and total < least_sum)
        return replace(point, flags=point.flags + dark, extra={"peak": peak, "sum": total})

    if args.light or args.show:
        show_patterns(rig, _patterns(args, session.outlook))
    if args.light:
        with rig.light():
            session.collect(args.frames, take, _require_light)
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
