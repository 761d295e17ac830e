import numpy as np
import pytest
from beam_benches import agree
from power_optics import Optics, make_beam, started

from labctl.devices import Pattern
from labctl.errors import DeviceError, InputError, LimitError
from labctl.safety.make_safe import make_safe
from labctl.simulators.faults import Fault

STUCK = [Fault(device="shutter", fault="stuck-open", times="always")]


def lit(optics, **options):
    beam = started(optics, **options)
    beam.set_power(2e-3)
    beam.open()
    assert optics.entering > 0
    return beam


def test_opening_needs_a_power_within_the_limit():
    optics = Optics()
    beam = started(optics)
    with pytest.raises(LimitError, match="over the limit of 20 mW"):
        beam.set_power(0.021)
    with pytest.raises(InputError, match="set the power before"):
        beam.open()
    assert optics.most == 0


def test_changing_the_power_of_an_open_beam_leaves_it_open():
    optics = Optics(offset=3)
    beam = lit(optics)
    beam.set_power(5e-3)
    assert beam.is_open
    assert optics.entering == optics.most == pytest.approx(5e-3, rel=0.005)


def test_the_irradiance_limit_binds_on_show_open_and_set_power():
    panel = {"pixels": [1920, 1080], "pitch": "8e-6 m"}
    optics = Optics()
    beam, backend, _ = make_beam(
        optics,
        changes={"input": {"driver": "dlpc900", **panel}, "mask": {"driver": "holoeye", **panel}},
        light_path=[{"device": "input"}, {"lens": {"focal_length": "0.15 m"}}, {"device": "mask"}],
        irradiance={"mask": "2e4 W/m^2"},
    )
    beam.start()
    beam.set_power(2e-3)
    with pytest.raises(LimitError, match="irradiance limit on mask"):
        beam.open()  # A DMD that nobody watches may show anything.
    dmd = backend.device("input", agree)
    dmd.open()
    beam.watch(dmd)
    dmd.load([Pattern(np.ones((side, side), bool), 450, 850) for side in (120, 200)])
    dmd.show(0)
    beam.open()
    assert 2e-3 < beam.power_limit() < 0.015
    for breach in (lambda: dmd.show(1), lambda: beam.set_power(0.015)):
        with pytest.raises(LimitError, match="irradiance"):
            breach()
    assert dmd.showing is dmd.batch[0]
    beam.block()
    dmd.show(1)
    with pytest.raises(LimitError, match="irradiance"):
        beam.open()
    assert optics.entering == 0


def test_a_stuck_shutter_is_reported_loudly_and_the_laser_is_switched_off():
    optics = Optics()
    beam = lit(optics, faults=STUCK)
    with pytest.raises(DeviceError, match=r"THE BEAM MAY BE ON.*laser reports that it is now off"):
        beam.close()
    assert optics.laser == 0
    assert not any(device.is_open for device in beam.devices.values())


def test_one_device_failing_to_close_keeps_no_other_open(monkeypatch):
    optics = Optics()
    beam = lit(optics)
    monkeypatch.setattr(beam.devices["plate"], "_close", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        beam.close()
    assert optics.entering == 0
    assert not any(device.is_open for device in beam.devices.values())
    beam.close()


def test_a_block_outlasts_a_passing_fault():
    optics = Optics()
    beam, backend, _ = make_beam(optics, faults=[Fault(device="shutter", fault="timeout", point=1)])
    beam.start()
    beam.set_power(2e-3)
    beam.open()
    backend.faults.point = 1
    beam.block()
    assert optics.entering == 0 < optics.laser


@pytest.mark.parametrize("role", ["shutter", "laser", "plate", "meter"])
def test_recovery_leaves_the_beam_blocked_and_the_power_as_it_was(role):
    optics = Optics(offset=2)
    beam = lit(optics)
    power = optics.power
    if role == "plate":
        optics.passing = False
        beam.devices["plate"].home()  # As a mount may after a power cut.
    elif role == "laser":
        beam.devices["laser"].set_emitting(False)
    beam.recover(role)
    assert optics.entering == 0
    beam.open()
    assert optics.entering == optics.most == power


def test_a_bench_that_cannot_be_guarded_says_so():
    changes = {"shutter": None, "laser": {"driver": "manual-laser", "power": "0.05 W"}}
    beam, backend, operator = make_beam(Optics(), changes=changes)
    backend.guarded = True
    beam.start()
    beam.close()
    assert "cannot block the beam by itself" in operator.prompts[0]
    assert operator.prompts[1:] == ["Switch the laser (laser) off"]


def test_make_safe_raises_if_it_cannot_confirm():
    faults = [Fault(device="shutter", fault="timeout", times="always")]
    optics = Optics(laser=0.05, passing=True)
    _, backend, _ = make_beam(optics, faults=faults)
    with pytest.raises(DeviceError, match="THE BEAM MAY BE ON"):
        make_safe(backend, agree)
    assert optics.laser == 0
