"""The camera, power, settling and coherence routines against the twin's hidden truth."""

from dataclasses import replace

import numpy as np
import pytest
from hidden_truth import power_error, true_incoherence
from routine_benches import SMALL_CAMERA, calibrate, flawed_bench, install_only, verdicts
from small_bench import dry_run, write_protocol

import labctl
from labctl.alignment.regions import Patch
from labctl.alignment.sensor import KnownSensor
from labctl.devices import Frame, Roi
from labctl.errors import InputError, MeasurementError
from labctl.measure.random_phase import RandomPhase, depth_notes, plan_cycle
from labctl.measure.reading import Reader
from labctl.reports.chart import render
from labctl.reports.gather import result_charts
from labctl.simulators.twin.sensor import Sensor
from labctl.simulators.twin.twin import Twin
from labctl.store.layout import Point

TINY_CAMERA = {"camera": {"pixels": [512, 512]}}


def test_power(tmp_path, monkeypatch):
    install_only(monkeypatch, "power", plots=True)
    bench = flawed_bench(
        tmp_path, power={"laser": 0.9, "plate_offset": "-31 deg", "backlash": "0.1 deg"}
    )
    calibrate(bench)
    with labctl.open_bench(bench, dry_run=True) as rig:
        assert rig.beam.malus.brightest == pytest.approx(-31, abs=0.1)
        assert power_error(rig) < 0.01


@pytest.mark.parametrize(
    ("reading", "cause"), [(1e-9, "beam is blocked"), (4e-3, "hardly changes as 'plate' turns")]
)
def test_power_names_a_dark_meter_and_a_loose_plate(tmp_path, monkeypatch, reading, cause):
    install_only(monkeypatch, "power")
    monkeypatch.setattr(Twin, "meter_power", lambda self, at: reading)
    with pytest.raises(MeasurementError, match=cause):
        calibrate(flawed_bench(tmp_path))


