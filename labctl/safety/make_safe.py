"""Blocks the beam now, whoever owns the bench."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from labctl.bench.backend import Backend, Level, Request
from labctl.bench.config import Bench, Limits, device_config
from labctl.devices import DeviceConfig, LaserConfig, ShutterConfig
from labctl.engine.job import choose_backend, choose_level, find_bench
from labctl.engine.operator import operator_for
from labctl.errors import DeviceError, InputError
from labctl.files.document import read_document
from labctl.files.model import Model
from labctl.safety import blocking
from labctl.safety.channel import Post, answer_time
from labctl.safety.signals import shielded
from labctl.units import Length

_TOLD = "The beam is blocked. Whatever was using the bench will stop"


class _Essentials(Model, extra="ignore"):
    name: str
    wavelength: Length
    devices: dict[str, Any]


def safe(bench: str | Path | None = None, *, dry_run: bool = False, emulate: bool = False) -> str:
    """Block the beam and say how. Raises `DeviceError` unless the block is confirmed."""
    level = choose_level(dry_run, emulate, None)
    path = None
    try:
        path = find_bench(bench, level)
        backend = _real_backend(path) if level == "real" else choose_backend(path, dry_run, emulate)
    except InputError as error:
        # Which bench is meant cannot be told, and stopping one too many is the lesser harm.
        told = _tell_all(level)
        if told and path is None:
            return _TOLD
        done = "Every running bench was blocked, but this one may not be among them. " * told
        cause = f"THE BEAM MAY BE ON. {done}Switch the laser off by hand. The cause: {error}"
        raise DeviceError("beam", cause) from None
    return make_safe(backend, operator_for(level))


def make_safe(backend: Backend, ask: Callable[[str], str]) -> str:
    """Returns what was done, for the operator. Raises `DeviceError` unless it is confirmed."""
    bench = backend.bench
    role = str(bench.role("shutter") or bench.role("laser"))
    failure = None
    with shielded():
        if backend.guarded:
            try:
                if _tell(Post.of(bench.name, backend.level), role, bench.devices[role]):
                    return _TOLD
            except Exception as error:
                failure = error
        backend.start()
        try:
            _block_directly(backend, ask, failure)
        finally:
            backend.stop()
    return f"The beam is blocked: {role} is {'closed' if bench.role('shutter') else 'off'}"


def _real_backend(path: Path) -> Backend:
    """Of the shutter and laser alone, so that no mistake elsewhere in the file is in the way."""
    document = read_document(path)
    file = document.validate(_Essentials, document.data)
    devices: dict[str, DeviceConfig] = {}
    mistakes = []
    for role, entry in file.devices.items():
        try:
            config = device_config(document, role, entry if isinstance(entry, dict) else {})
        except Exception as error:
            mistakes.append(str(error))
            continue
        if isinstance(config, LaserConfig | ShutterConfig):
            devices[role] = config
    if not devices:
        raise InputError("\n".join([f"{path} has no usable shutter or laser", *mistakes]))
    limits = Limits.model_construct(power=0.0)
    bench = Bench(file.name, file.wavelength, 0.0, devices, limits, {}, document.name)
    return Backend(Request(bench, document))


def _tell(post: Post, role: str, config: DeviceConfig) -> bool:
    return post.tell("safe", role, blocking.ATTEMPTS * answer_time(config))


def _tell_all(level: Level) -> bool:
    """Whether there were guardians, and every one of them confirmed."""
    posts, confirmed = [post for post in Post.all(level) if post.is_manned()], 0
    with shielded():
        for post in posts:
            with suppress(DeviceError):
                confirmed += _tell(post, "beam", DeviceConfig(driver=""))
    return 0 < confirmed == len(posts)


def _block_directly(backend: Backend, ask: Callable[[str], str], failure: Exception | None) -> None:
    blocker, laser = blocking.blocking_devices(backend, ask)
    try:
        # A new emulator's shutter says nothing about the one that the guardian failed to close.
        if failure is not None and backend.level != "real":
            raise failure
        blocking.block(blocker)
    except Exception as error:
        raise blocking.last_resort(blocker.role, failure or error, laser) from error
    finally:
        blocking.release(blocker)
        blocking.release(laser)
