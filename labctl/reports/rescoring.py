"""Scores stored frames again with other regions. The run stays as it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from labctl.alignment.regions import Patch, corners_of, in_frame, patches
from labctl.alignment.sensor import UNKNOWN_SENSOR, KnownSensor
from labctl.arrays import Array
from labctl.devices import Frame
from labctl.errors import InputError
from labctl.files.document import Document
from labctl.files.model import Model
from labctl.measure.reading import Reader
from labctl.networks.mask_source import Regions
from labctl.networks.masks import Region, classes_of, paired
from labctl.networks.readout import class_scores
from labctl.optics.geometry import mapped
from labctl.reports.accuracy import accuracy_figures
from labctl.reports.output import AnyRun, as_run
from labctl.store.layout import StepRecord
from labctl.store.points import Points, query
from labctl.store.run import Run
from labctl.units import Offset

_CHECKED = 200


class _Change(Model):
    regions: Annotated[Regions, Field(min_length=1), AfterValidator(paired)] | None
    scale: Annotated[float, Field(gt=0)]
    shift: tuple[Offset, Offset]

    def applied_to(self, stored: Sequence[Region]) -> list[Region]:
        return [
            region.model_copy(
                update={
                    "x": region.x + self.shift[0],
                    "y": region.y + self.shift[1],
                    "width": region.width * self.scale,
                    "height": (region.height or region.width) * self.scale,
                }
            )
            for region in self.regions or stored
        ]


def rescore(
    run: AnyRun,
    regions: Path | str | Sequence[Any] | None = None,
    *,
    scale: float = 1.0,
    shift: tuple[str, str] = ("0 mm", "0 mm"),
) -> list[dict[str, Any]]:
    """Results, as in `Run.results`, for other regions: a CSV table, a list, or the run's own.

    Each region grows by `scale` about its middle, and moves by `shift` along x and y.
    """
    opened, asked = as_run(run), {"regions": regions, "scale": scale, "shift": shift}
    change = Document("the new regions", Path.cwd()).validate(_Change, asked)
    results = []
    for step in opened.steps:
        notes, points = opened.notes(step.index), opened.points_of(step.index)
        stored = [Region.model_validate(region) for region in notes.get("regions") or ()]
        if stored and points and _brightest_won(points[:_CHECKED], stored):
            to_sensor = _homography(corners_of(stored), np.array(notes["outlines"]))
            figures = _rescored(opened, step, change.applied_to(stored), to_sensor)
            results.append({**step.condition, "step": step.index, **figures})
    if not results:
        raise InputError(f"{opened.folder}: has no frames that were classified by their regions")
    return results


def _brightest_won(points: Points, regions: Sequence[Region]) -> bool:
    """A step that reads its classes in another way cannot be scored here."""
    powers = points.powers
    if powers.shape[1] != len(regions):
        return False
    read = np.array(classes_of(regions))[class_scores(powers, regions).argmax(1)]
    return bool((read == points.predictions).all())


def _rescored(
    run: Run, step: StepRecord, regions: Sequence[Region], to_sensor: Array
) -> dict[str, Any]:
    points, classes = run.points_of(step.index), classes_of(regions)
    labels = points.labels
    for missing in sorted(set(labels.tolist()) - set(classes)):
        raise InputError(f"the new regions have none for the class {missing!r}")
    outlines = mapped(to_sensor, corners_of(regions))
    chosen = "SELECT position FROM aids WHERE step = ? AND name = 'background'"
    renewed = {position for (position,) in query(run.folder, chosen, step.index)}
    sensor, predictions, flags = _sensor(run, step), [], []
    shift: Sequence[float] = ()
    for position, point in enumerate(points):
        # The drift watch moves the regions after the image, and the new ones must follow too.
        before, shift = shift, point.extra.get("shift", (0, 0))
        if position in renewed or shift != before:
            if (background := run.aid(step.index, "background", position)) is None:
                raise InputError(f"{run.folder}: step {step.index + 1} stored no background")
            parts = _patches(regions, outlines + shift, point.frame)
            reader = Reader(parts, background.frame, sensor)
        read = reader.read(replace(point, flags=()))
        predictions.append(classes[class_scores(read.powers, regions).argmax()])
        flags.append(read.flags)
    figures = accuracy_figures(labels, np.array(predictions), flags, classes)
    was_right = (labels == points.predictions) & [not flagged for flagged in points.flags]
    return {**figures, "stored_accuracy": float(was_right.mean())}


def _patches(regions: Sequence[Region], outlines: Array, frame: Frame) -> list[Patch]:
    for region, outline in zip(regions, in_frame(outlines, frame.roi, frame.binning), strict=True):
        if outline.min() < -0.501 or (outline > np.array(frame.pixels.shape[::-1]) - 0.499).any():
            raise InputError(
                f"the new region of class {region.label!r} reaches past the stored frames, which "
                "hold only the part of the sensor around the run's own regions"
            )
    return patches(outlines, frame.roi, frame.binning)


def _sensor(run: Run, step: StepRecord) -> KnownSensor:
    if known := run.notes(step.index).get("sensor"):
        return KnownSensor(np.reshape(known["hot"], (-1, 2)), known["linear"])
    return UNKNOWN_SENSOR


def _homography(metres: Array, pixels: Array) -> Array:
    """The stored corners hold the calibration and carrier of their step, so no bench is needed."""
    x, y = 1e3 * metres.reshape(-1, 2).T
    u, v = pixels.reshape(-1, 2).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    across = np.stack([x, y, one, zero, zero, zero, -u * x, -u * y], 1)
    down = np.stack([zero, zero, zero, x, y, one, -v * x, -v * y], 1)
    solution = np.linalg.lstsq(np.vstack([across, down]), np.concatenate([u, v]))[0]
    return np.asarray(np.append(solution, 1).reshape(3, 3) * (1e3, 1e3, 1))
