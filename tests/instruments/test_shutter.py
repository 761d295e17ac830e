import pytest
from instrument_rig import SHORT

from labctl.errors import DeviceError


def test_emulator_sends_the_documented_bytes(rig):
    rig("sc10", opened=False).raw(
        (b"ens?\r", b"ens?\r0\r> "),
        (b"ens\r", b"ens\r> "),
        (b"ens?\r", b"ens?\r1\r> "),
        (b"mode=1\r", b"mode=1\r> "),
        (b"ENS\r", b"ENS\rCommand error CMD_NOT_DEFINED\r> "),
        (b"ens=1\r", b"ens=1\rCommand error CMD_NOT_DEFINED\r> "),
        (b"mode=6\r", b"mode=6\rCommand error CMD_ARG_INVALID\r> "),
        (b"ens\n", b""),
        (b"\r", b"ens\n\rCommand error CMD_NOT_DEFINED\r> "),
    )


def test_sequence_toggles_only_for_changes(rig):
    unit = rig("sc10")
    for passing in (False, True, True, False, False, True):
        unit.device.set_passing(passing)
        assert unit.emulator.is_passing() == passing
    assert unit.emulator.transcript.count("ens") == 3


@pytest.mark.parametrize("fault", ["timeout", "late-reply", "garbled-reply"])
def test_toggle_whose_reply_fails_is_confirmed_and_not_resent(rig, fault, caplog):
    unit = rig("sc10", {"timeout": SHORT}, enabled=True)
    unit.inject(fault, after=1)
    unit.device.set_passing(False)
    assert unit.emulator.transcript.count("ens") == 1
    assert unit.world.shutter == [True, False]
    assert "Reading whether it toggled" in caplog.text


def test_lost_toggle_is_reported_and_not_resent(rig):
    unit = rig("sc10", {"timeout": SHORT}, enabled=True)
    unit.emulator.loses_requests = True
    unit.inject("timeout", after=1)
    with pytest.raises(DeviceError, match="did not close") as caught:
        unit.device.set_passing(False)
    assert caught.value.transient and unit.emulator.transcript.count("ens") == 1
    unit.device.set_passing(False)
    assert not unit.emulator.is_passing()


def test_opening_an_enabled_controller_in_another_mode_lets_no_light_through(rig):
    unit = rig("sc10", mode=5, enabled=True)
    assert unit.world.shutter == [False]
    unit.device.set_passing(True)
    assert unit.emulator.is_passing()


@pytest.mark.parametrize("blocks_enabling", [True, False])
def test_tripped_interlock_is_named(rig, blocks_enabling):
    unit = rig("sc10", interlock_tripped=True, interlock_blocks_enabling=blocks_enabling)
    with pytest.raises(DeviceError, match="interlock"):
        unit.device.set_passing(True)
    assert "interlock" in unit.device.diagnose()["warning"]
    assert unit.world.shutter == [False]


def test_blade_stuck_closed_reports_open_and_passes_nothing(rig):
    unit = rig("sc10")
    unit.inject("stuck-closed")
    unit.device.set_passing(True)
    assert unit.device.is_passing() and unit.world.shutter == [False]
    unit.device.set_passing(False)
    unit.device.set_passing(True)
    assert unit.emulator.is_passing()


def test_blade_stuck_open_is_an_error(rig):
    unit = rig("sc10", enabled=True)
    unit.inject("stuck-open", times="always")
    with pytest.raises(DeviceError, match="did not close"):
        unit.device.set_passing(False)
    assert unit.emulator.is_passing() and unit.device.is_passing()
