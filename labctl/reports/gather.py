"""Which charts a run has, the most telling first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from labctl import registry
from labctl.errors import InputError
from labctl.reports.chart import Chart, Charts
from labctl.reports.curves import accuracy_charts
from labctl.reports.examples import condition_chart, frames_chart, misread_chart, spread
from labctl.reports.scores import Score, scores_of, tested
from labctl.store.layout import StepRecord
from labctl.store.run import Run

MOST_DETAILED = 6


def headline(run: Run) -> Chart | None:
    return next(result_charts(run, scores_of(run)), None)


def result_charts(run: Run, scores: Sequence[Score]) -> Iterator[Chart]:
    shown, steps = tested(scores), run.steps
    yield from accuracy_charts(shown, simulated=run.simulated)
    by_name: dict[str, list[StepRecord]] = {}
    for step in steps:
        by_name.setdefault(step.name, []).append(step)
    # What a run measured comes before what it did to get ready, such as calibrating.
    for name, uses in by_name.items():
        if uses[0].reports and (charts := _own_charts(name)):
            yield from charts(run, uses)
    for score in spread(shown, MOST_DETAILED):
        yield condition_chart(run, score)
        if misread := misread_chart(run, score):
            yield misread
    scored = {step.name for score in scores for step in score.steps}
    ends = [*(step.first_point for step in steps[1:]), len(run.points)]
    for name, uses in by_name.items():
        if charts := _own_charts(name):
            yield from () if uses[0].reports else charts(run, uses)
        elif name not in scored and (lit := [s for s in uses if ends[s.index] > s.first_point]):
            yield frames_chart(run, lit)


def _own_charts(step: str) -> Charts | None:
    # The run may come from a computer that has steps which this one lacks.
    with suppress(InputError):
        charts: Charts | None = registry.load("steps", step).charts
        return charts
    return None
