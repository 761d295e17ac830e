import numpy as np
import pytest
from scipy.special import sici
from small_bench import AFNN, dry_run, write_protocol

import labctl
from labctl.engine.library import shipped_protocols
from labctl.protocols import LIBRARY
from labctl.protocols.remake_masks import PREFIX, shipped_trainings
from labctl.reports.gather import headline
from labctl.reports.text import findings


@pytest.fixture(autouse=True)
def no_data_sets(monkeypatch):
    monkeypatch.delenv("LABCTL_DATA", raising=False)


@pytest.mark.parametrize("name", shipped_protocols())
def test_a_shipped_protocol_needs_no_download_and_no_training(name, tmp_path):
    """`check` never downloads, and a training that is still to do needs the whole data set."""
    assert labctl.check(name, dry_run=True, out=tmp_path).points > 0


def test_the_shipped_masks_are_those_that_the_protocols_ask_for():
    wanted = set(shipped_trainings(list(shipped_protocols())))
    assert {path.name for path in LIBRARY.glob(f"masks/{PREFIX}*")} == wanted


@pytest.mark.parametrize(("name", "element"), [("afnn-wide", "iris"), ("afnn-exact", "filter")])
def test_the_variants_of_the_bench_differ_in_one_element(name, element):
    usual, variant = (labctl.load_bench(p).dump() for p in (AFNN, AFNN.with_stem(name)))
    pairs = zip(usual.pop("light_path"), variant.pop("light_path"), strict=True)
    assert [list(a) for a, b in pairs if a != b] == [[element]]
    apart = {"setups": None, "name": None}
    assert usual | apart == variant | apart
    # Calibrations go by the name, and hold with another filter but not with another iris.
    assert (usual["name"] == variant["name"]) == (element == "filter")


def test_check_counts_a_training_once_and_notes_an_iris_that_hides_the_mask(tmp_path):
    protocol = write_protocol(
        tmp_path,
        """
        parameters: {times: 1}
        steps:
          - sweep:
              repeat: $times
              steps: [upload_masks: {train: {dataset: mnist-sample, size: 512}}]
        """,
    )
    once, thrice = (labctl.check(protocol, dry_run=True, parameters={"times": n}) for n in (1, 3))
    assert once.computing == thrice.computing > 0
    assert once.notes == ["An iris passes only 2.05 mm of a mask that is 4.096 mm wide"]


def test_the_best_incoherence_is_named_and_the_model_stands_beside_the_bench(tmp_path):
    parameters = {"images": 6, "incoherences": [0, 1], "trainings": 1}
    run = labctl.run("afnn-incoherence", dry_run=True, parameters=parameters, out=tmp_path)
    assert len(run.results) == 4
    assert all(min(row["accuracy"], row["model_accuracy"]) >= 0.7 for row in run.results)
    (finding,) = findings(run)
    assert "of 6 training images. The 95% intervals cannot tell" in finding["finding"]
    assert headline(run).title == "Accuracy against incoherence"
    assert (run.folder / "summary.png").is_file()


def test_coherent_masks_collapse_in_incoherent_light_in_twin_and_model(tmp_path):
    parameters = {"images": 20, "incoherences": [0, 1]}
    run = labctl.run("afnn-mismatch", dry_run=True, parameters=parameters, out=tmp_path)
    rows = {(row["trained"], row["incoherence"]): row for row in run.results}
    for figure in ("accuracy", "model_accuracy"):
        assert rows[0, 1][figure] < 0.5 < 0.8 < min(rows[0, 0][figure], rows[1, 1][figure])


def test_incoherent_light_has_the_spectrum_of_one_cell(tmp_path):
    """A square cell of 40 µm spreads its light as sinc² along each axis."""
    protocol = write_protocol(
        tmp_path,
        """
        steps:
          - upload_masks: {file: MASKS}
          - ask: {setup: fourier-camera}
          - spectrum:
              image: {name: mnist, classes: ["0"], count: 1}
              random_phase: {incoherence: 0.9}
              width: 3.5 mm
              mask_sizes: [128, 256]
        """,
    )
    run = dry_run(protocol)

    def within(side):
        u = np.pi * side / 2 * 40e-6 / (532e-9 * 0.15)
        return ((sici(2 * u)[0] - np.sin(u) ** 2 / u) * 2 / np.pi) ** 2

    recorded = run.points[0].frame.roi.width * 5.5e-6
    shares = [
        (0.1 + 0.9 * within(side)) / (0.1 + 0.9 * within(recorded)) for side in (1.024e-3, 2.048e-3)
    ]
    assert run.results[0]["on_masks"] == pytest.approx(shares, abs=0.04)
    assert [event.kind for event in run.events] == ["prompt"]
    assert headline(run).name == "spectra"
    dim, bright = (extra["watts"] for extra in run.points.extras)
    assert bright > 10 * dim, "the filter leaves no power to spare for the faint light"


def test_a_spectrum_is_refused_while_the_camera_is_behind_the_mask(tmp_path):
    steps = "steps: [upload_masks: {file: MASKS}, spectrum: {image: mnist-sample}]"
    with pytest.raises(labctl.InputError, match="not in the Fourier plane"):
        labctl.check(write_protocol(tmp_path, steps), dry_run=True)
