"""How other processes talk to a running run: through small files in its folder."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from labctl.files.binary import write_whole

Request = Literal["pause", "stop"]
_QUESTION, _ANSWER = "question.txt", "answer.txt"


def request(folder: Path, what: Request) -> None:
    """The run acts on it before its next point."""
    (folder / f"{what}.request").touch()


def withdraw(folder: Path, what: Request) -> None:
    (folder / f"{what}.request").unlink(missing_ok=True)


def requested(folder: Path, what: Request) -> bool:
    return (folder / f"{what}.request").exists()


def post_question(folder: Path, prompt: str | None) -> None:
    """Put a question to the operator, or with None take it back."""
    for name in (_ANSWER, _QUESTION):
        # Windows refuses while a console is reading the file. The next question replaces it.
        with suppress(PermissionError):
            (folder / name).unlink(missing_ok=True)
    if prompt is not None:
        write_whole(folder / _QUESTION, prompt.encode())


def question(folder: Path) -> str | None:
    return _read(folder / _QUESTION)


def post_answer(folder: Path, text: str) -> None:
    write_whole(folder / _ANSWER, text.encode())


def answer(folder: Path) -> str | None:
    return _read(folder / _ANSWER)


def clear_requests(folder: Path) -> None:
    withdraw(folder, "pause")
    withdraw(folder, "stop")
    post_question(folder, None)


def _read(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8")
    except (FileNotFoundError, PermissionError):
        return None
