"""The picture that a finished run leaves in its folder."""

from labctl.store.run import Run


def draw_summary(run: Run) -> None:
    """A frame with its regions beside the confusion matrix, for the last classification."""
    steps = [step for step in run.steps if step.result and "confusion" in step.result]
    if not steps:
        return
    from labctl.reports import panels
    from labctl.reports.text import accuracy_text, condition_text

    step = steps[-1]
    result = step.result or {}
    title = " ".join(filter(None, (run.manifest["protocol"], condition_text(step.condition))))
    with panels.style():
        figure = panels.new_figure(11, 4.4, simulated=run.simulated)
        figure.suptitle(f"{title}: {accuracy_text(result)}")
        panels.draw_frame(figure.add_axes((0.06, 0.12, 0.5, 0.72)), run, step.index, 0)
        panels.draw_confusion(figure.add_axes((0.62, 0.12, 0.36, 0.72)), result)
        figure.savefig(run.folder / "summary.png", dpi=110)
