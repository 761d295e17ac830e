"""Starts the emulators' process, and calls the objects in it."""

import json
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Client
from typing import Any

from labctl.bench.backend import Request
from labctl.errors import DeviceError
from labctl.system import detached_process_options

from .settings import Simulation

HOST, TWIN, FAULTS = ("host", ""), ("twin", ""), ("faults", "")
ATTACH = "LABCTL_EMULATORS"
"""An environment variable with a ticket's text, to use emulators that are already running."""
_START_TIMEOUT = 60.0
_CALL_TIMEOUT = 120.0


@dataclass(frozen=True)
class Ticket:
    address: Any
    key: bytes
    overrides: dict[str, dict[str, Any]]
    """For each role, the settings that point its driver at its emulator."""

    def text(self) -> str:
        return json.dumps([self.address, self.key.hex(), self.overrides])

    @classmethod
    def parse(cls, text: str) -> "Ticket":
        address, key, overrides = json.loads(text)
        return cls(address, bytes.fromhex(key), overrides)


@contextmanager
def running_host(request: Request, settings: Simulation) -> Iterator[Ticket]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.host"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        **detached_process_options(),
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            watchdog = threading.Timer(_START_TIMEOUT, process.kill)
            watchdog.start()
            try:
                process.stdin.write(pickle.dumps((request, settings)))
                process.stdin.flush()
                answer = pickle.load(process.stdout)
            except (EOFError, OSError):
                answer = "their process ended"
            finally:
                watchdog.cancel()
            if not isinstance(answer, Ticket):
                raise DeviceError("emulators", f"did not start: {answer}")
            yield answer
        finally:
            with suppress(OSError):
                process.stdin.close()
            try:
                process.wait(_START_TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()


class Link:
    """Connections to the host: one for each call in flight, since calls block as devices do."""

    def __init__(self, ticket: Ticket) -> None:
        self.ticket = ticket
        self._idle: list[Any] = []

    def call(self, target: tuple[str, str], method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            connection = self._connection()
            try:
                connection.send((target, method, arguments, keywords))
                if not connection.poll(_CALL_TIMEOUT):
                    raise TimeoutError
                succeeded, value = connection.recv()
            except BaseException:
                connection.close()
                raise
        except (EOFError, OSError) as error:
            raise DeviceError("emulators", f"do not answer ({error!r})") from None
        self._idle.append(connection)
        if not succeeded:
            raise value
        return value

    def proxy(self, target: tuple[str, str]) -> Any:
        return _Proxy(self, target)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connection(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return Client(self.ticket.address, authkey=self.ticket.key)


class _Proxy:
    def __init__(self, link: Link, target: tuple[str, str]) -> None:
        self._link, self._target = link, target

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._link.call, self._target, method)
