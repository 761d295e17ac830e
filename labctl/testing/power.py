"""Contract tests for the power stage. Each takes an open device, and leaves it open and safe.

Hazard: they turn the plate through full power, open the shutter and switch the laser on. Check
the shutter with the laser off, and the laser and the mount with the beam blocked.
"""

import math
from collections.abc import Callable
from functools import partial

from labctl.devices import Device, Laser, Meter, Mount, Shutter
from labctl.errors import DeviceError, LimitError
from labctl.testing.expect import refuses, require

ANGLE_TOLERANCE = 0.5


def check_mount(device: Mount) -> None:
    """Ends at the angle that passes the least light."""
    darkest = device.config.brightest % 90 + 45
    try:
        device.home()
        for target in (darkest - 20, darkest - 20, darkest - 7.5):
            for how, angle in (("returned", device.move_to(target)), ("reads", device.angle())):
                require(
                    abs(angle - target) <= ANGLE_TOLERANCE,
                    f"{device.role}: sent to {target:g} deg, it {how} {angle:g} deg",
                )
        before = device.angle()
        _check_connection(device, device.angle)
        require(
            abs(device.angle() - before) <= ANGLE_TOLERANCE,
            f"{device.role}: opening the connection changed its angle",
        )
    finally:
        _ensure_open(device)
        device.move_to(darkest)


def check_meter(device: Meter) -> None:
    for _ in range(3):
        watts = device.read()
        require(
            isinstance(watts, float) and math.isfinite(watts) and watts > -1e-4,
            f"{device.role}: {watts!r} is not a power in watts. Is it in dBm or relative mode?",
        )
    _check_connection(device, device.read)


def check_shutter(device: Shutter) -> None:
    """Ends closed."""
    try:
        # Each request comes twice, which catches a driver that toggles blindly.
        for passing in (False, False, True, True, False):
            try:
                device.set_passing(passing)
            except DeviceError as error:
                raise AssertionError(f"{error} (asked for passing={passing})") from error
        _check_connection(device, device.is_passing)
        require(not device.is_passing(), f"{device.role}: opening the connection let light pass")
    finally:
        _ensure_open(device)
        device.set_passing(False)


def check_laser(device: Laser) -> None:
    """Ends switched off, and set to the bench file's power."""
    power = device.config.power
    try:
        device.set_emitting(False)
        device.set_output(power / 2)
        require(not device.is_emitting(), f"{device.role}: setting the power switched it on")
        for watts in (-power, power * 1.01, math.nan):
            refuses(
                LimitError, partial(device.set_output, watts), f"{device.role}: took {watts:g} W"
            )
        for emitting in (True, True, False, False):
            device.set_emitting(emitting)
            require(
                device.is_emitting() == emitting,
                f"{device.role}: did not switch {'on' if emitting else 'off'}",
            )
        _check_connection(device, device.is_emitting)
        require(not device.is_emitting(), f"{device.role}: opening the connection switched it on")
    finally:
        _ensure_open(device)
        device.set_emitting(False)
    device.set_output(power)


def _check_connection(device: Device, use: Callable[[], object]) -> None:
    for key in ("model", "serial"):
        require(device.identity.get(key), f"{device.role}: its identity has no {key}")
    require(
        all(isinstance(text, str) for text in device.diagnose().values()),
        f"{device.role}: its diagnosis holds something other than text",
    )
    device.close()
    try:
        device.close()
        refuses(DeviceError, use, f"{device.role}: could be used while closed")
    finally:
        device.reconnect()
    use()


def _ensure_open(device: Device) -> None:
    if not device.is_open:
        device.reconnect()
