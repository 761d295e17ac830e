"""How a guardian is found, and what is said to it."""

import json
import os
import socket
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from labctl.bench.backend import Level
from labctl.clock import Clock
from labctl.devices import Device, DeviceConfig, Surroundings
from labctl.errors import DeviceError
from labctl.folders import state_folder, unique_name

LOOPBACK = "127.0.0.1"
LINK_ERRORS = (OSError, EOFError, AuthenticationError)
CONNECT_TIMEOUT = 5.0
Cut = Literal["lapsed", "halted"]
BeamState = Literal["open", "blocked", "unknown"]


@dataclass(frozen=True)
class Recipe:
    """Enough to make the same device in another process."""

    driver: type[Device]
    role: str
    config: DeviceConfig
    wavelength: float

    @classmethod
    def of(cls, device: Device) -> "Recipe":
        return cls(type(device), device.role, device.config, device.surroundings.wavelength)

    def build(self, clock: Clock) -> Device:
        return self.driver(self.role, self.config, Surroundings(clock, self.wavelength))


@dataclass(frozen=True)
class Orders:
    blocker: Recipe
    laser: Recipe | None
    """Tried if the shutter fails after the owner has gone."""
    post: "Post"
    key: bytes
    persistence: float
    """How long to go on trying to block after the owner has gone."""
    trace: bool


@dataclass(frozen=True)
class Reply:
    number: int
    value: Any = None
    fault: tuple[str, bool] | None = None
    """The cause, and whether it is transient."""
    cut: Cut | None = None
    """Why the guardian had blocked the beam by itself, if it had."""
    wire: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Post:
    """The files of a bench's guardian. Its address counts only while its lock is held."""

    stem: Path

    @classmethod
    def of(cls, bench: str, level: Level) -> "Post":
        folder = state_folder("guardians").absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(folder / f"{unique_name(bench)}-{level}")

    @classmethod
    def all(cls, level: Level) -> list["Post"]:
        """Of every bench that has had a guardian at this level."""
        files = state_folder("guardians").absolute().glob(f"*-{level}.json")
        return [cls(file.with_suffix("")) for file in sorted(files)]

    @property
    def log(self) -> Path:
        return self.stem.with_suffix(".log")

    def lock(self, timeout: float) -> FileLock:
        return FileLock(self.stem.with_suffix(".lock"), timeout=timeout)

    def is_manned(self) -> bool:
        try:
            with self.lock(0):
                return False
        except Timeout:
            return True

    def publish(self, port: int, key: bytes) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        descriptor = os.open(self.stem.with_suffix(".json"), flags, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            json.dump({"port": port, "key": key.hex(), "pid": os.getpid()}, file)

    def address(self) -> tuple[int, bytes] | None:
        try:
            record = json.loads(self.stem.with_suffix(".json").read_bytes())
            return record["port"], bytes.fromhex(record["key"])
        except (OSError, ValueError):
            return None

    def tell(self, command: str, role: str, timeout: float) -> bool:
        """Give one command to the guardian, and say whether one answered."""
        reply = self._send(command, timeout)
        if reply is not None and reply.fault:
            raise DeviceError(role, reply.fault[0])
        return reply is not None

    def beam_state(self, timeout: float) -> BeamState:
        """What the blocking device last confirmed to its guardian. Asking changes nothing."""
        reply = self._send("state", timeout)
        state: BeamState = "unknown" if reply is None else reply.value
        return state

    def _send(self, command: str, timeout: float) -> Reply | None:
        if not self.is_manned() or (address := self.address()) is None:
            return None
        try:
            with connect(*address) as connection:
                connection.send((0, command, None))
                if not connection.poll(timeout):
                    return None
                reply: Reply = connection.recv()
        except LINK_ERRORS:
            return None
        return reply


def answer_time(config: DeviceConfig) -> float:
    """The longest that a guardian may take over one command, a few timeouts included."""
    return 3 + 4 * config.timeout


def _connection(link: socket.socket) -> Connection:
    link.setblocking(True)
    # Leases get no reply, so without this the next command would wait for a delayed ACK.
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(link.detach())


def connect(port: int, key: bytes) -> Connection:
    connection = _connection(socket.create_connection((LOOPBACK, port), CONNECT_TIMEOUT))
    try:
        if not connection.poll(CONNECT_TIMEOUT):
            raise TimeoutError("the guardian does not answer")
        answer_challenge(connection, key)
        deliver_challenge(connection, key)
    except BaseException:
        connection.close()
        raise
    return connection


def admit(link: socket.socket, key: bytes) -> Connection:
    connection = _connection(link)
    deliver_challenge(connection, key)
    answer_challenge(connection, key)
    return connection
