"""Accuracy, as a pure function of stored points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from labctl.arrays import Array

_Z95 = 1.959963984540054


def wilson(correct: float, count: int) -> tuple[float, float]:
    """The 95 % Wilson score interval of a share."""
    share, pull = correct / count, _Z95**2 / count
    middle = (share + pull / 2) / (1 + pull)
    half = _Z95 * math.sqrt(share * (1 - share) / count + pull / (4 * count)) / (1 + pull)
    return max(middle - half, 0.0), min(middle + half, 1.0)


def paired_interval(differences: Array) -> tuple[float, float]:
    """The 95 % interval of the mean lead, from -1 to 1, of one condition on the same images.

    As Agresti and Min do, it adds two made-up images, so that a few that agree prove nothing.
    """
    count = len(differences) + 2
    mean = float(differences.sum()) / count
    half = _Z95 * math.sqrt(((float(differences @ differences) + 1) / count - mean**2) / count)
    return max(mean - half, -1.0), min(mean + half, 1.0)


def accuracy_figures(
    labels: Array, predictions: Array, flags: Sequence[tuple[str, ...]], classes: Sequence[str]
) -> dict[str, Any]:
    """A flagged frame counts as wrong, and goes in the confusion matrix's last column."""
    index = {name: n for n, name in enumerate(classes)}
    confusion = np.zeros((len(classes), len(classes) + 1), int)
    for label, prediction, flagged in zip(
        labels.tolist(), predictions.tolist(), flags, strict=True
    ):
        confusion[index[label], -1 if flagged else index[prediction]] += 1
    correct, count = int(np.trace(confusion)), len(labels)
    return {
        "accuracy": correct / count,
        "interval": list(wilson(correct, count)),
        "correct": correct,
        "count": count,
        "flagged": int(confusion[:, -1].sum()),
        "classes": list(classes),
        "confusion": confusion.tolist(),
    }
