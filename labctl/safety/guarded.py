"""The owner's side of the guardian, and the devices that stand in for the one that it holds."""

import logging
import math
import pickle
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from labctl.bench.backend import Backend
from labctl.clock import WallClock, poll
from labctl.devices import Device, Laser, Shutter
from labctl.errors import DeviceError, Interrupted
from labctl.safety import blocking
from labctl.safety.channel import (
    LINK_ERRORS,
    Cut,
    Orders,
    Post,
    Recipe,
    Reply,
    answer_time,
    connect,
)
from labctl.safety.signals import shielded
from labctl.system import detached_process_options

GRACE = 1.0
"""Seconds that the owner may spend between one announced wait and the next."""
SLACK = 0.5
"""Added to each lease, so that most calls need no new one."""
START_TIMEOUT = 30.0


class Guardian:
    """Starts a guardian process for `device`, which is opened here only if that process dies."""

    def __init__(self, backend: Backend, device: Device, laser: Device | None) -> None:
        assert isinstance(backend.clock, WallClock)
        self._clock, self._device = backend.clock, device
        self._orders = Orders(
            Recipe.of(device),
            Recipe.of(laser) if laser and not laser.manual else None,
            Post.of(backend.bench.name, backend.level),
            secrets.token_bytes(32),
            # Emulators end with their owner, so waiting for them is in vain.
            persistence=math.inf if backend.level == "real" else 2.0,
            trace=device.wire.isEnabledFor(logging.DEBUG),
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None
        self._number = 0
        self._cut: Cut | None = None
        self._leased_until = math.inf
        """Infinite while the beam is blocked."""
        self._sending, self._taking_over = threading.RLock(), threading.Lock()
        self._lost = self._rescued = self._leaving = False

    def start(self) -> None:
        """Raises if another owner's guardian is alive. One whose owner has gone makes way."""
        post, key = self._orders.post, self._orders.key
        post.tell("relieve", self._device.role, answer_time(self._device.config))
        with post.log.open("ab") as log:
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "labctl.safety.guardian"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                **detached_process_options(),
            )

        def published() -> bool:
            return (post.address() or (0, b""))[1] == key

        try:
            assert process.stdin is not None
            with process.stdin as pipe:
                pipe.write(pickle.dumps(sys.path) + pickle.dumps(self._orders))
            poll(self._clock, lambda: published() or process.poll() is not None, START_TIMEOUT)
            if not published() or (address := post.address()) is None:
                raise TimeoutError
            self._connection = connect(*address)
        except BaseException as error:
            process.kill()
            process.wait()
            if not isinstance(error, LINK_ERRORS):
                raise
            self._lost = True
            self._take_over()
            raise self._device.fault(f"its guardian did not start. See {post.log}") from error
        self._clock.on_expect = self._extend
        threading.Thread(target=self._outlive, args=(process,), daemon=True).start()
        self.call("own")

    def stop(self) -> None:
        self._clock.on_expect = None
        if self._process is None or self._connection is None:
            return
        self._leaving = True
        with suppress(*LINK_ERRORS):
            self._exchange("leave", None, 0.0)
        self._connection.close()
        self._connection = None
        try:
            self._process.wait(answer_time(self._device.config))
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def call(self, command: str, argument: Any = None, seconds: float = 0.0) -> Any:
        """Give a command that may take `seconds` beyond the usual."""
        try:
            reply = self._exchange(command, argument, seconds)
        except LINK_ERRORS:
            self._take_over()
            # Taking over has blocked the beam, which is all that these two ask.
            if command in ("block", "is_passing"):
                return False
            raise self._loss() from None
        for line in reply.wire:
            self._device.wire.debug("%s", line)
        if command != "is_passing":
            self._cut = reply.cut
        if command == "pass" and reply.cut == "halted":
            self.report_cut()
        if reply.fault:
            raise self._device.fault(reply.fault[0], transient=reply.fault[1])
        return reply.value

    def set_passing(self, passing: bool, seconds: float) -> None:
        self._leased_until = math.inf
        if passing:
            self.call("pass", GRACE + SLACK, seconds)
            self._leased_until = 0.0
        else:
            self.call("block", None, seconds)

    def report_cut(self) -> None:
        if self._lost:
            raise self._loss()
        if self._cut == "halted":
            raise Interrupted("`labctl safe` has blocked the beam")
        if self._cut == "lapsed":
            cause = "was closed by its guardian, because labctl was silent for too long"
            raise self._device.fault(cause, transient=True)

    def _loss(self) -> DeviceError:
        return self._device.fault(
            f"its guardian process has died, so the beam was blocked. See {self._orders.post.log}"
        )

    def _extend(self, seconds: float) -> None:
        until = self._clock.now() + seconds + GRACE
        if until > self._leased_until:
            self._leased_until = until + SLACK
            # A dead guardian is dealt with by `_outlive`, and reported by the next command.
            with suppress(*LINK_ERRORS):
                self._send("lease", seconds + GRACE + SLACK)

    def _send(self, command: str, argument: Any) -> tuple[Connection, int]:
        with self._sending:
            if self._connection is None or self._lost:
                raise EOFError
            self._number += 1
            self._connection.send((self._number, command, argument))
            return self._connection, self._number

    def _exchange(self, command: str, argument: Any, seconds: float) -> Reply:
        connection, number = self._send(command, argument)
        # Answers to commands that were interrupted come first.
        while connection.poll(seconds + answer_time(self._device.config)):
            with shielded():
                reply: Reply = connection.recv()
            if reply.number == number:
                return reply
        raise TimeoutError

    def _outlive(self, process: subprocess.Popen[bytes]) -> None:
        """Block at once if the guardian dies, even in the middle of a long exposure."""
        process.wait()
        if not self._leaving:
            with suppress(DeviceError):
                self._take_over()

    def _take_over(self) -> None:
        with shielded(), self._taking_over:
            self._lost, self._leased_until = True, math.inf
            if self._rescued:
                return
            if self._process is not None:
                self._process.kill()
                self._process.wait()
            try:
                blocking.block(self._device)
            except DeviceError as error:
                raise self._device.fault(f"its guardian has died, and {error.cause}") from error
            finally:
                blocking.release(self._device)
            self._rescued = True


