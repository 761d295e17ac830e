"""Measures how strongly spiral plates read each order of OAM, and how much of the others."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker

from .modes import Sender, decoders

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORDERS = tuple(range(-5, 6))
_FRESH = (-3, 2, 3)
"""A pair of opposite orders, which tests the sign of l, and two neighbours, the centring."""
MISPLACED = (
    "The wrong panel is driven, or the decoder is no longer centred on the beam. "
    "Run `labctl calibrate --force centring`"
)


class OrderResponse(Routine[Array]):
    """The response of spiral plates to each order from -5 to 5, and their crosstalk matrix."""

    probe = "Laguerre-Gauss modes from the panel before the decoder, and spiral plates"
    capture_range = "a bench on which `chain-model` holds"
    needs = ("chain-model",)
    fresh_for = DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        return decoders(bench)

    def cost(self, bench: Bench, target: str) -> Cost:
        frames = len(ORDERS) ** 2 + len(_FRESH) ** 2 + 12
        return Cost(frames, 0.3 * frames)

    def acquire(self, taker: Taker, target: str) -> Array:
        return _matrix(taker, ORDERS)

    def fit(self, data: Array, alignment: Alignment, target: str) -> Fit:
        response, shares = np.diag(data), _shares(data)
        figures = {
            "orders": ORDERS,
            "response": response / response.max(),
            "share read as another order": 1 - np.diag(shares),
            "largest crosstalk": float((shares - np.diag(np.diag(shares))).max()),
            "unobservable": "the sender's impurity from the decoder's, and other radial modes",
        }
        return Fit({f"orders/{target}": np.array(ORDERS), f"order-matrix/{target}": data}, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        facts, fresh = taker.alignment.facts, _matrix(taker, _FRESH)
        kept = np.diag(facts[f"order-matrix/{target}"])[np.isin(facts[f"orders/{target}"], _FRESH)]
        ratios = np.diag(fresh) / kept
        wrong, changed = 1 - np.diag(_shares(fresh)).min(), np.abs(ratios / ratios.mean() - 1).max()
        return [
            Check("the share read as another order", 100 * wrong, 15, "%", MISPLACED),
            Check("the change in an order's response", 100 * changed, 10, "%", MISPLACED),
        ]

    def plot(self, figure: "Figure", data: Array, fit: Fit) -> None:
        bars, matrix = figure.subplots(1, 2)
        bars.bar(ORDERS, fit.figures["response"])
        bars.set(xlabel="order l", ylabel="response", xticks=ORDERS)
        edges = ORDERS[0] - 0.5, ORDERS[-1] + 0.5
        decibels = 10 * np.log10(_shares(data).clip(1e-4))
        image = matrix.imshow(decibels, origin="lower", extent=(*edges, *edges), vmin=-40, vmax=0)
        matrix.set(xlabel="order read", ylabel="order sent")
        matrix.grid(visible=False)
        figure.colorbar(image, label="share (dB)")


def _matrix(taker: Taker, orders: Sequence[int]) -> Array:
    """Orders sent × orders read, in counts for a joule."""
    sender = Sender(taker, orders)
    # The spot is brightest for the widest mode that the decoder's iris still passes whole.
    widest = orders.index(min(orders, key=lambda order: abs(order - 3)))
    sender.use(sender.link.spiral_plates(orders), orders[widest], widest)
    read = [
        [sender.powers(sender.frame(order, plate))[plate] for order in orders]
        for plate in range(len(orders))
    ]
    return np.array(read).T.clip(1e-9)


def _shares(matrix: Array) -> Array:
    """Each reading over its order's response, as a share of what was sent."""
    levelled = matrix / np.diag(matrix)
    return np.asarray(levelled / levelled.sum(1, keepdims=True))
