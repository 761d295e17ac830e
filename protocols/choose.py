"""The step that names the best value of a swept parameter, from training images alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from labctl.engine.session import Session
from labctl.engine.step import Plan, Result, Step
from labctl.files.model import Model
from labctl.reports.accuracy import paired_interval
from labctl.reports.rows import rows_of
from labctl.reports.scores import Score, scores_of, values_of
from labctl.reports.text import value_text
from labctl.reports.values import order
from labctl.store.run import Run
from labctl.units import Share


class Choose(Model):
    """Names a value of a sweep by the accuracy that earlier steps measured on training images.

    Test images play no part. Conditions that share the value are pooled.
    """

    best: str | None = None
    """The swept name whose most accurate value is wanted."""
    least: str | None = None
    """The swept name whose smallest value is wanted that loses nothing against its largest."""
    tolerance: Share = 0.01
    """For `least`: a loss of accuracy that counts as none."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.best is None) == (self.least is None):
            raise ValueError("give either `best` or `least`")
        return self


@dataclass(frozen=True)
class Candidate:
    value: Any
    right: dict[int, float]
    """For each image, the share of its showings that were read correctly."""

    @property
    def accuracy(self) -> float:
        return fmean(self.right.values())

    def lead(self, other: "Candidate") -> tuple[float, float]:
        """The interval of its advantage, image by image. It is wide open with none in common."""
        shared = self.right.keys() & other.right.keys()
        return paired_interval(np.array([self.right[n] - other.right[n] for n in shared]))


def best_of(name: str, candidates: Sequence[Candidate]) -> Result:
    best = max(candidates, key=lambda candidate: candidate.accuracy)
    alike = [c.value for c in candidates if c is not best and best.lead(c)[0] <= 0]
    doubt = (
        f"The 95% intervals cannot tell it from {_listed(alike)}: show more images to decide."
        if alike
        else "It is ahead of each other value at 95% confidence."
    )
    finding = f"Best {name}: {value_text(best.value)}, with {_scored(best)}. {doubt}"
    return {"value": best.value, "undecided": alike, "finding": finding}


def least_of(name: str, candidates: Sequence[Candidate], tolerance: float) -> Result:
    """A small value that does well by luck does not count if a larger one loses."""
    largest = least = candidates[-1]
    for candidate in candidates[-2::-1]:
        if largest.accuracy - candidate.accuracy > tolerance + 1e-9:
            break
        least = candidate
    finding = f"Least {name} that loses at most {tolerance:.1%}: {value_text(least.value)}"
    finding += f", with {_scored(least)}"
    if least is largest:
        finding += ". That is the largest that was tried, so a larger one may do better."
    else:
        finding += f" against {largest.accuracy:.1%} at {value_text(largest.value)}."
        if (loss := largest.lead(least)[1]) > tolerance:
            finding += f" A loss of up to {loss:.1%} lies within the 95% interval."
    smaller = candidates[: candidates.index(least)]
    if alike := [c.value for c in smaller if largest.lead(c)[0] <= 0]:
        finding += f" The intervals cannot tell {_listed(alike)} from {value_text(largest.value)}."
    return {"value": least.value, "undecided": alike, "finding": finding}


def _listed(values: Sequence[Any]) -> str:
    *most, last = map(value_text, values)
    return f"{', '.join(most)} or {last}" if most else last


def _scored(candidate: Candidate) -> str:
    return f"{candidate.accuracy:.1%} of {len(candidate.right):,} training images"


def _candidate(run: Run, name: str, value: Any, scores: Sequence[Score]) -> Candidate:
    showings: dict[int, list[bool]] = defaultdict(list)
    for score in scores:
        for step in score.steps if order(score.condition[name]) == order(value) else ():
            for row in rows_of(run.points_of(step.index)):
                showings[row.extra.get("image", row.position)].append(row.correct)
    return Candidate(value, {image: fmean(verdicts) for image, verdicts in showings.items()})


def _run(args: Choose, session: Session) -> Result:
    name, run = str(args.best or args.least), session.run
    scores = [s for s in scores_of(run) if s.split == "train" and name in s.condition]
    candidates = [_candidate(run, name, value, scores) for value in values_of(scores, name)]
    if len(candidates) < 2:
        cause = f"training images were classified at fewer than two values of {name!r}"
        return {"parameter": name, "value": None, "finding": f"Nothing was chosen: {cause}."}
    chosen = best_of(name, candidates) if args.best else least_of(name, candidates, args.tolerance)
    return {"parameter": name, **chosen}


choose = Step(Choose, lambda *_: Plan(), _run)
