"""Registration, phase tables, the wavefront and adapted masks, on one small bench with flaws."""

import shutil
from dataclasses import replace

import hidden_truth as truth
import numpy as np
import pytest
from routine_benches import calibrate, install_only, verdicts
from small_bench import AFNN, MASKS, dry_run, write_bench, write_protocol

import labctl
from labctl.calibration.four_f import four_f
from labctl.errors import InputError, MeasurementError
from labctl.networks.mask_file import load_masks, save_masks
from labctl.protocols.region_gains import fit_gains
from labctl.simulators.twin.sensor import Sensor
from labctl.simulators.twin.twin import Twin

SEED = 5
ROUTINES = ("registration", "phase-table", "wavefront", "bench-model")
RESULTS = [
    "registration main",
    "phase-table fourier",
    "phase-table diffuser",
    "wavefront main",
    "bench-model main",
]


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    path = labctl.load_bench(AFNN).dump()["light_path"]
    path[4] = {"iris": {"diameter": "1 mm"}}
    panel = {"pixels": [800, 600]}
    devices = {"diffuser": panel, "fourier": panel, "camera": {"pixels": [1440, 1440]}}
    bench = write_bench(folder, devices=devices, light_path=path, simulation={"samples": 384})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABCTL_HOME", str(folder / "home"))
        install_only(patch, *ROUTINES, plots=True)
        calibrate(bench, flaws=SEED)
    return folder


@pytest.fixture
def bench(calibrated, tmp_path, monkeypatch):
    shutil.copytree(calibrated, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("LABCTL_HOME", str(tmp_path / "home"))
    install_only(monkeypatch, *ROUTINES)
    return tmp_path / "bench.yaml"


def test_results_agree_with_the_hidden_truth(bench):
    with labctl.open_bench(bench, dry_run=True, flaws=SEED) as rig:
        twin, alignment, parts = rig.backend.twin, rig.alignment, four_f(rig.bench)
    assert truth.registration_errors(twin, alignment, (2e-3, 2e-3))[0] < 0.3
    assert truth.registration_errors(twin, alignment, (1e-3, 1e-3), "diffuser")[0] < 0.3
    for role, half in {"diffuser": parts.field / 8, "fourier": parts.pupil / 2}.items():
        assert truth.table_error(twin, alignment, role) < 0.03
        assert truth.wavefront_error(twin, alignment, role, half) < 1 / 50


def test_the_double_slit_is_right_under_a_wavefront_correction(bench):
    steps = "steps: [double_slit: {random_phase: {depth: 0.5}}]"
    (row,) = dry_run(write_protocol(bench.parent, steps), flaws=SEED).results
    with labctl.open_bench(bench, dry_run=True, flaws=SEED) as rig:
        true = truth.true_incoherence(rig.backend.twin, rig.alignment, 0.5)
    assert row["incoherence"] == pytest.approx(true, abs=0.02)


def test_adapted_masks_win_back_accuracy(bench):
    train = "{dataset: {name: mnist-sample}, size: 128, input_pitch: 52.92 um, epochs: 6}"
    digits = "classify: {dataset: {name: mnist, count: 60}}"
    text = f"""
        steps:
          - upload_masks: {{train: {train}}}
          - {digits}
          - upload_masks: {{train: {train}, adapt: {{steps: 80, on_bench: 24}}}}
          - {digits}
    """
    protocol = write_protocol(bench.parent, text)
    nominal, adapted = (row["accuracy"] for row in dry_run(protocol, flaws=SEED).results)
    assert adapted > max(0.9, nominal)
    with pytest.raises(InputError, match="needs the calibration `bench-model`"):
        labctl.check(protocol, dry_run=True, flaws=SEED + 1)


def test_check_refuses_to_adapt_a_mask_that_is_not_square(tmp_path):
    masks = load_masks(MASKS)
    save_masks(
        replace(masks, phases={"fourier": masks.phases["fourier"][8:-8]}), tmp_path / "m.npz"
    )
    steps = "steps: [calibrate: {}, upload_masks: {file: m.npz, adapt: true}]"
    with pytest.raises(InputError, match="`adapt` needs a square mask"):
        labctl.check(write_protocol(tmp_path, steps), dry_run=True)


def test_region_gains_are_told_from_the_brightness_of_images():
    rng = np.random.default_rng(0)
    modelled, gains = rng.exponential(size=(50, 4)), np.array([0.8, 1.3, 1.0, 0.9])
    measured = modelled * gains * rng.uniform(100, 900, (50, 1))
    np.testing.assert_allclose(fit_gains(measured, modelled), gains, rtol=1e-3)
    with pytest.raises(MeasurementError, match="far from what `bench-model` predicts"):
        fit_gains(measured[:, ::-1], modelled)


def block_beam(patch):
    patch.setattr(Twin, "fluence", lambda *_: None)


def saturate(patch):
    read = Sensor.read
    patch.setattr(Sensor, "read", lambda *given: np.maximum(read(*given), 4095 * given[4] ** 2))


def move_camera(patch):
    read = Sensor.read
    patch.setattr(Sensor, "read", lambda *given: read(*given[:6], (4.2e-3, 0), given[7]))


def swap_panels(patch):
    show, other = Twin.set_levels, {"fourier": "diffuser", "diffuser": "fourier"}
    patch.setattr(Twin, "set_levels", lambda self, role, *rest: show(self, other[role], *rest))


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (block_beam, "beam is blocked"),
        (saturate, "camera is saturated"),
        (move_camera, "spots are off the sensor"),
        (swap_panels, "wrong panel is driven"),
    ],
)
def test_a_broken_bench_is_named_and_replaces_nothing(bench, monkeypatch, result, damage, cause):
    damage(monkeypatch)
    with pytest.raises(MeasurementError, match=cause):
        calibrate(bench, result, flaws=SEED, force=True)
    assert {s.version for s in labctl.calibrations(bench=bench, dry_run=True, flaws=SEED)} == {1}


def test_a_knocked_camera_fails_the_check(bench, monkeypatch):
    read = Sensor.read
    monkeypatch.setattr(Sensor, "read", lambda *given: read(*given[:6], (60e-6, 0), given[7]))
    with pytest.raises(MeasurementError, match="A mount has moved"):
        calibrate(bench, "registration", flaws=SEED, verify=True)
    assert set(verdicts(bench, flaws=SEED).values()) == {"stale"}
