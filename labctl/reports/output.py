"""Writing results without harm to what is there."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from labctl.errors import InputError
from labctl.store.run import Run

AnyRun = Run | Path | str


def as_run(run: AnyRun) -> Run:
    return run if isinstance(run, Run) else Run(Path(run))


def require_new(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path}: exists. Add --overwrite, or name another place with --out")


@contextmanager
def writing(path: Path, size: int = 0) -> Iterator[Path]:
    """A file to fill, which takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(path.parent).free) < size:
            raise OSError(f"it needs {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free")
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). Name another place with --out"
        ) from None
