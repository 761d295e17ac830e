"""Runs and estimates as text for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from labctl.reports.values import STORED_UNITS, condition_order
from labctl.units import show

if TYPE_CHECKING:
    from labctl.engine.check import Estimate
    from labctl.store.layout import StepRecord
    from labctl.store.run import Run

LEVELS = {"real": "Measured", "dry-run": "SIMULATED (dry run)", "emulate": "SIMULATED (emulated)"}
_WIDEST_CONFUSION = 16


def duration(seconds: float) -> str:
    if seconds < 99.5:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def table(rows: Sequence[Sequence[object]], *, right: bool = False) -> str:
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pad = str.rjust if right else str.ljust
    return "\n".join("  ".join(map(pad, row, widths)).rstrip() for row in cells)


def accuracy_text(result: dict[str, Any]) -> str:
    low, high = result["interval"]
    flagged = f", {result['flagged']} flagged and counted as wrong" if result["flagged"] else ""
    return (
        f"{result['accuracy']:.1%} ({result['correct']} of {result['count']}{flagged}; "
        f"95% interval {low:.1%} to {high:.1%})"
    )


def condition_text(condition: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in condition.items())


def findings(run: "Run") -> list[dict[str, Any]]:
    """The results that conclude something, which they put in words under `finding`."""
    return [step.result for step in run.steps if step.result and "finding" in step.result]


def measurements(run: "Run") -> list["StepRecord"]:
    """The finished ones, with each sweep in the order of its values however it was shuffled."""
    sweeps: list[dict[str, StepRecord]] = []
    last = None
    for step in (step for step in run.steps if step.reports and step.result is not None):
        kind, key = (step.name, *step.condition), repr(step.condition)
        if kind != last or key in sweeps[-1]:
            sweeps.append({})
        sweeps[-1][key], last = step, kind
    return [
        step
        for sweep in sweeps
        for step in sorted(sweep.values(), key=lambda step: condition_order(step.condition))
    ]


def run_text(run: "Run", wall_seconds: float) -> str:
    lines = [_heading(run)]
    if done := measurements(run):
        lines.append(
            table([(condition_text(s.condition) or s.name, figures_text(s)) for s in done])
        )
    if (
        len(done) == 1
        and 0 < len((result := done[0].result or {}).get("classes", ())) <= _WIDEST_CONFUSION
    ):
        lines += ["", _confusion(result), ""]
    lines += [found["finding"] for found in findings(run)]
    lines.append(f"{duration(run.bench_seconds)} of bench time in {duration(wall_seconds)}")
    lines.append(f"Run: {run.folder}")
    lines += [f"Picture: {path}" for path in run.folder.glob("summary.png")]
    return "\n".join(lines)


def rescored_text(run: "Run", results: Sequence[dict[str, Any]]) -> str:
    steps = run.steps
    rows = [("", "Stored", "With these regions")]
    places = {step.index: n for n, step in enumerate(measurements(run))}
    for result in sorted(results, key=lambda result: places.get(result["step"], len(places))):
        name = condition_text(steps[result["step"]].condition) or steps[result["step"]].name
        rows.append((name, f"{result['stored_accuracy']:.1%}", accuracy_text(result)))
    return f"{_heading(run)}\n{table(rows)}"


def _heading(run: "Run") -> str:
    return f"{LEVELS[run.manifest['level']]}: {run.manifest['protocol']}"


def estimate_text(estimate: "Estimate") -> str:
    computing = (
        f", and about {duration(estimate.computing)} of computing" if estimate.computing else ""
    )
    lines = [
        f"No faults found in {estimate.steps} steps.",
        f"{estimate.points:,} points, {duration(estimate.seconds)} of bench time{computing}, "
        f"{estimate.bytes / 1e6:,.1f} MB of disk.",
        *(f"{note}." for note in estimate.notes),
    ]
    if estimate.stopped_at:
        lines.append(
            f"Followed as far as {estimate.stopped_at}, whose result the script then reads."
        )
    return "\n".join(lines)


def runs_text(entries: Sequence[dict[str, Any]]) -> str:
    rows: list[Sequence[object]] = [("Run", "Status", "Bench", "Points", "Accuracy")]
    for entry in entries:
        if "error" in entry:
            rows.append((entry["run"], entry["status"], "", "", entry["error"]))
            continue
        ends = sorted({min(entry["accuracy"]), max(entry["accuracy"])}) if entry["accuracy"] else []
        bench = "simulated" if entry["simulated"] else "real"
        rows.append(
            (
                entry["run"],
                entry["status"],
                bench,
                entry["points"],
                " to ".join(f"{a:.1%}" for a in ends),
            )
        )
    return table(rows)


def figures_text(step: "StepRecord") -> str:
    result = step.result or {}
    if "confusion" in result:
        model = f", model {result['model_accuracy']:.1%}" if "model_accuracy" in result else ""
        return f"accuracy {accuracy_text(result)}{model}"
    return condition_text(scalar_figures(step))


def scalar_figures(step: "StepRecord") -> dict[str, str]:
    """With their units, and without those that only repeat the step's condition."""
    figures = {}
    for name, value in (step.result or {}).items():
        if not (isinstance(value, list | dict) or (name, value) in step.condition.items()):
            unit = STORED_UNITS.get(name)
            physical = unit in ("s", "m", "W") and isinstance(value, float)
            figures[name] = show(value, str(unit)) if physical else value_text(value)
    return figures


def _confusion(result: dict[str, Any]) -> str:
    columns = len(result["classes"]) + bool(result["flagged"])
    rows = [["true \\ read", *[*result["classes"], "flagged"][:columns]]]
    for name, counts in zip(result["classes"], result["confusion"], strict=True):
        rows.append([name, *(count or "." for count in counts[:columns])])
    return table(rows, right=True)


def value_text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _printable(cell: object) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in str(cell))
