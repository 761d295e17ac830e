"""Writing results without harm to what is there."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from labctl.errors import InputError
from labctl.files.binary import replacing
from labctl.store.run import Run

AnyRun = Run | Path | str


def as_run(run: AnyRun) -> Run:
    return run if isinstance(run, Run) else Run(Path(run))


def require_new(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path}: exists. Add --overwrite, or name another place with --out")


def writing(path: Path, size: int = 0) -> AbstractContextManager[Path]:
    return replacing(path, size, ". Name another place with --out")
