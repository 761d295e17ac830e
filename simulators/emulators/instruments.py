"""The emulator of each serial or SCPI instrument, by the name of its driver."""

from .cobolt import CoboltEmulator
from .ell14 import ELL14Emulator
from .obis import OBISEmulator
from .pm100 import PM100Emulator
from .port import PortEmulator
from .sc10 import SC10Emulator
from .smc100 import SMC100Emulator

INSTRUMENTS: dict[str, type[PortEmulator]] = {
    "cobolt": CoboltEmulator,
    "ell14": ELL14Emulator,
    "obis": OBISEmulator,
    "pm100": PM100Emulator,
    "sc10": SC10Emulator,
    "smc100": SMC100Emulator,
}
