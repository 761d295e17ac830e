"""Calibration inside a run: the step, its plan, resuming, and the drift watch."""

import numpy as np
import pytest
from plugins import register
from routine_benches import calibrate, install_only, made_up
from small_bench import dry_run, write_bench, write_protocol

import labctl
from labctl.engine.step import Plan, Step
from labctl.errors import InputError, MeasurementError
from labctl.files.model import Model
from labctl.simulators.twin.sensor import Sensor


@pytest.fixture
def routines(monkeypatch):
    found = {
        "base": made_up(fact="settle/fourier"),
        "above": made_up("base"),
        "aside": made_up(fact="settle/diffuser"),
    }
    install_only(monkeypatch, **found)
    return found


@pytest.fixture
def planned(monkeypatch):
    """Adds the step `tell`, and lists the settling time that each plan of it saw."""
    seen = []

    def plan(_, outlook):
        seen.append(outlook.alignment.settle("fourier"))
        return Plan()

    def run(_, session):
        return {role: session.rig.alignment.settle(role) for role in ("fourier", "diffuser")}

    register(monkeypatch, "steps", "tell", Step(Model, plan, run, reports=True))
    return seen


def test_only_leaves_the_rest_nominal(tmp_path, routines, planned):
    steps = "[calibrate: {}, tell: {}, calibrate: {routine: above, only: true}, tell: {}]"
    protocol = write_protocol(tmp_path, f"steps: {steps}")
    estimate = labctl.check(protocol, dry_run=True)
    assert (estimate.seconds, estimate.computing) == (21, 9)
    results = dry_run(protocol).results
    assert [(r["fourier"], r["diffuser"]) for r in results] == [(0.25, 0.25), (0.25, 0.02)]
    assert labctl.check(protocol, dry_run=True).seconds == 0


def test_a_resumed_run_repeats_no_routine_and_plans_with_its_results(tmp_path, routines, planned):
    steps = "[calibrate: {routine: base}, tell: {}, calibrate: {force: true}, tell: {}]"
    routines["above"].error = 2.0
    with pytest.raises(MeasurementError, match="'above fourier' failed") as caught:
        dry_run(write_protocol(tmp_path, f"steps: {steps}"))
    routines["above"].error = 0.0
    planned.clear()
    run = labctl.resume(caught.value.run)
    assert [routines[name].acquired for name in ("base", "aside", "above")] == [2, 1, 2]
    assert planned[0] == planned[-1] == 0.25
    assert run.results[-1]["diffuser"] == 0.25


def test_check_and_the_run_name_stale_results(tmp_path, routines):
    protocol = write_protocol(tmp_path, "steps: [wait: {time: 1 s}]")
    calibrate(tmp_path / "bench.yaml")
    assert labctl.check(protocol, dry_run=True).notes == []
    calibrate(tmp_path / "bench.yaml", "base", force=True)
    assert labctl.check(protocol, dry_run=True).notes[0].endswith(": above fourier")
    assert [e.text for e in dry_run(protocol).events] == labctl.check(protocol, dry_run=True).notes


def test_check_refuses_an_unknown_routine(tmp_path, routines):
    with pytest.raises(InputError, match="Did you mean 'base'"):
        labctl.check(write_protocol(tmp_path, "steps: [calibrate: {routine: bsae}]"), dry_run=True)


WATCHED = """
    steps:
      - upload_masks: {file: MASKS}
      - classify:
          dataset: {name: mnist, split: test, count: 8}
          drift: {every: 3 s, limit: 0.2 mm}
"""


@pytest.fixture
def knock(tmp_path, monkeypatch):
    """A watched bench. The list holds how far the camera moves once three points are stored."""
    install_only(monkeypatch, "drift-reference")
    calibrate(write_bench(tmp_path))
    moved, read = [0.0, 0.0], Sensor.read

    def moved_read(self, fluence, grid, roi, binning, seconds, _, rng):
        runs = labctl.find_runs(tmp_path / "runs")
        late = len(labctl.open_run(runs[-1]).points) >= 3
        return read(
            self, fluence, grid, roi, binning, seconds, tuple(moved) if late else (0, 0), rng
        )

    monkeypatch.setattr(Sensor, "read", moved_read)
    return moved


def test_the_regions_follow_a_camera_that_moves_and_stop_where_it_is_too_far(tmp_path, knock):
    protocol = write_protocol(tmp_path, WATCHED)
    still = dry_run(protocol)
    assert not any("shift" in extra for extra in still.points.extras)

    knock[:] = 0.25e-3, 0
    with pytest.raises(MeasurementError, match=r"beyond `drift\.limit`") as caught:
        dry_run(protocol)
    assert len(labctl.open_run(caught.value.run).points) == 3

    knock[:] = 0.11e-3, -0.055e-3
    run = labctl.resume(caught.value.run)
    assert run.points.extras[3]["shift"] == pytest.approx([-20, 10], abs=0.2)
    for then, now in zip(still.points, run.points, strict=True):
        assert now.frame.roi == then.frame.roi
        assert np.abs(now.powers - then.powers).max() < 0.05 * then.powers.max()
