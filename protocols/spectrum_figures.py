"""What the stored frames of a `spectrum` step say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from labctl.arrays import Array
from labctl.reports.chart import TWO_COLUMNS, Chart
from labctl.reports.pictures import PICTURE, picture_from
from labctl.reports.text import condition_text
from labctl.reports.values import condition_order
from labctl.store.layout import StepRecord
from labctl.store.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRUSTED = 0.25
"""The fill up to which the bright frame is used. A bin can hold full pixels long before it is."""
_MOST_SHOWN = 4
_DECADES = 5
_LEAST_GAIN = 10


@dataclass(frozen=True)
class Spread:
    light: Array
    x: Array
    y: Array
    """Metres in the mask's plane, from the middle of the light."""

    def enclosed(self) -> tuple[Array, Array]:
        """The sides of squares about the middle, and the share of the recorded light in each."""
        pitch = self.x[1] - self.x[0]
        rings = np.maximum.outer(abs(self.y), abs(self.x)) // (pitch / 2)
        inside = np.bincount(rings.astype(int).ravel(), self.light.ravel()).cumsum()
        return pitch * np.arange(1, len(inside) + 1), inside / inside[-1]


def spread_of(run: Run, step: int) -> Spread:
    """The bright frame, with the dim one in its place where it may be saturated."""
    frames = []
    for position, point in enumerate(run.points_of(step)):
        background = run.aid(step, "background", position)
        assert background is not None
        counts = point.frame.pixels.astype(float) - background.frame.pixels
        frames.append(counts / point.extra["watts"])
        trusted = _TRUSTED * point.frame.full_scale / point.extra["watts"]
    dim, bright = frames
    light = np.where(dim > trusted, dim, bright)
    # A camera that was moved by hand is not on the axis, so the light says where that is.
    weights = light.clip(0) ** 2
    x, y = (
        (np.arange(len(sums)) - np.average(np.arange(len(sums)), weights=sums))
        * run.notes(step)["scales"]["pitch"]
        for sums in (weights.sum(0), weights.sum(1))
    )
    return Spread(light, x, y)


def _gain(run: Run, step: int) -> float:
    dim, bright = (extra["watts"] for extra in run.points_of(step).extras)
    return float(bright / dim)


def spectrum_figures(run: Run, step: int) -> dict[str, Any]:
    sides, shares = spread_of(run, step).enclosed()
    masks = run.notes(step)["scales"]["masks"]
    return {
        "width_90": float(sides[(shares >= 0.9).argmax()]),
        "mask_widths": masks,
        "on_masks": np.interp(masks, sides, shares).tolist(),
    }


def spectrum_charts(run: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
    done = sorted(
        (step for step in steps if step.result),
        key=lambda step: condition_order(step.condition),
    )
    if not (shown := done[:_MOST_SHOWN]):
        return
    notes = run.notes(shown[0].index)
    squares = [1e3 * width for width in notes["scales"]["masks"]]
    spreads = [(condition_text(step.condition), spread_of(run, step.index)) for step in shown]

    def pictures(figure: "Figure") -> None:
        first, *rest = figure.subplots(1, len(shown) + 1, width_ratios=[0.5] + [1] * len(shown))
        first.imshow(picture_from(notes[PICTURE]), "gray")
        first.set(title="image", xticks=[], yticks=[])
        for axes, (name, spread) in zip(rest, spreads, strict=True):
            decades = np.log10((spread.light / spread.light.max()).clip(10.0**-_DECADES))
            extent = 1e3 * np.array([*spread.x[[0, -1]], *spread.y[[-1, 0]]])
            image = axes.imshow(decades, "inferno", vmin=-_DECADES, vmax=0, extent=extent)
            for side in squares:
                x, y = side / 2 * np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
                axes.plot(x, y, color="white", linewidth=0.4)
            axes.set(title=name, xlabel="mm")
        figure.colorbar(image, ax=rest, label="log₁₀ of the share of the peak", shrink=0.75)

    def enclosed(figure: "Figure") -> None:
        axes = figure.subplots()
        for name, spread in spreads:
            sides, shares = spread.enclosed()
            axes.plot(1e3 * sides, 100 * shares, label=name or "spectrum")
        for side in squares:
            axes.axvline(side, color="0.6", linewidth=0.6, linestyle=":")
        axes.set(xscale="log", xlabel="side of a square (mm)", ylabel="light inside (%)")
        axes.set_ylim(0, 102)
        figure.legend(loc="outside right upper")

    cut = f" {len(shown)} of {len(done)} spectra are drawn." * (len(done) > len(shown))
    gain = min(_gain(run, step.index) for step in shown)
    caption = f"Two frames at different powers make each picture. Squares are the masks.{cut}"
    if gain < _LEAST_GAIN:
        caption += (
            f" The power could be raised only {gain:.1f} times for the second, so faint light is"
            " lost in noise. A weaker filter would show it."
        )
    yield Chart("spectra", "Light in the Fourier plane", pictures, caption, (TWO_COLUMNS, 2.1))
    caption = "As a share of the light in the recorded window. Dotted lines are the masks."
    yield Chart("enclosed", "Light within a square", enclosed, caption, (TWO_COLUMNS, 2.4))
