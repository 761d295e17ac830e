"""The plots that pictures and reports are made of. None needs a display."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter

from labctl.alignment.regions import in_frame, patches
from labctl.store.run import Run

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which stay apart for colour-blind readers."""
_MOST_NUMBERED = 16
_BEHIND_TEXT = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 0.8}
_STYLE: Any = {
    # Class names and labels are the user's text, so a $ in them is no formula.
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": "medium",
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    # Journals ask for text that can be edited: TrueType in a PDF, and plain text in an SVG.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "labctl",
}


def style() -> AbstractContextManager[Any]:
    return matplotlib.rc_context(_STYLE)


def plain_logarithms(figure: Figure) -> None:
    """Logarithmic axes label their ticks with formulas, which `style` has switched off."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())


def new_figure(width: float, height: float, *, simulated: bool) -> Figure:
    figure = Figure((width, height))
    if simulated:
        figure.text(0.008, 1 - 0.05 / height, "SIMULATED", color="#c0392b", weight="bold", va="top")
    return figure


def draw_frame(axes: Axes, run: Run, step: int, position: int) -> None:
    """One point's frame, less its background, with the regions and the one that won."""
    point, notes = run.points_of(step)[position], run.notes(step)
    frame, background = point.frame, run.aid(step, "background", position)
    pixels = frame.pixels.astype(np.float32) - (background.frame.pixels if background else 0)
    outlines = np.reshape(notes.get("outlines", ()), (-1, 4, 2)) + point.extra.get("shift", 0)
    # The regions set the scale, as the unmodulated image between them can be far brighter.
    inside = (pixels[patch.window] for patch in patches(outlines, frame.roi, frame.binning))
    top = max(max((part.max(initial=0) for part in inside), default=pixels.max()), 1)
    image = axes.imshow(pixels, cmap="inferno", norm=PowerNorm(0.5, 0, top))
    beyond = "max" if pixels.max() > top else "neither"
    axes.figure.colorbar(image, ax=axes, label="counts", fraction=0.03, pad=0.02, extend=beyond)
    for region, outline in zip(notes.get("regions", ()), outlines, strict=True):
        corners = np.array([*outline, outline[0]])
        x, y = in_frame(corners, frame.roi, frame.binning).T
        colour = "#2ecc71" if region["label"] == point.prediction else "white"
        axes.plot(x, y, color=colour, linewidth=1, linestyle="-" if region["sign"] > 0 else ":")
        above = y.min() > 0.1 * len(pixels)
        place, side = (y.min() - 2, "bottom") if above else (y.max() + 2, "top")
        look: Any = {"color": colour, "ha": "center", "va": side, "bbox": _BEHIND_TEXT}
        axes.text(x[:4].mean(), place, region["label"], **look)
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
