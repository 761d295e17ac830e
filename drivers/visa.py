"""The VISA link that the serial and SCPI drivers share.

An instrument answers in order, but an answer may come after we have given up on it. So after any
failed exchange the link asks a landmark, a query whose reply looks like no other, and drops all
that comes before that reply. Two landmarks take turns, because a landmark's reply can be late too.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import field_validator

from labctl.devices import Device, DeviceConfig
from labctl.errors import DeviceError

from .visa_advice import explain_failure

T = TypeVar("T")
ATTEMPTS = 3
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TEXT = r"[ -~]*"
retries = logging.getLogger("labctl.retry")


class VisaConfig(DeviceConfig):
    address: str
    """The VISA resource, such as ASRL3::INSTR for COM3, or ASRL/dev/ttyUSB0::INSTR."""
    backend: str | None = None
    """The VISA library: @py or @ivi. Unset, it is @py, but USB takes a vendor's if there is one."""

    @field_validator("address")
    @classmethod
    def _is_resource(cls, address: str) -> str:
        if not re.fullmatch(r"(?i)(ASRL|USB|TCPIP|GPIB).*::.+", address):
            raise ValueError(
                f"{address!r} is not a VISA resource. Write COM3 as ASRL3::INSTR, "
                "and /dev/ttyUSB0 as ASRL/dev/ttyUSB0::INSTR"
            )
        return address


@dataclass(frozen=True)
class Dialect:
    """How one model frames its messages. Forms are regular expressions for a whole reply."""

    name: str
    write_termination: str
    read_termination: str
    landmarks: dict[str, str]
    """Two queries with unchanging answers, each with a form that no other reply has."""
    baud: int | None = None
    whole: str = r"(?s).*"
    """What tells that a reply of several lines is complete."""
    unasked: str | None = None
    """The form of messages that answer nothing."""
    refusal: Callable[[str], str | None] = lambda reply: None
    """What an error reply means. None for any other reply."""
    greeting: tuple[str, ...] = ()
    """Commands that make the instrument frame its replies in this way."""


class TryAgain(Exception):
    """One attempt failed, and the connection is still there."""

    def __init__(self, cause: str, *, transient: bool = True) -> None:
        super().__init__(cause)
        self.transient = transient


