import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from small_bench import MASKS, command, dry_run, write_bench, write_protocol

import labctl
from labctl.reports.accuracy import accuracy_figures, wilson

CLASSIFY = """
    steps:
      - upload_masks: {file: MASKS}
      - classify: {dataset: {name: mnist, count: 8}, random_phase: {incoherence: 0.49}}
"""


def demo(tmp_path, *options):
    result = command("run", "afnn-classify", "--dry-run", "--json", "--out", tmp_path, *options)
    return result.exit_code, json.loads(result.stdout)


def test_the_demo_classifies_from_camera_pixels(tmp_path):
    result = command("demo", "--json", "--out", tmp_path, "--set", "images=100")
    outcome = json.loads(result.stdout)
    (row,) = outcome["results"]
    assert (result.exit_code, outcome["status"], outcome["simulated"]) == (0, "finished", True)
    assert (row["count"], row["incoherence"]) == (100, 0.49)
    assert row["accuracy"] >= 0.95
    run = labctl.open_run(outcome["run"])
    assert (run.folder / "summary.png").stat().st_size > 10_000
    # Plain sums over the stored frames give the same powers, but for the regions' edge pixels.
    dark = run.aid(1, "background").frame
    boxes = np.rint(
        (np.array(run.notes(1)["outlines"]) - (dark.roi.left, dark.roi.top)) / 4
    ).astype(int)
    for point in run.points[:20]:
        light = point.frame.pixels.astype(float) - dark.pixels
        sums = [light[box[0, 1] : box[2, 1], box[0, 0] : box[2, 0]].sum() for box in boxes]
        assert point.powers == pytest.approx(sums, rel=0.08)
        assert point.prediction == str(point.powers.argmax())
        assert 50 <= len(point.maps.index) <= 51
    estimate = labctl.check("afnn-classify", dry_run=True, parameters={"images": 100}, out=tmp_path)
    assert estimate.seconds == pytest.approx(outcome["bench_seconds"], rel=0.03)
    assert estimate.bytes == pytest.approx((run.folder / "frames.bin").stat().st_size, rel=0.03)


def test_the_seed_fixes_every_frame(tmp_path):
    runs = [demo(tmp_path, "--set=images=2", f"--set=seed={seed}")[1]["run"] for seed in (4, 4, 5)]
    first, again, other = (np.asarray(labctl.open_run(run).frames) for run in runs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_blank_mask_is_no_classifier(tmp_path):
    masks = labctl.load_masks(MASKS)
    labctl.save_masks(
        replace(masks, phases={"fourier": 0 * masks.phases["fourier"]}), tmp_path / "blank.npz"
    )
    code, outcome = demo(tmp_path, "--set=images=40", f"--set=masks={tmp_path / 'blank.npz'}")
    assert code == 4 or outcome["results"][0]["accuracy"] < 0.25


def test_a_shutter_stuck_closed_gives_no_accuracy(tmp_path):
    stuck = {"device": "shutter", "fault": "stuck-closed", "times": "always"}
    code, outcome = demo(tmp_path, "--bench", write_bench(tmp_path, simulation={"faults": [stuck]}))
    assert (code, outcome["status"], outcome["results"]) == (4, "failed", [])
    assert "no light" in outcome["error"]


@pytest.mark.parametrize(("density", "advice"), [(0, "Insert a filter"), (7, "Take out a filter")])
def test_it_says_which_filter_the_bench_needs(tmp_path, density, advice):
    path = labctl.load_bench(write_bench(tmp_path)).dump()["light_path"]
    path[-2] = {"filter": {"density": density}}
    code, outcome = demo(tmp_path, "--bench", write_bench(tmp_path, light_path=path))
    assert code == 4
    assert f"{advice} of density" in outcome["error"]


@pytest.mark.parametrize(
    "changes",
    [
        {"drop": ["meter"]},
        {"drop": ["shutter"]},
        {"drop": ["plate"]},
        {"devices": {"meter": {"position": "after-shutter"}}},
        {"devices": {"camera": {"bayer": "BG", "binning": 2}}},
    ],
    ids=str,
)
def test_other_benches_run_the_same_protocol(tmp_path, changes):
    write_bench(tmp_path, **changes)
    assert dry_run(write_protocol(tmp_path, CLASSIFY)).results[0]["accuracy"] == 1


def test_a_blank_image_is_flagged_and_counts_as_wrong(tmp_path):
    digits = labctl.datasets.load_dataset({"name": "mnist", "count": 3})
    images = digits.images * np.array([1, 0, 1], np.uint8)[:, None, None]
    np.savez(tmp_path / "own.npz", images=images, labels=digits.labels)
    text = CLASSIFY.replace("{name: mnist, count: 8}", "{path: own.npz}, training: mnist-sample")
    run = dry_run(write_protocol(tmp_path, text))
    assert run.points.flags == [(), ("dark",), ()]
    assert (run.results[0]["correct"], run.results[0]["flagged"]) == (2, 1)


@pytest.mark.parametrize(("correct", "count"), [(0, 10), (487, 500), (30, 30)])
def test_the_interval_is_wilsons(correct, count):
    assert wilson(correct, count) == pytest.approx(
        binomtest(correct, count).proportion_ci(method="wilson")
    )


def test_a_flagged_frame_is_wrong_even_when_its_class_is_right():
    names = np.array(["a", "b"])
    figures = accuracy_figures(names, names, [(), ("saturated",)], ["a", "b"])
    assert (figures["accuracy"], figures["confusion"]) == (0.5, [[1, 0, 0], [0, 0, 1]])


def test_a_working_folder_runs_as_it_comes(tmp_path, monkeypatch):
    assert command("init", tmp_path / "my lab").exit_code == 0
    monkeypatch.chdir(tmp_path / "my lab")
    for name in ("classify.yaml", "sweep.yaml", "script.py"):
        assert command("run", name, "--dry-run", "--set", "images=2").exit_code == 0
    listed = json.loads(command("runs", "--json").stdout)["runs"]
    assert [(entry["status"], entry["simulated"]) for entry in listed] == [("finished", True)] * 3
    again = command("init", ".")
    assert (again.exit_code, "already has bench.yaml" in again.stderr) == (2, True)


def test_the_schemas_accept_the_starter_files_and_refuse_a_typo(tmp_path):
    import jsonschema

    from labctl.files.document import read_document

    labctl.init(tmp_path)
    for name, kind, key in (("bench", "bench", "pixels"), ("sweep", "protocol", "dataset")):
        schema = json.loads((tmp_path / "schemas" / f"{kind}.json").read_bytes())
        data = read_document(tmp_path / f"{name}.yaml").data
        jsonschema.validate(data, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(json.loads(json.dumps(data).replace(key, "typo")), schema)


def test_trained_masks_are_written_but_never_over_a_file(tmp_path):
    out = tmp_path / "new.npz"
    options = ["--set=dataset={name: mnist-sample, split: train, count: 300}", "--set=epochs=1"]
    assert command("train", "--out", out, *options).exit_code == 0
    assert len(labctl.load_masks(out).info.regions) == 10
    assert command("train", "--out", out, *options).exit_code == 2
