"""Blocking the beam with a shutter or a laser, and knowing that it worked."""

import logging
from collections.abc import Callable
from contextlib import suppress

from labctl.bench.backend import Backend
from labctl.devices import Device, Laser, Shutter
from labctl.errors import DeviceError

ATTEMPTS = 3
retries = logging.getLogger("labctl.retry")


def blocking_devices(backend: Backend, ask: Callable[[str], str]) -> tuple[Device, Device | None]:
    """The device that blocks the beam, and the laser if that is another. Neither is open yet."""
    roles = filter(None, map(backend.bench.role, ("shutter", "laser")))
    blocker, *others = (backend.device(role, ask) for role in roles)
    return blocker, next(iter(others), None)


def set_passing(device: Device, passing: bool) -> None:
    """One attempt, confirmed by asking the device."""
    if isinstance(device, Shutter):
        device.set_passing(passing)
        return
    assert isinstance(device, Laser)
    device.set_emitting(passing)
    if device.is_emitting() != passing:
        raise device.fault(f"did not switch {'on' if passing else 'off'}")


def block(device: Device, attempts: int = ATTEMPTS) -> None:
    """Block, connecting as needed. A repeat is safe, as drivers read the state before a toggle."""
    for attempt in range(1, attempts + 1):
        try:
            if attempt > 1:
                device.reconnect()
            elif not device.is_open:
                device.open()
            set_passing(device, False)
            return
        except DeviceError as error:
            if attempt == attempts:
                raise
            retries.warning("%s. Reconnecting to block the beam", error)


def release(device: Device | None) -> None:
    """Close a device whose failure to close would add nothing to what is being reported."""
    if device is not None:
        with suppress(Exception):
            device.close()


def last_resort(role: str, error: Exception, laser: Device | None) -> DeviceError:
    """Try the laser after a block that failed, and return the error to raise."""
    advice = "Switch the laser off by hand before you go near the bench"
    if laser is not None:
        try:
            block(laser)
            advice = "The laser reports that it is now off. Check that before you go near the bench"
        except Exception as failure:
            advice = f"Switching the laser off failed too ({failure}). {advice}"
    cause = error.cause if isinstance(error, DeviceError) else repr(error)
    return DeviceError(role, f"THE BEAM MAY BE ON. The block is not confirmed ({cause}). {advice}")
