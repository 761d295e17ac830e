"""Where a bench's calibrations are kept: every version, and which ones are current."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labctl.alignment.record import Calibration, calibration_bytes, load_calibration
from labctl.bench.backend import Backend
from labctl.errors import InputError
from labctl.files.binary import reading, write_whole
from labctl.folders import state_folder, unique_name

_CURRENT = "current.json"


@dataclass(frozen=True)
class Shelf:
    """Simulated benches have one shelf for each set of flaws, apart from the real bench's."""

    bench: str
    flaws: str | None

    @classmethod
    def of(cls, backend: Backend) -> "Shelf":
        return cls(backend.bench.name, backend.describe().get("flaws"))

    @property
    def folder(self) -> Path:
        kind = "measured" if self.flaws is None else f"simulated-{self.flaws}"
        return state_folder("calibrations") / unique_name(self.bench) / kind

    def path(self, name: str, version: int) -> Path:
        return self.folder / unique_name(name) / f"{version}.npz"

    def versions(self, name: str) -> list[int]:
        files = self.path(name, 1).parent.glob("*.npz")
        return sorted(int(file.stem) for file in files if file.stem.isdecimal())

    def plot(self, name: str, version: int) -> Path:
        return self.path(name, version).with_suffix(".png")

    def load(self, name: str, version: int, *, with_facts: bool = True) -> Calibration:
        path = self.path(name, version)
        calibration = load_calibration(path, with_facts=with_facts)
        if (calibration.bench, calibration.flaws) != (self.bench, self.flaws):
            raise InputError(f"{path}: was made on another bench, real or simulated. Remove it")
        return calibration

    def current_versions(self) -> dict[str, int]:
        """In the order in which they were made current."""
        path = self.folder / _CURRENT
        if not path.exists():
            return {}
        with reading(path, "a list of calibrations"):
            return dict(json.loads(path.read_bytes()))

    def current(self, *, with_facts: bool = True) -> tuple[Calibration, ...]:
        """Each comes after those that it was built on, so that what it refines holds."""
        waiting = {
            name: self.load(name, version, with_facts=with_facts)
            for name, version in self.current_versions().items()
        }
        ordered: list[Calibration] = []

        def place(name: str) -> None:
            if (calibration := waiting.pop(name, None)) is not None:
                for need in calibration.built_on:
                    place(need)
                ordered.append(calibration)

        for name in list(waiting):
            place(name)
        return tuple(ordered)

    def add(self, calibration: Calibration) -> Calibration:
        """Keep a new version. It becomes current only if it passed."""
        stored = replace(calibration, version=max(self.versions(calibration.name), default=0) + 1)
        path = self.path(stored.name, stored.version)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, calibration_bytes(stored))
        if stored.passed:
            self.choose(stored.name, stored.version)
        return stored

    def choose(self, name: str, version: int | None) -> None:
        """Make a version current, or with None go back to the nominal values."""
        current = {key: value for key, value in self.current_versions().items() if key != name}
        if version is not None:
            current[name] = version
        write_whole(self.folder / _CURRENT, json.dumps(current, indent=2).encode())

    def note_check(self, name: str, version: int, check: dict[str, Any]) -> None:
        """Keep the latest re-check of a version beside it. Its own file never changes."""
        write_whole(self.path(name, version).with_suffix(".json"), json.dumps(check).encode())

    def last_check(self, name: str, version: int) -> dict[str, Any] | None:
        path = self.path(name, version).with_suffix(".json")
        if not path.exists():
            return None
        with reading(path, "a check of a calibration"):
            return dict(json.loads(path.read_bytes()))
