"""The emulator fails what TI's guide forbids. The messages here are written out by hand."""

import time

import pytest
from dmd_rig import blocks, dmd_rig, same

from labctl.clock import WallClock, poll
from labctl.simulators.emulators.dlpc900_controller import Quirks

STOP, PAUSE, START = "241A 00", "241A 01", "241A 02"


def exchange(emulator, flags, text):
    body = bytes.fromhex(text)
    assert emulator.write(bytes([0, flags, 9, len(body), 0, *body]).ljust(65, b"\xee")) == 65
    return emulator.read(0.5)


def code(emulator, *commands):
    """The error code of the last of these writes."""
    for command in commands:
        failed = exchange(emulator, 0x40, command)[0] == 0x60
    error = exchange(emulator, 0xC0, "0001")[4]
    assert failed == bool(error)
    return error


def test_a_reply_echoes_the_sequence_but_not_the_command():
    with dmd_rig() as rig, rig.dmd:
        assert exchange(rig.emulator, 0xC0, "0A1A")[:5] == bytes.fromhex("C0 09 0100 01")
        assert rig.emulator.write(bytes(64)) == -1


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["0001"], 3),
        ([START, "311A 0200 00000000"], 5),
        ([START, "321A 0100 00000000 0000"], 5),
        ([START, "0102 01"], 5),
        (["0102 01", START], 5),
        (["321A 0100 00000000 0200"], 15),
        (["311A 9101 00000000"], 15),
        (["341A 0000 680000 00 000000 00 0000"], 14),
        (["341A 0000 690000 00 000000 00 00C0"], 10),
        (["341A 0000 690000 00 000000 00 0000", START], 7),
        (["0906 01", "0906 00", START], 7),
        (["2B1A 0100 00"], 7),
        (["2C1A 0000 00010000"], 3),
        (["321A 0100 00000000 0100", START], 0),
    ],
)
def test_error_codes(commands, expected):
    with dmd_rig() as rig:
        rig.dmd.open()
        rig.dmd.load(blocks(2))
        assert code(rig.emulator, *commands) == expected


@pytest.mark.parametrize(
    ("change", "survives"),
    [
        (["341A 0100 000010 00 000000 00 0008", "311A 0200 00000000"], True),
        (["341A 0100 000010 00 000000 00 0010", "311A 0200 00000000"], False),
        (["311A 0100 00000000"], False),
    ],
    ids=["exposure", "bit position", "entry count"],
)
def test_some_changes_to_the_table_need_a_new_upload(change, survives):
    with dmd_rig() as rig, rig.dmd:
        rig.dmd.load(blocks(2))
        assert code(rig.emulator, *change) == 0
        rig.dmd.show(0)
        assert same(rig.log[-1][0], blocks(2)[0]) == survives


@pytest.mark.parametrize("holds", [False, True])
@pytest.mark.parametrize("ending", [[STOP], [PAUSE], [STOP, "321A 0100 01000000 0000", START]])
def test_what_is_left_on_the_mirrors_is_switchable(holds, ending):
    with dmd_rig(Quirks(holds_when_stopped=holds)) as rig, rig.dmd:
        rig.dmd.load(blocks(1))
        rig.dmd.show(0)
        assert code(rig.emulator, *ending) == 0
        assert poll(WallClock(), lambda: exchange(rig.emulator, 0xC0, "0C1A")[4] == 0, 10, 0.001)
        rig.emulator.close()
        assert (rig.log[-1][0] is not None) == holds


@pytest.mark.parametrize("disconnects", [False, True])
def test_a_reset_may_take_the_board_off_the_bus(disconnects):
    with dmd_rig(Quirks(reset_disconnects=disconnects)) as rig:
        rig.dmd.open()
        assert (exchange(rig.emulator, 0x40, "0002 02") is None) == disconnects


def test_standby_allows_nothing_but_waking():
    with dmd_rig() as rig, rig.dmd:
        commands = ("0002 01", STOP, "0002 00", STOP)
        assert [exchange(rig.emulator, 0x40, text)[0] for text in commands] == [64, 96, 64, 64]


def test_reports_take_their_time():
    with dmd_rig(report_rate="1 kHz") as rig:
        rig.emulator.connect(b"emulated:input")
        began = time.perf_counter()
        for _ in range(10):
            exchange(rig.emulator, 0xC0, "0A1A")
        assert time.perf_counter() - began >= 0.02
