"""SCPI's grammar for headers, for the emulators that speak it."""

import re
from collections.abc import Iterable
from functools import cache


def find_header(header: str, patterns: Iterable[str]) -> str | None:
    """The pattern, written as in a manual ("[SENSe:]AVERage[:COUNt]"), that a header matches."""
    return next((pattern for pattern in patterns if _compiled(pattern).fullmatch(header)), None)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # A keyword is its capitals alone or all of it, and nothing in between.
    keywords = re.sub("([a-z]+)", r"(?:\1)?", pattern.replace("*", r"\*"))
    optional = keywords.replace("[", "(?:").replace("]", ")?")
    return re.compile(optional, re.IGNORECASE)
