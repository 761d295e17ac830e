"""The figures of the steps that work with OAM."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from labctl.networks.anomalies import ABNORMAL
from labctl.reports.chart import TWO_COLUMNS, Chart
from labctl.reports.pictures import PICTURE, picture_from
from labctl.store.layout import Point, StepRecord
from labctl.store.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_SHOWN = 6
_MOST_STEPS = 4


def photograph_charts(run: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
    for step in [step for step in steps if step.result][:_MOST_STEPS]:
        yield _photographs(run, step.index)


def spectrum_charts(run: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
    for step in [step for step in steps if step.result][:_MOST_STEPS]:
        yield _spectra(run, step)


def offset_charts(_: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
    rows = sorted((step.result for step in steps if step.result), key=lambda row: row["offset"])
    if len(rows) < 2:
        return
    offsets, power, share = (
        np.array([row[key] for row in rows])
        for key in ("offset", "target_counts_per_joule", "target_share")
    )

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(1e3 * offsets, 100 * power / power.max(), "o-", label="power in the target order")
        axes.plot(1e3 * offsets, 100 * share, "s-", label="its share of the orders read")
        axes.set(xlabel="offset of the decoder (mm)", ylabel="%", ylim=(0, 103))
        axes.legend()

    caption = "Means over the images. The power is a share of the highest on the curve."
    yield Chart("offset", "The target order against the receiver's offset", draw, caption)


def anomaly_charts(run: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
    for step in [step for step in steps if step.result][:_MOST_STEPS]:
        yield _clusters(run, step)


def _clusters(run: Run, step: StepRecord) -> Chart:
    notes, result = run.notes(step.index)["clusters"], step.result or {}
    names = dict(enumerate(notes["normal"])) | {ABNORMAL: "abnormal"}
    groups = {"True classes": notes["labels"], "Clusters": [names[n] for n in notes["read"]]}

    def draw(figure: "Figure") -> None:
        for axes, (title, labels) in zip(figure.subplots(1, 2), groups.items(), strict=True):
            for name in dict.fromkeys([*notes["normal"], *sorted(labels)]):
                x, y = np.array(notes["components"])[np.array(labels) == name].T
                axes.scatter(
                    x, y, 9, marker="o" if name in notes["normal"] else "x", label=name, lw=0.7
                )
            axes.set(title=title, xlabel="first component", ylabel="second component")
            axes.legend()

    rates = [
        f"{result[key]:.1%} {key.replace('_', ' ')}"
        for key in ("found", "false_alarms")
        if key in result
    ]
    caption = "Principal components of each spectrum's distances from the normal classes' targets."
    return Chart(f"clusters {step.index + 1}", f"Anomalies: {', '.join(rates)}", draw, caption)


def _photographs(run: Run, step: int) -> Chart:
    points = list(run.points_of(step)[:_MOST_SHOWN])

    def draw(figure: "Figure") -> None:
        for position, (axes, point) in enumerate(
            zip(_under_images(figure, points), points, strict=True)
        ):
            background = run.aid(step, "background", position)
            counts = point.frame.pixels - (
                background.frame.pixels.astype(float) if background else 0
            )
            axes.imshow(counts, "inferno", vmin=0)
            axes.set_axis_off()

    caption = "Each image above its frame, less the background, on a linear scale of its own."
    return Chart(f"pictures {step + 1}", "What the camera saw", draw, caption, (TWO_COLUMNS, 2.1))


def _spectra(run: Run, step: StepRecord) -> Chart:
    points, result = list(run.points_of(step.index)[:_MOST_SHOWN]), step.result or {}

    def draw(figure: "Figure") -> None:
        row = _under_images(figure, points)
        for axes, shares in zip(row, result["spectra"], strict=False):
            axes.bar(result["orders"], shares)
            axes.set(
                xlabel="order l", ylim=(0, 1), xticks=result["orders"][:: 1 + len(shares) // 6]
            )
            axes.tick_params(labelleft=axes is row[0])
        row[0].set_ylabel("share")

    caption = "Each image above the share of each order among those that were read."
    return Chart(f"orders {step.index + 1}", "Spectra of OAM", draw, caption, (TWO_COLUMNS, 2.4))


def _under_images(figure: "Figure", points: Sequence[Point]) -> "list[Axes]":
    """Draws each point's image, and gives the empty axes below them."""
    above, below = figure.subplots(2, len(points), squeeze=False, height_ratios=(1, 2.2))
    for axes, point in zip(above, points, strict=True):
        axes.imshow(picture_from(point.extra[PICTURE]), "gray", vmin=0, vmax=255)
        axes.set_title(", ".join([str(point.label), *point.flags]))
        axes.set_axis_off()
    return list(below)
