import pytest
from instrument_rig import SHORT

from labctl.errors import DeviceError, LimitError

LASERS = pytest.mark.parametrize("driver", ["cobolt", "obis"])


def test_cobolt_emulator_sends_the_documented_bytes(rig):
    refusal = b"Syntax error: illegal command\r\n"
    rig("cobolt", opened=False, autostart=True).raw(
        (b"?\r", b"OK\r\n"),
        (b"l1\r", refusal),
        (b"L?\r", refusal),
        (b"l?\r", b"0\r\n"),
        (b"p 25\r", refusal),
        (b"p 0.025\rp?\r", b"OK\r\n0.0250\r\n"),
    )


def test_obis_emulator_sends_the_documented_bytes(rig):
    rig("obis", opened=False).raw(
        (b"SOUR:AM:STAT?\r\n", b"OFF\r\nOK\r\n"),
        (b"SOUR:AM:INT CWP\r\n", b"OK\r\n"),
        (b"SOUR:AM:STAT 2\r\n", b"ERR-100\r\n"),
        (b"SYST:COMM:HAND OFF\r\nSOUR:AM:STAT?\r\n", b"OFF\r\n"),
    )


@LASERS
def test_switching_on_waits_for_light_at_our_own_set_point(rig, driver):
    unit = rig(driver, {"warm_up": "1 s"})
    unit.device.set_output(0.01)
    unit.emulator.head.set_power(0.055)
    unit.device.set_emitting(True)
    assert unit.emulator.is_emitting() and max(unit.world.laser) == 0.01
    unit.device.set_output(0.02)
    assert unit.world.laser[-1] == 0.02


@LASERS
def test_drop_out_shows_and_switching_on_recovers(rig, driver):
    unit = rig(driver)
    unit.device.set_emitting(True)
    unit.inject("drop-out")
    assert not unit.device.is_emitting() and unit.world.laser[-1] == 0
    unit.device.set_emitting(True)
    assert unit.world.laser[-1] == 0.05


@LASERS
def test_switching_off_survives_a_lost_request(rig, driver):
    unit = rig(driver, {"timeout": SHORT})
    unit.device.set_emitting(True)
    unit.emulator.loses_requests = True
    unit.inject("timeout")
    unit.device.set_emitting(False)
    assert not unit.emulator.is_emitting()


def test_laser_that_stays_dark_is_switched_off_again(rig):
    unit = rig("cobolt", {"timeout": SHORT}, key_on=False)
    with pytest.raises(DeviceError, match=r"gives 0 W, not 50 mW.*key switch"):
        unit.device.set_emitting(True)
    assert unit.emulator.transcript[-1] == "l0"


def test_cobolt_names_an_open_interlock_and_does_not_clear_it(rig):
    unit = rig("cobolt", interlock_open=True)
    with pytest.raises(DeviceError, match="interlock is open"):
        unit.device.set_emitting(True)
    assert "cf" not in unit.emulator.transcript


def test_cobolt_clears_a_stored_fault_and_records_it(rig, caplog):
    unit = rig("cobolt", fault_code=4)
    unit.device.set_emitting(True)
    assert unit.emulator.is_emitting() and "fault 4 (constant power)" in caplog.text


def test_obis_refuses_a_power_below_its_range(rig):
    with pytest.raises(LimitError, match="range, 5 mW to 55 mW"):
        rig("obis", lowest=0.005).device.set_output(0.001)


def test_obis_warns_of_another_wavelength(rig):
    assert "532 nm" in rig("obis", wavelength=633e-9).device.diagnose()["warning"]


@pytest.mark.parametrize("reply", ["ERR-100", "ERR -400"])
def test_obis_error_reply_is_quoted(rig, reply):
    unit = rig("obis", error_reply=reply)
    unit.emulator._act = lambda name, argument: name in ("handshake", "prompt")
    with pytest.raises(DeviceError, match=f"refused 'SOUR:AM:STAT OFF': {reply}"):
        unit.device.set_emitting(False)
