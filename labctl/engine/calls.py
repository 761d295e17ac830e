"""A protocol is a series of calls to steps, whether it is written in YAML or in Python."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from labctl.errors import InputError
from labctl.files.document import Document
from labctl.files.yaml import Location

MAX_STEPS = 100_000


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Any
    """As they were written, and not yet checked."""
    condition: dict[str, Any]
    document: Document
    at: Location = ()


Execute = Callable[[Call], Mapping[str, Any]]


def sweep_size(over: Mapping[str, Sequence[Any]], repeat: int, enclosing: int = 1) -> int:
    size = enclosing * repeat * prod(map(len, over.values()))
    if size > MAX_STEPS:
        raise InputError(f"this sweep makes {size:,} conditions, and the limit is {MAX_STEPS:,}")
    return size


def conditions(
    over: Mapping[str, Sequence[Any]], repeat: int | None, shuffle_key: Sequence[int] | None
) -> Iterator[dict[str, Any]]:
    """Every combination of values. Each repeat goes through all of them, in an order of its own."""
    combinations = [dict(zip(over, values, strict=True)) for values in product(*over.values())]
    for turn in range(repeat or 1):
        order: Any = range(len(combinations))
        if shuffle_key is not None:
            order = np.random.PCG64([*shuffle_key, turn]).random_raw(len(order)).argsort()
        for n in order:
            yield combinations[n] if repeat is None else {**combinations[n], "repeat": turn}
