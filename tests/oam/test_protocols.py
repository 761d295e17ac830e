"""The shipped OAM protocols from end to end, with no data set but the bundled samples."""

import gzip
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from small_oam import write_oam_bench

import labctl
from labctl.datasets import load_dataset, named
from labctl.datasets.catalogue import SETS
from labctl.networks.anomalies import ABNORMAL, find_anomalies
from labctl.reports.chart import render
from labctl.reports.gather import result_charts


@pytest.fixture(autouse=True)
def scratch_without_data(tmp_path, monkeypatch):
    monkeypatch.delenv("LABCTL_DATA", raising=False)
    monkeypatch.setattr(named, "_download", lambda name, *_: pytest.fail(f"it asked for {name}"))
    monkeypatch.chdir(tmp_path)


def dry_run(name, bench=None, **parameters):
    return labctl.run(name, bench=bench, dry_run=True, parameters=parameters)


def drawn(run):
    """The names of the charts that the run's steps contribute. Each of them must draw."""
    charts = [c for c in result_charts(run, []) if not c.name.startswith("frames")]
    assert all(render(chart, "svg", simulated=True) for chart in charts)
    return [chart.name for chart in charts]


def test_encode_reads_digits():
    run = dry_run("oam-encode", images=3)
    assert run.points.predictions.tolist() == list("721")
    assert run.steps[0].result["training"]["recipe"]["harden"] is None


def test_encode_takes_hardened_masks_once_the_bench_is_calibrated():
    labctl.calibrate(["power"], bench="oam-five-layers", dry_run=True)
    assert labctl.check("oam-encode", dry_run=True).computing == 0
    run = dry_run("oam-encode", images=1)
    assert run.steps[0].result["training"]["recipe"]["harden"]["stray"] > 0


