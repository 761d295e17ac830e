"""Notes where a reference spot lies just after registration, so that runs can watch for drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.regions import in_frame
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.devices import Frame
from labctl.routines import Check, Cost, Fit, Routine, Taker
from labctl.routines.beacon import find_beacon, spot_weights
from labctl.routines.drift import Reference, locate, measure_shift, show_reference

from .four_f import find_four_f

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Sighting:
    reference: Reference
    light: Array
    frame: Frame


class DriftReference(Routine[Sighting]):
    """Where the spot lay that a long run looks at again now and then."""

    probe = "a small square in the middle of the DMD, with blank SLMs"
    capture_range = "the spot anywhere on the sensor"
    needs = ("registration",)
    # Taken again without a new registration, it would hide the drift up to then.
    fresh_for = math.inf

    def targets(self, bench: Bench) -> Sequence[str]:
        return [MAIN_SETUP] if find_four_f(bench) else []

    def cost(self, bench: Bench, target: str) -> Cost:
        return Cost(frames=12, seconds=4)

    def acquire(self, taker: Taker, target: str) -> Sighting:
        camera = taker.rig.camera
        show_reference(taker)
        roi = find_beacon(taker, 0.1e-3)
        at, light = locate(taker, roi, taker.watts * (camera.exposure or 0))
        radius = math.sqrt(np.count_nonzero(spot_weights(taker, light)) / math.pi) * camera.binning
        assert taker.last is not None
        dose = taker.watts * (camera.exposure or 0)
        return Sighting(Reference(at, radius, dose), light, taker.last)

    def fit(self, data: Sighting, alignment: Alignment, target: str) -> Fit:
        figures = {"column and row": data.reference.at, "radius": data.reference.radius}
        return Fit({f"reference/{target}": data.reference.fact()}, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        column, row, radius, dose = taker.alignment.facts[f"reference/{target}"].tolist()
        shift = measure_shift(taker, Reference(np.array([column, row]), radius, dose))
        moved = 1e6 * float(np.linalg.norm(shift)) * taker.rig.camera.config.pitch
        advice = "A mount has moved, or is loose. Run `labctl calibrate --force registration`"
        return [Check("the spot's distance from its place", moved, 10, "µm", advice)]

    def plot(self, figure: "Figure", data: Sighting, fit: Fit) -> None:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(data.light, cmap="inferno"), label="counts")
        axes.plot(*in_frame(data.reference.at, data.frame.roi, data.frame.binning), "c+")
        axes.set(xlabel="column", ylabel="row")
