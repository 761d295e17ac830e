"""The arguments and the plan of all steps that show images and read regions."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import field_validator

from labctl.alignment.alignment import Alignment
from labctl.alignment.regions import outlines, roi_around
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP
from labctl.datasets import Dataset, DatasetSpec, load_dataset, training_split
from labctl.devices import CameraConfig, Roi
from labctl.devices.camera import check_exposure
from labctl.engine.step import Outlook, Plan
from labctl.errors import InputError, LimitError
from labctl.files.model import Model
from labctl.measure.feeder import by_ink, check_images, feeding_seconds, images_power_limit
from labctl.measure.plates import (
    changing_seconds,
)
from labctl.measure.random_phase import Cycle, RandomPhase, depth_notes, plan_cycle
from labctl.measure.shots import frame_bytes, shot_seconds
from labctl.networks.masks import InputEncoding, MaskInfo
from labctl.routines.drift import reference_of
from labctl.safety.limits import power_range
from labctl.units import Duration, show

from .drift import LOOK_SECONDS, Drift
from .timing import power_seconds, shutter_seconds

_PROBES = 4
_PROBES_FROM = 200
_EXAMPLES = {
    "input": "the images as they were in training, such as "
    "`input: {shape: [28, 28], pitch: 75.6 um, encoding: binary}`",
    "regions": "a table with the columns label, x, y and width, such as `regions: detectors.csv`",
}


class ShowImages(Model):
    dataset: DatasetSpec
    """The images to show."""
    exposure: Duration = 1.0
    """For each image."""
    random_phase: RandomPhase | None = None
    """Maps that make the light partially coherent. Without them it is coherent."""
    training: DatasetSpec | None = None
    """Images on which the power is chosen. By default the data set's training images."""
    drift: Drift | None = Drift()
    """How a bench with a `drift-reference` calibration is watched. `null` switches that off."""

    @field_validator("training")
    @classmethod
    def _training_by_default(cls, spec: DatasetSpec | None) -> DatasetSpec | None:
        """Elsewhere a set without `split` means its test images, on which nothing is chosen."""
        if spec and "split" not in spec.model_fields_set:
            with suppress(InputError):  # Files that have no splits are taken as they are.
                path = training_split(spec).path
                return spec.model_copy(update={"path": path, "split": "train"})
        return spec


@dataclass(frozen=True)
class Layout:
    """Everything about a step that follows from its arguments and the bench."""

    args: ShowImages
    alignment: Alignment
    setup: str
    info: MaskInfo
    encoding: InputEncoding
    power: float | None
    data: Dataset
    probes: Array
    """A few images, the brightest first, that set the power and tell if light comes through."""
    cycle: Cycle | None
    offset: tuple[float, float] = (0.0, 0.0)
    """How far the plates of an OAM decoder are moved off the beam."""
    margin: float = 0.0
    """How much of the sensor is kept round the regions."""

    @property
    def exposures(self) -> int:
        """For each image. Their frames are stored as one, one below the other."""
        return self.info.decoder.plates if self.info.decoder else 1

    @property
    def camera(self) -> CameraConfig:
        bench = self.alignment.bench
        return bench.device(bench.camera(self.setup), CameraConfig)

    @cached_property
    def outlines(self) -> Array:
        return outlines(self.alignment, self.setup, self.info.regions, self.info.carrier)

    @cached_property
    def roi(self) -> Roi:
        spare = max(self.margin, self.watched.limit if self.watched else 0.0) / self.camera.pitch
        return roi_around(np.array([self.outlines - spare, self.outlines + spare]), self.camera)

    @property
    def watched(self) -> Drift | None:
        return self.args.drift if reference_of(self.alignment, self.setup) else None

    @cached_property
    def most_power(self) -> float:
        sets = self.data.images, self.probes
        return min(images_power_limit(self.alignment, self.setup, self.encoding, s) for s in sets)


