"""What all readers and writers of binary files share: limits, errors and whole writes."""

import math
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from labctl.errors import InputError

MIB = 2**20


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises for a missing or damaged file into an input error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not path.exists():
            raise InputError(f"{path}: no such file") from None
        if path.is_dir() and kind != "a folder":
            raise InputError(f"{path}: is a folder, not {kind}") from None
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {kind} ({cause})") from None


def check_size(path: Path, shape: Sequence[int], item_bytes: int, limit: int) -> None:
    """Refuse an array by its stated shape, before any memory is set aside for it."""
    if math.prod(shape) * max(item_bytes, 1) > limit:
        raise InputError(
            f"{path}: an array of {show_shape(shape)} is over the limit of {limit // MIB} MiB"
        )


def show_shape(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape)) or "1"


@contextmanager
def replacing(path: Path, size: int = 0, advice: str = "") -> Iterator[Path]:
    """A file to fill with about `size` bytes. It takes the place of `path` once it is whole."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if size and (free := shutil.disk_usage(path.parent).free) < size:
            raise OSError(f"it needs {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free")
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}){advice}") from None


def write_whole(path: Path, content: bytes) -> None:
    """Leave either the old file or the complete new one, whatever happens."""
    with replacing(path) as partial:
        partial.write_bytes(content)
