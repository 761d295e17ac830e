"""Measures where a fork grating puts each order's spot, and how evenly it shares the light."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.regions import in_frame, outlines
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.networks.oam_decoders import fork_grating, spiral_plates
from labctl.optics.oam_plates import uniformity
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker
from labctl.routines.beacon import centroid

from .modes import Sender, decoders, labelled
from .orders import MISPLACED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORDERS = (-9, -6, -3, 3, 6, 9)


@dataclass(frozen=True)
class Spots:
    powers: Array
    """Orders sent × regions, each over what a spiral plate puts into that region."""
    offsets: Array
    """Of each spot from its region, along columns and rows, in widths of a spot."""
    picture: Array
    places: Array
    """Of the regions in the picture."""

    @property
    def uniformity(self) -> float:
        return uniformity(np.diag(self.powers))

    @property
    def crosstalk(self) -> float:
        return float(1 - (np.diag(self.powers) / self.powers.sum(1)).min())


class ForkGrating(Routine[Spots]):
    """The spots, efficiency and uniformity of the fork grating for l = ±3, ±6 and ±9."""

    probe = "Laguerre-Gauss modes, through the fork grating and through one spiral plate each"
    capture_range = "a bench on which `chain-model` holds; each spot within its width of its place"
    needs = ("chain-model",)
    fresh_for = DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        return decoders(bench)

    def cost(self, bench: Bench, target: str) -> Cost:
        return Cost(frames=4 * len(ORDERS) + 20, seconds=15)

    def acquire(self, taker: Taker, target: str) -> Spots:
        return _spots(taker)

    def fit(self, data: Spots, alignment: Alignment, target: str) -> Fit:
        figures = {
            "orders": ORDERS,
            "uniformity": data.uniformity,
            "efficiency": float(np.trace(data.powers)),
            "share read as another order": data.crosstalk,
            "offsets in widths of a spot": data.offsets,
        }
        facts = {f"fork-matrix/{target}": data.powers, f"fork-offsets/{target}": data.offsets}
        return Fit(facts, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        fresh = _spots(taker)
        furthest = float(np.linalg.norm(fresh.offsets, axis=1).max())
        uneven = f"Run `labctl calibrate --force 'phase-table {target}'`"
        return [
            Check("a spot's distance from its region", furthest, 0.25, "widths", MISPLACED),
            Check("the share read as another order", 100 * fresh.crosstalk, 15, "%", MISPLACED),
            Check("the lack of uniformity", 1 - fresh.uniformity, 0.15, "", uneven),
        ]

    def plot(self, figure: "Figure", data: Spots, fit: Fit) -> None:
        picture, bars = figure.subplots(1, 2)
        picture.imshow(np.sqrt(data.picture.clip(0)), cmap="inferno")
        for order, (x, y) in zip(ORDERS, data.places.tolist(), strict=True):
            picture.annotate(str(order), (x, y), (7, 7), textcoords="offset points", color="c")
        picture.set(xlabel="column", ylabel="row", title="Each order's spot")
        picture.grid(visible=False)
        bars.bar([str(order) for order in ORDERS], np.diag(data.powers))
        bars.set(xlabel="order l", ylabel="share of a spiral plate's light")
        bars.set_title(f"Uniformity {data.uniformity:.3f}")


def _spots(taker: Taker) -> Spots:
    sender, camera = Sender(taker, ORDERS), taker.rig.camera
    link = sender.link
    fork = fork_grating(link.receiver, labelled(ORDERS), link.curvature)
    # Plates that aim at the same regions lose as much to the pixels' envelope as the fork does.
    alone = spiral_plates(link.receiver, labelled(ORDERS), link.curvature)[0], fork[1]
    brightest = ORDERS.index(3)
    sender.use(alone, 3, brightest)
    whole = [sender.powers(sender.frame(order, n))[n] for n, order in enumerate(ORDERS)]
    sender.use(fork, 3)
    middles = outlines(taker.alignment, MAIN_SETUP, fork[1]).mean(1)
    places, width = in_frame(middles, camera.roi, camera.binning), link.receiver.spot
    powers, offsets, spots = [], [], []
    for order, middle, (column, row) in zip(ORDERS, middles, places, strict=True):
        frame = sender.frame(order)
        y, x = np.ogrid[: len(frame), : frame.shape[1]]
        near = np.hypot(x - column, y - row) * camera.binning * camera.config.pitch < 2 * width
        powers.append(sender.powers(frame))
        spots.append(frame * near)
        # The rings about a spot are uneven, so only its top counts.
        top = spots[-1] - 0.3 * spots[-1].max()
        offsets.append((centroid(taker, top) - middle) * camera.config.pitch / width)
    shares = np.array(powers).clip(1e-9) / np.maximum(whole, 1e-9)
    return Spots(shares, np.array(offsets), np.sum(spots, 0), places)
