"""A figure that is yet to be drawn, and how a step contributes its own.

Give the step a function that makes charts from what the run has stored:

    def _charts(run: Run, steps: Sequence[StepRecord]) -> Iterator[Chart]:
        rows = [step.result for step in steps if step.result]

        def draw(figure: "Figure") -> None:
            figure.subplots().plot([row["depth"] for row in rows], [row["error"] for row in rows])

        if rows:
            yield Chart("error", "Error against depth", draw, caption="What the marks mean.")

    my_step = Step(Args, _plan, _run, reports=True, charts=_charts)

`steps` are all uses of that step in the run, and the last may be unfinished, with no result. The
charts go into `labctl report` and its figure files. The first is the run's `summary.png`, unless
the run compares accuracies. Style, layout and the SIMULATED mark are added here. The step's module
must not import matplotlib at its top, which would slow `labctl check`.

To show one elsewhere: `render(gather.headline(run), "png", simulated=run.simulated)`.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from labctl.store.layout import StepRecord
    from labctl.store.run import Run

Format = Literal["pdf", "svg", "png"]
ONE_COLUMN, TWO_COLUMNS = 3.5, 7.2
"""The usual widths of a journal's figures, in inches."""

_HEADROOM = 0.22
_NO_DATE: dict[Format, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": None}
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its file."""
    title: str
    draw: Callable[["Figure"], object]
    """Fills an empty figure."""
    caption: str = ""
    size: tuple[float, float] = (TWO_COLUMNS, 3.2)
    """Inches."""


Charts = Callable[["Run", Sequence["StepRecord"]], Iterable[Chart]]


def render(chart: Chart, kind: Format, *, simulated: bool, titled: bool = False) -> bytes:
    """The file's content. A page or a paper has a caption, so only a lone picture is `titled`."""
    from labctl.reports import panels

    width, height = chart.size
    spare = _HEADROOM * (simulated + titled)
    content = io.BytesIO()
    with panels.style(), warnings.catch_warnings():
        if kind == "svg":
            # Its text stays text, which the viewer sets in a font that has the letters.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = panels.new_figure(width, height + spare, simulated=simulated)
        top = height / (height + spare)
        figure.set_layout_engine("constrained", rect=(0, 0, 1, top))
        if titled:
            figure.text(0.5, top, chart.title, ha="center", va="bottom", size="large")
        chart.draw(figure)
        panels.plain_logarithms(figure)
        dpi = 150 if kind == "png" else 300 if kind == "pdf" else 200
        figure.savefig(content, format=kind, dpi=dpi, metadata=_NO_DATE[kind])
    return _NOT_XML.sub(b"?", content.getvalue()) if kind == "svg" else content.getvalue()
