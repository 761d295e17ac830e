import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from instrument_rig import SHORT, eventually

from labctl.drivers.ell14 import decode_position, encode_position
from labctl.errors import DeviceError, InputError

CAPTURED = b"0IN0E1140050920201501016800023000\r\n"


@given(st.integers(-(2**31), 2**31 - 1))
def test_positions_are_twos_complement(pulses):
    assert encode_position(pulses) == f"{pulses & 0xFFFFFFFF:08X}"
    assert decode_position(encode_position(pulses)) == pulses


def test_ell14_emulator_sends_the_captured_bytes(rig):
    rig("ell14", opened=False).raw(
        (b"0in", CAPTURED),
        (b"0ma0000", b""),
        (b"8C00", b"0PO00008C00\r\n"),
        (b"0mrFFFFBA00", b"0PO00004600\r\n"),
        (b"0IN", b"0GS03\r\n"),
        (b"0gs0gs", b"0GS03\r\n0GS00\r\n"),
        (b"0ma00008c00", b"0GS03\r\n"),
        (b"1gp0gv", b"0GV64\r\n"),
    )


def test_ell14_emulator_sends_a_rushed_move_to_zero(rig, monkeypatch):
    monkeypatch.setattr("labctl.simulators.emulators.ell14.TOO_SOON", 5.0)
    rig("ell14", opened=False).raw(
        (b"0mr00004600", b"0PO00004600\r\n"), (b"0ma00008C00", b"0PO00000000\r\n")
    )


def test_ell14_emulator_parser_switches(rig):
    rig("ell14", opened=False, return_resets_parser=True).raw((b"0ma00\r0in", CAPTURED))
    unit = rig("ell14", opened=False, partial_request_expires=0.0)
    unit.raw((b"0gv0ma00", b"0GV64\r\n"))
    time.sleep(0.05)
    unit.raw((b"0in", CAPTURED))


def test_ell14_reads_the_captured_identity_and_sends_the_test_values(rig):
    unit = rig("ell14")
    assert unit.device.identity == {
        "model": "ELL14",
        "serial": "11400509",
        "year": "2020",
        "firmware": "15",
    }
    assert [unit.device.move_to(45), unit.device.move_to(90)] == [45, 90]
    moves = [request for request in unit.emulator.transcript if "ma" in request]
    assert moves == ["0ma00004600", "0ma00008C00"]


def test_ell14_reads_the_captured_negative_position(rig):
    unit = rig("ell14", {"bus_address": 2}, opened=False, angle=-9572 * 360 / 143360)
    unit.raw((b"2gp", b"2POFFFFDA9C\r\n"))
    with unit.device as mount:
        assert mount.angle() == pytest.approx(-24.04, abs=0.005)


def test_ell14_takes_its_scale_from_the_unit(rig):
    unit = rig("ell14", pulses=262144)
    unit.device.move_to(45)
    assert "0ma00008000" in unit.emulator.transcript and unit.world.angles[-1] == 45


@pytest.mark.parametrize(
    "switches", [{}, {"wraps_position": True}, {"status_after_move": 2}], ids=str
)
def test_ell14_reaches_a_negative_angle_the_short_way(rig, switches):
    unit = rig("ell14", **switches)
    assert unit.device.move_to(-45) == -45
    assert (min(unit.world.angles), max(unit.world.angles)) == (-45, 0)


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ({"stops_short": 1.0, "status_after_move": 2}, "stopped at -46.00 deg, not -45.00"),
        ({"stops_short": -1.0}, "stopped at -44.00"),
        ({"negative_targets": False}, "between 0 and 360"),
    ],
)
def test_ell14_failed_move_is_an_error(rig, switches, message):
    with pytest.raises(DeviceError, match=message) as caught:
        rig("ell14", **switches).device.move_to(-45)
    assert not caught.value.transient


@pytest.mark.parametrize("degrees", [float("nan"), float("inf"), 1e9])
def test_absurd_angle_is_refused(rig, degrees):
    unit = rig("smc100", referenced=True)
    with pytest.raises(InputError, match="cannot turn"):
        unit.device.move_to(degrees)
    assert unit.world.angles == [0]


@pytest.mark.parametrize("driver", ["ell14", "smc100"])
def test_slow_homing_outlasts_the_timeout_and_shows_every_angle(rig, driver, caplog):
    unit = rig(driver, {"speed": "200 deg/s", "timeout": "200 ms"}, angle=60.0)
    unit.device.home()
    assert unit.world.angles == pytest.approx(range(60, -1, -1))
    assert np.all(np.diff(unit.world.times) >= 0)
    assert not any("ho0" in line or "home" in line for line in caplog.messages)


def test_smc100_emulator_follows_the_state_machine(rig):
    unit = rig("smc100", opened=False)
    unit.raw(
        (b"1TS\r\n", b"1TS00000A\r\n"),
        (b"1PA5\r\n1TE\r\n1TE\r\n", b"1TEH\r\n1TE@\r\n"),
        (b"2TS\r\n1ts\r\n1TS\r\r\n1TE\r\n", b"1TEA\r\n"),
        (b"1OR\r\n1TH\r\n", b"1TH0.00000\r\n"),
    )
    eventually(lambda: not unit.emulator.rotor.is_moving())
    unit.raw((b"1TS\r\n", b"1TS000032\r\n"), (b"1OR\r\n1TE\r\n", b"1TEK\r\n"))
    unit.raw((b"1PA5\r\n1TH\r\n", b"1TH5.00000\r\n"))
    eventually(lambda: not unit.emulator.rotor.is_moving())
    unit.raw((b"1TS\r\n", b"1TS000033\r\n"))


def test_smc100_does_not_home_by_itself_or_twice(rig):
    unit = rig("smc100", {"model": "conex-cc"}, angle=30.0)
    with pytest.raises(DeviceError, match=r"not referenced.*Home it first"):
        unit.device.move_to(10)
    assert unit.world.angles == [30]
    unit.device.home()
    unit.device.home()
    assert unit.emulator.transcript.count("1OR") == 1
    assert not any("PW" in request for request in unit.emulator.transcript)


@pytest.mark.parametrize("reading_clears", [True, False])
@pytest.mark.parametrize(
    ("switches", "message"),
    [({"limits": (0, 20)}, "beyond the stage's limits"), ({"jams": True}, "disabled.*following")],
)
def test_smc100_failed_move_says_why(rig, switches, message, reading_clears):
    unit = rig("smc100", referenced=True, reading_clears=reading_clears, **switches)
    with pytest.raises(DeviceError, match=message):
        unit.device.move_to(30)


def test_smc100_waits_by_the_controllers_own_speed(rig):
    unit = rig("smc100", {"timeout": SHORT}, referenced=True, speed=100.0)
    assert unit.device.move_to(25) == 25
    assert "speed: 100 deg/s" in unit.device.diagnose()["warning"]


def test_smc100_stops_the_stage_when_interrupted(rig):
    unit = rig("smc100", referenced=True, speed=1.0)

    def interrupt(seconds):
        raise KeyboardInterrupt

    unit.device.clock.sleep = interrupt
    with pytest.raises(KeyboardInterrupt):
        unit.device.move_to(90)
    eventually(lambda: not unit.emulator.rotor.is_moving())
    assert unit.emulator.transcript[-1] == "1ST"
