"""The step that looks at an image's light in the Fourier plane, with the camera moved there."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from labctl.alignment.regions import Patch, roi_around
from labctl.bench.light_path import ray_matrix
from labctl.datasets import Dataset, DatasetSpec, load_dataset
from labctl.devices import CameraConfig, Roi
from labctl.devices.camera import check_exposure
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError
from labctl.files.model import Model
from labctl.measure.brightness import Brightness, find_setting, usable_powers
from labctl.measure.feeder import Feeder, check_images, images_power_limit
from labctl.measure.random_phase import Cycle, RandomPhase, plan_cycle
from labctl.measure.reading import Reader
from labctl.measure.shots import Shooter, frame_bytes, shot_seconds
from labctl.networks.masks import InputEncoding
from labctl.optics.geometry import transform
from labctl.reports.pictures import PICTURE, picture_text
from labctl.store.layout import Point
from labctl.units import Duration, Length, show

from .spectrum_figures import spectrum_charts, spectrum_figures
from .timing import power_seconds, shutter_seconds

_GAIN = 30.0
_USUAL_TRIES = 3


class Spectrum(Model):
    """Measures how an image's light spreads over the Fourier plane. It finds its own power.

    The spike on the axis is far brighter than the rest, so a second frame at a higher power
    saturates it on purpose. The image is shown as the last masks would show it.
    """

    image: DatasetSpec
    """The first of these images is shown."""
    exposure: Duration = 1.0
    """For each frame."""
    random_phase: RandomPhase | None = None
    """Maps that make the light partially coherent. Without them it is coherent."""
    width: Length = 6e-3
    """The side of the square, about the axis, that is recorded."""
    mask_sizes: tuple[Annotated[int, Field(ge=1)], ...] | Annotated[int, Field(ge=1)] = ()
    """Masks to compare with the spectrum, in pixels of their SLM."""


@dataclass(frozen=True)
class _View:
    camera: CameraConfig
    roi: Roi
    encoding: InputEncoding
    data: Dataset
    cycle: Cycle | None
    scales: dict[str, Any]
    """In the mask's plane: the `pitch` of a frame's pixels, and the widths of the `masks`."""


def _view(args: Spectrum, outlook: Outlook) -> _View:
    bench, info, setup = outlook.bench, outlook.masks, outlook.setup
    if info is None or info.input is None:
        raise InputError("put `upload_masks` before this step, to say how an image is shown")
    source, role = info.input.role, bench.camera(setup)
    mask, mask_pitch = next(iter(info.pitch.items()))
    stretches = bench.between(source, mask), bench.between(source, role, setup)
    (_, to_mask, _, _), (imaged, to_camera, _, _) = map(ray_matrix, stretches)
    if abs(imaged) > 1e-9:
        raise InputError(
            f"in the set-up {setup!r} the camera is not in the Fourier plane of {source!r}. "
            "Put `ask` before this step, with a `setup` of the bench file in which it is"
        )
    camera, scale = bench.device(role, CameraConfig), abs(to_mask / to_camera)
    if args.width > (most := min(camera.pixels) * camera.pitch * scale):
        raise InputError(f"the camera sees a `width` of {show(most, 'm')} at most")
    check_exposure(camera, args.exposure)
    data = load_dataset(args.image, download=outlook.download)
    check_images(outlook.alignment, info.input, data.images[:1])
    reach = np.array([-0.5, 0.5]) * args.width / scale
    corners = np.stack(transform(outlook.alignment.placement(role, setup), reach, reach), -1)
    masks = [int(size) * mask_pitch for size in np.atleast_1d(args.mask_sizes)]
    scales = {"pitch": camera.pitch * camera.binning * scale, "masks": masks}
    cycle = plan_cycle(outlook.alignment, args.random_phase, args.exposure)
    return _View(camera, roi_around(corners, camera), info.input, data, cycle, scales)


def _plan(args: Spectrum, outlook: Outlook) -> Plan:
    view, bench = _view(args, outlook), outlook.bench
    shot = shot_seconds(view.camera, view.roi, args.exposure, view.cycle)
    return Plan(
        roles=outlook.path_roles(),
        points=2,
        seconds=shot + (2 + _USUAL_TRIES) * (shot + power_seconds(bench) + shutter_seconds(bench)),
        bytes=3 * frame_bytes(view.roi, view.camera.binning),
        inputs={f"the data set {args.image.name or args.image.path}": view.data.digest},
    )


def _run(args: Spectrum, session: Session) -> Result:
    rig, view = session.rig, _view(args, session.outlook)
    image = view.data.images[:1]
    session.note("scales", view.scales)
    session.note(PICTURE, picture_text(image[0]))
    session.note("maps", view.cycle and view.cycle.recipe())
    session.begin("background")
    rig.display(skip=[view.encoding.role, *([view.cycle.role] if view.cycle else [])])
    rig.camera.configure(args.exposure, view.roi)
    background = Shooter(rig).take()
    whole = Patch((slice(None), slice(None)), np.ones(background.frame.pixels.shape))
    reader, shooter = Reader([whole], background.frame), Shooter(rig, view.cycle)
    reader.check_background()
    session.keep("background", background)
    Feeder(rig, view.encoding, image).show(0)
    most = images_power_limit(rig.alignment, rig.setup, view.encoding, image)
    low, high = usable_powers(rig.bench, most)

    def shoot(watts: float, key: int | str) -> Point:
        setting = rig.beam.set_power(watts)
        with rig.light():
            point = shooter.take(session.key(key))
        return replace(point, extra={"watts": setting.measured or watts})

    def measure(watts: float) -> Brightness:
        point = reader.read(shoot(watts, "probe"))
        fill = reader.fill(point.frame.pixels)
        return Brightness(fill, "dark" in point.flags and fill < 0.01)

    watts = session.remember(
        "watts", lambda: find_setting(measure, (low * high) ** 0.5, (low, high), "W")[0]
    )
    session.collect(2, lambda n: shoot(min(watts * _GAIN**n, high), n))
    return spectrum_figures(session.run, session.step)


spectrum = Step(Spectrum, _plan, _run, reports=True, charts=spectrum_charts)
