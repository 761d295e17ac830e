"""The routines of a chain of panels, against the twin's hidden truth."""

import json
import math
import shutil

import numpy as np
import pytest
from hidden_truth import table_error
from routine_benches import install_only
from small_oam import RECIPE, run_steps, write_oam_bench
from true_chain import coupled_phase_error, mirroring, placement_errors, wavefront_left

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.panels import place
from labctl.calibration.chain.orders import ORDERS
from labctl.errors import MeasurementError
from labctl.optics.geometry import affine
from labctl.protocols import LIBRARY
from labctl.routines.chain import chain_of, find_chain
from labctl.routines.order import bench_tasks
from labctl.simulators.twin import illumination
from labctl.simulators.twin.sensor import Sensor
from labctl.simulators.twin.source import Source
from labctl.simulators.twin.twin import Twin

ROUTINES = (
    *("phase-table", "centring", "chain-model"),
    *("order-response", "fork-grating", "drift-reference"),
)
LINK = 0.4
"""Metres from the layer to the decoder."""
FLAWS = {
    "slms": {
        "input": {"flip": [True, False], "offset": ["0.1 mm", "0 mm"], "zero_order": 0.04}
        | {"zero_order_phase": "170 deg", "span": 1.1},
        "kernel": {"flip": [False, True], "offset": ["-0.1 mm", "0.05 mm"], "bow": 0.2},
        "layer1": {"offset": ["1.1 mm", "-0.3 mm"], "rotation": "0.8 deg", "zero_order": 0.03}
        | {"curvature": [0.3, -0.1, 0.1], "crosstalk": 0.3},
        "decoder": {"flip": [True, True], "offset": ["0.1 mm", "0.1 mm"], "span": 1.1}
        | {"curvature": [0.15, 0.05, -0.05]},
    },
    "cameras": {
        "camera": {"flip": [False, True], "offset": ["0.1 mm", "0 mm"], "rotation": "3 deg"}
    },
    "beam": {"offset": ["0.4 mm", "0 mm"]},
    "drift": {"pointing": "0.01 deg"},
}


def write_bench(folder):
    file = write_oam_bench(folder, layers=1)
    bench = json.loads(file.read_text(encoding="utf-8"))
    path = bench["light_path"]
    decoder = path.index({"device": "decoder"})
    path[decoder - 2 : decoder] = [{"distance": f"{LINK} m"}, {"iris": {"diameter": "2.8 mm"}}]
    path[decoder + 2] = {"lens": {"focal_length": "200 mm"}}
    bench["devices"]["decoder"]["pitch"] = "10 um"
    bench["devices"]["camera"]["pixels"] = [420, 420]
    bench["simulation"] = {"samples": 128, "flaws": FLAWS}
    file.write_text(json.dumps(bench), encoding="utf-8")
    return file


@pytest.fixture(scope="module")
def cold_start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABCTL_HOME", str(folder / "home"))
        patch.setattr(illumination, "swing", lambda *_: 0.0)
        install_only(patch, *ROUTINES)
        report = labctl.calibrate(bench=write_bench(folder), dry_run=True)
    return folder / "home", {outcome.name: outcome.figures for outcome in report.outcomes}


@pytest.fixture
def calibrated(cold_start, tmp_path, monkeypatch):
    monkeypatch.setenv("LABCTL_HOME", str(shutil.copytree(cold_start[0], tmp_path / "copy")))
    install_only(monkeypatch, *ROUTINES)
    return write_bench(tmp_path)


def test_panels_are_placed_and_flattened(calibrated, cold_start):
    with labctl.open_bench(calibrated, dry_run=True) as rig:
        twin, alignment = rig.backend.twin, rig.alignment
    errors = placement_errors(twin, alignment)
    assert errors.pop("decoder") < 25e-6, "the jitter that the link's masks bear"
    assert max(errors.values()) < 10e-6
    assert max(table_error(twin, alignment, role) for role in twin.panels) < 0.03
    assert coupled_phase_error(twin, alignment, "input") < 0.03
    assert coupled_phase_error(twin, Alignment(twin.bench), "input") > 0.1
    signs = [cold_start[1][f"centring {role}"]["sign of l"] for role in twin.panels]
    assert signs == [1, 1, -1, -1], "each against the input, which is mirrored"
    true = twin.sensor.to_pixels @ mirroring(twin)
    # The camera's scale trades against the decoder's. Together they say where a grating's spot is.
    steered = [
        camera[:2, :2] @ np.diag(chain_of(twin.bench).lever("decoder")) @ decoder[:2, :2].T
        for camera, decoder in (
            (alignment.placement("camera"), alignment.placement("decoder")),
            (true, twin.panels["decoder"].to_pixels @ mirroring(twin)),
        )
    ]
    assert np.abs(steered[0] - steered[1]).max() < 0.004 * np.abs(steered[1]).max()
    before, after = (
        sum(wavefront_left(twin, known, n)[1] for n in (0, 1)).std()
        for known in (Alignment(twin.bench), alignment)
    )
    assert after < 0.3 * before


def test_the_response_to_each_order_is_that_of_its_mode(cold_start):
    """A spiral plate leaves LG(l) flat, so its spot has the square of its field's integral."""
    figures = cold_start[1]["order-response decoder"]
    response = dict(zip(ORDERS, figures["response"], strict=True))
    # The mode has spread and its phase is flat, so the ratios are those at its waist.
    theory = [
        2 ** abs(o) * math.gamma(abs(o) / 2 + 1) ** 2 / math.factorial(abs(o)) for o in (-1, 1)
    ]
    assert [response[o] / response[0] for o in (-1, 1)] == pytest.approx(theory, rel=0.1)
    assert figures["largest crosstalk"] < 0.05
    fork = cold_start[1]["fork-grating decoder"]
    assert fork["uniformity"] > 0.93
    assert fork["efficiency"] == pytest.approx(0.8, abs=0.06)


