"""A closer look at single conditions: a frame, the confusion matrix, the misread images."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import TypeVar

from matplotlib.figure import Figure

from labctl.reports import panels
from labctl.reports.chart import TWO_COLUMNS, Chart
from labctl.reports.pictures import PICTURE, picture_from
from labctl.reports.rows import rows_of
from labctl.reports.scores import Score
from labctl.reports.text import accuracy_text, condition_text
from labctl.store.layout import StepRecord
from labctl.store.run import Run

T = TypeVar("T")
_ACROSS, _MOST_MISREAD = 12, 36


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most so many, evenly from the first to the last."""
    picks = dict.fromkeys(round(n * (len(items) - 1) / (most - 1)) for n in range(most))
    return [items[n] for n in picks] if items else []


def condition_chart(run: Run, score: Score) -> Chart:
    result = score.pooled

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=(1.35, 1), gridspec_kw={"wspace": 0.06})
        panels.draw_frame(left, run, score.steps[0].index, 0)
        panels.draw_confusion(right, result)

    title = ": ".join(filter(None, (score.name(), accuracy_text(result))))
    caption = "The first frame, less its background, on a square-root scale. The green region won."
    return Chart(f"confusion {score.name()}", title, draw, caption, (TWO_COLUMNS, 3.0))


def misread_chart(run: Run, score: Score) -> Chart | None:
    wrong = (row for row in rows_of(run.points_of(score.steps[0].index)) if PICTURE in row.extra)
    if not (rows := list(islice(wrong, _MOST_MISREAD))):
        return None
    down = math.ceil(len(rows) / _ACROSS)

    def draw(figure: Figure) -> None:
        # One pair of axes for all, as each pair costs as much as the rest of the drawing.
        axes = figure.subplots()
        for n, row in enumerate(rows):
            x, y = n % _ACROSS, 1.45 * (n // _ACROSS)
            place = x + 0.05, x + 0.95, y + 0.9, y
            image = picture_from(row.extra[PICTURE])
            axes.imshow(image, "gray", vmin=0, vmax=255, extent=place, interpolation="none")
            verdict = f"{row.label:.10} → {row.prediction:.10}"
            text = verdict.replace(" → ", "\n→ ") if len(verdict) > 11 else verdict
            text = text if "\n" in text else f"{text}\n#{row.extra.get('image', row.position)}"
            axes.text(x + 0.5, y + 0.96, text, ha="center", va="top", size=6.5)
        axes.set(xlim=(0, _ACROSS), ylim=(1.45 * down, 0))
        axes.set_axis_off()

    which = f"The first {len(rows)}" if len(rows) == _MOST_MISREAD else f"All {len(rows)}"
    repeat = " in the first repeat" * (len(score.steps) > 1)
    caption = f"{which}{repeat}: true class → class read, and the image's place in its data set."
    title = ", ".join(filter(None, ("Misclassified images", score.name())))
    size = TWO_COLUMNS, 0.1 + 0.87 * down
    return Chart(f"misclassified {score.name()}", title, draw, caption, size)


def frames_chart(run: Run, steps: Sequence[StepRecord]) -> Chart:
    """For steps that have no figure of their own."""
    shown = spread(steps, 6)
    down = math.ceil(len(shown) / 2)

    def draw(figure: Figure) -> None:
        for n, step in enumerate(shown, 1):
            axes = figure.add_subplot(down, min(len(shown), 2), n)
            panels.draw_frame(axes, run, step.index, 0)
            axes.set_title(condition_text(step.condition)[:60] or f"step {step.index + 1}")

    caption = f"The first frame of {len(shown)} of {len(steps):,} steps, on a square-root scale."
    name = steps[0].name
    return Chart(f"frames {name}", f"Frames of {name}", draw, caption, (TWO_COLUMNS, 2.8 * down))
