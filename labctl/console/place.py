"""The working folder: all that a page can name, and the bench that the console stands at."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl.bench.backend import Backend, Level
from labctl.engine.job import find_bench, load_backend
from labctl.engine.library import shipped_masks, shipped_protocols
from labctl.errors import InputError
from labctl.files.yaml import MAX_BYTES
from labctl.networks.mask_file import is_mask_file
from labctl.store.run import Run

# A script is recognised by its text, since loading one runs it.
_PROTOCOL_SIGNS = {
    ".yaml": re.compile(rb"^steps *:", re.MULTILINE),
    ".yml": re.compile(rb"^steps *:", re.MULTILINE),
    ".py": re.compile(rb"^def main\(\s*lab\b", re.MULTILINE),
}
# Stored trainings are found by their recipe. Their names tell an operator nothing.
_NAMED_BY_DIGEST = re.compile(r"-[0-9a-f]{12,}$")


@dataclass(frozen=True)
class Place:
    folder: Path
    """The current directory, with links resolved."""
    runs: Path
    named_bench: Path | None
    level: Level
    flaws: int | None

    @property
    def bench_file(self) -> Path:
        return find_bench(self.named_bench, self.level)

    def backend(self) -> Backend:
        return load_backend(self.bench_file, self.level, self.flaws)

    def holds(self, path: Path) -> bool:
        # The spelling comes first: on Windows, resolving \\host\share would call that host.
        spelt = Path(os.path.normpath(path))
        try:
            return spelt.is_relative_to(self.folder) and path.resolve().is_relative_to(self.folder)
        except (OSError, ValueError, RuntimeError):
            return False

    def require(self, path: Path, name: str) -> None:
        """Refuse a path that leads out, and a folder with anything in it that does."""
        if not self.holds(path) or not all(map(self.holds, self._companions(path))):
            raise InputError(
                f"{name}: leads out of the working folder, which the console never leaves. "
                "Copy the files into it, or use the command line"
            )

    def require_values(self, value: Any, name: str, *starts: Path) -> None:
        """Any value may turn out to be a path, so every one is held to the folder."""
        if isinstance(value, dict | list):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self.require_values(item, name, *starts)
        elif text := str(value).replace("\\", "/"):
            for start in {self.folder, *starts}:
                self.require(start / os.path.expanduser(text), name)  # noqa: PTH111

    def protocols(self) -> dict[str, Path]:
        """The operator's own, then the shipped ones."""
        own = {name: path for name, path in self._files() if _is_protocol(path)}
        shipped = shipped_protocols()
        return own | {n: path for n, path in shipped.items() if not (self.folder / n).is_file()}

    def masks(self) -> dict[str, Path]:
        own = {}
        for name, path in self._files():
            with suppress(InputError):
                if is_mask_file(path):
                    own[name] = path
        named = (path for path in shipped_masks() if not _NAMED_BY_DIGEST.search(path.stem))
        return own | {f"{path.stem} (shipped)": path for path in named}

    def run(self, name: str) -> Run:
        folder = self.runs / name
        if folder.name != name or name == "..":
            raise InputError(f"{name!r} is not the name of a run")
        self.require(folder, f"the run {name}")
        return Run(folder)

    def _files(self) -> Iterator[tuple[str, Path]]:
        """Those in the folder and one level down."""
        for path in [*sorted(self.folder.glob("*")), *sorted(self.folder.glob("[!.]*/*"))]:
            if self.holds(path) and path.is_file() and not (path.parent / "run.json").exists():
                yield path.relative_to(self.folder).as_posix(), path

    def _companions(self, path: Path) -> Iterator[Path]:
        """What may be read along with a path: a folder's contents, or an IDX file's labels."""
        if os.path.isfile(path):  # noqa: PTH113 (Path's own test raises for a very long name)
            yield from path.parent.glob("*[-._][iI][dD][xX][13]*")
        seen = set()
        for parent, folders, files in os.walk(path, followlinks=True):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            yield from (Path(parent, name) for name in (*folders, *files))


def _is_protocol(path: Path) -> bool:
    if (sign := _PROTOCOL_SIGNS.get(path.suffix.lower())) is None:
        return False
    try:
        with path.open("rb") as file:
            return bool(sign.search(file.read(MAX_BYTES)))
    except OSError:
        return False
