import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from power_optics import Optics, make_beam, started

from labctl.errors import DeviceError, LimitError, MeasurementError
from labctl.safety.beam import Malus
from labctl.simulators.faults import Fault

POSITIONS = ["before-shutter", "after-shutter", "by-hand"]
flaws = st.builds(
    Optics,
    offset=st.floats(-6, 6),
    gain=st.floats(0.9, 1.1),
    backlash=st.floats(0, 1),
    noise=st.just(3e-4),
)


def grain(watts, degrees):
    """The change in power over a small angle, from the slope of Malus's law."""
    share = watts / 0.05
    return 0.055 * 4 * math.sqrt(share * (1 - share)) * math.radians(degrees)


@settings(max_examples=60)
@given(flaws, st.sampled_from(POSITIONS), st.lists(st.floats(1e-4, 0.02), min_size=1, max_size=3))
def test_asked_power_is_delivered_and_the_limit_is_never_passed(optics, position, powers):
    beam = started(optics, position)
    for watts in powers:
        before = optics.readings
        setting = beam.set_power(watts)
        assert optics.entering == 0
        assert optics.power == pytest.approx(watts, abs=max(0.006 * watts, grain(watts, 0.1)))
        assert setting.measured == pytest.approx(optics.power, rel=0.002)
        assert optics.readings - before <= 8
    assert optics.most <= 0.02
    assert position != "before-shutter" or optics.most == 0


@settings(max_examples=30)
@given(flaws, st.integers(20, 400).map(lambda n: n / 100_000))
def test_a_limit_below_what_a_misplaced_plate_passes_is_held(optics, limit):
    started(optics, "after-shutter", limit=limit).set_power(limit)
    assert optics.most <= limit
    assert optics.power == pytest.approx(limit, abs=grain(limit, 0.15))


def test_a_true_bench_file_needs_one_reading():
    optics = Optics()
    started(optics).set_power(2e-3)
    assert optics.readings == 1
    assert optics.power == pytest.approx(2e-3, rel=0.005)


@pytest.mark.parametrize("position", POSITIONS)
def test_resuming_returns_to_the_very_same_angle(position):
    first, second = (Optics(offset=4, gain=1.08, backlash=0.5) for _ in range(2))
    setting = started(first, position).set_power(2e-3)
    assert started(second, position).set_power(2e-3, setting.angle).angle == setting.angle
    assert second.power == first.power


@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("angle", [0, 25, 44, 70])
def test_a_stored_angle_that_is_wrong_is_left_safely(position, angle):
    optics = Optics(offset=-3)
    started(optics, position).set_power(2e-3, angle)
    assert optics.power == pytest.approx(2e-3, rel=0.02)
    assert optics.most <= 0.02


@pytest.mark.parametrize("position", [*POSITIONS, None])
@pytest.mark.parametrize("shutter", [{}, {"shutter": None}], ids=["shutter", "no shutter"])
@pytest.mark.parametrize("plate", [{}, {"plate": None}, {"plate": {"driver": "manual-plate"}}])
@pytest.mark.parametrize("laser", [{}, {"laser": {"driver": "manual-laser", "power": "0.05 W"}}])
def test_every_kind_of_bench_delivers(position, shutter, plate, laser):
    optics = Optics(offset=3, gain=1.1) if position else Optics()
    beam, _, operator = make_beam(optics, position, changes=shutter | plate | laser)
    beam.start()
    setting = beam.set_power(0.01)
    assert optics.entering == 0
    assert (setting.measured is None) == (position is None)
    beam.open()
    rough = plate.get("plate") or (laser and plate)
    assert optics.entering == pytest.approx(0.01, rel=0.08 if rough else 0.005)
    tells = position in ("before-shutter", "after-shutter")
    assert beam.measure() == (pytest.approx(optics.entering) if tells else None)
    beam.close()
    assert optics.entering == 0
    assert optics.most <= 0.02
    assert len(operator.prompts) <= 18


def test_the_operator_is_asked_to_take_the_head_out_again():
    beam, _, operator = make_beam(Optics(), "by-hand")
    beam.start()
    beam.set_power(1e-3)
    assert [prompt.split()[0] for prompt in operator.prompts] == ["Put", "Take"]


def test_a_measured_curve_replaces_the_nominal_one():
    optics = Optics(offset=5, gain=0.9)
    beam = started(optics, None)
    beam.malus = Malus(5, 0.045, 0.045e-3)
    beam.set_power(1e-3)
    assert optics.power == pytest.approx(1e-3, rel=0.002)


@pytest.mark.parametrize("position", POSITIONS)
def test_a_sweep_measures_the_whole_curve_within_the_limit(position):
    optics, angles = Optics(offset=5, gain=1.1), [0, 30, 5, 50, 80]
    readings = started(optics, position).sweep_plate(angles)
    shares = [0.001 + 0.999 * math.cos(math.radians(2 * (a - 5))) ** 2 for a in angles]
    assert readings == pytest.approx([0.055 * share for share in shares], rel=1e-3)
    assert optics.most <= 0.02
    assert optics.entering == 0


@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("meter_gain", [0, 0.1])
def test_a_meter_that_sees_too_little_does_not_open_the_plate_up(position, meter_gain):
    optics = Optics(meter_gain=meter_gain)
    beam = started(optics, position)
    with pytest.raises(MeasurementError, match="no light reaches the power meter"):
        beam.set_power(0.015)
    assert optics.most <= 0.02
    assert optics.entering == 0
    assert beam.setting is None


def test_a_laser_that_drops_out_is_named_and_can_be_recovered():
    optics = Optics()
    beam = started(optics, faults=[Fault(device="laser", fault="drop-out")])
    read = optics.meter_power
    optics.meter_power = lambda at: beam.devices["laser"].begin_point() or read(at)
    with pytest.raises(DeviceError, match="laser: has dropped out") as caught:
        beam.set_power(2e-3)
    assert caught.value.transient
    beam.recover("laser")
    assert beam.set_power(2e-3).measured == pytest.approx(2e-3, rel=0.005)


@pytest.mark.parametrize("changes", [{}, {"plate": None}])
def test_a_weak_laser_is_not_passed_off_as_enough(changes):
    beam = started(Optics(gain=0.9), changes=changes, limit=1)
    with pytest.raises(MeasurementError, match="no nearer to 49 mW than 45 mW"):
        beam.set_power(0.049)


def test_no_light_is_let_in_where_even_the_darkest_angle_is_too_bright():
    optics = Optics()
    with pytest.raises(LimitError, match="even at its darkest"):
        started(optics, "after-shutter", limit=5.5e-5).set_power(5.2e-5)
    assert optics.most == 0
