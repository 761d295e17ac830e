"""The picture that a finished run leaves in its folder."""

from dataclasses import replace

from labctl.reports.chart import render
from labctl.store.run import Run


def draw_summary(run: Run) -> None:
    """The run's most telling chart, if it has any."""
    if not any(step.planned or step.reports for step in run.steps):
        return
    from labctl.reports.gather import headline

    if chart := headline(run):
        named = replace(chart, title=f"{run.manifest['protocol']}: {chart.title}")
        picture = render(named, "png", simulated=run.simulated, titled=True)
        (run.folder / "summary.png").write_bytes(picture)
