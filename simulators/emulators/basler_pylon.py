"""A stand-in for the part of `pypylon.pylon` that a driver needs, with its habits."""

from types import SimpleNamespace
from typing import Any

from filelock import FileLock, Timeout

_RETURN, _THROW = 0, 1


class GenericException(Exception):
    pass


_EXCEPTIONS: dict[str, type[Exception]] = {
    f"{name}Exception": type(f"{name}Exception", (GenericException,), {})
    for name in ("Access", "InvalidArgument", "LogicalError", "OutOfRange", "Runtime", "Timeout")
}


class _Info:
    def __init__(self, **facts: str) -> None:
        self.facts = facts

    def GetSerialNumber(self) -> str:
        return self.facts["serial"]

    def GetModelName(self) -> str:
        return self.facts["model"]

    def SetIpAddress(self, address: str) -> None:
        self.facts["address"] = address


class _Layer:
    def __init__(self, name: str, remote: Any) -> None:
        self._name, self._remote = name, remote
        self._facts = remote.describe()

    def EnumerateDevices(self) -> tuple[_Info, ...]:
        if self._name != "BaslerUsb":
            raise AssertionError("this would search the network")
        return (_Info(**self._facts),) if self._facts["layer"] == self._name else ()

    def CreateDeviceInfo(self) -> _Info:
        return _Info(layer=self._name)

    def CreateDevice(self, info: _Info) -> Any:
        if not info.facts.items() <= self._facts.items():
            raise _EXCEPTIONS["RuntimeException"]("No device is available.")
        return self._remote


class _Node:
    """Exists for any name. A missing node fails only when it is used."""

    def __init__(self, camera: "_Camera", name: str) -> None:
        self.__dict__.update(camera=camera, name=name)

    def __getattr__(self, attribute: str) -> Any:
        attributes = self.camera.call("read", self.name)
        if attribute not in attributes:
            raise AttributeError(attribute)
        return attributes[attribute]

    def __setattr__(self, attribute: str, value: Any) -> None:
        if attribute != "Value":
            raise AttributeError(attribute)
        self.camera.call("write", self.name, value)


class _Result:
    def __init__(self, camera: "_Camera", frame: dict[str, Any] | None) -> None:
        self._camera, self._frame = camera, frame or {}
        camera.held += bool(frame)

    def IsValid(self) -> bool:
        return bool(self._frame)

    def GrabSucceeded(self) -> bool:
        return not self._frame["failed"]

    def GetErrorCode(self) -> int:
        return 0  # Even for a failed buffer, as on Basler's own emulator.

    def GetErrorDescription(self) -> str:
        return ""

    def GetBlockID(self) -> int:
        return int(self._frame["block"])

    def GetArray(self) -> Any:
        return self._frame["pixels"].copy()

    def Release(self) -> None:
        self._camera.held -= bool(self._frame)
        self._frame = {}


class _Camera:
    def __init__(self, remote: Any) -> None:
        self._remote = remote
        self._facts = remote.describe()
        self._lock = FileLock(self._facts["lock"], thread_local=False)
        self.MaxNumBuffer = SimpleNamespace(Value=10)
        self.held = 0

    def __getattr__(self, name: str) -> _Node:
        return _Node(self, name)

    def call(self, operation: str, *arguments: Any) -> Any:
        if not self._lock.is_locked:
            raise _EXCEPTIONS["AccessException"]("The camera is not open.")
        error, result = self._remote.call(operation, *arguments)
        if error is not None:
            raise _EXCEPTIONS.get(error, TypeError)(result)
        return result

    def Open(self) -> None:
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            message = "The device is controlled by another application."
            raise _EXCEPTIONS["RuntimeException"](message) from None
        self.call("open")

    def DestroyDevice(self) -> None:
        if self._lock.is_locked:
            try:
                self.call("stop")
            finally:
                self._lock.release(force=True)

    def GetDeviceInfo(self) -> _Info:
        return _Info(**self._facts)

    def IsCameraDeviceRemoved(self) -> bool:
        return bool(self._lock.is_locked and self.call("removed"))

    def IsGrabbing(self) -> bool:
        return bool(self.call("grabbing"))

    def StartGrabbing(self, strategy: int) -> None:
        self.call("start")

    def StopGrabbing(self) -> None:
        self.call("stop")

    def WaitForFrameTriggerReady(self, milliseconds: int, handling: int) -> bool:
        return bool(self._wait("wait_ready", milliseconds, handling))

    def ExecuteSoftwareTrigger(self) -> None:
        self.call("trigger")

    def RetrieveResult(self, milliseconds: int, handling: int) -> _Result:
        if self.held >= self.MaxNumBuffer.Value:
            raise _EXCEPTIONS["RuntimeException"]("No buffer is free. Release the results.")
        return _Result(self, self._wait("retrieve", milliseconds, handling))

    def _wait(self, operation: str, milliseconds: int, handling: int) -> Any:
        if type(milliseconds) is not int:
            raise TypeError("a timeout is an int")
        result = self.call(operation, milliseconds / 1000)
        if not result and handling == _THROW:
            raise _EXCEPTIONS["TimeoutException"]("The operation timed out.")
        return result


def vendor(remote: Any) -> Any:
    """A stand-in for the `pylon` module. `remote` is the emulator, or a proxy for it."""
    factory = SimpleNamespace(CreateTl=lambda name: _Layer(name, remote), ReleaseTl=lambda _: None)
    return SimpleNamespace(
        TlFactory=SimpleNamespace(GetInstance=lambda: factory),
        InstantCamera=_Camera,
        GrabStrategy_OneByOne=0,
        TimeoutHandling_Return=_RETURN,
        TimeoutHandling_ThrowException=_THROW,
        GenericException=GenericException,
        **_EXCEPTIONS,
    )
