"""One result of a calibration routine, and its file."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import MIB, reading
from labctl.files.npz import array_names, npz_bytes, read_npz
from labctl.files.versions import check_version

FORMAT_VERSION = 1
_MAX_BYTES = 1024 * MIB


@dataclass(frozen=True, eq=False)
class Calibration:
    name: str
    """The routine, and the role or set-up that it was run for, such as `phase-table fourier`."""
    bench: str
    flaws: str | None
    """Which simulated bench it was measured on, or None for real instruments."""
    wavelength: float
    devices: dict[str, str]
    """The serial number of each device that it holds for, by role."""
    created: str
    """When it was measured, in ISO 8601."""
    passed: bool
    version: int = 1
    summary: dict[str, Any] = field(default_factory=dict)
    """Figures and remarks for the operator."""
    facts: dict[str, Array] = field(default_factory=dict)
    """What was found, under the names that `Alignment` reads."""
    geometry: dict[str, Any] = field(default_factory=dict)
    """The values in the bench file that it holds for, by their place in that file."""
    built_on: dict[str, int] = field(default_factory=dict)
    """The version of each result that it needed."""


def calibration_bytes(calibration: Calibration) -> bytes:
    info = asdict(replace(calibration, facts={}))
    del info["facts"]
    arrays = {
        "format_version": np.array(FORMAT_VERSION, "<i8"),
        "info": np.array(json.dumps(info, sort_keys=True).encode()),
        **{f"facts/{quote(name, safe='')}": array for name, array in calibration.facts.items()},
    }
    return npz_bytes(arrays, compress=True)


def load_calibration(path: Path, *, with_facts: bool = True) -> Calibration:
    names = [name for name in array_names(path) if with_facts or not name.startswith("facts/")]
    if "format_version" not in names:
        raise InputError(f"{path}: not a labctl calibration, as it has no `format_version`")
    check_version(
        path, read_npz(path, ["format_version"], MIB)["format_version"].tolist(), FORMAT_VERSION
    )
    arrays = read_npz(path, names, _MAX_BYTES)
    facts = {
        unquote(name.removeprefix("facts/")): array
        for name, array in arrays.items()
        if name.startswith("facts/")
    }
    with reading(path, "a calibration"):
        return Calibration(**json.loads(arrays["info"].item()), facts=facts)