def test_encode_trains_on_ten_classes_of_a_local_emnist(tmp_path, monkeypatch):
    """Made-up letters in EMNIST's files: each is a bar in a place of its own."""
    counts = {"train": 1300, "test": 26}
    monkeypatch.setitem(SETS, "emnist-letters", replace(SETS["emnist-letters"], counts=counts))
    for split, count in counts.items():
        labels = (np.arange(count) % 26).astype(np.uint8)
        images = np.zeros((count, 28, 28), np.uint8)
        for image, label in zip(images, labels, strict=True):
            image[3 + label % 2 * 12 :][:10, 2 + label // 2 % 5 * 5 :][:, :4] = 255
        for name, array in (("images-idx3", images), ("labels-idx1", labels + 1)):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            file = tmp_path / f"emnist-letters-{split}-{name}-ubyte.gz"
            file.write_bytes(gzip.compress(header + array.tobytes()))
    letters = {"dataset": "emnist-letters", "classes": list("klmnopqrst"), "folder": "."}
    bench = write_oam_bench(tmp_path, density=2)
    run = dry_run("oam-encode", bench, **letters, epochs=15, images=3)
    assert run.points.predictions.tolist() == list("klm")


def test_the_link_classifies_and_records_spectra_and_the_output_plane():
    run = dry_run("oam-link", images=3, pictures=2)
    assert run.results[0]["accuracy"] == 1
    spectra = next(step.result for step in run.steps if step.name == "oam_spectrum")
    assert spectra["labels"] == ["ankle-boot", "trouser"]
    assert [spectra["orders"][n] for n in np.argmax(spectra["spectra"], 1)] == [5, 3]
    assert [event.kind for event in run.events] == ["prompt", "prompt"]
    assert [name.split()[0] for name in drawn(run)] == ["orders", "pictures"]


def test_an_eavesdropper_loses_the_target_order():
    on, off = dry_run("oam-eavesdrop", images=2, offsets=["0 mm", "2 mm"]).results
    assert on["accuracy"] == 1
    assert off["target_counts_per_joule"] < 0.5 * on["target_counts_per_joule"]
    with pytest.raises(labctl.InputError, match="outside the decoder's iris"):
        dry_run("oam-eavesdrop", offsets=["4 mm"])


def test_each_digit_brings_up_its_own_picture():
    run = dry_run("oam-display", images=3)
    assert run.results[0]["accuracy"] == 1
    points = run.points_of(run.results[0]["step"])
    # The 1 has eight dots, and the 2 has eleven.
    for label, powers in zip(points.labels, points.powers, strict=True):
        own, other = (powers[:8], powers[8:])[:: 1 if label == "1" else -1]
        assert own.min() > other.mean()


def test_anomalies_are_found_among_the_shipped_classes():
    classes = ["trouser", "sneaker", "bag", "pullover"]
    run = dry_run("oam-anomaly", unknown={"name": "fashion-mnist", "count": 30, "classes": classes})
    (row,), points = run.results, run.points
    abnormal = np.isin(points.labels, classes[2:])
    alarms = np.isin([extra["image"] for extra in points.extras], row["alarms"])
    assert row["found"] == pytest.approx(alarms[abnormal].mean())
    assert row["false_alarms"] == pytest.approx(alarms[~abnormal].mean())
    assert row["found"] > 0.85 > 0.15 > row["false_alarms"]
    assert (run.folder / "summary.png").is_file()


def test_anomalies_are_found_in_folders_of_coloured_oblong_pictures(tmp_path):
    for split, classes, count in (("train", [1, 7], 80), ("test", [1, 7, 8], 18)):
        names = [SETS["fashion-mnist"].classes[n] for n in classes]
        data = load_dataset({"name": "fashion-mnist-sample", "classes": names, "split": split})
        for n, (image, label) in enumerate(zip(data.images[:count], data.labels, strict=False)):
            folder = tmp_path / "shop" / split / names[label]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).resize((50 + n, 40)).convert("RGB").save(folder / f"{n}.jpg")
    shop = {"path": "shop", "size": [24, 30]}
    normal = shop | {"classes": ["trouser", "sneaker"]}
    run = dry_run("oam-anomaly", write_oam_bench(tmp_path), normal=normal, unknown=shop)
    assert run.results[0]["abnormal"] == np.sum(run.points.labels == "bag") > 0
    assert run.results[0]["found"] > run.results[0]["false_alarms"]


def test_clustering_names_each_cluster_by_the_nearest_target():
    truth = np.tile([1, ABNORMAL, 0], 20)
    centres = np.array([[9.0, 9, 0.1, 0.1], [0.1, 0.1, 9, 9], [5, 1, 5, 1]])
    rng = np.random.default_rng(0)
    spectra = centres[truth] * rng.lognormal(0, 0.15, (60, 4)) * rng.uniform(1, 50, (60, 1))
    targets = np.array([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]])
    assert find_anomalies(spectra, targets).classes.tolist() == truth.tolist()


def test_a_few_abnormal_spectra_on_all_sides_make_one_cluster():
    targets, rng = np.kron(np.eye(2), [1 / 3] * 3), np.random.default_rng(0)
    normal = (targets[np.arange(200) % 2] + 0.001) * rng.lognormal(0, 0.15, (200, 6))
    # Each has nearly all of its light in one order, so no two are alike.
    abnormal = np.eye(6) + 0.02
    classes = find_anomalies(np.vstack([normal, abnormal]), targets).classes
    assert classes.tolist() == [0, 1] * 100 + [ABNORMAL] * 6


@pytest.mark.parametrize(
    ("unknown", "cause"),
    [
        ({"count": 5}, "clustering takes 12 to 5,000 images"),
        ({"count": 20, "classes": ["trouser", "bag"]}, "there are none of 'sneaker'"),
    ],
)
def test_too_little_to_cluster_is_refused(unknown, cause):
    with pytest.raises(labctl.InputError, match=cause):
        dry_run("oam-anomaly", unknown={"name": "fashion-mnist"} | unknown)
