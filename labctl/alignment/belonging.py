"""Whether a calibration holds for a bench: its wavelength, geometry and devices."""

import json
import math
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from labctl.alignment.record import Calibration
from labctl.bench.config import Bench
from labctl.files.binary import reading
from labctl.units import show

_DEVICE_KEYS = (
    *("serial", "pixels", "pitch", "refresh", "mode", "two_pi_level", "flatness_sign"),
    *("bits", "bayer", "black_level", "power", "fraction"),
)
"""Settings that change what a calibration means. Addresses, timeouts and limits do not."""


def geometry(bench: Bench, roles: Iterable[str], setups: Iterable[str] = ()) -> dict[str, Any]:
    """What the bench file says of these devices and light paths, by its place in the file."""
    found: dict[str, Any] = {}
    for role in roles:
        config = bench.devices[role]
        stated = config.model_dump(mode="json")
        found |= {f"devices.{role}.{key}": stated[key] for key in _DEVICE_KEYS if key in stated}
        if "flatness" in stated:
            found[f"devices.{role}.flatness"] = None
        if path := getattr(config, "flatness", None):
            with reading(path, "a flatness file"):
                found[f"devices.{role}.flatness"] = sha256(path.read_bytes()).hexdigest()[:16]
    for setup in setups:
        # Filters come and go with the brightness, and move nothing.
        kept = [element for element in bench.path(setup) if not element.filter]
        found[f"light_path.{setup}"] = [e.model_dump(mode="json", exclude_none=True) for e in kept]
    return dict(json.loads(json.dumps(found)))


def misfit(calibration: Calibration, bench: Bench) -> str | None:
    """Why it does not hold for this bench file, worded to follow its name."""
    if not math.isclose(calibration.wavelength, bench.wavelength, rel_tol=1e-3):
        return (
            f"holds for {show(calibration.wavelength, 'm')}, and the bench has "
            f"{show(bench.wavelength, 'm')}"
        )
    if gone := [role for role in calibration.devices if role not in bench.devices]:
        return f"holds for a bench with the role {gone[0]!r}"
    now = geometry(bench, calibration.devices, bench.setups) if calibration.geometry else {}
    for place, then in calibration.geometry.items():
        if now.get(place) == then:
            continue
        if place.startswith("light_path."):
            return f"holds for another `light_path` in the set-up {place.partition('.')[2]!r}"
        return f"holds for `{place}` = {then}, and the bench has {now.get(place)}"
    return None


def other_device(calibration: Calibration, serials: Mapping[str, str]) -> str | None:
    """Why it does not hold for the devices that answered, worded to follow its name."""
    if calibration.flaws is not None:
        # A simulated device is its flaws, whatever serial number a dry run or an emulator gives it.
        return None
    for role, serial in serials.items():
        if (measured := calibration.devices.get(role, serial)) != serial:
            return (
                f"holds for the {role} with the serial number {measured}, and this one is {serial}"
            )
    return None
