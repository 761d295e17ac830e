import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from small_bench import AFNN, write_bench

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import amplitude_levels, phase_levels, phase_steps
from labctl.alignment.panels import place
from labctl.alignment.record import Calibration
from labctl.alignment.regions import patches
from labctl.devices import Roi
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.optics.coherence import depth_for, incoherence_of
from labctl.optics.geometry import rotation, transform

SMALL = {"pixels": [16, 8]}


def alignment_with(tmp_path, facts=None, **fourier):
    bench = labctl.load_bench(write_bench(tmp_path, devices={"fourier": SMALL | fourier}))
    measured = Calibration("test", "afnn", None, bench.wavelength, {}, "", True, facts=facts or {})
    return Alignment(bench, [measured])


@given(st.lists(st.floats(-1000, 1000, width=32), min_size=1, max_size=50))
def test_phase_is_wrapped_to_the_nearest_step(phases):
    error = np.exp(1j * (phase_steps(np.array(phases, np.float32)) / 128 * np.pi - phases))
    assert np.abs(np.angle(error)).max() < np.pi / 256 + 2e-4


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e9])
def test_phases_that_mean_nothing_are_refused(bad):
    with pytest.raises(labctl.InputError, match="NaN"):
        phase_steps(np.array([0, bad], np.float32))


def test_the_two_pi_level_scales_the_levels_after_wrapping(tmp_path):
    phase = np.resize(np.array([0, np.pi, 3 * np.pi, -np.pi / 2], np.float32), (8, 16))
    levels = phase_levels(alignment_with(tmp_path, two_pi_level=128), "fourier", phase)
    assert levels[0, :4].tolist() == [0, 64, 64, 96]


@pytest.mark.parametrize(
    ("sign", "expected"), [(1, (128 + 192 - 256) // 2), (-1, (128 - 192 + 256) // 2)]
)
def test_a_flatness_file_is_added_before_wrapping_and_scaling(tmp_path, sign, expected):
    Image.fromarray(np.full((8, 16), 192, np.uint8)).save(tmp_path / "CAL.bmp")
    alignment = alignment_with(tmp_path, two_pi_level=128, flatness="CAL.bmp", flatness_sign=sign)
    assert (
        phase_levels(alignment, "fourier", np.full((8, 16), np.pi, np.float32)) == expected
    ).all()


def test_a_flatness_file_of_another_size_is_refused(tmp_path):
    Image.fromarray(np.zeros((8, 15), np.uint8)).save(tmp_path / "CAL.bmp")
    with pytest.raises(labctl.InputError, match=r"CAL.bmp.*8 × 16"):
        alignment_with(tmp_path, flatness="CAL.bmp").correction("fourier")


def test_a_measured_table_is_inverted(tmp_path):
    table = 2.3 * np.pi * (np.arange(256) / 255) ** 1.3
    wanted = np.linspace(0, 6.2, 128, dtype=np.float32).reshape(8, 16)
    levels = phase_levels(alignment_with(tmp_path, {"phases/fourier": table}), "fourier", wanted)
    assert np.abs(table[levels] - wanted).max() < 0.03


def test_amplitudes_invert_the_cosine_of_half_the_retardance(tmp_path):
    wanted = np.linspace(0, 1, 128, dtype=np.float32).reshape(8, 16)
    levels = amplitude_levels(alignment_with(tmp_path, mode="amplitude"), "fourier", wanted)
    assert np.abs(np.cos(np.pi * levels / 256) - wanted).max() < 0.009


def test_masks_of_another_pitch_keep_their_size_and_are_never_blended(tmp_path):
    mask = np.array([[0.1, 6.2], [3, 1]], np.float32)
    panel = place(alignment_with(tmp_path), "fourier", mask, 16e-6, is_phase=True)
    assert np.array_equal(panel, np.pad(mask.repeat(2, 0).repeat(2, 1), ((2, 2), (6, 6))))


def test_a_finer_mask_is_averaged_as_phasors_or_refused(tmp_path):
    alignment, across_the_wrap = (
        alignment_with(tmp_path),
        np.resize(np.float32([0.1, 2 * np.pi - 0.1]), (4, 4)),
    )
    assert np.abs(place(alignment, "fourier", across_the_wrap, 4e-6, is_phase=True)).max() < 1e-5
    with pytest.raises(labctl.InputError, match="cannot show"):
        place(alignment, "fourier", np.resize(np.float32([0, np.pi]), (4, 4)), 4e-6, is_phase=True)


@settings(max_examples=30)
@given(st.floats(-45, 45), st.floats(3, 40), st.floats(0, 4))
def test_a_region_weighs_its_area(degrees, width, shift):
    corners = np.stack(
        transform(rotation(degrees), np.array([-1, 1, 1, -1]), np.array([-1, -1, 1, 1])), -1
    )
    (patch,) = patches((corners * 2 * width + 200 + shift)[None], Roi(0, 0, 400, 400), 4)
    assert patch.weights.sum() == pytest.approx(width**2, rel=0.02, abs=0.3)


@given(st.floats(0, 1))
def test_depth_and_incoherence_are_inverse(incoherence):
    assert incoherence_of(depth_for(incoherence)) == pytest.approx(incoherence, abs=1e-5)


def test_random_maps_are_uniform_independent_and_repeatable():
    alignment = Alignment(labctl.load_bench(AFNN))
    cycle = plan_cycle(alignment, RandomPhase(depth=0.5), 0.1)
    maps = cycle.maps(alignment, [1, 2])
    assert np.array_equal(maps, cycle.maps(alignment, [1, 2]))
    assert not np.array_equal(maps, cycle.maps(alignment, [1, 3]))
    assert np.exp(2j * np.pi * maps / 256).mean() == pytest.approx(-2 / np.pi, abs=3e-3)
    assert np.abs(np.corrcoef(maps.reshape(len(maps), -1)) - np.eye(len(maps))).max() < 0.015
