"""Accuracy against whatever a run swept: curves, a map, and several runs together."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from labctl.reports.chart import TWO_COLUMNS, Chart
from labctl.reports.panels import COLOURS
from labctl.reports.scores import Score, values_of, varying
from labctl.reports.text import value_text
from labctl.reports.values import common_unit, number, order

_MOST_SERIES = 12
_MOST_TICKS = 12
_MOST_ROWS = 40
_INTERVALS = "Bars are 95 % intervals, in which an image counts once however often it was shown."
_MODEL = (
    "The model is the trainer's own prediction for the same masks and images on a perfect bench."
)
Series = Mapping[str, Sequence[Score]]


def accuracy_charts(scores: Sequence[Score], *, simulated: bool) -> Iterator[Chart]:
    names = varying(scores)
    bench = "simulated bench" if simulated else "bench"
    axes = [values_of(scores, name) for name in names]
    if len(axes) == 2 and axes[0] == axes[1] and 2 < len(axes[0]) <= _MOST_ROWS:
        yield _map_chart(scores, names[0], names[1], bench)
    if x := _abscissa(scores):
        series = _split(scores, [name for name in names if name != x])
        if len(series) <= _MOST_SERIES:
            yield _curve_chart(series, x, bench)
            return
    if len(scores) > 1:
        yield _dot_chart([(score.name(names), score) for score in scores])


def comparison_chart(runs: Series) -> Chart | None:
    """Curves if all runs swept the same thing, else a row for each condition."""
    runs = {label: scores for label, scores in runs.items() if scores}
    if len(xs := {_abscissa(scores) for scores in runs.values()}) == 1 and (x := xs.pop()):
        series = {
            _joined(label, name): part
            for label, scores in runs.items()
            for name, part in _split(scores, [n for n in varying(scores) if n != x]).items()
        }
        on_axis = common_unit(s.condition[x] for part in series.values() for s in part) is not None
        if len(series) <= _MOST_SERIES and on_axis:
            return _curve_chart(series, x, None)
    rows = [(_joined(label, s.name()), s) for label, scores in runs.items() for s in scores]
    return _dot_chart(rows) if len(rows) > 1 else None


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _abscissa(scores: Sequence[Score]) -> str | None:
    """The innermost sweep of numbers."""
    names = [name for name in varying(scores) if name != "measurement"]
    return next((n for n in names[::-1] if common_unit(values_of(scores, n)) is not None), None)


def _split(scores: Sequence[Score], names: Sequence[str]) -> dict[str, list[Score]]:
    series: dict[str, list[Score]] = {}
    for score in scores:
        series.setdefault(score.name(names), []).append(score)
    return series


def _percent(values: Sequence[float | None]) -> Any:
    return 100 * np.array(values, float)


def _bars(scores: Sequence[Score]) -> Any:
    return abs(100 * np.array([np.subtract(s.interval, s.accuracy) for s in scores]).T)


def _curve_chart(series: Series, x: str, bench: str | None) -> Chart:
    """Without a name for the `bench`, the model is left out."""
    every = [score for scores in series.values() for score in scores]
    modelled = bench and any(score.mean("model_accuracy") is not None for score in every)
    repeated = len(series) == 1 and any(len(score.steps) > 1 for score in every)

    def draw(figure: Figure) -> None:
        axes, keys = figure.subplots(), []
        looks = zip(cycle(COLOURS), cycle("osD^v"))
        for (label, unsorted), (colour, marker) in zip(series.items(), looks, strict=False):
            scores = sorted(unsorted, key=lambda score: number(score.condition[x]))
            at = [number(score.condition[x]) for score in scores]
            heights = _percent([score.accuracy for score in scores])
            look: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4}
            axes.errorbar(at, heights, _bars(scores), capsize=2, elinewidth=0.7, **look)
            keys.append(Line2D([], [], label=label or bench, **look))
            if modelled:
                model = _percent([score.mean("model_accuracy") for score in scores])
                axes.plot(at, model, "--", color=colour if label else COLOURS[1], linewidth=1)
        if repeated:
            each = [(number(s.condition[x]), 100 * r["accuracy"]) for s in every for r in s.results]
            keys += axes.plot(*np.array(each).T, "x", color="0.45", markersize=4, label="a repeat")
        if modelled:
            colour = COLOURS[1] if len(series) == 1 else "0.3"
            keys.append(Line2D([], [], linestyle="--", linewidth=1, color=colour, label="model"))
        _label_abscissa(axes, every, x)
        axes.set(ylabel="accuracy (%)", ylim=(None, min(axes.get_ylim()[1], 100.5)))
        axes.grid(alpha=0.25)
        heading = bench if len(series) > 1 else None
        figure.legend(handles=keys, title=heading, loc="outside right upper")

    notes = [_shown(every), _INTERVALS, _MODEL if modelled else ""]
    title = f"Accuracy against {x.replace('_', ' ')}"
    return Chart("accuracy", title, draw, " ".join(filter(None, notes)), (TWO_COLUMNS, 3.4))


def _label_abscissa(axes: Axes, scores: Sequence[Score], x: str) -> None:
    values = values_of(scores, x)
    at, unit, name = [number(v) for v in values], common_unit(values), x.replace("_", " ")
    if at[0] > 0 and at[-1] >= 15 * at[0]:
        axes.set_xscale("log")
    if len(values) > _MOST_TICKS:
        axes.set_xlabel(f"{name} ({unit})" if unit else name)
        return
    ticks = [value_text(value) for value in values]
    maps = {order(score.condition[x]): score.mean("maps") for score in scores}
    if unit == "s" and all(maps.values()):
        ticks = [f"{t}\n{maps[order(v)]:.1f}" for t, v in zip(ticks, values, strict=True)]
        name += ", and the effective number of maps in it"
    axes.set_xticks(at, ticks)
    axes.set_xticks([], minor=True)
    axes.set_xlabel(name)


def _shown(scores: Sequence[Score]) -> str:
    counts = " to ".join(
        f"{n:,}" for n in sorted({f(s.images for s in scores) for f in (min, max)})
    )
    kind = "test" if scores[0].split == "test" else "training"
    unfinished = " One condition is unfinished." * any(score.unfinished for score in scores)
    return f"{counts} {kind} images a condition.{unfinished}"


def _dot_chart(rows: Sequence[tuple[str, Score]]) -> Chart:
    labels, scores = zip(*rows[:_MOST_ROWS], strict=True)

    def draw(figure: Figure) -> None:
        axes, heights = figure.subplots(), _percent([score.accuracy for score in scores])
        axes.errorbar(heights, range(len(scores)), xerr=_bars(scores), fmt="o", capsize=2)
        axes.set_yticks(range(len(scores)), [label[:60] for label in labels])
        axes.set(xlabel="accuracy (%)", ylim=(len(scores) - 0.5, -0.5))
        axes.grid(axis="x", alpha=0.25)

    cut = f" The first {_MOST_ROWS} of {len(rows):,} are drawn." * (len(rows) > _MOST_ROWS)
    size = TWO_COLUMNS, 0.9 + 0.22 * len(scores)
    return Chart("accuracy", "Accuracy", draw, f"{_shown(scores)} {_INTERVALS}{cut}", size)


def _map_chart(scores: Sequence[Score], y: str, x: str, bench: str) -> Chart:
    values = values_of(scores, x)
    index = {order(value): n for n, value in enumerate(values)}
    maps = {}
    for name, figure_name in (("model", "model_accuracy"), (bench, "accuracy")):
        cells = np.full((len(values), len(values)), np.nan)
        for score in scores:
            at = tuple(index[order(score.condition.get(axis))] for axis in (y, x))
            cells[at] = _percent([score.mean(figure_name)])[0]
        if not np.isnan(cells).all():
            maps[name] = cells

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(maps), sharey=True, squeeze=False)[0]
        ticks = range(len(values)), [value_text(value) for value in values]
        for axes, (name, cells) in zip(panels, maps.items(), strict=True):
            image = axes.imshow(cells, vmin=0, vmax=100, origin="lower")
            for (row, column), cell in np.ndenumerate(cells):
                if len(values) <= _MOST_TICKS and not np.isnan(cell):
                    look = {"color": "k" if cell > 60 else "w", "ha": "center", "va": "center"}
                    weight = "bold" if row == column else "normal"
                    axes.text(column, row, f"{cell:.0f}", look, weight=weight)
            axes.set_xticks(*ticks, rotation=90 * (len(values) > 8))
            axes.set(title=name, xlabel=x.replace("_", " "))
        panels[0].set_yticks(*ticks)
        panels[0].set_ylabel(y.replace("_", " "))
        figure.colorbar(image, ax=panels, label="accuracy (%)", shrink=0.85)

    caption = f"{_shown(scores)} Bold is where the two are equal. {_MODEL * ('model' in maps)}"
    title = f"Accuracy, {y} against {x}".replace("_", " ")
    return Chart("accuracy-map", title, draw, caption, (TWO_COLUMNS, 3.4))