class Link:
    def __init__(self, device: Device, dialect: Dialect) -> None:
        self._device = device
        self._config: VisaConfig = device.config
        self._dialect = dialect
        self._resource: Any = None
        self._landmarks = list(dialect.landmarks.items())
        self._in_step = False
        self._heard = False

    def open(self) -> dict[str, re.Match[str]]:
        """Connect, and return the reply to each landmark."""
        import pyvisa

        address, backend = self._config.address, self._config.backend
        if backend is None:
            # pyvisa takes the empty name for "a vendor's library, or else pyvisa-py".
            backend = "" if address.upper().startswith("USB") else "@py"
        self._heard = False
        with self._translated():
            self._resource = pyvisa.ResourceManager(backend).open_resource(
                address, open_timeout=_milliseconds(self._config.timeout)
            )
            self._resource.write_termination = self._dialect.write_termination
            self._resource.read_termination = self._dialect.read_termination
            if address.upper().startswith("ASRL") and self._dialect.baud is not None:
                self._resource.baud_rate = self._dialect.baud
        # The port's last user may have left replies on their way, so both landmarks are asked.
        return dict(self.retrying(self._resynchronise) for _ in self._dialect.landmarks)

    def close(self) -> None:
        resource, self._resource = self._resource, None
        if resource is not None:
            # An unplugged port may fail to close, and is released all the same.
            with suppress(Exception):
                resource.close()

    def ask(self, request: str, form: str) -> re.Match[str]:
        """A query or an absolute command, which is safe to repeat."""
        return self.retrying(lambda: self.ask_once(request, form))

    def ask_once(self, request: str, form: str, takes: float = 0.0) -> re.Match[str]:
        """One exchange, in which the instrument may work for `takes` seconds. Raises TryAgain."""
        self.tell(request)
        self._in_step = False
        strays = [*self._dialect.landmarks.values(), self._dialect.unasked]
        for reply in self._replies(takes):
            if match := re.fullmatch(form, reply):
                self._in_step = True
                return match
            if any(stray and re.fullmatch(stray, reply) for stray in strays):
                continue
            if meaning := self._dialect.refusal(reply):
                raise TryAgain(f"refused {request!r}: {meaning}", transient=False)
            raise TryAgain(f"gave the garbled reply {reply[:80]!a} to {request!r}. Check its cable")
        raise TryAgain(f"did not answer {request!r}. Check its power and cable")

    def tell(self, request: str) -> None:
        """Send a request and read nothing. Raises TryAgain."""
        if not self._in_step:
            self._resynchronise()
        self._write(request)

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Repeat an operation that raises TryAgain, a bounded number of times."""
        tried = 0
        while True:
            try:
                return attempt()
            except TryAgain as failure:
                tried += 1
                if tried == ATTEMPTS:
                    cause = f"{failure} (tried {ATTEMPTS} times)"
                    raise self._device.fault(cause, transient=failure.transient) from None
                retries.warning("%s: %s. Trying again", self._device.role, failure)

    def _resynchronise(self) -> tuple[str, re.Match[str]]:
        request, form = self._landmarks[0]
        self._in_step = False
        for command in (*self._dialect.greeting, request):
            self._write(command)
        symptom = f"did not answer {request!r}"
        for reply in self._replies(0.0):
            if match := re.fullmatch(form, reply):
                self._landmarks.reverse()
                self._in_step = self._heard = True
                return request, match
            symptom = f"answered {request!r} with {reply[:80]!a}"
        rate = f" and set to {self._dialect.baud} baud" if self._dialect.baud else ""
        raise TryAgain(
            f"{symptom}. Check that {self._config.address} is the {self._dialect.name}, "
            f"switched on{rate}"
        )

    def _write(self, request: str) -> None:
        self._device.clock.expect(self._config.timeout)
        self._device.wire.debug("sent %a", request + self._dialect.write_termination)
        with self._translated():
            self._resource.timeout = _milliseconds(self._config.timeout)
            self._resource.write(request)

    def _replies(self, takes: float) -> Iterator[str]:
        """Each whole reply without its termination, until the time is up."""
        clock, end = self._device.clock, self._dialect.read_termination
        deadline = clock.now() + takes + self._config.timeout
        clock.expect(takes + self._config.timeout)
        text = ""
        # VISA stops at the termination's last character alone, which may be inside a reply.
        while (left := deadline - clock.now()) > 0 and (part := self._read(left)) is not None:
            text += part
            reply = text.removesuffix(end)
            if reply != text and re.fullmatch(self._dialect.whole, reply):
                self._device.wire.debug("received %a", text)
                text = ""
                yield reply
        self._device.wire.debug("timed out with %a", text)

    def _read(self, seconds: float) -> str | None:
        from pyvisa import VisaIOError
        from pyvisa.constants import StatusCode

        with self._translated():
            self._resource.timeout = _milliseconds(seconds)
            try:
                # A bounded read, so that a device that never stops talking cannot hold us.
                data: bytes = self._resource.read_bytes(256, break_on_termchar=True)
            except VisaIOError as error:
                if error.error_code == StatusCode.error_timeout:
                    return None
                raise
        return data.decode("latin-1")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except DeviceError:
            raise
        except Exception as error:  # pyvisa-py raises a plain Exception for some failures.
            self._device.wire.debug("failed with %r", error)
            cause, transient = explain_failure(error, self._config.address, self._heard)
            raise self._device.fault(cause, transient=transient) from error


def _milliseconds(seconds: float) -> int:
    return max(round(seconds * 1000), 1)
