"""Finds plug-ins by name through entry points: labctl's own and a third party's alike."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from labctl.errors import InputError


@cache
def _group(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"labctl.{group}")}


def names(group: str) -> list[str]:
    return sorted(_group(group))


def load(group: str, name: str) -> Any:
    """The plug-in `name` of a group: `drivers`, `steps`, `backends`, `routines` or `libraries`."""
    if name not in _group(group):
        raise InputError(
            f"unknown {group.removesuffix('s')} {name!r}. {suggest(name, names(group))}"
        )
    return _group(group)[name].load()


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one."""
    known = list(choices)
    if close := get_close_matches(wrong, known, 1) or get_close_matches(wrong.lower(), known, 1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
