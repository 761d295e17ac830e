"""A step that stores frames and reports how far their spot wanders."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from labctl import InputError, MeasurementError
from labctl.devices import CameraConfig
from labctl.devices.camera import check_exposure, whole_sensor
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.files.model import Model
from labctl.measure.shots import Shooter, frame_bytes
from labctl.measure.spot import measure_spot
from labctl.store.layout import Point
from labctl.units import Delay, Duration


class TrackSpot(Model):
    """Follows the spot on the camera, to see how steadily the beam points."""

    exposure: Duration
    """For each frame."""
    frames: Annotated[int, Field(ge=2)] = 10
    """How many."""
    every: Delay = 1.0
    """The wait before each frame, with the beam blocked."""


def plan(args: TrackSpot, outlook: Outlook) -> Plan:
    camera = outlook.bench.device(outlook.bench.camera(outlook.setup), CameraConfig)
    check_exposure(camera, args.exposure)
    if outlook.power is None:
        raise InputError("there is no light to track. Put `set_power` before this step")
    return Plan(
        roles=outlook.path_roles(),
        points=args.frames,
        seconds=args.frames * (args.every + args.exposure),
        bytes=args.frames * frame_bytes(whole_sensor(camera, camera.binning), camera.binning),
    )


def run(args: TrackSpot, session: Session) -> Result:
    rig = session.rig
    rig.display()
    rig.camera.configure(args.exposure)
    shooter = Shooter(rig)

    def take(n: int) -> Point:
        rig.clock.sleep(args.every)
        with rig.light():
            point = shooter.take(session.key(n))
        centroid = measure_spot(point.frame.pixels, point.frame.full_scale).centroid
        if centroid is None:
            raise MeasurementError("there is no spot on the camera. Look with `labctl snap`")
        return replace(point, extra={"centroid": centroid})

    # The result comes from the stored points, so that it is the same after a resume.
    places = np.array([extra["centroid"] for extra in session.collect(args.frames, take).extras])
    (column, row), wander = places.mean(0).tolist(), float(np.hypot(*places.std(0)))
    return {"count": len(places), "column": column, "row": row, "wander": wander}


track_spot = Step(TrackSpot, plan, run, reports=True)
