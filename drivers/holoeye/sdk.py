"""The two generations of the SDK behind one set of calls, with error codes as exceptions."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from labctl.arrays import Levels

from .config import HoloeyeConfig

VISIBLE = 11
MAX_FRAMES = 255
_NOT_REACHED = 0xFFFF
# The renderer failed, lost a handle, timed out or cannot be reached. A new one may do better.
_TRANSIENT = {9, 12, 15, 28, 29}
_ADVICE = {
    1: "Check the panel's cable and power, and that the desktop is extended onto it",
    10: "Use fewer maps in an exposure",
    11: "Use fewer maps in an exposure",
    44: "Correct `version`",
}


class SdkError(Exception):
    def __init__(self, cause: str, *, transient: bool = False) -> None:
        super().__init__(cause)
        self.transient = transient


class Sdk(ABC):
    """One panel. A handle is the SDK's name for a frame that has been loaded."""

    _error_state: ClassVar[int]
    _open: ClassVar[list["Sdk"]] = []

    def __init__(self, module: Any, config: HoloeyeConfig, minor: int) -> None:
        self._module, self._config, self._minor = module, config, minor
        self._slm: Any = None

    def load(self, levels: Levels) -> Any:
        # The binding passes on the buffer's address alone, so a view would come out scrambled.
        # Image data is shown as it is, whereas phase data gets the SDK's own corrections.
        code, handle = self._load(np.ascontiguousarray(levels, np.uint8))
        self._check(code, "load a frame")
        return handle

    def was_shown(self, handle: Any) -> bool:
        state = self._state(handle)
        if state >= self._error_state:
            raise SdkError("the SDK failed to render a frame", transient=True)
        return state >= VISIBLE

    def visible_seconds(self, handle: Any) -> float:
        """Final only once the next frame is showing."""
        milliseconds = self._visible_ms(handle)
        if milliseconds == _NOT_REACHED:
            raise SdkError("the SDK has no timing for a map of the cycle", transient=True)
        return milliseconds / 1000

    def _others(self) -> list["Sdk"]:
        return [sdk for sdk in self._open if sdk._module is self._module and sdk is not self]

    def _check(self, code: int, action: str) -> None:
        if code := int(code):
            text = self._error_text(code)
            text = text.decode(errors="replace") if isinstance(text, bytes) else text
            advice = f". {_ADVICE[code]}" if code in _ADVICE else ""
            cause = f"the SDK could not {action}: {text} (error {code}){advice}"
            raise SdkError(cause, transient=code in _TRANSIENT)

    def close(self) -> None:
        if self in self._open:
            self._open.remove(self)
            self._close()

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def geometry(self) -> tuple[int, int, float, float]:
        """Width, height, pitch in micrometres and refresh rate."""

    @abstractmethod
    def show(self, handle: Any, frames: int) -> None:
        """Queue a frame, to stay for at least this many refreshes."""

    @abstractmethod
    def _load(self, levels: Levels) -> tuple[int, Any]: ...

    @abstractmethod
    def _state(self, handle: Any) -> int: ...

    @abstractmethod
    def _visible_ms(self, handle: Any) -> float: ...

    @abstractmethod
    def _error_text(self, code: int) -> str | bytes: ...

    @abstractmethod
    def _close(self) -> None: ...


class Sdk3(Sdk):
    _error_state = 13

    def open(self) -> None:
        if self._config.name or self._config.serial or self._others():
            raise SdkError(
                "SDK 3 drives one panel, and cannot choose it by `name` or `serial`. "
                "Use SDK 4 or `driver: display`"
            )
        self._slm = self._module.SLMInstance()
        self._open.append(self)
        if not self._slm.requiresVersion(3):
            raise SdkError("the SDK's library is not of version 3. Install it again")
        self._check(self._slm.open(), "open the panel")
        self._slm.utilsSLMPreviewShow(False)

    def geometry(self) -> tuple[int, int, float, float]:
        slm = self._slm
        return slm.width_px, slm.height_px, slm.pixelsize_um, slm.refreshrate_hz

    def show(self, handle: Any, frames: int) -> None:
        handle.durationInFrames = frames
        duration = self._module.ApplyDataHandleValue.DurationInFrames
        self._check(self._slm.datahandleApplyValues(handle, duration), "set a frame's duration")
        self._check(self._slm.showDatahandle(handle), "show a frame")

    def _load(self, levels: Levels) -> tuple[int, Any]:
        code, handle = self._slm.loadData(levels)
        return code, handle

    def _state(self, handle: Any) -> int:
        self._check(self._slm.updateDatahandle(handle), "report on a frame")
        return int(handle.state)

    def _visible_ms(self, handle: Any) -> float:
        self._state(handle)
        return float(handle.visibleTimeMs)

    def _error_text(self, code: int) -> str | bytes:
        text: bytes = self._slm.errorString(code)
        return text

    def _close(self) -> None:
        self._slm.close()


class Sdk4(Sdk):
    _error_state = 14

    @property
    def _selection(self) -> str:
        chosen = {"name": self._config.name, "serial": self._config.serial}
        # An empty selection would open a dialog and wait for ever.
        return ";".join(f"{key}:{value}" for key, value in chosen.items() if value) or "index:0"

    def open(self) -> None:
        others = self._others()
        if any(not self._config.serial or not sdk._config.serial for sdk in others):
            raise SdkError("with several Holoeye panels, give each its `serial`")
        if not others:
            self._check(self._module.SDK.Init(4, self._minor), "start")
        self._open.append(self)
        slm = self._module.SLM.Init(self._selection, openPreview=False)
        self._check(slm.errorCode(), f"open the panel {self._selection}")
        self._slm = slm

    def geometry(self) -> tuple[int, int, float, float]:
        slm = self._slm
        return slm.width_px(), slm.height_px(), slm.pixelsize_um(), slm.refreshrate_hz()

    def show(self, handle: Any, frames: int) -> None:
        self._check(handle.setDuration(frames), "set a frame's duration")
        self._check(handle.show(), "show a frame")

    def _load(self, levels: Levels) -> tuple[int, Any]:
        code, handle = self._slm.loadImageData(levels)
        return code, handle

    def _state(self, handle: Any) -> int:
        code, state = handle.getState()
        self._check(code, "report on a frame")
        return int(state)

    def _visible_ms(self, handle: Any) -> float:
        code, milliseconds, reached = handle.geStateDuration(VISIBLE)  # The SDK's own spelling.
        self._check(code, "report on a frame")
        return float(milliseconds) if reached else _NOT_REACHED

    def _error_text(self, code: int) -> str | bytes:
        text: str = self._module.SDK.ErrorString(code)
        return text

    def _close(self) -> None:
        try:
            if self._slm is not None:
                self._slm.window().close()
        finally:
            if not self._others():  # This closes every panel's window.
                self._module.SDK.Close()
