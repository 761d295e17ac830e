"""The settings of the emulated Basler camera, with the limits and locks of a real one."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from labctl.arrays import Counts

_SFNC_1 = {
    "ExposureTime": "ExposureTimeAbs",
    "Gain": "GainRaw",
    "BlackLevel": "BlackLevelRaw",
    "BalanceRatio": "BalanceRatioAbs",
    "LightSourcePreset": "LightSourceSelector",
    "TriggerDelay": "TriggerDelayAbs",
}
_SELECTORS = {
    "BalanceRatio": "BalanceRatioSelector",
    "TriggerMode": "TriggerSelector",
    "TriggerSource": "TriggerSelector",
}
_AUTOMATIC = {
    "ExposureTime": "ExposureAuto",
    "Gain": "GainAuto",
    "BalanceRatio": "BalanceWhiteAuto",
}
_PARTNERS = {"Width": "OffsetX", "OffsetX": "Width", "Height": "OffsetY", "OffsetY": "Height"}
_MIRRORED = {"BG": "GB", "GB": "BG", "GR": "RG", "RG": "GR"}
_AUTO = ("Off", "Once", "Continuous")


@dataclass(frozen=True)
class Quirks:
    """What differs between models, and what no source settles."""

    sfnc: Literal[1, 2] = 2
    width_step: int = 8
    height_step: int = 2
    offset_steps: tuple[int, int] = (8, 2)
    exposure_step: float = 1.0
    """Microseconds."""
    line_period: float = 0.001
    """The time between edges on the input lines. Infinite if nothing is connected."""
    stuck: tuple[str, ...] = ()
    """Nodes that ignore what is written."""


class PylonError(Exception):
    """Its arguments are the name of one of pylon's exceptions, and the message."""


@dataclass
class Node:
    value: Any
    least: Any = None
    most: Any = None
    step: Any = None
    choices: tuple[str, ...] = ()


def _choice(value: str, *choices: str) -> Node:
    return Node(value, choices=choices)


