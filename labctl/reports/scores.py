"""The accuracy of each condition of a run, with its repeats pooled."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from labctl.reports.accuracy import accuracy_figures, wilson
from labctl.reports.text import condition_text
from labctl.reports.values import condition_order, order
from labctl.store.layout import StepRecord
from labctl.store.run import Run

_NOT_CONDITIONS = ("repeat", "split")


@dataclass(frozen=True, eq=False)
class Score:
    condition: dict[str, Any]
    split: str
    steps: list[StepRecord]
    """Its repeats. An unfinished one has the figures of its points so far as its result."""

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        return [step.result or {} for step in self.steps]

    @property
    def count(self) -> int:
        return sum(result["count"] for result in self.results)

    @property
    def accuracy(self) -> float:
        return self.mean("accuracy") or 0.0

    @property
    def unfinished(self) -> bool:
        return self.steps[-1].state is None

    @property
    def images(self) -> int:
        """How many different ones were shown."""
        most: dict[str, int] = {}
        for step, result in zip(self.steps, self.results, strict=True):
            source = json.dumps(step.arguments.get("dataset", step.index))
            most[source] = max(most.get(source, 0), result["count"])
        return sum(most.values())

    @property
    def interval(self) -> tuple[float, float]:
        """Showing an image again says nothing new about other images, so each counts once."""
        return wilson(self.accuracy * self.images, self.images)

    @property
    def pooled(self) -> dict[str, Any]:
        """In the form of one step's result."""
        confusion = np.sum([result["confusion"] for result in self.results], axis=0)
        return {
            "accuracy": self.accuracy,
            "interval": self.interval,
            "correct": int(np.trace(confusion)),
            "count": self.count,
            "flagged": sum(result["flagged"] for result in self.results),
            "classes": self.results[0]["classes"],
            "confusion": confusion,
        }

    def mean(self, figure: str) -> float | None:
        known = [(r[figure], r["count"]) for r in self.results if r.get(figure) is not None]
        return sum(v * n for v, n in known) / sum(n for _, n in known) if known else None

    def name(self, names: Sequence[str] | None = None) -> str:
        shown = self.condition if names is None else {n: self.condition.get(n) for n in names}
        return condition_text({name: value for name, value in shown.items() if value is not None})


def scores_of(run: Run) -> list[Score]:
    """In the order of their values. Steps that share a condition differ in their `measurement`."""
    turns: Counter[str] = Counter()
    found: dict[str, tuple[Score, int]] = {}
    for step in run.steps:
        result = step.result or (_so_far(run, step) if step.reports else None)
        if not (step.reports and result and "confusion" in result):
            continue
        dataset = step.arguments.get("dataset")
        split = dataset.get("split", "test") if isinstance(dataset, dict) else "test"
        turns[place := json.dumps([step.condition, split])] += 1
        condition = {k: v for k, v in step.condition.items() if k not in _NOT_CONDITIONS}
        key = json.dumps([condition, split, turns[place], step.name, result["classes"]])
        score, _ = found.setdefault(key, (Score(condition, split, []), turns[place]))
        score.steps.append(replace(step, result=result))
    numbered = any(turn > 1 for _, turn in found.values())
    scores = [
        replace(score, condition={"measurement": turn, **score.condition}) if numbered else score
        for score, turn in found.values()
    ]
    return sorted(scores, key=lambda s: (s.split, condition_order(s.condition)))


def tested(scores: Sequence[Score]) -> list[Score]:
    """Those of test images, or all if the run showed none."""
    return [score for score in scores if score.split == "test"] or list(scores)


def varying(scores: Sequence[Score]) -> list[str]:
    names = dict.fromkeys(name for score in scores for name in score.condition)
    return [name for name in names if len(values_of(scores, name)) > 1]


def values_of(scores: Sequence[Score], name: str) -> list[Any]:
    values = {order(value := score.condition.get(name)): value for score in scores}
    return [values[key] for key in sorted(values)]


def _so_far(run: Run, step: StepRecord) -> dict[str, Any] | None:
    points = run.points_of(step.index)
    if not points or points[0].label is None or points[0].prediction is None:
        return None
    labels, predictions = points.labels, points.predictions
    named = [region["label"] for region in run.notes(step.index).get("regions") or ()]
    classes = list(dict.fromkeys([*named, *np.union1d(labels, predictions).tolist()]))
    return accuracy_figures(labels, predictions, points.flags, classes)
