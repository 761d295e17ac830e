"""Stand-ins for the Python bindings of Holoeye's SDK 3 and 4, with their awkward habits.

They hold the calls for showing grey levels through handles. `remote` is a `HoloeyeEmulator` or a
proxy for one in another process.
"""

import ctypes
from enum import IntEnum
from types import ModuleType, SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from labctl.arrays import Array

Stage = Literal["ready", "visible", "overdue", "finished", "error"]
_STATES_3 = {"ready": 7, "visible": 11, "overdue": 11, "finished": 12, "error": 13}
_STATES_4 = {"ready": 7, "visible": 11, "overdue": 12, "finished": 13, "error": 14}
_NOT_REACHED = 0xFFFF
_APPLY_DURATION = 1


class Code(IntEnum):
    NoError = 0
    NoSLMConnected = 1
    InvalidDataWidth = 6
    InvalidDataHeight = 7
    UnsupportedDataFormat = 8
    OutOfVideoMemory = 11
    InvalidHandle = 12
    InvalidDurationInFrames = 13
    ConnectionFailed = 28
    LibraryVersionMismatch = 44
    SDKNotInitialized = 45


class Panel(NamedTuple):
    version: tuple[int, int]
    name: str
    serial: str
    width: int
    height: int
    pitch_um: float
    refresh: float


def vendor(remote: Any) -> ModuleType:
    """What a driver would import: `holoeye.slmdisplaysdk` or `HEDS`, by the bench's `version`."""
    panel: Panel = remote.panel()
    if panel.version[0] == 3:
        module = ModuleType("holoeye.slmdisplaysdk")
        vars(module).update(
            SLMInstance=lambda: _Instance3(remote, panel),
            ApplyDataHandleValue=SimpleNamespace(DurationInFrames=_APPLY_DURATION),
        )
    else:
        module, sdk = ModuleType("HEDS"), _Sdk4(remote, panel)
        vars(module).update(SDK=sdk, SLM=SimpleNamespace(Init=sdk.open_slm))
    return module


def _load(remote: Any, data: Array) -> tuple[int, int]:
    """Read from the array's first byte onwards, whatever its strides."""
    if data.ndim != 2 or data.dtype not in (np.uint8, np.float32, np.float64):
        return Code.UnsupportedDataFormat, 0
    start = data.ctypes.data
    within = min(data.nbytes, byte_bounds(data)[1] - start)
    raw = ctypes.string_at(start, within).ljust(data.nbytes, b"\0")
    if data.dtype != np.uint8:
        raw = (np.frombuffer(raw, data.dtype).clip(0, 1) * 255).round().astype(np.uint8).tobytes()
    code, number = remote.load(raw, data.shape[1], data.shape[0])
    return code, number


class _Handle3:
    def __init__(self, remote: Any, number: int, collected: list[int]) -> None:
        self._remote, self.id, self._collected = remote, number, collected
        self.durationInFrames = 1
        self.state, self.visibleTimeMs = 0, _NOT_REACHED

    def release(self) -> None:
        number, self.id = self.id, 0
        self._remote.release(number)

    def __del__(self) -> None:
        # Released at the next call, because this may run in the middle of one to the proxy.
        if self.id:
            self._collected.append(self.id)


class _Instance3:
    def __init__(self, remote: Any, panel: Panel) -> None:
        self._proxy, self._panel = remote, panel
        self._collected: list[int] = []
        self._describe(0, 0, 0.0, 0.0)

    @property
    def _remote(self) -> Any:
        while self._collected:
            self._proxy.release(self._collected.pop())
        return self._proxy

    def _describe(self, width: int, height: int, pitch: float, refresh: float) -> None:
        self.width_px, self.height_px = width, height
        self.pixelsize_um, self.refreshrate_hz = pitch, refresh

    def requiresVersion(self, version: int) -> bool:
        return version <= 3

    def open(self) -> int:
        self._remote.open_window()
        self._describe(*self._panel[3:])
        return Code.NoError

    def close(self) -> None:
        self._remote.close_window()
        self._describe(0, 0, 0.0, 0.0)

    def utilsSLMPreviewShow(self, show: bool = True) -> int:
        return Code.NoError

    def errorString(self, code: int) -> bytes:
        return Code(code).name.encode()

    def loadData(self, data: Array, loadFlags: int = 0) -> tuple[int, _Handle3]:
        code, number = _load(self._remote, data)
        return code, _Handle3(self._proxy, number, self._collected)

    def datahandleApplyValues(self, handle: _Handle3, values: int) -> int:
        if values & _APPLY_DURATION:
            return int(self._remote.set_duration(handle.id, handle.durationInFrames))
        return Code.NoError

    def showDatahandle(self, handle: _Handle3, showFlags: int = 0) -> int:
        return int(self._remote.show(handle.id))

    def updateDatahandle(self, handle: _Handle3) -> int:
        code, stage, visible = self._remote.progress(handle.id)
        handle.state = _STATES_3[stage]
        handle.visibleTimeMs = _NOT_REACHED if visible is None else min(visible, _NOT_REACHED - 1)
        return int(code)


class _Handle4:
    def __init__(self, remote: Any, number: int) -> None:
        self._remote, self._number = remote, number

    def setDuration(self, duration_in_frames: int = 1) -> int:
        return int(self._remote.set_duration(self._number, duration_in_frames))

    def show(self) -> int:
        return int(self._remote.show(self._number))

    def getState(self) -> tuple[int, int]:
        code, stage, _ = self._remote.progress(self._number)
        return code, _STATES_4[stage]

    def geStateDuration(self, state: int) -> tuple[int, int, bool]:
        code, _, visible = self._remote.progress(self._number)
        reached = state == _STATES_4["visible"] and visible is not None
        return code, visible if reached else 0, reached

    def release(self) -> int:
        return int(self._remote.release(self._number))


class _Sdk4:
    def __init__(self, remote: Any, panel: Panel) -> None:
        self._remote, self._panel = remote, panel
        self._started = False

    def Init(self, major: int, minor: int, base_port: int = 0) -> int:
        if (major, minor) != self._panel.version:
            raise AssertionError(self.ErrorString(Code.LibraryVersionMismatch))
        self._started = True
        return Code.NoError

    def ErrorString(self, code: int) -> str:
        return Code(code).name

    def Close(self) -> None:
        self._started = False
        self._remote.close_window()

    def open_slm(
        self, preselect: str = "", openPreview: bool = True, previewScale: float = 1.0
    ) -> SimpleNamespace:
        if not preselect:
            raise AssertionError("a selection dialog opened, and nobody is there to answer it")
        panel, remote = self._panel, self._remote
        properties = {"index:0", f"name:{panel.name}", f"serial:{panel.serial}"}
        code = Code.NoError if set(preselect.split(";")) <= properties else Code.NoSLMConnected
        code = code if self._started else Code.SDKNotInitialized
        if not code:
            remote.open_window()

        def load(data: Array, flags: int | None = None) -> tuple[int, _Handle4]:
            code, number = _load(remote, data)
            return code, _Handle4(remote, number)

        return SimpleNamespace(
            errorCode=lambda: code,
            width_px=lambda: panel.width,
            height_px=lambda: panel.height,
            pixelsize_um=lambda: panel.pitch_um,
            refreshrate_hz=lambda: panel.refresh,
            loadImageData=load,
            window=lambda: SimpleNamespace(close=remote.close_window),
        )