class _Guarded(Device):
    guardian: Guardian

    def reconnect(self) -> None:
        """The guardian stays. It reopens its port and leaves the beam blocked."""
        self.open()

    def diagnose(self) -> dict[str, str]:
        return dict(self.guardian.call("diagnose"))

    def _open(self) -> dict[str, str]:
        return dict(self.guardian.call("connect", None, self.open_timeout))

    def _close(self) -> None:
        """The port is released when the guardian stops."""


class _GuardedShutter(_Guarded, Shutter):
    def set_passing(self, passing: bool) -> None:
        """The guardian waits for the blade and confirms."""
        self._set_passing(passing)

    def _set_passing(self, passing: bool) -> None:
        self.guardian.set_passing(passing, self.config.settle)

    def _is_passing(self) -> bool:
        return bool(self.guardian.call("is_passing"))


class _GuardedLaser(_Guarded, Laser):
    def _set_emitting(self, emitting: bool) -> None:
        self.guardian.set_passing(emitting, self.config.warm_up)

    def _is_emitting(self) -> bool:
        return bool(self.guardian.call("is_passing"))

    def _set_output(self, watts: float) -> None:
        self.guardian.call("output", watts)


def guard(backend: Backend, device: Device, laser: Device | None) -> tuple[Device, Guardian]:
    """A stand-in for the blocking device and the guardian behind it, neither started yet."""
    kind = _GuardedShutter if isinstance(device, Shutter) else _GuardedLaser
    stand_in = kind(device.role, device.config, device.surroundings)
    stand_in.guardian = Guardian(backend, device, laser)
    return stand_in, stand_in.guardian
