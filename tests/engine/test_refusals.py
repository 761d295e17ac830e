"""Bad input exits with 2 and names its file, line and cause, before any device opens."""

import json
import re
import shutil
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest
from small_bench import AFNN, MASKS, command, write_protocol

import labctl
from labctl.devices import Device

GOOD = """
    parameters: {images: 5}
    steps:
      - set_power: {power: 1 mW}
      - upload_masks: {file: MASKS}
      - classify:
          dataset: {name: mnist, count: $images}
          random_phase: {incoherence: 0.49, interval: 20 ms}
          exposure: 1 s
"""
FOREIGN = "role: fourier, unit: radians, order: centred, pitch: 8 um, wavelength: 532 nm"


@pytest.fixture(autouse=True)
def no_device_opens(monkeypatch):
    monkeypatch.setattr(Device, "open", lambda device: pytest.fail(f"{device.role} was opened"))


def refusal(protocol, *options):
    out = protocol.parent / "runs"
    result = command("run", protocol, "--dry-run", "--json", "--out", out, *options)
    assert result.exit_code == 2
    assert not out.exists()
    return json.loads(result.stdout)["error"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("exposure:", "exposur:", 8, "unknown key 'exposur'. Did you mean 'exposure'"),
        ("interval:", "intervall:", 7, "Did you mean 'interval'"),
        ("classify", "clasify", 5, "Did you mean 'classify'"),
        ("1 s", "1", 8, "has no unit"),
        ("1 s", "1 mm", 8, "not a unit that fits"),
        ("1 s", "1 min", 5, "exposes for"),
        ("1 mW", "50 mW", 3, "over the limit of 20 mW"),
        ("20 ms", "10 ms", 5, "60 Hz panel cannot"),
        ("20 ms", "20 ms, role: scatterer", 5, "no role 'scatterer'"),
        ("20 ms", "20 ms, role: camera", 5, "is a camera"),
        ("20 ms", "20 ms, cell: 30 um", 5, "whole number"),
        ("$images", "$image", 6, "no parameter 'image'"),
        ("1 s", "$images s", 8, "whole value"),
        ("{file: MASKS}", "{file: nowhere.npz}", 4, "nowhere.npz: no such file"),
        ("upload_masks: {file: MASKS}", "wait: {time: 1 s}", 5, "no masks yet"),
        ("name: mnist, count: $images", "name: fashion-mnist-sample", 5, "no region for the class"),
        ("name: mnist", "path: missing", 5, "missing"),
        ("- set_power: {power: 1 mW}", "- set_power:\n        power: 1 mW", 3, "indented"),
    ],
)
def test_faults_in_a_protocol(tmp_path, old, new, line, cause):
    error = refusal(write_protocol(tmp_path, GOOD.replace(old, new)))
    assert f"protocol.yaml, line {line}: " in error
    assert cause in error


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.full((8, 8), np.nan), "NaN"), (np.zeros((1300, 1300)), "size does not fit")],
)
def test_masks_that_cannot_be_shown(tmp_path, array, cause):
    np.save(tmp_path / "mask.npy", array)
    error = refusal(write_protocol(tmp_path, GOOD.replace("MASKS", f"mask.npy, {FOREIGN}")))
    assert re.search(rf"protocol.yaml, line 4: .*mask.npy.*{cause}", error)


@pytest.mark.parametrize(
    ("key", "value", "cause"), [("wavelength", 633e-9, "633 nm"), ("focal_length", 0.1, "100 mm")]
)
def test_masks_for_another_bench(tmp_path, key, value, cause):
    masks = labctl.load_masks(MASKS)
    labctl.save_masks(
        replace(masks, info=masks.info.model_copy(update={key: value})), tmp_path / "other.npz"
    )
    error = refusal(write_protocol(tmp_path, GOOD.replace("MASKS", "other.npz")))
    assert re.search(rf"line 4: .*other.npz: .*{cause}", error)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("binning: 4", "bining: 4", "Did you mean 'binning'"),
        ("binning: 4", "binning: 8", "overflows"),
        ("wavelength: 532 nm", "wavelength: 532", "has no unit"),
        ("driver: sc10", "driver: sc11", "Did you mean 'sc10'"),
        ("- device: input", "- device: inptu", "Did you mean 'input'"),
        ("{fourier: 2", "{furier: 2", "not an SLM"),
        (
            "name: afnn",
            "simulation: {faults: [{device: camera, fault: stuck-open}]}\nname: a",
            "can only fail",
        ),
    ],
)
def test_faults_in_a_bench(tmp_path, old, new, cause):
    text = AFNN.read_text(encoding="utf-8")
    (tmp_path / "bench.yaml").write_text(text.replace(old, new, 1), encoding="utf-8")
    error = refusal(write_protocol(tmp_path, GOOD))
    assert f"bench.yaml, line {text[: text.index(old)].count(chr(10)) + 1}: " in error
    assert cause in error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "imgaes=3"], "Did you mean 'images'"),
        (["--set", "images"], "NAME=VALUE"),
        (["--set", "seed=-1"], "seed"),
        (["--emulate"], "one of"),
    ],
)
def test_faults_in_options(tmp_path, options, cause):
    assert cause in refusal(write_protocol(tmp_path, GOOD), *options)


def test_images_too_bright_for_the_fourier_panel(tmp_path):
    error = refusal(write_protocol(tmp_path, GOOD.replace("1 mW", "20 mW")), "--set=images=500")
    assert re.search(r"line 5: .*limits.irradiance", error)


def test_a_huge_sweep_is_refused_before_it_is_laid_out(tmp_path):
    values = list(range(1000))
    text = f"steps:\n- sweep: {{over: {{a: {values}, b: {values}, c: {values}}}, steps: [wait]}}"
    assert "1,000,000,000 conditions" in refusal(write_protocol(tmp_path, text))


def test_too_little_disk_is_found_first(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1_000_000))
    assert "1 MB are free" in refusal(write_protocol(tmp_path, GOOD))


def test_a_real_run_never_falls_back_to_the_shipped_bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command("run", "afnn-classify")
    assert (result.exit_code, "no bench.yaml" in result.stderr) == (2, True)


def test_a_script_is_checked_up_to_its_first_measurement(tmp_path):
    script = """
        def main(lab):
            lab.wait(time="2 s")
            answer = lab.ask(prompt="Ready")
            lab.wait(time="3 s")
            if answer["answer"]:
                lab.wait(time=4)
    """
    estimate = labctl.check(write_protocol(tmp_path, script, "s.py"), dry_run=True, out=tmp_path)
    assert (estimate.seconds, estimate.stopped_at) == (5, f"{tmp_path / 's.py'}, line 3")
    broken = write_protocol(tmp_path, script.replace('"3 s"', "3"), "s.py")
    assert "s.py, line 4: time: 3 has no unit" in refusal(broken)
    assert "s.py, line 2: ZeroDivisionError" in refusal(
        write_protocol(tmp_path, "def main(lab):\n 1 / 0", "s.py")
    )


def test_a_mistyped_status_is_not_an_empty_list(tmp_path):
    result = command("runs", tmp_path, "--status", "finshed")
    assert (result.exit_code, "Did you mean 'finished'" in result.stderr) == (2, True)
