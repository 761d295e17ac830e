"""The folder that goes with a bug report."""

import json
import logging
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from importlib.metadata import distributions
from itertools import count
from pathlib import Path

from labctl.bench.backend import Backend
from labctl.errors import InputError
from labctl.files.binary import write_whole
from labctl.folders import unique_name
from labctl.safety.channel import Post
from labctl.tools.findings import Diagnosis


def start_folder(out: Path, backend: Backend) -> Path:
    """A new folder with all that is known before any device is touched, in case one hangs."""
    mark = "" if backend.level == "real" else "-simulated"
    stem = f"{datetime.now():%Y-%m-%d-%H%M%S}{mark}"
    try:
        out.mkdir(parents=True, exist_ok=True)
        folder = next(f for n in count(1) if not (f := out / f"{stem}-{n}").exists())
        folder.mkdir()
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror})") from None
    packages = sorted({f"{found.name} {found.version}" for found in distributions()}, key=str.lower)
    versions = [platform.platform(), f"Python {platform.python_version()}", *packages, ""]
    write_whole(folder / "versions.txt", "\n".join(versions).encode())
    write_whole(folder / "bench.yaml", Path(backend.bench.file).read_bytes())
    with suppress(FileNotFoundError):
        guardian = Post.of(backend.bench.name, backend.level).log.read_bytes()
        write_whole(folder / "guardian.log", guardian)
    return folder


@contextmanager
def tracing(folder: Path, roles: list[str]) -> Iterator[None]:
    """Write all that labctl logs to one file, and each device's traffic to a file of its own."""
    files = {f"labctl.wire.{role}": f"wire-{unique_name(role)}.log" for role in roles}
    with ExitStack() as undo:
        for name, file in {**files, "labctl": "labctl.log"}.items():
            logger = logging.getLogger(name)
            handler = logging.FileHandler(folder / file, encoding="utf-8", delay=True)
            handler.setFormatter(logging.Formatter("%(asctime)s %(name)s %(message)s"))
            undo.callback(handler.close)
            undo.callback(logger.removeHandler, handler)
            undo.callback(logger.setLevel, logger.level)
            logger.addHandler(handler)
            logger.setLevel(logging.DEBUG)
        yield


def finish_folder(diagnosis: Diagnosis) -> None:
    write_whole(diagnosis.folder / "report.txt", f"{diagnosis.text()}\n".encode())
    write_whole(
        diagnosis.folder / "report.json", json.dumps(diagnosis.as_dict(), indent=2).encode()
    )
