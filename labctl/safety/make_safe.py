"""Blocks the beam now, whoever owns the bench."""

from collections.abc import Callable

from labctl.bench.backend import Backend
from labctl.safety import blocking
from labctl.safety.channel import Post, answer_time
from labctl.safety.signals import shielded


def make_safe(backend: Backend, ask: Callable[[str], str]) -> str:
    """Returns what was done, for the operator. Raises `DeviceError` unless it is confirmed."""
    bench = backend.bench
    role = str(bench.role("shutter") or bench.role("laser"))
    done = f"The beam is blocked: {role} is {'closed' if bench.role('shutter') else 'off'}"
    failure = None
    with shielded():
        if backend.guarded:
            wait = blocking.ATTEMPTS * answer_time(bench.devices[role])
            try:
                if Post.of(bench.name, backend.level).tell("safe", role, wait):
                    return f"{done}. Whatever was using the bench will stop"
            except Exception as error:
                failure = error
        backend.start()
        try:
            _block_directly(backend, ask, failure)
        finally:
            backend.stop()
    return done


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
