"""The tables of a report, as plain text in rows."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl.reports.health import Health
from labctl.reports.scores import Score
from labctl.reports.text import (
    LEVELS,
    condition_text,
    duration,
    measurements,
    scalar_figures,
    value_text,
)
from labctl.store.points import query
from labctl.store.run import Run

MOST_ROWS = 200


@dataclass(frozen=True)
class Table:
    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[object]]
    total: int = 0
    """How many rows there are in all, if these are only the first."""


def result_tables(run: Run, scores: Sequence[Score]) -> Iterator[Table]:
    for split, title in (("test", "Test images"), ("train", "Training images")):
        if part := [score for score in scores if score.split == split]:
            yield _table_of(title, [_score_row(score) for score in part[:MOST_ROWS]], len(part))
    others = [s for s in measurements(run) if s.result and "confusion" not in s.result]
    for name in dict.fromkeys(step.name for step in others):
        uses = [step for step in others if step.name == name]
        rows = [
            {"step ": str(step.index + 1), **_cells(step.condition), **scalar_figures(step)}
            for step in uses[:MOST_ROWS]
        ]
        yield _table_of(f"Measurements of {name}", rows, len(uses))


def _table_of(title: str, rows: Sequence[dict[str, str]], total: int) -> Table:
    head = [*dict.fromkeys(name for row in rows for name in row)]
    return Table(title, head, [[row.get(name, "") for name in head] for row in rows], total)


def _cells(condition: dict[str, Any]) -> dict[str, str]:
    """The space keeps a swept name apart from a figure of the same name."""
    return {f"{name} ": value_text(value) for name, value in condition.items()}


def _score_row(score: Score) -> dict[str, str]:
    result, (low, high) = score.pooled, score.interval
    row = _cells(score.condition)
    row["accuracy"] = f"{score.accuracy:.1%}" + " (unfinished)" * score.unfinished
    row["95 % interval"] = f"{low:.1%} to {high:.1%}"
    row["correct"] = f"{result['correct']:,} of {score.count:,}"
    row["flagged"] = str(result["flagged"])
    if len(score.steps) > 1:
        each = [repeat["accuracy"] for repeat in score.results]
        row["repeats"] = f"{min(each):.1%} to {max(each):.1%} ({len(each)})"
    if (model := score.mean("model_accuracy")) is not None:
        row["model"] = f"{model:.1%}"
    if maps := score.mean("maps"):
        row["effective maps"] = f"{maps:.1f}"
    return row


def event_tables(run: Run, health: Health) -> Iterator[Table]:
    kinds = Counter(dict(query(run.folder, "SELECT kind, count(*) FROM events GROUP BY kind")))
    flagged = ", ".join(f"{count:,} {flag}" for flag, count in health.flags.items())
    counts = [
        ("retries after a device fault", kinds["retry"]),
        ("points taken more than once", health.retaken),
        ("points that stayed flagged", flagged or 0),
        ("times resumed", kinds["resume"]),
    ]
    yield Table("Retries", (), counts)
    # Many retakes must not crowd out a fault.
    chosen = "SELECT clock, step, kind, text FROM events ORDER BY kind = 'retake', id LIMIT ?"
    events = sorted(query(run.folder, chosen, MOST_ROWS), key=lambda event: event[0])
    if events:
        rows = [(duration(t), "" if n is None else n + 1, *rest) for t, n, *rest in events]
        yield Table("Events", ("bench time", "step", "kind", "what"), rows, kinds.total())


def provenance(run: Run) -> dict[str, str]:
    manifest, steps = run.manifest, run.steps
    states = [manifest, *(step.state for step in steps if step.state)]
    calibrations = {Path(name).stem: None for state in states for name in state["calibrations"]}
    facts = {
        "protocol": manifest["protocol"],
        "bench": f"{manifest['bench']['name']}, {LEVELS[manifest['level']]}",
        "simulation": condition_text(manifest["simulation"] or {}),
        "seed of the flaws": manifest["flaws"],
        "started": manifest["started"],
        "status": ": ".join(filter(None, (run.status, run.message))),
        "points": f"{len(run.points):,} in {duration(run.bench_seconds)} of bench time",
        **{f"parameter {name}": value for name, value in manifest["parameters"].items()},
        "calibrations": ", ".join(calibrations) or "none: the bench file's nominal values",
        **{f"device {role}": condition_text(it) for role, it in run.fact("devices", {}).items()},
        "versions": ", ".join(f"{name} {it}" for name, it in manifest["versions"].items()),
        "folder": run.folder,
    }
    return {name: value_text(value) for name, value in facts.items() if value not in (None, "")}


def provenance_tables(run: Run) -> Iterator[Table]:
    yield Table("Provenance", (), list(provenance(run).items()))
    inputs: dict[tuple[str, str], tuple[Any, ...]] = {}
    for step in run.steps:
        for name, digest in step.inputs.items():
            row = name, digest[:16], step.index + 1, _training(step.result or {})
            inputs.setdefault((name, digest), row)
    if inputs:
        head = "input", "digest", "first step", "training"
        yield Table("Masks and data", head, list(inputs.values())[:MOST_ROWS], len(inputs))


def _training(result: dict[str, Any]) -> str:
    recipe = (result.get("training") or {}).get("recipe", {})
    telling = "network", "incoherence", "size", "epochs", "seed"
    return condition_text({key: recipe[key] for key in telling if key in recipe})


def differences(runs: dict[str, Run]) -> Table:
    facts = [provenance(run) for run in runs.values()]
    names = dict.fromkeys(name for each in facts for name in each)
    rows = [(name, *(each.get(name, "") for each in facts)) for name in names]
    return Table("What differs", ("", *runs), [row for row in rows if len(set(row[1:])) > 1])


def sources(run: Run) -> dict[str, str]:
    """The protocol and bench files as the run began with them."""
    copies = sorted([*run.folder.glob("protocol*.*"), *run.folder.glob("bench.yaml")])
    texts = {path.name: path.read_text("utf-8-sig", "replace") for path in copies}
    return texts | {"bench, with every default": json.dumps(run.manifest["bench"], indent=1)}