class NodeMap:
    """Starts as the pylon Viewer might leave a camera, with processing on."""

    def __init__(self, config: Any, quirks: Quirks) -> None:
        self._config, self._quirks = config, quirks
        old = quirks.sfnc == 1
        self.burst = "AcquisitionStart" if old else "FrameBurstStart"
        self.locked = False
        longest = max(config.max_exposure * 1e6, 1e7)
        self._nodes = {
            "DeviceFirmwareVersion": Node("emulated"),
            "PixelFormat": Node(8),
            "ExposureTime": Node(5000.0, min(config.min_exposure * 1e6, 42.0), longest),
            "ExposureAuto": _choice("Continuous", *_AUTO),
            "GainAuto": _choice("Continuous", *_AUTO),
            "Gain": Node(100, 36, 512, 1) if old else Node(3.0, 0.0, 23.06),
            "BlackLevel": Node(0, 0, 1023, 1) if old else Node(0.0, 0.0, 255.0),
            "Gamma": Node(0.7, 0.0, 4.0),
            "LUTEnable": Node(True),
            "ReverseX": Node(True),
            "TestImageSelector": _choice("Off", "Off", "Testimage1"),
            "AcquisitionFrameRateEnable": Node(True),
            "TriggerSelector": _choice("FrameStart", "FrameStart", self.burst),
            "TriggerActivation": _choice("RisingEdge", "RisingEdge", "FallingEdge"),
            "TriggerDelay": Node(0.0, 0.0, 1e6),
        }
        for selector, mode in (("FrameStart", "Off"), (self.burst, "On")):
            self._nodes[f"TriggerMode {selector}"] = _choice(mode, "Off", "On")
            sources = ("Software", "Line1", "Line3", "Line4")
            self._nodes[f"TriggerSource {selector}"] = _choice("Line1", *sources)
        steps = (quirks.width_step, quirks.height_step)
        for size, side, step, offset_step in zip(
            ("Width", "Height"), config.pixels, steps, quirks.offset_steps, strict=True
        ):
            self._nodes[size] = Node(side, min(side % step + step, side), side, step)
            self._nodes[_PARTNERS[size]] = Node(0, 0, side, offset_step)
        if config.bayer:
            daylight = "Daylight" if old else "Daylight5000K"
            self._nodes["LightSourcePreset"] = _choice(daylight, "Off", daylight)
            self._nodes["BalanceWhiteAuto"] = _choice("Continuous", *_AUTO)
            self._nodes["BalanceRatioSelector"] = _choice("Red", "Red", "Green", "Blue")
            for colour, ratio in (("Red", 1.32), ("Green", 1.0), ("Blue", 1.36)):
                self._nodes[f"BalanceRatio {colour}"] = Node(ratio, 0.0, 15.98)
        bases = {key.split()[0] for key in self._nodes}
        self._names = {_SFNC_1.get(name, name) if old else name: name for name in bases}

    def __getitem__(self, key: str) -> Any:
        return self._nodes[key].value

    def describe(self, name: str) -> dict[str, Any]:
        """The node's attributes, as pypylon names them."""
        name, node = self._find(name)
        if name == "PixelFormat":
            formats = self._formats()
            current = next(text for text, bits in formats.items() if bits == node.value)
            return {"Value": current, "Symbolics": tuple(formats)}
        most = node.most - self[_PARTNERS[name]] if name in _PARTNERS else node.most
        limits = {"Min": node.least, "Max": most, "Inc": node.step, "Symbolics": node.choices}
        return {"Value": node.value} | {k: v for k, v in limits.items() if v not in (None, ())}

    def write(self, public_name: str, value: Any) -> None:
        name, node = self._find(public_name)
        now = self.describe(public_name)
        wanted = type(now["Value"])
        if type(value) not in ((float, int) if wanted is float else (wanted,)):
            raise PylonError("TypeError", f"{public_name} takes a {wanted.__name__}")
        streaming = self.locked and name in ("Width", "Height", "PixelFormat", "ReverseX")
        if streaming or (name in _AUTOMATIC and self[_AUTOMATIC[name]] != "Off"):
            raise PylonError("AccessException", f"Node is not writable: {public_name}")
        if "Symbolics" in now and value not in now["Symbolics"]:
            raise PylonError("InvalidArgumentException", f"{public_name} has no entry {value}")
        if "Min" in now and (
            not now["Min"] <= value <= now["Max"]
            or (node.step and (value - node.least) % node.step)
        ):
            raise PylonError("OutOfRangeException", f"{public_name} cannot be {value}")
        if name == "ExposureTime":
            step = self._quirks.exposure_step
            value = max(round(value / step), 1) * step
        if public_name not in self._quirks.stuck:
            node.value = self._formats()[value] if name == "PixelFormat" else wanted(value)

    def process(self, raw: Counts) -> Counts:
        """What the camera sends for the twin's pixels, which have the bench's black level."""
        config, bits = self._config, abs(self["PixelFormat"])
        old = self._quirks.sfnc == 1
        gain = self["Gain"] / 36 if old else 10 ** (self["Gain"] / 20)
        gamma = self["Gamma"] * (0.5 if self["LUTEnable"] else 1)
        black = self["BlackLevel"] * 2.0 ** (config.bits - (12 if old else bits))
        gains = np.full((2, 2), gain)
        if config.bayer:
            gamma *= 1 if self["LightSourcePreset"] == "Off" else 0.4
            red = divmod(("RG", "GR", "GB", "BG").index(config.bayer), 2)
            gains *= self["BalanceRatio Green"]
            gains[red] = gain * self["BalanceRatio Red"]
            gains[1 - red[0], 1 - red[1]] = gain * self["BalanceRatio Blue"]
        if gamma != 1 or black != config.black_level or (gains != 1).any():
            top = 2**config.bits - 1
            scale = gains[np.arange(len(raw))[:, None] % 2, np.arange(raw.shape[1]) % 2]
            light = ((raw - float(config.black_level)) * scale + black).clip(0, top)
            raw = np.rint((light / top) ** gamma * top).astype(np.uint16)
        if self["TestImageSelector"] != "Off":
            raw = (np.indices(raw.shape).sum(axis=0) % 2**config.bits).astype(np.uint16)
        if self["PixelFormat"] < 0:  # Grey, computed from the mosaic.
            raw = raw // 2 + np.roll(raw, 1, axis=1) // 2
        if self["ReverseX"]:
            raw = raw[:, ::-1]
        return (raw >> config.bits - 8).astype(np.uint8) if bits == 8 else raw

    def _formats(self) -> dict[str, int]:
        """Bits by the name of the format. They are negative for one that is not raw."""
        bayer, depths = self._config.bayer, sorted({8, self._config.bits})
        if bayer is None:
            return {f"Mono{bits}": bits for bits in depths}
        order = _MIRRORED[bayer] if self["ReverseX"] else bayer
        return {f"Bayer{order}{bits}": bits for bits in depths} | {"Mono8": -8}

    def _find(self, public_name: str) -> tuple[str, Node]:
        if public_name not in self._names:
            raise PylonError("LogicalErrorException", f"Node not existing: {public_name}")
        name = self._names[public_name]
        key = f"{name} {self[_SELECTORS[name]]}" if name in _SELECTORS else name
        return name, self._nodes[key]
