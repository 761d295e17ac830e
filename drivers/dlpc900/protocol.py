"""The DLPC900's commands and messages, as in TI's programmer's guide DLPU018."""

import struct
from enum import IntEnum

REPORT = 64
CHUNK = 504
"""The most image bytes in one message, which then fills the 512-byte command buffer."""
READ, REPLY, FAILED = 0x80, 0x40, 0x20
STOP, START = b"\x00", b"\x02"
ON_THE_FLY = b"\x03"


class Command(IntEnum):
    ERROR_CODE = 0x0100
    POWER_MODE = 0x0200
    IDLE_MODE = 0x0201
    VERSION = 0x0205
    HARDWARE = 0x0206
    PARK = 0x0609
    LONG_FLIP = 0x1008
    SHORT_FLIP = 0x1009
    HARDWARE_STATUS = 0x1A0A
    SYSTEM_STATUS = 0x1A0B
    MAIN_STATUS = 0x1A0C
    DISPLAY_MODE = 0x1A1B
    SEQUENCE = 0x1A24
    BEGIN_IMAGE = 0x1A2A
    IMAGE_DATA = 0x1A2B
    BEGIN_SECOND_IMAGE = 0x1A2C
    SECOND_IMAGE_DATA = 0x1A2D
    INVERT = 0x1A30
    LUT_CONFIGURATION = 0x1A31
    LUT_REORDER = 0x1A32
    LUT_DEFINITION = 0x1A34
    TRIGGER_IN = 0x1A35
    ACTIVE_BLOCKS = 0x1A40


ERRORS = {
    1: "batch file checksum",
    2: "device failure",
    3: "unknown command",
    4: "controller and DMD are incompatible",
    5: "not allowed in this mode",
    6: "bad parameter",
    7: "the item referred to is absent",
    8: "out of memory",
    9: "bad compression type",
    10: "bit position out of range",
    11: "image missing from flash",
    12: "dark time out of range",
    13: "signal delay out of range",
    14: "exposure out of range",
    15: "pattern number out of range",
    16: "bad pattern definition",
    17: "image address out of range",
    255: "internal error",
}
_TROUBLES = {
    0: "it did not initialise",
    1: "controller, DMD and firmware do not match",
    2: "DMD reset controller error",
    3: "forced swap error",
    6: "the sequencer aborted",
    7: "sequencer error",
}


def troubles(hardware_status: int) -> list[str]:
    # Bit 0 is the only one for which 1 is good.
    return [text for bit, text in _TROUBLES.items() if (hardware_status ^ 1) >> bit & 1]


def reports(flags: int, sequence: int, command: int, data: bytes = b"") -> list[bytes]:
    """One message as hidapi takes it: each report is a zero ID and 64 bytes."""
    message = struct.pack("<BBHH", flags, sequence, len(data) + 2, command) + data
    return [
        b"\x00" + message[start : start + REPORT].ljust(REPORT, b"\x00")
        for start in range(0, len(message), REPORT)
    ]


def lut_entry(
    index: int,
    exposure: float,
    image: int,
    bit: int,
    *,
    depth: int = 1,
    leds: int = 0,
    clear: bool = False,
    triggered: bool = False,
) -> bytes:
    """A pattern's definition, with no dark time and trigger output 2 enabled."""
    options = clear | (depth - 1) << 1 | leds << 4 | triggered << 7
    microseconds = round(exposure * 1e6).to_bytes(3, "little")
    return struct.pack("<H3sB4xH", index, microseconds, options, bit << 11 | image)


def lut_configuration(entries: int, shown: int = 0) -> bytes:
    """`shown` counts patterns, not passes. Zero repeats for ever."""
    return struct.pack("<HI", entries, shown)


def lut_reorder(index: int) -> bytes:
    """An endless sequence of one entry."""
    return lut_configuration(1) + struct.pack("<H", index)


def chunks(image: bytes) -> list[bytes]:
    pieces = (image[start : start + CHUNK] for start in range(0, len(image), CHUNK))
    return [struct.pack("<H", len(piece)) + piece for piece in pieces]
