"""Order, versions, staleness and belonging, with made-up routines."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from routine_benches import calibrate, flawed_bench, install_only, made_up, verdicts
from small_bench import command, write_bench

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.record import calibration_bytes, load_calibration
from labctl.alignment.shelf import Shelf
from labctl.errors import DeviceError, InputError, MeasurementError
from labctl.files.npz import npz_bytes
from labctl.optics.geometry import transform
from labctl.routines.api import save_centre
from labctl.routines.text import report_text

SAMPLE = Path(__file__).parents[1] / "samples" / "calibration-v1.npz"
SHELF = Shelf("afnn", "none")


@pytest.fixture
def routines(monkeypatch):
    # By name `above` would come first, and it needs a routine that nobody installed.
    found = {"base": made_up(fact="settle/fourier"), "above": made_up("base", "absent")}
    install_only(monkeypatch, **found)
    return found


@pytest.fixture
def bench(tmp_path):
    return write_bench(tmp_path)


def measured(report):
    return [(outcome.name, outcome.version) for outcome in report.outcomes]


def settle(bench):
    with labctl.open_bench(bench, dry_run=True) as rig:
        return rig.alignment.settle("fourier")


def test_a_cold_start_runs_in_order_once_and_runs_apply_it(bench, routines):
    assert measured(calibrate(bench)) == [("base fourier", 1), ("above fourier", 1)]
    assert routines["above"].basis == ["base fourier"]
    assert measured(calibrate(bench)) == []
    assert settle(bench) == 0.25


def test_a_result_goes_stale_with_what_it_was_built_on_and_rollback_undoes_that(bench, routines):
    calibrate(bench)
    routines["base"].found = 0.5
    assert measured(calibrate(bench, "base", force=True)) == [("base fourier", 2)]
    assert routines["base"].basis == []
    assert (verdicts(bench)["above fourier"], settle(bench)) == ("stale", 0.5)

    assert labctl.roll_back("base", bench=bench, dry_run=True) == {"base fourier": 1}
    assert (verdicts(bench)["above fourier"], settle(bench)) == ("fresh", 0.25)
    assert [result.name for result in SHELF.current()] == ["base fourier", "above fourier"]
    labctl.roll_back("base", bench=bench, dry_run=True)
    assert settle(bench) == 0.1
    labctl.roll_back("base", version=2, bench=bench, dry_run=True)
    assert settle(bench) == 0.5


def test_an_old_result_is_stale_until_it_is_checked(bench, routines):
    calibrate(bench)
    old = replace(SHELF.load("base fourier", 1), created="2001-01-01T00:00:00+00:00")
    SHELF.path("base fourier", 1).write_bytes(calibration_bytes(old))
    assert set(verdicts(bench).values()) == {"stale"}
    calibrate(bench, verify=True)
    assert set(verdicts(bench).values()) == {"fresh"}
    assert routines["base"].acquired == 1


@pytest.mark.parametrize("error", [2.0, float("nan")])
def test_a_failed_result_is_kept_but_never_current(bench, routines, error):
    calibrate(bench)
    routines["base"].error, routines["base"].found = error, 0.5
    with pytest.raises(MeasurementError, match=r"(?s)Tighten the mount.*not tried") as caught:
        calibrate(bench, force=True)
    assert measured(caught.value.report) == [("base fourier", 2), ("above fourier", None)]
    assert "Capture range: none." in report_text(caught.value.report, 1)
    assert SHELF.versions("base fourier") == [1, 2]
    assert settle(bench) == 0.25
    with pytest.raises(InputError, match="no version 2 that passed"):
        labctl.roll_back("base", version=2, bench=bench, dry_run=True)


def test_a_fit_that_is_not_finite_fails(bench, routines):
    routines["base"].found = np.nan
    with pytest.raises(MeasurementError, match="no finite `settle/fourier`"):
        calibrate(bench, "base")
    assert verdicts(bench)["base fourier"] == "failed"


def test_a_failed_check_replaces_nothing_and_makes_the_result_due(bench, routines):
    calibrate(bench)
    before = SHELF.path("base fourier", 1).read_bytes()
    routines["base"].error = 2.0
    with pytest.raises(MeasurementError):
        calibrate(bench, "base", verify=True)
    assert SHELF.path("base fourier", 1).read_bytes() == before
    routines["base"].error = 0.0
    assert measured(calibrate(bench)) == [("base fourier", 2), ("above fourier", 2)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wavelength": "633 nm"}, "holds for 532 nm, and the bench has 633 nm"),
        ({"devices": {"fourier": {"pitch": "9 um"}}}, "devices.fourier.pitch"),
        ({"devices": {"camera": {"serial": "1"}}}, "devices.camera.serial"),
        ({"light_path": [{"device": r} for r in ("input", "fourier", "camera")]}, "light_path"),
    ],
)
def test_runs_refuse_results_of_another_bench_and_calibrate_renews_them(
    tmp_path, bench, routines, change, cause
):
    calibrate(bench)
    write_bench(tmp_path, **change)
    with pytest.raises(InputError, match=cause):
        settle(bench)
    assert set(verdicts(bench).values()) == {"foreign"}
    assert len(calibrate(bench).outcomes) == 2
    assert settle(bench) == 0.25


def test_a_new_filter_or_address_keeps_results(tmp_path, bench, routines):
    calibrate(bench)
    path = labctl.load_bench(bench).dump()["light_path"]
    path.insert(1, {"filter": {"density": 1}})
    write_bench(tmp_path, light_path=path, devices={"shutter": {"address": "ASRL9::INSTR"}})
    assert set(verdicts(bench).values()) == {"fresh"}


def test_serial_numbers_bind_real_results_only(bench, routines):
    calibrate(bench, "base")
    simulated, loaded = SHELF.load("base fourier", 1), labctl.load_bench(bench)
    Alignment(loaded, [simulated]).check_identity("camera", "an emulator's")
    with pytest.raises(InputError, match="serial number camera, and this one is 123"):
        Alignment(loaded, [replace(simulated, flaws=None)]).check_identity("camera", "123")
    for other in ({}, {"dry_run": True, "flaws": 1}):
        assert {s.verdict for s in labctl.calibrations(bench=bench, **other)} == {"missing"}


def test_transient_faults_are_retried_within_bounds(tmp_path, routines):
    fault = {"device": "camera", "fault": "timeout", "times": 2}
    assert calibrate(flawed_bench(tmp_path, faults=[fault]), "base").outcomes[0].passed
    assert routines["base"].acquired == 3
    with pytest.raises(DeviceError, match="after 3 retries"):
        calibrate(flawed_bench(tmp_path, faults=[fault | {"times": "always"}]), force=True)


def test_routines_that_need_each_other_are_refused(bench, monkeypatch):
    install_only(monkeypatch, one=made_up("two"), two=made_up("one"))
    with pytest.raises(InputError, match="need each other"):
        calibrate(bench)


def test_a_centre_set_by_hand_lasts(bench, routines):
    with labctl.open_bench(bench, dry_run=True) as rig:
        save_centre(rig, "fourier", 970.5, 590)
        with pytest.raises(InputError, match="is not on"):
            save_centre(rig, "fourier", 5000, 0)
    with labctl.open_bench(bench, dry_run=True) as rig:
        assert transform(rig.alignment.placement("fourier"), 8e-6, 0) == pytest.approx((971.5, 590))
    assert verdicts(bench)["hand-centre fourier"] == "fresh"


def test_the_command(bench, monkeypatch):
    base = made_up()
    install_only(monkeypatch, plots=True, base=base)
    options = ["--bench", bench, "--dry-run"]
    done = json.loads(command("calibrate", "--json", *options).stdout)
    assert (done["status"], done["simulated"], done["frames"]) == ("finished", True, 1)
    assert Path(done["results"][0]["plot"]).read_bytes().startswith(b"\x89PNG")
    assert "base fourier  fresh    1 of 1" in command("calibrate", "--list", *options).stdout

    base.error = 2.0
    failed = command("calibrate", "--verify", "--json", *options)
    assert failed.exit_code == 4
    assert json.loads(failed.stdout)["results"][0]["checks"][0]["value"] == 2
    assert "now nominal" in command("calibrate", "base", "--rollback", *options).stdout
    for wrong in (["bsae"], ["--rollback"], ["--list", "--force"], ["--to", "1"], ["--verify"]):
        assert command("calibrate", *wrong, *options).exit_code == 2


def test_the_stored_sample_opens():
    sample = load_calibration(SAMPLE)
    assert (sample.name, sample.version, sample.wavelength) == ("settling fourier", 3, 532e-9)
    assert sample.built_on == {"camera camera": 2}
    assert sample.geometry == {"devices.fourier.pixels": [1920, 1200]}
    assert sample.facts["settle/fourier"] == 0.0625
    assert sample.facts["hot-pixels/camera"].tolist() == [[3, 4], [50, 60]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": np.array(2)}, "newer"),
        ({"info": np.array(b'{"name": "half"}')}, "cannot be read as a calibration"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, cause):
    with np.load(SAMPLE) as arrays:
        (tmp_path / "c.npz").write_bytes(npz_bytes({**arrays, **change}, compress=True))
    with pytest.raises(InputError, match=cause):
        load_calibration(tmp_path / "c.npz")
