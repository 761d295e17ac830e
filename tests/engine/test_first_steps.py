"""What a new user reaches for before reading on."""

import json
from pathlib import Path

import numpy as np
import pytest
from small_bench import command

import labctl
from labctl.protocols.classify import Classify

SAMPLES = Path(__file__).parents[1] / "samples"


def test_a_shipped_protocol_is_listed_and_copied_to_run_on_the_folder_s_bench(tmp_path):
    listed = json.loads(command("protocols", "--json").stdout)["protocols"]
    assert listed["afnn-classify"]["parameters"]["images"] == 500
    (tmp_path / "bench.yaml").write_text("name: mine", encoding="utf-8")
    assert command("init", tmp_path, "--protocol", "afnn-classify").exit_code == 0
    with pytest.raises(labctl.InputError, match=r"bench\.yaml.*'wavelength' is missing"):
        labctl.check(tmp_path / "afnn-classify.yaml")
    assert "already has" in command("init", tmp_path, "--protocol", "afnn-classify").stderr
    assert "Did you mean" in command("init", tmp_path, "--protocol", "afn-classify").stderr

    labctl.init(tmp_path / "new", "afnn-classify")
    assert labctl.check(tmp_path / "new" / "afnn-classify.yaml", out=tmp_path).points == 500


def test_the_power_is_chosen_on_test_images_only_if_they_are_asked_for(tmp_path):
    def split(training):
        return Classify(dataset="mnist", training=training).training.split

    images, labels = np.zeros((1, 2, 2), np.uint8), [0]
    np.savez(tmp_path / "split.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    np.savez(tmp_path / "whole.npz", images=images, labels=labels)
    assert split("mnist") == split({"path": tmp_path / "split.npz"}) == "train"
    assert split({"name": "mnist", "split": "test"}) == "test"
    assert split({"path": tmp_path / "whole.npz"}) == "test"


def test_near_misses_point_to_what_was_meant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sweep.yaml").touch()
    assert "Did you mean 'sweep.yaml'" in command("check", "sweep").stderr
    assert "The newest run in it is" in command("report", SAMPLES).stderr
    assert command("--version").stdout.startswith("labctl 0.")


def test_a_notebook_finds_its_way():
    assert "open_run" in dir(labctl)
    run = labctl.open_run(SAMPLES / "run-v1")
    step = run.results[0]["step"]
    assert len(run.points_of(np.int64(step))) == len(run.points_of(step)) > 0
    with pytest.raises(TypeError):
        run.points_of("classify")
