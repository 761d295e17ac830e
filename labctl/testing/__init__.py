"""Contract tests that every driver and simulated device must pass."""

from collections.abc import Callable
from typing import Any

from labctl.devices import Device
from labctl.testing.camera import check_camera
from labctl.testing.dmd import check_dmd
from labctl.testing.power import check_laser, check_meter, check_mount, check_shutter
from labctl.testing.slm import check_slm

__all__ = ["check_device"]

_CONTRACTS: dict[str, Callable[[Any], None]] = {
    "camera": check_camera,
    "dmd": check_dmd,
    "laser": check_laser,
    "meter": check_meter,
    "mount": check_mount,
    "shutter": check_shutter,
    "slm": check_slm,
}


def check_device(device: Device) -> None:
    """Hold an open device to the contract of its kind, and raise `AssertionError` at a breach.

    Hazard: this opens a shutter, switches a laser on and turns a plate through full power. On a
    real bench use `labctl doctor --contracts`, which keeps the beam blocked meanwhile.
    """
    _CONTRACTS[device.kind](device)
