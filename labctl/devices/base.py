"""What every device has in common.

Rules that hold for a kind of device live in its public methods. A driver fills in the hooks, whose
names start with an underscore, and reports every failure as a `DeviceError`.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from labctl.clock import Clock
from labctl.errors import DeviceError, InputError
from labctl.files.model import Model
from labctl.units import Duration


def nobody_to_ask(prompt: str) -> str:
    raise InputError(f"this needs an operator, and there is none to answer: {prompt}")


@dataclass(frozen=True)
class Surroundings:
    """What a device may know beyond its own entry in the bench file."""

    clock: Clock
    wavelength: float
    ask: Callable[[str], str] = nobody_to_ask
    """Puts a request to the operator and returns the answer."""
    vendor: Any = None
    """Takes the place of the vendor's module, which is otherwise imported on opening."""


class DeviceConfig(Model):
    driver: str
    """The registered name of the driver."""
    timeout: Duration = 2.0
    """How long to wait for an answer, beyond the time that the operation itself takes."""


class Device(ABC):
    kind: ClassVar[str]
    Config: ClassVar[type[DeviceConfig]]
    open_timeout: ClassVar[float] = 30.0
    manual: ClassVar[bool] = False
    """Whether the operator works it by hand, so that no program can."""

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        """Touches no hardware; `open` does."""
        self.role = role
        self.config = config
        self.surroundings = surroundings
        self.clock = surroundings.clock
        self.wire = logging.getLogger(f"labctl.wire.{role}")
        """Drivers log their traffic here at debug level, for `labctl doctor` to collect."""
        self.identity: dict[str, str] = {}
        self.is_open = False

    def open(self) -> None:
        self.clock.expect(self.open_timeout)
        try:
            self.identity = self._open()
        except BaseException:
            with suppress(Exception):
                self._close()
            raise
        self.is_open = True

    def close(self) -> None:
        """Release the device. Closing twice is harmless."""
        if self.is_open:
            self.is_open = False
            self.clock.expect(self.open_timeout)
            self._close()

    def reconnect(self) -> None:
        """Open the device afresh after a fault, with the settings that it had."""
        with suppress(DeviceError):
            self.close()
        self.open()
        self._restore()

    def diagnose(self) -> dict[str, str]:
        """Measurements and advice for `labctl doctor`. A key of `warning` marks advice."""
        return {}

    def fault(self, cause: str, *, transient: bool = False) -> DeviceError:
        return DeviceError(self.role, cause, transient=transient)

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, seconds: float = 0.0) -> None:
        """Start an operation that takes about this long."""
        if not self.is_open:
            raise self.fault("is not open", transient=True)
        self.clock.expect(seconds + self.config.timeout)

    @abstractmethod
    def _open(self) -> dict[str, str]:
        """Connect, and return the identity: `model` and `serial`, and whatever else is known."""

    @abstractmethod
    def _close(self) -> None:
        """Release everything. Also called after an `_open` that failed part of the way."""

    def _restore(self) -> None:  # noqa: B027
        """Put back what a reconnection lost."""
