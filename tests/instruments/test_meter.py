import pytest
from instrument_rig import SHORT

from labctl.errors import DeviceError


def test_emulator_follows_the_scpi_grammar(rig):
    undefined, empty = b'-113,"Undefined header"\n', b'0,"No error"\n'
    rig("pm100", opened=False, model="PM400").raw(
        (b"SYST:SENS:IDN?\n", b'"S120C","16060232","2-JUN-2021",1,18,33\n'),
        (b"sense1:average:count 7;coun?;:AVER?\n", b"7;7\n"),
        (b"SYST:ERR?\n", empty),
        (b"SENS:AVER:1000\nSYST:ERR?\n", undefined),
        (b"SENS:RANGE:AUTO ON\nSYST:ERR?\n", undefined),
        (b"SENS:AVERA?\nSYST:ERR?\n", undefined),
        (b"SENS:CORR:WAV 632.8\nSYST:ERR?\n", b'-222,"Data out of range"\n'),
        (b"BAD\n*CLS\nSYST:ERR?\n", empty),
    )


@pytest.mark.parametrize(("model", "samples"), [("PM100D", 10), ("PM400", 30)])
def test_opening_undoes_the_last_users_settings(rig, model, samples):
    unit = rig("pm100", {"averaging": "30 ms"}, wavelength=632.8e-9, model=model)
    assert unit.emulator.settings["wavelength"] == 633
    assert unit.emulator.settings["samples"] == samples
    assert unit.device.identity["sensor"] == "S120C 16060232"
    assert unit.device.read() == 0.002


def test_lost_setting_is_noticed_and_sent_again(rig):
    unit = rig("pm100", {"timeout": SHORT}, opened=False)
    unit.inject("error", after=6)
    unit.device.open()
    assert unit.emulator.transcript.count("*CLS;:SENS:POW:UNIT W") == 2
    assert unit.device.read() == 0.002


@pytest.mark.parametrize("text", ["9.9E37", "-9.9E37", "INFINITY", "-INFINITY", "NAN"])
def test_over_range_is_an_error_in_any_spelling(rig, text):
    with pytest.raises(DeviceError, match="over range"):
        rig("pm100", highest=0.001, over_range=text).device.read()


def test_dark_reading_may_be_negative(rig):
    unit = rig("pm100", dark_offset=-2e-9)
    unit.world.meter_power = lambda at: 0.0
    assert unit.device.read() == -2e-9


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ({"sensor": "no sensor,,,0,0,0"}, "Plug the sensor head in"),
        ({"sensor": "ES111C,1,1-Jan-2020,3,1,34"}, "does not measure power"),
        ({"wavelength": 1550e-9}, "400 to 1100 nm.*1550 nm"),
    ],
)
def test_wrong_head_is_refused(rig, switches, message):
    with pytest.raises(DeviceError, match=message):
        rig("pm100", **switches)


def test_head_is_not_asked_for_what_it_lacks(rig):
    unit = rig("pm100", sensor="S302C,1,1-Jan-2020,2,1,1")
    assert not any("WAV" in line or "PDI" in line for line in unit.emulator.transcript)
    assert "thermal" in unit.device.diagnose()["warning"]