def test_the_plates_follow_the_beam_until_it_walks_too_far(calibrated, monkeypatch):
    monkeypatch.setattr(illumination, "swing", lambda _, name, time: float(name == "pointing y"))
    shown = []
    set_levels = Twin.set_levels

    def noting(self, role, levels, *rest):
        shown.extend([levels] * (role == "decoder"))
        set_levels(self, role, levels, *rest)

    monkeypatch.setattr(Twin, "set_levels", noting)
    masks = {"upload_masks": {"train": RECIPE | {"epochs": 1}}}
    show = {"dataset": RECIPE["dataset"] | {"count": 1}, "exposure": "20 ms"}
    run_steps(calibrated, masks, {"classify": show | {"drift": None}})
    resting = shown[-1]
    run = run_steps(calibrated, masks, {"classify": show})
    # The decoder is mounted upside down.
    pixels = -math.radians(0.01) * (LINK + 0.05) / 10e-6
    assert run.points_of(1)[0].extra["walk"] == pytest.approx([0, pixels], abs=1.5)
    turns = [np.exp(2j * np.pi * 1.1 * levels / 256) for levels in (resting, shown[-1])]
    alike = {n: abs(np.vdot(np.roll(turns[0], n, 0), turns[1])) for n in range(-15, 16)}
    assert max(alike, key=alike.get) == pytest.approx(pixels, abs=2)
    with pytest.raises(MeasurementError, match=r"beyond `drift\.beam_limit`"):
        run_steps(calibrated, masks, {"classify": show | {"drift": {"beam_limit": "50 um"}}})


def test_a_blank_beam_too_bright_for_a_run_is_still_watched(calibrated):
    bench = json.loads(calibrated.read_text(encoding="utf-8"))
    bench["light_path"][-2] = {"filter": {"density": 1.5}}
    calibrated.write_text(json.dumps(bench), encoding="utf-8")
    labctl.calibrate("drift-reference", bench=calibrated, dry_run=True, force=True)
    masks = {"upload_masks": {"train": RECIPE | {"epochs": 1}}}
    show = {"dataset": RECIPE["dataset"] | {"count": 1}, "exposure": "50 us"}
    watched, plain = (
        run_steps(calibrated, masks, {"classify": show | keys}) for keys in ({}, {"drift": None})
    )
    assert any(event.kind == "drift" for event in watched.events)
    powers = [run.points_of(1).powers.sum() for run in (watched, plain)]
    assert powers[0] == pytest.approx(powers[1], rel=0.1)


def block(monkeypatch):
    monkeypatch.setattr(Source, "power", lambda self, time: 0.0)


def saturate(monkeypatch):
    read = Sensor.read
    monkeypatch.setattr(Sensor, "read", lambda *given: np.full_like(read(*given), 4095))


def move_camera(monkeypatch):
    arrange = Twin.arrange

    def moved(self, setup):
        arrange(self, setup)
        self.sensor.to_pixels = affine(1, 1, 226, 0) @ self.sensor.to_pixels

    monkeypatch.setattr(Twin, "arrange", moved)


def drive(monkeypatch, **instead):
    set_levels = Twin.set_levels
    monkeypatch.setattr(
        Twin,
        "set_levels",
        lambda self, role, *rest: set_levels(self, instead.get(role, role), *rest),
    )


def lose_decoder(monkeypatch):
    set_levels = Twin.set_levels
    monkeypatch.setattr(
        Twin,
        "set_levels",
        lambda self, role, *rest: role == "decoder" or set_levels(self, role, *rest),
    )


BROKEN = {
    "beam is blocked": block,
    "camera is saturated": saturate,
    "spots are off the sensor": move_camera,
    "wrong panel is driven": lose_decoder,
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_bench_is_named_and_replaces_nothing(calibrated, monkeypatch, cause):
    BROKEN[cause](monkeypatch)
    for name in ROUTINES:
        result = f"{name} {'main' if name in ('chain-model', 'drift-reference') else 'decoder'}"
        with pytest.raises(MeasurementError, match=f"(?i){result}: .*{cause}"):
            labctl.calibrate(result, bench=calibrated, dry_run=True, force=True)
    assert {s.version for s in labctl.calibrations(bench=calibrated, dry_run=True)} == {1}


@pytest.mark.parametrize(
    ("result", "instead"),
    [
        ("phase-table input", {"input": "kernel", "kernel": "input"}),
        ("centring kernel", {"kernel": "layer1", "layer1": "kernel"}),
    ],
)
def test_swapped_screens_are_named(calibrated, monkeypatch, result, instead):
    drive(monkeypatch, **instead)
    with pytest.raises(MeasurementError, match="wrong panel is driven"):
        labctl.calibrate(result, bench=calibrated, dry_run=True, force=True)


def test_only_chains_get_these_routines_and_in_the_order_of_the_light(tmp_path):
    five = labctl.load_bench(LIBRARY / "benches" / "oam-five-layers.yaml")
    centred = [name.split()[1] for name in bench_tasks(five) if name.startswith("centring")]
    assert centred == ["input", "kernel", *(f"layer{n}" for n in range(1, 6)), "decoder"]
    assert find_chain(labctl.load_bench(LIBRARY / "benches" / "afnn.yaml")) is None
    assert find_chain(labctl.load_bench(write_oam_bench(tmp_path, sorter=True))) is None


def test_a_mask_pixel_may_cover_any_number_of_panel_pixels(tmp_path):
    alignment = Alignment(labctl.load_bench(write_oam_bench(tmp_path)))
    assert place(alignment, "layer1", np.ones((1, 1)), 1e-3, is_phase=False).sum() == 80 * 80
