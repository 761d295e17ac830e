"""Telling screens apart, and picking the one that the bench file names."""

from collections.abc import Sequence
from dataclasses import dataclass

_EDID_HEADER = bytes.fromhex("00ffffffffffff00")
_NAME_TAG, _SERIAL_TAG = 0xFC, 0xFF


class ScreenError(Exception):
    """Something about the screen that the operator has to put right."""


@dataclass(frozen=True)
class Screen:
    connector: str
    name: str
    serial: str
    origin: tuple[int, int]
    size: tuple[int, int]
    primary: bool

    def __str__(self) -> str:
        primary = ", primary" if self.primary else ""
        return (
            f"connector {self.connector} (name {self.name or 'unknown'}, "
            f"serial {self.serial or 'unknown'}, {self.size[0]}x{self.size[1]}{primary})"
        )


def read_edid(edid: bytes) -> tuple[str, str]:
    """A monitor's name and serial number, each empty if its EDID does not have it."""
    if len(edid) < 128 or not edid.startswith(_EDID_HEADER):
        return "", ""
    texts = {
        edid[at + 3]: edid[at + 5 : at + 18].partition(b"\n")[0].decode("cp437").strip(" \0")
        for at in (54, 72, 90, 108)
        if edid[at : at + 3] == bytes(3)
    }
    number = int.from_bytes(edid[12:16], "little")
    return texts.get(_NAME_TAG, ""), texts.get(_SERIAL_TAG) or str(number or "")


def choose(
    screens: Sequence[Screen], wanted: str, size: tuple[int, int], allow_primary: bool
) -> Screen:
    found = "; ".join(map(str, screens)) or "none"
    matches = [
        s
        for s in screens
        if wanted.casefold() in map(str.casefold, (s.connector, s.name, s.serial))
    ]
    if not matches:
        raise ScreenError(
            f"no screen has the name, serial or connector {wanted!r}. Check the panel's cable and "
            f"power, or correct `screen`. Found: {found}"
        )
    if len(matches) > 1:
        raise ScreenError(
            f"{len(matches)} screens match {wanted!r}. Set `screen` to a serial or connector that "
            f"only one has. Found: {found}"
        )
    screen = matches[0]
    if (screen.primary or len(screens) == 1) and not allow_primary:
        raise ScreenError(
            f"{screen} is the primary or only screen, so it may be the operator's monitor. Extend "
            "the desktop and make the monitor primary, or set `allow_primary: true`"
        )
    if twins := [s for s in screens if s is not screen and s.origin == screen.origin]:
        raise ScreenError(f"{screen} mirrors {twins[0]}. Extend the desktop instead")
    if screen.size != size:
        raise ScreenError(
            f"{screen} does not run at the bench's {size[0]}x{size[1]}. Set the panel's native "
            "resolution, unrotated and at 100 % scale, or correct `pixels` or `signal`"
        )
    return screen
