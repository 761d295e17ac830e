"""The plots that pictures and reports are made of. None needs a display."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from labctl.alignment.regions import in_frame
from labctl.store.run import Run

_MOST_NUMBERED = 16


def style() -> AbstractContextManager[Any]:
    # Class names and labels are the user's text, so a $ in them is no formula.
    return matplotlib.rc_context({"text.parse_math": False, "font.size": 9})


def new_figure(width: float, height: float, *, simulated: bool) -> Figure:
    figure = Figure((width, height))
    if simulated:
        figure.text(0.008, 0.985, "SIMULATED", color="#c0392b", weight="bold", va="top")
    return figure


def draw_frame(axes: Axes, run: Run, step: int, position: int) -> None:
    """One point's frame, less its background, with the regions and the one that won."""
    point, notes = run.points_of(step)[position], run.notes(step)
    frame, background = point.frame, run.aid(step, "background", position)
    pixels = frame.pixels.astype(np.float32) - (background.frame.pixels if background else 0)
    image = axes.imshow(pixels, cmap="inferno", norm=PowerNorm(0.5, 0, max(pixels.max(), 1)))
    axes.figure.colorbar(image, ax=axes, label="counts", fraction=0.04, pad=0.02)
    for region, outline in zip(notes.get("regions", ()), notes.get("outlines", ()), strict=True):
        x, y = in_frame(np.array([*outline, outline[0]]), frame.roi, frame.binning).T
        colour = "#2ecc71" if region["label"] == point.prediction else "white"
        axes.plot(x, y, color=colour, linewidth=1, linestyle="-" if region["sign"] > 0 else ":")
        above = y.min() > 0.1 * len(pixels)
        place, side = (y.min() - 2, "bottom") if above else (y.max() + 2, "top")
        axes.text(x[:4].mean(), place, region["label"], color=colour, ha="center", va=side)
    if point.label is not None:
        axes.set_title(f"A frame of class {point.label}, read as {point.prediction}")
    axes.set(
        xlabel="column",
        ylabel="row",
        xlim=(-0.5, pixels.shape[1] - 0.5),
        ylim=(len(pixels) - 0.5, -0.5),
    )


def draw_confusion(axes: Axes, result: dict[str, Any]) -> None:
    classes = result["classes"]
    columns = [*classes, "flagged"] if result["flagged"] else classes
    counts = np.array(result["confusion"])[:, : len(columns)]
    axes.imshow(counts, cmap="Blues", vmin=0)
    if len(classes) <= _MOST_NUMBERED:
        for (row, column), count in np.ndenumerate(counts):
            if count:
                colour = "white" if count > counts.max() / 2 else "black"
                axes.text(column, row, str(count), ha="center", va="center", color=colour)
    long = max(map(len, columns)) > 2
    axes.set_xticks(
        range(len(columns)), columns, rotation=45 * long, ha="right" if long else "center"
    )
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="read as", ylabel="true class", title="Confusion matrix")
