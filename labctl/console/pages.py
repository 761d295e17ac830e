"""The pages that are open, and the questions that wait for whoever sits at one."""

import secrets
import time
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field

from labctl.errors import InputError, Interrupted

SILENCE = 3.0
"""Seconds without a word after which a page counts as gone."""


@dataclass
class Page:
    name: str = field(default_factory=secrets.token_hex)
    heard: float = field(default_factory=time.monotonic)
    closed: bool = False

    @property
    def is_there(self) -> bool:
        return not self.closed and time.monotonic() - self.heard < SILENCE


class Questions:
    """What devices that are worked by hand ask of the operator."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[str, Future[str]]] = {}
        self._closed = False

    def ask(self, prompt: str) -> str:
        key, answer = secrets.token_hex(8), Future[str]()
        self._waiting[key] = prompt, answer
        try:
            if self._closed:
                answer.cancel()
            return answer.result()
        except CancelledError:
            raise Interrupted(f"not confirmed: {prompt}") from None
        finally:
            self._waiting.pop(key, None)

    def listed(self) -> list[dict[str, str]]:
        return [{"key": key, "prompt": prompt} for key, (prompt, _) in self._waiting.copy().items()]

    def answer(self, key: str, text: str | None) -> None:
        """None declines, which interrupts whatever asked."""
        if (waiting := self._waiting.pop(key, None)) is None:
            raise InputError("that question has been answered")
        if text is None:
            waiting[1].cancel()
        else:
            waiting[1].set_result(text)

    def close(self) -> None:
        self._closed = True
        for key in self._waiting.copy():
            with suppress(InputError):
                self.answer(key, None)
