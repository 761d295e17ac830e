"""The settings that outlast a step. They are stored after each, for a resume to restore."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from labctl.alignment.alignment import Alignment
from labctl.alignment.record import Calibration, calibration_bytes, load_calibration
from labctl.bench.rig import Rig
from labctl.folders import readable_name
from labctl.networks.mask_file import load_masks, mask_bytes
from labctl.networks.masks import Masks
from labctl.store.writer import RunWriter


def stored_name(folder: str, stem: str, content: bytes) -> str:
    return f"{folder}/{readable_name(stem)}-{sha256(content).hexdigest()[:16]}.npz"


def calibration_files(calibrations: Sequence[Calibration]) -> dict[str, bytes]:
    """Each calibration's name in a run folder, with its content."""
    contents = [(calibration.name, calibration_bytes(calibration)) for calibration in calibrations]
    return {stored_name("calibrations", name, content): content for name, content in contents}


def load_calibrations(folder: Path, names: Sequence[str]) -> list[Calibration]:
    return [load_calibration(folder / name) for name in names]


class Settings:
    def __init__(self, rig: Rig, writer: RunWriter, calibrations: Sequence[str]) -> None:
        self._rig, self._writer = rig, writer
        self.power: float | None = None
        self._angle: float | None = None
        self._masks: str | None = None
        self._calibrations = list(calibrations)

    def snapshot(self) -> dict[str, Any]:
        return {
            "setup": self._rig.setup,
            "power": self.power,
            "angle": self._angle,
            "masks": self._masks,
            "calibrations": self._calibrations,
        }

    def restore(self, state: dict[str, Any]) -> None:
        rig, folder = self._rig, self._writer.folder
        self.power, self._angle = state["power"], state["angle"]
        self._masks, self._calibrations = state["masks"], state["calibrations"]
        rig.align(Alignment(rig.bench, load_calibrations(folder, self._calibrations)))
        rig.use_masks(load_masks(folder / self._masks) if self._masks else None)
        rig.arrange(state["setup"])
        self.restore_power()

    def restore_power(self) -> None:
        """Go back to what `set_power` asked for, if a step has since chosen its own."""
        setting = self._rig.beam.setting
        if self.power is not None and (setting is None or setting.watts != self.power):
            self._rig.beam.set_power(self.power, self._angle)

    def set_power(self, watts: float) -> None:
        self.power, self._angle = watts, self._rig.beam.set_power(watts).angle

    def use_masks(self, masks: Masks) -> None:
        self._rig.use_masks(masks)
        content = mask_bytes(masks)
        self._masks = stored_name("masks", "masks", content)
        self._keep({self._masks: content})

    def use_calibrations(self, calibrations: Sequence[Calibration]) -> None:
        self._rig.align(Alignment(self._rig.bench, calibrations))
        files = calibration_files(calibrations)
        self._calibrations = list(files)
        self._keep(files)

    def _keep(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            if not (self._writer.folder / name).exists():
                self._writer.keep_file(name, content)
