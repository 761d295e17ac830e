"""The emulator of each serial or SCPI instrument, by the name of its driver."""

from .port import PortEmulator
from .sc10 import SC10Emulator

INSTRUMENTS: dict[str, type[PortEmulator]] = {
    "sc10": SC10Emulator,
}
