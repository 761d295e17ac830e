"""Assertions for contract tests. They work without pytest and under `python -O`."""

from collections.abc import Callable


def require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def refuses(error: type[BaseException], call: Callable[[], object], message: str) -> None:
    try:
        call()
    except error:
        return
    raise AssertionError(message)
