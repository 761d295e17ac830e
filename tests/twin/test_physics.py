"""The twin against closed forms, and against the trainer's model, which shares no grid with it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_bench import MASKS, write_bench

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import phase_levels
from labctl.alignment.panels import carrier_phase, mask_levels
from labctl.alignment.regions import outlines, patches, region_powers, roi_around
from labctl.datasets import load_dataset
from labctl.devices import Pattern, Roi
from labctl.measure.feeder import image_pattern
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.networks.training import predict
from labctl.optics.propagation import centres, gap_matrix
from labctl.simulators.twin.draw import draw_flaws
from labctl.simulators.twin.flaws import Flaws
from labctl.simulators.twin.twin import Twin

WAVELENGTH, FOCAL, RADIUS = 532e-9, 0.15, 0.1
WHOLE = Roi(0, 0, 2040, 2048)
SQUARE = Pattern(np.ones((100, 100), bool), 490, 910)
SQUARE_WIDTH = 100 * 7.56e-6


@pytest.fixture
def bench(tmp_path):
    return labctl.load_bench(
        write_bench(tmp_path, devices={"fourier": {"zero_order": 0}}, beam_radius="100 mm")
    )


def lit_twin(bench, pattern=SQUARE, watts=0.1, flaws=None, **options):
    twin = Twin(bench, flaws and Flaws.model_validate(flaws), **options)
    twin.set_laser(watts, -9)
    twin.set_shutter(True, -9)
    twin.set_mirrors("input", pattern, -9)
    return twin


def power_image(twin, roi=WHOLE, seconds=1.0):
    """The watts in each sample of the camera's plane, and the samples' x and y."""
    grid = twin.sensor.grid(roi, twin.optics.camera_pitch())
    return twin.fluence(0, seconds, grid) * grid.pitch**2 / seconds, grid.x, grid.y


def square_watts(watts=0.1):
    return 2 * watts / (np.pi * RADIUS**2) * SQUARE_WIDTH**2 * 0.8 * 0.6 * 0.8 * 10**-4.5


@settings(max_examples=25)
@given(st.floats(-3, 0.5), st.floats(0.2e-3, 0.6e-3))
def test_free_space_spreads_a_gaussian_beam_as_the_closed_form_says(log_distance, waist):
    distance, before, after = 10**log_distance, centres(200, 25e-6), centres(150, 70e-6)
    got = gap_matrix(after, before, WAVELENGTH, (1, distance, 0, 1)) @ np.exp(
        -((before / waist) ** 2)
    )
    q = 1 + 1j * distance * WAVELENGTH / (np.pi * waist**2)
    assert np.abs(got - np.exp(-((after / waist) ** 2) / q) / np.sqrt(q)).max() < 2e-3


def test_light_that_leaves_the_grid_does_not_wrap_round():
    x = centres(256, 10e-6)
    tilted = np.exp(-((x / 0.2e-3) ** 2) + 2j * np.pi * x * 0.01 / WAVELENGTH)
    assert np.abs(gap_matrix(x, x, WAVELENGTH, (1, 0.256, 0, 1)) @ tilted).max() < 1e-3


def test_counts_follow_from_photon_numbers(bench):
    pixels = lit_twin(bench, watts=0.1).expose(0, 1, Roi(980, 984, 80, 80), 1)
    photons = (
        square_watts(0.1) / SQUARE_WIDTH**2 * 5.5e-6**2 / (6.62607e-34 * 2.99792e8 / WAVELENGTH)
    )
    assert pixels.mean() == pytest.approx(32 + 0.5 * photons * (4095 - 32) / 10_000, rel=0.02)


@pytest.mark.parametrize("binning", [1, 4])
@pytest.mark.parametrize("watts", [0, 0.1])
def test_noise_is_shot_noise_plus_read_noise(bench, watts, binning):
    twin, roi = lit_twin(bench, watts=watts), Roi(960, 964, 120, 120)
    a, b = (twin.expose(0, 1, roi, binning).astype(float) for _ in range(2))
    gain, sites = (4095 - 32) / 10_000, binning**2
    electrons = (a.mean() - 32 * sites) / gain
    assert (a - b).var() / 2 == pytest.approx(gain**2 * (electrons + sites * 13**2), rel=0.12)


@pytest.mark.parametrize("binning", [1, 4])
def test_too_much_light_saturates(bench, binning):
    pixels = lit_twin(bench, watts=1).expose(0, 1, Roi(1000, 1000, 40, 40), binning)
    assert (pixels == 4095 * binning**2).all()


def test_a_closed_shutter_gives_its_share_of_darkness(bench):
    twin = lit_twin(bench)
    twin.set_shutter(False, 0.25)
    assert power_image(twin)[0].sum() == pytest.approx(0.25 * square_watts(), rel=0.04)


def test_the_4f_system_turns_the_image(bench):
    image, x, y = power_image(lit_twin(bench, Pattern(SQUARE.mirrors, 490 + 50, 910 + 200)))
    centre = np.array([image.sum(0) @ x, image.sum(1) @ y]) / image.sum()
    assert centre == pytest.approx([-200 * 7.56e-6, -50 * 7.56e-6], abs=3e-6)


@pytest.mark.parametrize("shift", [1.1e-3, 3.3e-3])
def test_a_carrier_moves_the_image_under_the_pixel_envelope(bench, shift):
    twin, alignment = lit_twin(bench), Alignment(bench)
    plain = power_image(twin)[0].sum()
    grating = carrier_phase(alignment, "fourier", (shift, 0))
    twin.set_levels("fourier", phase_levels(alignment, "fourier", grating), -1)
    image, x, _ = power_image(twin)
    near = np.abs(x - shift) < 1e-3
    assert image[:, near].sum() / plain == pytest.approx(
        np.sinc(shift * 8e-6 / (WAVELENGTH * FOCAL)) ** 2, abs=0.01
    )
    assert image[:, near].sum(0) @ x[near] / image[:, near].sum() == pytest.approx(shift, abs=5e-6)


def test_unmodulated_light_images_the_input_on_the_axis(tmp_path):
    bench = labctl.load_bench(
        write_bench(tmp_path, devices={"fourier": {"zero_order": 0.04}}, beam_radius="100 mm")
    )
    twin, alignment = lit_twin(bench), Alignment(bench)
    grating = carrier_phase(alignment, "fourier", (0, 2.5e-3))
    twin.set_levels("fourier", phase_levels(alignment, "fourier", grating), -1)
    image, _, y = power_image(twin)
    assert image[np.abs(y) < 1e-3].sum() == pytest.approx(0.04 * square_watts(), rel=0.06)


def test_an_iris_stops_the_orders_of_fine_stripes(bench):
    stripes = Pattern(SQUARE.mirrors & (np.arange(100) % 4 < 2), 490, 910)
    ratio = power_image(lit_twin(bench, stripes))[0].sum() / power_image(lit_twin(bench))[0].sum()
    assert ratio == pytest.approx(0.25, abs=0.01)


def cycle_maps(twin, bench, incoherence, count=60, interval=0.02):
    alignment = Alignment(bench)
    cycle = plan_cycle(alignment, RandomPhase(incoherence=incoherence), 1.2)
    for n, levels in enumerate(cycle.maps(alignment, [7])[:count]):
        twin.set_levels("diffuser", levels, (n - 10) * interval, cycle.cell)


def network_powers(bench, image, incoherence, **options):
    masks, alignment = labctl.load_masks(MASKS), Alignment(bench)
    twin = lit_twin(bench, image_pattern(alignment, masks.info.input, image), watts=0.3, **options)
    twin.set_levels("fourier", mask_levels(alignment, masks)["fourier"], -1)
    if incoherence:
        cycle_maps(twin, bench, incoherence)
    corners = outlines(alignment, "main", masks.info.regions)
    roi = roi_around(corners, bench.devices["camera"])
    pixels = twin.expose(0, 1, roi, 4) - 32.0 * 16
    return region_powers(pixels, patches(corners, roi, 4)), twin.methods


@pytest.mark.parametrize("incoherence", [0.49, 1.0])
def test_ensemble_and_exact_agree(bench, incoherence):
    image = load_dataset({"name": "mnist", "count": 1}).images[0]
    fast, used = network_powers(bench, image, incoherence)
    slow, exact = network_powers(bench, image, incoherence, mode="exact")
    assert (used, exact) == ({"ensemble": 1}, {"exact": 1})
    assert np.abs(fast - slow).max() < 0.03 * slow.max()


@pytest.mark.parametrize("incoherence", [0, 0.49])
def test_the_twin_agrees_with_the_trainers_model(bench, incoherence):
    images = load_dataset({"name": "mnist", "count": 3}).images
    modelled = predict(bench, labctl.load_masks(MASKS), images, incoherence)
    for image, model in zip(images, modelled, strict=True):
        seen, _ = network_powers(bench, image, incoherence)
        assert np.abs(seen / seen.sum() - model / model.sum()).max() < 0.015


def test_few_maps_and_thin_slits_are_added_map_by_map(bench):
    few, thin = lit_twin(bench), lit_twin(bench, Pattern(np.ones((60, 1), bool), 500, 960))
    cycle_maps(few, bench, 0.49, count=15)
    cycle_maps(thin, bench, 0.49)
    for twin in (few, thin):
        twin.expose(0, 1, Roi(1000, 1000, 40, 40), 4)
        assert twin.methods == {"exact": 1}


def far_field_peak(tmp_path, incoherence, flaws=None):
    """The coherent share of the light is what still comes to a focus."""
    path = [{"device": "diffuser"}, {"device": "input"}, {"lens": {"focal_length": "150 mm"}}]
    folder = tmp_path / str(incoherence)
    folder.mkdir()
    bench = labctl.load_bench(write_bench(folder, light_path=[*path, {"device": "camera"}]))
    twin = lit_twin(bench, Pattern(np.ones((300, 300), bool), 390, 810), flaws=flaws)
    if incoherence:
        cycle_maps(twin, bench, incoherence)
    return power_image(twin, Roi(1000, 1004, 40, 40))[0].max()


def test_the_coherent_share_is_sinc_squared_of_the_depth(tmp_path):
    assert far_field_peak(tmp_path, 0.49) / far_field_peak(tmp_path, 0) == pytest.approx(
        0.51, abs=0.01
    )


def test_slow_liquid_crystal_lowers_the_incoherence(tmp_path):
    slow = {"slms": {"diffuser": {"settling": "20 ms"}}}
    # A first-order lag with a time constant of one dwell keeps 1/e of the phase's variance.
    expected = np.exp(-((np.pi * 0.436) ** 2) / 3 / np.e)
    share = far_field_peak(tmp_path, 0.49, slow) / far_field_peak(tmp_path, 0)
    assert share == pytest.approx(expected, abs=0.03)


def test_offsets_rotation_and_flips_move_the_image_as_stated(bench):
    flaws = {
        "dmds": {"input": {"offset": ["0.1 mm", "0 mm"], "flip": [False, True]}},
        "cameras": {"camera": {"rotation": "2 deg", "offset": ["0 mm", "0.2 mm"]}},
    }
    twin = lit_twin(bench, Pattern(SQUARE.mirrors, 490 + 100, 910 + 200), 0.1, flaws)
    image = twin.expose(0, 1, WHOLE, 4) - 32.0 * 16
    image[image < 0.1 * image.max()] = 0
    found = [
        image.sum(axis) @ (4 * np.arange(image.shape[1 - axis]) + 1.5) / image.sum()
        for axis in (0, 1)
    ]
    x, y = -(200 * 7.56e-6 + 0.1e-3), 100 * 7.56e-6 - 0.2e-3
    cos, sin = np.cos(np.radians(2)), np.sin(np.radians(2))
    expected = np.array([cos * x + sin * y, cos * y - sin * x]) / 5.5e-6 + [1019.5, 1023.5]
    assert found == pytest.approx(expected, abs=0.3)


def test_a_colour_sensor_gives_a_mosaic(tmp_path):
    bench = labctl.load_bench(write_bench(tmp_path, devices={"camera": {"bayer": "BG"}}))
    raw = lit_twin(bench, watts=1e-3).expose(0, 1, Roi(980, 984, 80, 80), 1) - 32.0
    assert raw[::2, ::2].mean() / raw[::2, 1::2].mean() == pytest.approx(0.15, abs=0.01)


def test_drawn_flaws_are_fixed_by_their_seed(bench):
    one, again, other = (draw_flaws(bench, seed).model_dump_json() for seed in (1, 1, 2))
    assert one == again != other
