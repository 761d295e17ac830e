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
from labctl.routines.chain import chain_of, find_chain
from labctl.routines.drift import Reference, find_beam, locate, measure_shift, show_reference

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

    probe = "a small square in the middle of the DMD, with blank SLMs; on a chain, knife edges"
    capture_range = "the spot anywhere on the sensor"
    needs = ("registration", "chain-model")
    # Taken again without a new registration, it would hide the drift up to then.
    fresh_for = math.inf

    def targets(self, bench: Bench) -> Sequence[str]:
        return [MAIN_SETUP] if find_four_f(bench) or find_chain(bench) else []

    def cost(self, bench: Bench, target: str) -> Cost:
        return Cost(frames=32, seconds=8) if find_chain(bench) else Cost(frames=12, seconds=4)

    def acquire(self, taker: Taker, target: str) -> Sighting:
        camera = taker.rig.camera
        show_reference(taker)
        roi = find_beacon(taker, 0.1e-3)
        at, light = locate(taker, roi, taker.watts * (camera.exposure or 0))
        radius = math.sqrt(np.count_nonzero(spot_weights(taker, light)) / math.pi) * camera.binning
        assert taker.last is not None
        dose, frame, beam = taker.watts * (camera.exposure or 0), taker.last, None
        if chain := find_chain(taker.bench):
            beam = find_beam(taker, at, taker.alignment.axis(chain.roles[-1]))
        return Sighting(Reference(at, radius, dose, beam), light, frame)

    def fit(self, data: Sighting, alignment: Alignment, target: str) -> Fit:
        figures = {"column and row": data.reference.at, "radius": data.reference.radius}
        return Fit({f"reference/{target}": data.reference.fact()}, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        reference = Reference.of(taker.alignment.facts[f"reference/{target}"])
        shift = measure_shift(taker, reference)
        moved = 1e6 * float(np.linalg.norm(shift)) * taker.rig.camera.config.pitch
        advice = (
            f"A mount has moved, or is loose. Run `labctl calibrate --force {reference.placed_by}`"
        )
        checks = [Check("the spot's distance from its place", moved, 10, "µm", advice)]
        if reference.beam is not None:
            chain = chain_of(taker.bench)
            walked = find_beam(taker, reference.at + shift, reference.beam) - reference.beam
            moved = 1e6 * float(np.linalg.norm(walked)) * chain.slm(chain.roles[-1]).pitch
            checks.append(Check("the beam's walk on the last panel", moved, 40, "µm", advice))
        return checks

    def plot(self, figure: "Figure", data: Sighting, fit: Fit) -> None:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(data.light, cmap="inferno"), label="counts")
        axes.plot(*in_frame(data.reference.at, data.frame.roi, data.frame.binning), "c+")
        axes.set(xlabel="column", ylabel="row")
