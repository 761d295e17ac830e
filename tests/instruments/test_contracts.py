import pytest
from instrument_rig import make_device

from labctl.errors import InputError
from labctl.testing.power import check_laser, check_meter, check_mount, check_shutter

CHECKS = {
    "laser": check_laser,
    "meter": check_meter,
    "mount": check_mount,
    "shutter": check_shutter,
}
UNCONFIRMED = {
    "cobolt": {"autostart": True},
    "ell14": {
        "busy_before_position": True,
        "button_messages": True,
        "return_resets_parser": True,
        "partial_request_expires": 2.0,
        "negative_targets": False,
        "wraps_position": True,
    },
    "obis": {"handshake": False, "prompt": True, "emission_delay": 0, "word_format": "d"},
    "pm100": {"model": "PM400", "reports_out_of_range": False, "dark_offset": -1e-9},
    "sc10": {"mode": 5, "enabled_opens_in_any_mode": True, "blade_time": 0, "error_prefix": ""},
    "smc100": {"reading_clears": False, "referenced": True},
}


@pytest.mark.parametrize("other_way", [False, True])
@pytest.mark.parametrize("driver", UNCONFIRMED)
def test_driver_keeps_its_contract_and_ends_safe(rig, driver, other_way):
    unit = rig(driver, **(UNCONFIRMED[driver] if other_way else {}))
    assert len(unit.world.angles) <= 1, "opening moved the mount"
    assert not any(unit.world.shutter + unit.world.laser), "opening let light out"
    CHECKS[unit.device.kind](unit.device)
    assert not any(unit.world.shutter[-1:] + unit.world.laser[-1:])
    assert unit.world.angles[-1:] in ([], [45])


def test_contract_catches_a_blind_toggle(rig):
    unit = rig("sc10")
    unit.device._set_passing = lambda passing: unit.device._link.ask("ens", "ens\r")
    with pytest.raises(AssertionError, match="did not close"):
        check_shutter(unit.device)


def test_contract_catches_a_mount_that_stays_put():
    plate = make_device("manual-plate", ask=lambda prompt: "0")
    plate._move_to = lambda degrees: None
    with plate, pytest.raises(AssertionError, match="sent to 25 deg, it returned 0"):
        check_mount(plate)


def test_contract_catches_a_meter_in_dbm(rig):
    unit = rig("pm100")
    unit.world.meter_power = lambda at: 1e-5
    unit.emulator.settings["unit"] = "DBM"
    with pytest.raises(AssertionError, match="not a power in watts"):
        check_meter(unit.device)


def test_contract_catches_a_laser_that_starts_on_opening(rig):
    unit = rig("cobolt")
    unit.device._restore = lambda: unit.emulator.head.switch(True)
    with pytest.raises(AssertionError, match="opening the connection switched it on"):
        check_laser(unit.device)
    assert not unit.emulator.head.on


def test_manual_laser_asks_only_for_changes():
    asked = []
    with make_device("manual-laser", ask=asked.append, power="50 mW") as laser:
        assert laser.manual and laser.is_emitting() and not asked
        check_laser(laser)
        laser.set_emitting(True)
        for watts in (0.05, 0.01, 0.01):
            laser.set_output(watts)
    assert [prompt.replace(" the laser (unit)", "") for prompt in asked] == [
        "Switch off",
        "Switch on, at 25 mW",
        "Switch off",
        "Switch on, at 50 mW",
        "Set to 10 mW",
    ]


def test_manual_plate_asks_only_for_changes():
    asked = []
    with make_device("manual-plate", ask=asked.append) as plate:
        assert plate.manual
        check_mount(plate)
        plate.move_to(45.02)
    assert [prompt.split(" to ")[1][:4] for prompt in asked] == ["25.0", "37.5", "45.0"]


def test_manual_plate_never_guesses_its_angle():
    answers = iter(["", "22,5", "22.5"])
    with make_device("manual-plate", ask=lambda prompt: next(answers)) as plate:
        for _ in range(2):
            with pytest.raises(InputError, match="not an angle"):
                plate.angle()
        assert plate.angle() == plate.angle() == 22.5
