"""Every emulator, by the name of the driver that it answers."""

from collections.abc import Callable
from typing import Any

from . import basler, dlpc900, holoeye
from .display import DisplayEmulator
from .instruments import INSTRUMENTS

EMULATORS: dict[str, Callable[..., Any]] = {
    **INSTRUMENTS,
    "basler": basler.BaslerEmulator,
    "display": DisplayEmulator,
    "dlpc900": dlpc900.DLPC900Emulator,
    "holoeye": holoeye.HoloeyeEmulator,
}
VENDORS: dict[str, Callable[[Any], Any]] = {
    "basler": basler.vendor,
    "dlpc900": dlpc900.vendor,
    "holoeye": holoeye.vendor,
}
"""Makes the stand-in for a vendor's module, for the drivers that use one."""
