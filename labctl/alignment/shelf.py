"""Where a bench's calibrations are kept: every version, and which ones are current."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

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

    def load(self, name: str, version: int) -> Calibration:
        path = self.path(name, version)
        calibration = load_calibration(path)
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

    def current(self) -> tuple[Calibration, ...]:
        return tuple(self.load(*entry) for entry in self.current_versions().items())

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
