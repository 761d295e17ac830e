"""The guardian: a process that alone holds the blocking device, and blocks when its owner fails.

One thread talks to the device. The others only put what they hear in its queue.
"""

import logging
import math
import pickle
import queue
import signal
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from labctl.clock import WallClock
from labctl.devices import Laser, Shutter
from labctl.errors import DeviceError
from labctl.safety import blocking
from labctl.safety.channel import LINK_ERRORS, LOOPBACK, BeamState, Cut, Orders, Reply, admit
from labctl.system import stop_signals

OWNER_TIMEOUT = 30.0
RETRY = 0.5
log = logging.getLogger("labctl.guardian")


class _Trace(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


class Watch:
    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self.clock = WallClock()
        self.clock.on_expect = self._abandon_opening
        self.device = orders.blocker.build(self.clock)
        self.inbox: queue.SimpleQueue[tuple[Connection | None, int, str, Any]] = queue.SimpleQueue()
        self.cut: Cut | None = None
        self.passing = self.opening = self.urgent = self.finished = False
        self.state: BeamState = "unknown"
        """What the device last confirmed."""
        self.block_at = self.clock.now() + OWNER_TIMEOUT
        """When to block next. Infinite while the beam is confirmed blocked."""
        self.orphaned_at = self.block_at
        self.trace = _Trace()
        if orders.trace:
            self.device.wire.propagate = False
            self.device.wire.setLevel(logging.DEBUG)
            self.device.wire.addHandler(self.trace)

    def accept(self, server: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._hear, args=(server.accept()[0],), daemon=True).start()

    def _hear(self, link: socket.socket) -> None:
        is_owner = False
        with suppress(*LINK_ERRORS):
            connection = admit(link, self.orders.key)
            while True:
                number, command, argument = connection.recv()
                is_owner |= command == "own"
                self.urgent |= command == "safe"
                self.inbox.put((connection, number, command, argument))
        if is_owner:
            self.stand_down()

    def stand_down(self, *_: object) -> None:
        self.urgent = True
        self.inbox.put((None, 0, "orphaned", None))

    def run(self) -> None:
        try:
            while not self.finished:
                # Waking now and then lets Windows deliver signals.
                wait = min(max(self.block_at - self.clock.now(), 0.0), 1.0)
                with suppress(queue.Empty):
                    self._answer(*self.inbox.get(timeout=wait))
                if not self.finished and self.clock.now() >= self.block_at:
                    self._step_in()
        finally:
            blocking.release(self.device)

    def _answer(self, sender: Connection | None, number: int, command: str, argument: Any) -> None:
        value, fault, cut = None, None, self.cut
        try:
            value = self._obey(command, argument)
        except DeviceError as error:
            fault = error.cause, error.transient
        except Exception as error:
            log.exception("Failed to %s", command)
            fault = repr(error), False
        if sender is not None and command != "lease":
            wire, self.trace.lines = self.trace.lines, []
            cut = "halted" if self.urgent and self.orphaned_at == math.inf else cut
            with suppress(*LINK_ERRORS):
                sender.send(Reply(number, value, fault, cut, wire))

    def _obey(self, command: str, argument: Any) -> Any:
        device = self.device
        match command:
            case "own":
                self.orphaned_at = self.block_at = math.inf
            case "connect":
                self.passing, self.state = False, "unknown"
                self._retry_soon()
                device.reconnect()
                self._block()
                return device.identity
            case "pass":
                self._pass(argument)
            case "block":
                self._block()
                self._forgive()
            case "lease" if self.passing:
                self.block_at = max(self.block_at, self.clock.now() + argument)
            case "is_passing" if isinstance(device, Shutter):
                return device.is_passing()
            case "is_passing" if isinstance(device, Laser):
                return device.is_emitting()
            case "output" if isinstance(device, Laser):
                device.set_output(argument)
            case "state":
                return self.state
            case "diagnose":
                return device.diagnose()
            case "safe":
                self.cut = "halted"
                self._block(blocking.ATTEMPTS)
            case "orphaned":
                self.orphaned_at = self.block_at = self.clock.now()
            case "relieve" if self.orphaned_at == math.inf:
                raise device.fault("is held by another labctl that is still running")
            case "relieve" | "leave":
                # Whoever says so blocks the beam itself, and reports it if that fails.
                self.finished = True
                if self.block_at < math.inf:
                    self._block()
        return None

    def _pass(self, lease: float) -> None:
        if self.urgent:
            raise self.device.fault("stays blocked, as the guardian was told to block it")
        self._forgive()
        self._retry_soon()
        self.opening, self.state = True, "unknown"
        try:
            blocking.set_passing(self.device, True)
        finally:
            self.opening = False
        self.passing, self.state, self.block_at = True, "open", self.clock.now() + lease

    def _abandon_opening(self, _: float) -> None:
        """A laser's warm-up must not delay a block."""
        if self.opening and self.urgent:
            raise self.device.fault("was told to block while it opened")

    def _forgive(self) -> None:
        if self.cut == "lapsed":
            self.cut = None

    def _retry_soon(self) -> None:
        self.block_at = self.clock.now() + RETRY

    def _block(self, attempts: int = 1) -> None:
        self.passing, self.state = False, "unknown"
        try:
            blocking.block(self.device, attempts)
        except BaseException:
            self._retry_soon()
            raise
        self.state, self.block_at = "blocked", math.inf

    def _step_in(self) -> None:
        orphaned = self.clock.now() >= self.orphaned_at
        if self.passing and not orphaned:
            log.warning("The lease has run out")
            self.cut = self.cut or "lapsed"
        try:
            self._block(attempts=2)
            self.finished = orphaned
        except Exception as error:
            laser = self.orders.laser.build(self.clock) if orphaned and self.orders.laser else None
            log.error("%s", blocking.last_resort(self.device.role, error, laser))
            blocking.release(laser)
            self._retry_soon()
            self.finished = self.clock.now() >= self.orphaned_at + self.orders.persistence


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    # The owner's import path comes first, so that a lab's own driver is found here too.
    sys.path[:] = pickle.load(sys.stdin.buffer)
    orders: Orders = pickle.load(sys.stdin.buffer)
    watch = Watch(orders)
    for number in stop_signals():
        signal.signal(number, watch.stand_down if number == signal.SIGTERM else signal.SIG_IGN)
    with orders.post.lock(OWNER_TIMEOUT / 2), socket.create_server((LOOPBACK, 0)) as server:
        threading.Thread(target=watch.accept, args=(server,), daemon=True).start()
        orders.post.publish(server.getsockname()[1], orders.key)
        watch.run()


if __name__ == "__main__":
    main()
