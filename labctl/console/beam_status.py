"""Whether light passes, as far as anyone can confirm it."""

from collections.abc import Sequence
from typing import Any

from labctl.bench.backend import Level
from labctl.safety.channel import BeamState, Post

_ANSWER_TIME = 0.5
_WORST_FIRST: tuple[BeamState, ...] = ("open", "unknown", "blocked")


def guarded_benches(
    bench: str, level: Level, runs: Sequence[dict[str, Any]]
) -> list[tuple[str, Level]]:
    """The console's bench and those of live runs, if a guardian may hold them. Real ones first."""
    benches = dict.fromkeys([(bench, level), *((run["bench"], run["level"]) for run in runs)])
    return sorted((b for b in benches if b[1] != "dry-run"), key=lambda b: b[1] != "real")


def beam_status(
    bench: str, level: Level, runs: Sequence[dict[str, Any]], by_hand: BeamState | None
) -> dict[str, Any]:
    """`runs` are the live ones, and `by_hand` is the beam of a dry run that is being aligned.

    If there is a real bench, only real beams count.
    """
    benches = guarded_benches(bench, level, runs)
    real = [entry for entry in benches if entry[1] == "real"]
    states: list[BeamState] = []
    why = ""
    for name, at in real or benches:
        post = Post.of(name, at)
        if post.is_manned():
            states.append(post.beam_state(_ANSWER_TIME))
        elif real or by_hand or any((run["bench"], run["level"]) == (name, at) for run in runs):
            states.append("unknown")
            why = "labctl does not hold the shutter"
    if not real:
        states += [run["beam"] for run in runs if run["level"] == "dry-run"]
        states += [by_hand] if by_hand and level == "dry-run" else []
    state = min(states, key=_WORST_FIRST.index, default="blocked")
    return {"state": state, "simulated": not real, "why": why if state == "unknown" else ""}
