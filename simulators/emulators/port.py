"""A serial port's behaviour on loopback TCP, and the faults that any such link can have."""

import select
import socket
import struct
import sys
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, ClassVar

from ..faults import KINDS, FaultPlan, Kind
from ..world import World

LATENCY = 0.001
LATE = 1.5  # A late reply takes this many of the driver's timeouts.


class PortEmulator(ABC):
    """An instrument that obeys one request at a time. A subclass ends `__init__` with `_serve()`.

    Like a real port, it has one user at a time, and a reply goes to whoever holds it by then.
    """

    kind: ClassVar[str]
    request_end: ClassVar[bytes]
    reply_end: ClassVar[str]
    baud: int | None = None

    def __init__(self, role: str, config: Any, world: World, faults: FaultPlan) -> None:
        self.role, self.config, self.world, self.faults = role, config, world, faults
        self.loses_requests = False
        """Whether a `timeout` loses the request. Otherwise it is obeyed, and the reply is lost."""
        self.transcript: list[str] = []
        """The latest requests, without their terminator."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self.overrides: dict[str, Any] = {
            "address": f"TCPIP0::127.0.0.1::{self.port}::SOCKET",
            "backend": "@py",
        }
        self._client: socket.socket | None = None
        self._input: SimpleQueue[bytes] = SimpleQueue()
        self._closed = threading.Event()
        self._threads = [
            threading.Thread(target=job, name=f"{role} emulator", daemon=True)
            for job in (self._listen, self._work)
        ]

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        self._input.put(b"")
        with suppress(OSError):  # Wakes the listener.
            socket.create_connection(("127.0.0.1", self.port), timeout=1).close()
        for thread in self._threads:
            thread.join(5)
        self._listener.close()
        self._hang_up()

    @abstractmethod
    def _obey(self, request: str) -> str:
        """Carry out a request, and return the whole reply, which may be empty."""

    @abstractmethod
    def _refuse(self, request: str) -> str:
        """What the instrument does when a request fails."""

    def _suffer(self, fault: Kind) -> None:  # noqa: B027
        """A fault has struck. This is for those that are not faults of the link."""

    def _split(self, pending: bytes) -> tuple[bytes | None, bytes]:
        """The first whole request, if there is one, and the rest."""
        request, end, rest = pending.partition(self.request_end)
        return (request, rest) if end else (None, pending)

    def _serve(self) -> None:
        for thread in self._threads:
            thread.start()

    def _pause(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def _send(self, reply: str) -> None:
        self._pause(LATENCY + (10 * len(reply) / self.baud if self.baud else 0))
        if (client := self._client) is not None:
            with suppress(OSError):
                client.sendall(reply.encode("latin-1"))

    def _work(self) -> None:
        pending = b""
        while data := self._input.get():
            request, pending = self._split(pending + data)
            while request is not None and not self._closed.is_set():
                self._handle(request.decode("latin-1"))
                request, pending = self._split(pending)

    def _handle(self, request: str) -> None:
        self.transcript.append(request)
        del self.transcript[:-1000]
        fault = self.faults.strike(self.role, *KINDS[self.kind])
        if fault is not None:
            self._suffer(fault)
        if fault == "timeout" and self.loses_requests:
            return
        reply = self._refuse(request) if fault == "error" else self._obey(request)
        if not reply or fault == "timeout":
            return
        if fault == "late-reply":
            self._pause(LATE * self.config.timeout)
        if fault == "garbled-reply":
            # Noise sets a high bit. A digit turned into another digit could not be noticed.
            middle = max(len(reply) - len(self.reply_end), 1) // 2
            reply = reply[:middle] + chr(ord(reply[middle]) | 0x80) + reply[middle + 1 :]
        self._send(reply)

    def _listen(self) -> None:
        while not self._closed.is_set():
            watched = [self._listener] if self._client is None else [self._client, self._listener]
            ready = select.select(watched, [], [], 1.0)[0]
            # The user comes first, so that one who has gone is never held against the next.
            if self._client is not None and self._client in ready:
                self._receive(self._client)
            elif ready:
                with suppress(OSError):
                    self._admit(self._listener.accept()[0])

    def _receive(self, client: socket.socket) -> None:
        try:
            data = client.recv(4096)
            if sys.platform == "linux":  # Or a command with no reply holds up the next by 40 ms.
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except OSError:
            data = b""
        if data:
            self._input.put(data)
        else:
            self._hang_up()

    def _admit(self, newcomer: socket.socket) -> None:
        if self._client is None:
            newcomer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            newcomer.settimeout(1.0)
            self._client = newcomer
            return
        with newcomer:  # Closing without lingering resets it, which the newcomer sees at once.
            no_linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
            newcomer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)

    def _hang_up(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()
