import logging
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from dmd_rig import blocks, dmd_config, dmd_rig, same
from pydantic import ValidationError

from labctl.clock import VirtualClock, WallClock, poll
from labctl.devices import Pattern
from labctl.drivers.dlpc900 import DLPC900, driver, protocol
from labctl.errors import DeviceError, InputError
from labctl.simulators.emulators.dlpc900_controller import Quirks
from labctl.simulators.faults import KINDS, Fault
from labctl.testing.dmd import check_dmd

DLP9000 = {"pixels": (2560, 1600)}


def messages(remote):
    """Flags, command and the start of the data of each message that was written."""
    reports, found = iter(call[1] for call in remote.calls if call[0] == "write"), []
    for report in reports:
        length = int.from_bytes(report[3:5], "little")
        found.append((report[1], int.from_bytes(report[5:7], "little"), report[7 : 5 + length]))
        for _ in range((length + 3) // 64):
            next(reports)
    return found


def shows(rig, patterns, order):
    rig.dmd.load(patterns)
    for index in order:
        rig.dmd.show(index)
        rig.dmd.verify()
        if not same(rig.log[-1][0], patterns[index], rig.dmd.config.shape):
            return False
    return True


@pytest.mark.parametrize("settings", [{}, DLP9000, {"stepping": "upload"}], ids=str)
def test_contract(settings):
    with dmd_rig(settle="1 ms", **settings) as rig, rig.dmd:
        check_dmd(rig.dmd)


def test_the_contract_notices_a_driver_that_forgets_its_pattern(monkeypatch):
    monkeypatch.setattr(DLPC900, "_restore", lambda self: None)
    with dmd_rig() as rig, rig.dmd, pytest.raises(DeviceError, match="has stopped"):
        check_dmd(rig.dmd)


@pytest.mark.parametrize(
    "quirk",
    [
        {},
        {"mode": 0},
        {"firmware": (5, 0, 0)},
        {"reading_clears_code": True},
        {"code_while_running": 255},
        {"exposure_fails_at": "configuration"},
        {"ascending_images": "refused"},
        {"ascending_images": "work"},
        {"holds_when_stopped": True},
        {"reset_disconnects": False},
        {"busy_after_configuration": 0.02},
    ],
    ids=str,
)
def test_patterns_appear_in_any_order_whatever_the_board_does(quirk):
    with dmd_rig(Quirks(**quirk)) as rig, rig.dmd:
        assert shows(rig, blocks(26), [0, 25, 25, 3])
        assert shows(rig, blocks(26, seed=1), [24, 23])
        assert shows(rig, blocks(2, seed=2), [1, 0])


def test_a_full_batch_and_the_next():
    with dmd_rig() as rig, rig.dmd:
        assert shows(rig, blocks(400), [399, 384, 383, *range(24)])
        assert shows(rig, blocks(100, seed=1), [99, 0])
        with pytest.raises(InputError, match="1 to 400"):
            rig.dmd.load(blocks(401))


def test_a_dlp9000_shows_patterns_across_its_seam():
    with dmd_rig(**DLP9000) as rig, rig.dmd:
        assert rig.dmd.identity["model"] == "DLP9000"
        assert shows(rig, blocks(25, left=1260), [24, 5])


def test_a_pattern_is_held_without_a_gap_for_many_dwells():
    with dmd_rig(dwell="105 us") as rig, rig.dmd:
        rig.dmd.load(blocks(3))
        shown, changes = rig.dmd.show(1), len(rig.log)
        time.sleep(0.03)
        rig.dmd.verify()
        assert len(rig.log) == changes
        assert rig.log[-1][1] <= shown


def test_order_on_the_wire():
    with dmd_rig() as rig, rig.dmd:
        rig.remote.calls.clear()
        rig.dmd.load(blocks(49))
        sent = messages(rig.remote)
        commands = [command for _, command, _ in sent]
        assert commands[:52] == [0x1A24, *[0x1A34] * 49, 0x1A31, 0x1A2A]
        assert [data[0] for _, command, data in sent if command == 0x1A2A] == [2, 1, 0]
        assert {flags for flags, command, _ in sent if command == 0x1A2B} == {0}
        assert {flags for flags, command, _ in sent if command == 0x0100} == {0xC0}
        rig.remote.calls.clear()
        rig.dmd.show(48)
        assert messages(rig.remote) == [
            (0, 0x1A24, b"\x00"),
            (0, 0x1A32, bytes.fromhex("0100 00000000 3000")),
            (0xC0, 0x0100, b""),
            (0, 0x1A24, b"\x02"),
            (0xC0, 0x1A0C, b""),
        ]


def test_old_firmware_needs_the_other_stepping():
    old = Quirks(firmware=(4, 0, 0))
    with dmd_rig(old) as rig, pytest.raises(DeviceError, match=r"4\.0\.0.*stepping: upload"):
        rig.dmd.open()
    with dmd_rig(old, stepping="upload") as rig, rig.dmd:
        assert rig.dmd.identity["firmware"] == "4.0.0"
        assert shows(rig, blocks(30), [29, 0])


@pytest.mark.parametrize(
    ("firmware", "parks"), [((4, 0, 0), 0), ((4, 1, 0), 1), ((5, 0, 0), 1), ((6, 0, 0), 0)]
)
def test_affected_firmware_is_parked_and_unparked(firmware, parks):
    with dmd_rig(Quirks(firmware=firmware), stepping="upload") as rig, rig.dmd:
        parking = [data for _, command, data in messages(rig.remote) if command == 0x0609]
        assert parking == [b"\x01", b"\x00"] * parks


def test_trigger_stepping_and_back():
    patterns = blocks(2)
    with dmd_rig() as rig, rig.dmd:
        rig.dmd.load(patterns)
        rig.log.clear()
        rig.dmd.follow_trigger(0.001)
        rig.dmd.verify()
        assert not rig.log
        for _ in range(3):
            assert poll(WallClock(), rig.emulator.pulse, 10, 0.001)
        assert poll(WallClock(), lambda: len(rig.log) == 6, 10, 0.001)
        lit, dark = rig.log[::2], rig.log[1::2]
        assert all(same(seen, patterns[n % 2]) for n, (seen, _) in enumerate(lit))
        assert [seen for seen, _ in dark] == [None] * 3
        rig.dmd.show(0)
        time.sleep(0.01)
        assert same(rig.log[-1][0], patterns[0])
        with pytest.raises(InputError, match=r"16\.78 s"):
            rig.dmd.follow_trigger(17)


def test_closing_idles_for_three_seconds_but_reconnecting_does_not():
    with dmd_rig() as rig:
        clock = rig.dmd.clock = VirtualClock()
        with rig.dmd:
            rig.dmd.reconnect()
            assert clock.now() == 0
        settings = rig.emulator.controller.settings
        assert (settings[0x0201], settings[0x0200]) == (b"\x01", b"\x00")
        with rig.dmd:
            assert clock.now() == 3
            assert shows(rig, blocks(1), [0])


def test_what_another_program_left_behind_is_undone():
    with dmd_rig() as rig:
        left = {0x0200: b"\1", 0x0609: b"\1", 0x1008: b"\1", 0x1009: b"\1", 0x1A30: b"\1"}
        rig.emulator.controller.settings |= left | {0x1A40: b"\0\1"}
        rig.emulator.connect(b"emulated:input")
        rig.emulator.write(protocol.reports(0, 0, 0x1A2B, bytes(506))[0])
        with rig.dmd:
            assert shows(rig, blocks(1), [0])


def test_the_wrong_size_is_refused():
    with dmd_rig(board=dmd_config(**DLP9000)) as rig:
        with pytest.raises(DeviceError, match=r"DLP9000. Write `pixels: \[2560, 1600\]`") as caught:
            rig.dmd.open()
        assert not caught.value.transient
    with pytest.raises(ValidationError, match="DLP6500"):
        dmd_config(pixels=(1024, 768))


def test_boards_that_are_missing_ambiguous_or_forbidden():
    def refuse(path):
        raise OSError("open failed")

    def opening(*paths):
        entries = [{"path": path, "interface_number": 0} for path in paths]
        hid = SimpleNamespace(
            enumerate=lambda *_: entries, device=lambda: SimpleNamespace(open_path=refuse)
        )
        with dmd_rig() as rig, pytest.raises(DeviceError) as caught:
            DLPC900("input", dmd_config(), replace(rig.dmd.surroundings, vendor=hid)).open()
        return str(caught.value)

    assert "no DLPC900" in opening()
    assert "one of: a, b" in opening(b"a", b"b")
    assert "udev" in opening(b"a")


def test_a_bad_upload_gives_no_error_and_the_wrong_picture(monkeypatch):
    encode = driver.encode
    monkeypatch.setattr(driver, "encode", lambda *part: encode(*part)[:-1] + b"\x01")
    with dmd_rig() as rig, rig.dmd:
        assert not shows(rig, blocks(1), [0])
        assert rig.log[-1][0] is rig.emulator.controller.factory_pattern


def test_verify_notices_trouble():
    with dmd_rig() as rig, rig.dmd:
        assert shows(rig, blocks(1), [0])
        assert "warning" not in rig.dmd.diagnose()
        rig.emulator.controller.sequencer.halt()
        with pytest.raises(DeviceError, match="has stopped"):
            rig.dmd.verify()
        rig.emulator.controller.hardware_status = 0x81
        with pytest.raises(DeviceError, match="sequencer error"):
            rig.dmd.verify()
        assert "sequencer error" in rig.dmd.diagnose()["warning"]
        rig.dmd.reconnect()
        rig.dmd.verify()


def test_error_codes_are_explained_and_traffic_is_logged(caplog):
    fault = Fault(device="input", fault="error", point=0)
    with dmd_rig(faults=[fault]) as rig, rig.dmd, caplog.at_level(logging.DEBUG, "labctl.wire"):
        rig.plan.point = 0
        with pytest.raises(DeviceError, match=r"SEQUENCE with error 2 \(device failure\)"):
            rig.dmd.load(blocks(1))
    assert "ERROR_CODE" in caplog.text


@pytest.mark.parametrize("kind", KINDS["dmd"])
def test_a_fault_at_any_command_never_leaves_the_wrong_pattern(kind):
    patterns, struck = [Pattern(np.ones((1, n), bool)) for n in (1, 2)], 0
    for after in range(32):
        fault = Fault(device="input", fault=kind, point=0, after=after)
        with dmd_rig(faults=[fault], timeout="5 ms") as rig:
            rig.dmd.clock = VirtualClock()
            rig.dmd.open()
            rig.plan.point = 0
            try:
                assert shows(rig, patterns, [0, 1])
            except DeviceError as error:
                assert error.transient
                struck += 1
                rig.dmd.reconnect()
                assert shows(rig, patterns, [1])
    assert struck >= 15


def test_a_failed_reconnection_still_knows_the_pattern(monkeypatch):
    patterns = blocks(2)
    with dmd_rig() as rig, rig.dmd:
        assert shows(rig, patterns, [1])
        with monkeypatch.context() as patch, pytest.raises(DeviceError):
            patch.setattr(protocol, "lut_configuration", lambda count: bytes(6))
            rig.dmd.reconnect()
        rig.dmd.reconnect()
        assert same(rig.log[-1][0], patterns[1])


@pytest.mark.parametrize(
    ("count", "settings"), [(1, {}), (130, {}), (30, DLP9000), (20, {"stepping": "upload"})]
)
def test_the_estimate_counts_the_reports_that_are_sent(count, settings):
    patterns = blocks(count)
    with dmd_rig(**settings) as rig, rig.dmd:
        rig.remote.calls.clear()
        rig.dmd.load(patterns)
        loading = len(rig.remote.calls)
        for index in range(count):
            rig.dmd.show(index)
            rig.dmd.verify()
        stepping = (len(rig.remote.calls) - loading) / count
    config = dmd_config(report_rate="1 kHz", settle="1 s", **settings)
    load, step = DLPC900.seconds(config, patterns)
    assert (load * 1000, (step - 1) * 1000) == pytest.approx((loading, stepping), rel=0.02)