def lay_out(args: ShowImages, outlook: Outlook) -> Layout:
    info, alignment = outlook.masks, outlook.alignment
    if info is None:
        raise InputError("there are no masks yet. Put `upload_masks` before this step")
    if info.input is None or not info.regions:
        missing = [key for key in _EXAMPLES if not getattr(info, key)]
        raise InputError(
            f"the masks do not state their {' or '.join(f'`{key}`' for key in missing)}. "
            f"Add to `upload_masks` {' and '.join(_EXAMPLES[key] for key in missing)}"
        )
    if info.decoder and (args.random_phase or outlook.setup != MAIN_SETUP):
        raise InputError("an OAM decoder needs the `main` set-up, and no `random_phase`")
    data = load_dataset(args.dataset, download=outlook.download)
    check_images(alignment, info.input, data.images)
    # With the power already set the probes choose nothing, so any images will do.
    candidates = data.images[:_PROBES_FROM] if outlook.power else _training_images(args, outlook)
    check_images(alignment, info.input, candidates)
    probes = candidates[by_ink(candidates, info.input)[::-1][:_PROBES]]
    cycle = plan_cycle(alignment, args.random_phase, args.exposure)
    layout = Layout(
        args, alignment, outlook.setup, info, info.input, outlook.power, data, probes, cycle
    )
    for role in (info.input.role, *([cycle.role] if cycle else [])):
        outlook.bench.between(role, outlook.bench.camera(outlook.setup), outlook.setup)
    check_exposure(layout.camera, args.exposure)
    if (needed := outlook.power or power_range(outlook.bench)[0]) > layout.most_power:
        raise LimitError(
            f"at {show(needed, 'W')} the brightest images would pass `limits.irradiance`. "
            f"They allow {show(layout.most_power, 'W')} at most"
        )
    return layout


def _training_images(args: ShowImages, outlook: Outlook) -> Array:
    try:
        spec = args.training or training_split(args.dataset)
    except InputError as error:
        advice = (
            "The power is chosen on training images: name some under `training`, or `set_power`"
        )
        raise InputError(f"{error}. {advice}") from None
    # A named set's first images are in the bundled sample, so asking for few saves a download.
    few = spec.name and spec.count is None
    spec = (
        spec.model_copy(update={"count": _PROBES_FROM // (4 if spec.classes else 1)})
        if few
        else spec
    )
    images = load_dataset(spec, download=outlook.download).images
    return images[:: -(-len(images) // _PROBES_FROM)]


def plan_showing(layout: Layout, outlook: Outlook) -> Plan:
    args, data, bench = layout.args, layout.data, outlook.bench
    shot = layout.exposures * shot_seconds(layout.camera, layout.roi, args.exposure, layout.cycle)
    shot += changing_seconds(layout.alignment, layout.info.decoder) if layout.info.decoder else 0
    tries, changes = (1, 0) if layout.power else (len(layout.probes) + 1, 3)
    readout = layout.roi.height * layout.camera.row_time * layout.camera.global_shutter
    # The input steps on while the frame is read out and the next maps settle.
    settling = layout.cycle.seconds() if layout.cycle else 0.0
    shot -= min(readout, settling)
    feeding = feeding_seconds(
        layout.alignment, layout.encoding, data.images, max(readout, settling)
    )
    feeding += feeding_seconds(layout.alignment, layout.encoding, layout.probes)
    seconds = (len(data) + tries + 1) * shot + feeding + changes * power_seconds(bench)
    if layout.watched:
        seconds *= 1 + LOOK_SECONDS / layout.watched.every
    return Plan(
        roles=outlook.path_roles(),
        points=len(data),
        seconds=seconds + (tries + 1) * shutter_seconds(bench),
        bytes=(len(data) + 1) * layout.exposures * frame_bytes(layout.roi, layout.camera.binning),
        notes=(
            *([layout.cycle.describe(args.exposure)] if layout.cycle else []),
            *depth_notes(layout.alignment, args.random_phase),
            *_background_notes(args.dataset, data.images),
        ),
        inputs={f"the data set {args.dataset.name or args.dataset.path}": data.digest},
    )


def _background_notes(spec: DatasetSpec, images: Array) -> list[str]:
    if spec.path is None or spec.invert or np.median(images[:_PROBES_FROM, [0, -1]]) < 128:
        return []
    return [
        f"The images in {spec.path.name} have a light background. For masks that were trained "
        "on a dark one, as MNIST has, add `invert: true`."
    ]
