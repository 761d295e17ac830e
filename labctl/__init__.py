"""Runs optical neural network benches."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labctl.alignment.showing import show_patterns
    from labctl.api import check, open_bench, resume, run
    from labctl.bench.config import load_bench
    from labctl.errors import DeviceError, InputError, LabctlError, LimitError, MeasurementError
    from labctl.networks.making import train
    from labctl.networks.mask_file import load_masks, save_masks
    from labctl.reports.exporting import export
    from labctl.reports.page import report
    from labctl.reports.rescoring import rescore
    from labctl.routines.api import calibrate, calibrations, roll_back
    from labctl.safety.make_safe import safe
    from labctl.store.run import find_runs, open_run
    from labctl.tools.diagnosing import doctor
    from labctl.tools.scene import show
    from labctl.tools.snapshot import snap
    from labctl.workspace import init

# Imported on first use, so that helper processes and `labctl --help` start quickly.
_HOMES = {
    "labctl.api": ("check", "open_bench", "resume", "run"),
    "labctl.bench.config": ("load_bench",),
    "labctl.errors": ("DeviceError", "InputError", "LabctlError", "LimitError", "MeasurementError"),
    "labctl.networks.making": ("train",),
    "labctl.networks.mask_file": ("load_masks", "save_masks"),
    "labctl.reports.exporting": ("export",),
    "labctl.reports.page": ("report",),
    "labctl.reports.rescoring": ("rescore",),
    "labctl.routines.api": ("calibrate", "calibrations", "roll_back"),
    "labctl.store.run": ("find_runs", "open_run"),
    "labctl.alignment.showing": ("show_patterns",),
    "labctl.safety.make_safe": ("safe",),
    "labctl.tools.diagnosing": ("doctor",),
    "labctl.tools.scene": ("show",),
    "labctl.tools.snapshot": ("snap",),
    "labctl.workspace": ("init",),
}

__all__ = [
    "DeviceError",
    "InputError",
    "LabctlError",
    "LimitError",
    "MeasurementError",
    "calibrate",
    "calibrations",
    "check",
    "doctor",
    "export",
    "find_runs",
    "init",
    "load_bench",
    "load_masks",
    "open_bench",
    "open_run",
    "report",
    "rescore",
    "resume",
    "roll_back",
    "run",
    "safe",
    "save_masks",
    "show",
    "show_patterns",
    "snap",
    "train",
]


def __dir__() -> list[str]:
    """What a notebook offers on Tab."""
    return __all__


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'labctl' has no attribute {name!r}")
