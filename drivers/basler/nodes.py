"""A Basler camera's settings, under the node names of SFNC 1 or SFNC 2."""

import math
from typing import Any

from labctl.devices import Device

# In order, as a later node may be locked or overwritten until an earlier one is set.
# A camera has only some of them.
_NEUTRAL: dict[str, Any] = {
    "SequencerMode": "Off",
    "SequenceEnable": False,
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "LightSourcePreset": "Off",
    "BslLightSourcePreset": "Off",
    "LightSourceSelector": "Off",
    "BslColorSpace": "Off",
    "Gamma": 1.0,
    "GammaEnable": False,
    "LUTEnable": False,
    "DigitalShift": 0,
    "TestImageSelector": "Off",
    "TestPattern": "Off",
    "ReverseX": False,
    "ReverseY": False,
    "CenterX": False,
    "CenterY": False,
    "BinningHorizontal": 1,
    "BinningVertical": 1,
    "DecimationHorizontal": 1,
    "DecimationVertical": 1,
    "ChunkModeActive": False,
    "AcquisitionFrameRateEnable": False,
    "AcquisitionMode": "Continuous",
}


class Nodes:
    def __init__(self, device: Device, pylon: Any, camera: Any) -> None:
        self._device, self._pylon, self._camera = device, pylon, camera

    def __getitem__(self, name: str) -> Any:
        return getattr(self._camera, name)

    def get(self, name: str) -> Any:
        """The value, or None if the camera lacks the node. `hasattr` is true for any name."""
        try:
            return self[name].Value
        except (self._pylon.LogicalErrorException, self._pylon.AccessException):
            return None

    def find(self, *names: str) -> str | None:
        return next((name for name in names if self.get(name) is not None), None)

    def need(self, *names: str) -> str:
        name = self.find(*names)
        if name is None:
            raise self._device.fault(f"this camera has no setting {' or '.join(names)}")
        return name

    def put(self, name: str, value: Any) -> Any:
        """Write, and return what the camera made of it."""
        self[name].Value = value
        taken = self[name].Value
        self._device.wire.debug("%s = %r, read back as %r", name, value, taken)
        return taken

    def set(self, name: str, value: Any) -> None:
        """Make sure of a value. A node that has it already may be read-only."""
        if not _same(self[name].Value, value) and not _same(taken := self.put(name, value), value):
            raise self._device.fault(f"{name} stays at {taken!r} when set to {value!r}")

    def set_if_present(self, name: str, value: Any) -> None:
        if self.find(name):
            self.set(name, value)

    def neutralise(self) -> None:
        """Turn off everything that would change a pixel between the sensor and us."""
        for name, value in _NEUTRAL.items():
            self.set_if_present(name, value)
        if gain := self.find("Gain", "GainRaw"):
            self.set(gain, self[gain].Min)
        if ratio := self.find("BalanceRatio", "BalanceRatioAbs"):
            for colour in ("Red", "Green", "Blue"):
                self.set("BalanceRatioSelector", colour)
                self.set(ratio, 1.0)

    def set_trigger(self, source: str, edge: str) -> None:
        for selector in ("FrameBurstStart", "AcquisitionStart"):
            if selector in self["TriggerSelector"].Symbolics:
                self.set("TriggerSelector", selector)
                self.set("TriggerMode", "Off")
        self.set("TriggerSelector", "FrameStart")
        self.set("TriggerMode", "On")
        sources = self["TriggerSource"].Symbolics
        if source not in sources:
            lines = ", ".join(name for name in sources if name.startswith("Line"))
            raise self._device.fault(f"{source} is not a trigger input. It has: {lines}")
        self.set("TriggerSource", source)
        if source != "Software":
            self.set("TriggerActivation", edge)
        self.set_if_present("ExposureMode", "Timed")
        if delay := self.find("TriggerDelay", "TriggerDelayAbs"):
            self.set(delay, 0.0)


def _same(taken: Any, wanted: Any) -> bool:
    if isinstance(wanted, float):
        return math.isclose(taken, wanted, abs_tol=1e-3)
    return bool(taken == wanted)