def test_camera_finds_hot_pixels_and_where_the_response_bends(tmp_path, monkeypatch):
    install_only(monkeypatch, "camera", plots=True)
    flaws = {"camera": {"hot_pixels": 2e-4, "dark_current": 100}}
    bench, read = flawed_bench(tmp_path, devices=TINY_CAMERA, cameras=flaws), Sensor.read

    def bent(*arguments):
        counts = read(*arguments)
        return np.where(counts > 36_000, 18_000 + counts // 2, counts).astype(np.uint16)

    monkeypatch.setattr(Sensor, "read", bent)
    calibrate(bench)
    with labctl.open_bench(bench, dry_run=True) as rig:
        facts, dark = (
            rig.alignment.facts,
            rig.backend.twin.sensor._defects(Roi(0, 0, 512, 512), 1, 1)[1],
        )
    assert facts["hot-pixels/camera"].tolist() == np.argwhere(dark > 100)[:, ::-1].tolist()
    assert facts["dark/camera"] == pytest.approx([32, 100 * (4095 - 32) / 10_000], rel=0.03)
    assert 0.4 < facts["linear/camera"] < 0.6


def test_a_reader_mends_full_hot_pixels_and_keeps_to_the_linear_range():
    dark = Frame(np.full((8, 8), 10, np.uint16), 0, 1, Roi(16, 0, 16, 16), 2, 1000)
    lit = replace(dark, pixels=np.full((8, 8), 700, np.uint16))
    lit.pixels[2, 3] = 1000
    whole, hot = [Patch((slice(0, 8), slice(0, 8)), np.ones((8, 8)))], np.array([[23, 4], [0, 0]])
    assert Reader(whole, dark).read(Point(lit)).flags == ("saturated",)
    mended = Reader(whole, dark, KnownSensor(hot)).read(Point(lit))
    assert (mended.flags, mended.powers.tolist()) == ((), [64 * 690])
    assert Reader(whole, dark, KnownSensor(hot, 0.3)).read(Point(lit)).flags == ("saturated",)


def test_settling_finds_a_panel_slower_than_its_bench_file(tmp_path, monkeypatch):
    install_only(monkeypatch, "settling", plots=True)
    slow = {"diffuser": {"latency": "33 ms", "settling": "15 ms", "zero_order": 0.04}}
    bench = flawed_bench(tmp_path, devices=TINY_CAMERA, slms=slow)
    figures = calibrate(bench, "settling diffuser").outcomes[0].figures
    assert figures["latency, rising and falling"] == pytest.approx([0.033] * 2, abs=0.004)
    assert figures["time constant, rising and falling"] == pytest.approx([0.015] * 2, abs=0.004)
    assert 0.033 + 5 * 0.015 < figures["settle"] < 0.033 + 8 * 0.015


def test_coherence_gives_what_is_asked_for_and_tells_the_ceiling(tmp_path, monkeypatch):
    install_only(monkeypatch, "coherence", plots=True)
    slow = {"settling": "8 ms", "zero_order": 0.04, "zero_order_phase": "170 deg"}
    bench = flawed_bench(tmp_path, slms={"diffuser": slow})
    calibrate(bench)
    with labctl.open_bench(bench, dry_run=True) as rig:
        depth = rig.alignment.depth("diffuser", 0.49, 0.02, 40e-6)
        twin = rig.backend.twin
        assert true_incoherence(twin, rig.alignment, depth) == pytest.approx(0.49, abs=0.02)
        assert true_incoherence(twin, rig.alignment, 0.44) < 0.3, "the nominal depth would not do"
    other = RandomPhase(incoherence=0.49, mean="90 deg")
    assert plan_cycle(rig.alignment, other, 1).depth == pytest.approx(0.437, abs=0.002)
    assert "comes from theory" in depth_notes(rig.alignment, other)[0]
    steps = "[set_power: {power: 1 mW}, capture: {exposure: 1 s, random_phase: {incoherence: 1}}]"
    with pytest.raises(InputError, match=r"reaches an incoherence of 0\.\d+ at most"):
        labctl.check(write_protocol(tmp_path, f"steps: {steps}"), dry_run=True)


def test_the_double_slit_follows_theory_on_the_flawless_bench(tmp_path):
    flawed_bench(tmp_path)
    steps = "[double_slit: {random_phase: {depth: 0.3}}, double_slit: {random_phase: {depth: 1}}]"
    run = dry_run(write_protocol(tmp_path, f"steps: {steps}"))
    for row, theory in zip(run.results, (0.263, 1), strict=True):
        assert row["theory"] == pytest.approx(theory, abs=1e-3)
        assert row["incoherence"] == pytest.approx(theory, abs=0.02)
        assert 0 < row["error"] < 0.02
    assert b"<svg" in render(list(result_charts(run, []))[1], "svg", simulated=True)


def test_the_shipped_protocol_checks():
    assert labctl.check("coherence-curve", dry_run=True).steps == 12


BROKEN = {
    "beam is blocked": {
        "faults": [{"device": "shutter", "fault": "stuck-closed", "times": "always"}]
    },
    "camera is saturated": {"cameras": {"camera": {"room_light": 1e7}}},
    "spots are off the sensor": {
        "cameras": {"camera": {"offset": ["5 mm", "0 mm"]}},
        "dmds": {"input": {"leakage": 1e-3}},
    },
}


@pytest.mark.parametrize("cause", BROKEN)
@pytest.mark.parametrize("routine", ["camera", "settling", "coherence", "drift-reference"])
def test_a_broken_bench_is_named(tmp_path, monkeypatch, routine, cause):
    install_only(monkeypatch, routine)
    devices = SMALL_CAMERA if routine == "coherence" else TINY_CAMERA
    bench = flawed_bench(tmp_path, devices=devices, **BROKEN[cause])
    with pytest.raises(MeasurementError, match=cause):
        calibrate(bench)
    assert set(verdicts(bench).values()) == {"failed"}


@pytest.mark.parametrize(("routine", "offset"), [("coherence", "80 um"), ("camera", "1.3 mm")])
def test_light_in_the_wrong_place_is_told_from_no_light(tmp_path, monkeypatch, routine, offset):
    install_only(monkeypatch, routine)
    devices = SMALL_CAMERA if routine == "coherence" else TINY_CAMERA
    moved = {"camera": {"offset": [offset, "0 mm"]}}
    with pytest.raises(MeasurementError, match="Move the mount of 'camera'"):
        calibrate(flawed_bench(tmp_path, devices=devices, cameras=moved))


def test_too_much_light_is_named(tmp_path, monkeypatch):
    install_only(monkeypatch, "settling")
    bench = flawed_bench(tmp_path, devices=TINY_CAMERA)
    bench.write_bytes(bench.read_bytes().replace(b'"density": 4.5', b'"density": 0'))
    with pytest.raises(MeasurementError, match="camera is saturated"):
        calibrate(bench, "settling fourier")


@pytest.mark.parametrize(
    ("routine", "wiring", "named"),
    [
        ("settling", {"fourier": "diffuser", "diffuser": "fourier"}, ["diffuser", "fourier"]),
        ("settling", {}, ["diffuser", "fourier"]),
        ("coherence", {"diffuser": "diffuser"}, ["fourier"]),
        ("coherence", {"fourier": "fourier"}, ["diffuser"]),
    ],
)
def test_the_wrong_panel_is_named(tmp_path, monkeypatch, routine, wiring, named):
    install_only(monkeypatch, routine)
    set_levels = Twin.set_levels

    def miswired(self, role, *rest):
        if role in wiring:
            set_levels(self, wiring[role], *rest)

    monkeypatch.setattr(Twin, "set_levels", miswired)
    with pytest.raises(MeasurementError) as caught:
        calibrate(flawed_bench(tmp_path))
    for outcome, role in zip(caught.value.report.outcomes, named, strict=True):
        assert f"wrong panel is driven as {role!r}" in outcome.cause
