"""Puts questions to the operator, who answers in the terminal or the console."""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from labctl.errors import InputError, Interrupted
from labctl.store import requests


@cache
def _typed_lines() -> "queue.Queue[str | None]":
    """Lines from the terminal, then None at its end. A thread reads, so other answers can win."""
    lines: queue.Queue[str | None] = queue.Queue()

    def read() -> None:
        with suppress(OSError, ValueError, TypeError):
            # The raw stream holds no lock that would trouble the interpreter's exit.
            for line in sys.stdin.buffer.raw:  # type: ignore[union-attr]
                lines.put(line.decode(sys.stdin.encoding, "replace").strip())
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    return lines


def ask_in_terminal(prompt: str) -> str:
    print(f"\n{prompt}, then press Enter: ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except EOFError:
        raise InputError(f"this needs an operator at the terminal: {prompt}") from None


def ask_through_run(folder: Path, prompt: str) -> str:
    """Waits for as long as it takes. A stop request ends the wait."""
    lines = _typed_lines()
    # An Enter that was pressed before the question is no answer to it.
    while sys.stdin.isatty() and not lines.empty():
        lines.get()
    requests.post_question(folder, prompt)
    print(f"\n{prompt}, then press Enter: ", end="", file=sys.stderr, flush=True)
    try:
        while (answer := requests.answer(folder)) is None:
            if requests.requested(folder, "stop"):
                raise Interrupted("stopped on request")
            with suppress(queue.Empty):
                if (line := lines.get(timeout=0.1)) is not None:
                    return line
        return answer
    finally:
        requests.post_question(folder, None)


def answer_by_itself(prompt: str) -> str:
    """The operator of a simulated bench does whatever is asked."""
    return ""


def operator_for(level: str) -> Callable[[str], str]:
    """Who answers outside a run."""
    return ask_in_terminal if level == "real" else answer_by_itself
