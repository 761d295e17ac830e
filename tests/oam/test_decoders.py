"""Each decoder with pure modes through a plain FFT, and with trained masks on the twin."""

import numpy as np
import pytest
from small_oam import OAM, RECIPE, SAMPLE, run_steps, write_oam_bench

import labctl
from labctl.datasets import load_dataset
from labctl.networks import oam_decoders, training
from labctl.networks.oam_geometry import read_receiver
from labctl.optics.modes import laguerre_gauss
from labctl.optics.oam_plates import Term, plate_phase, term_powers, uniformity

ORDERS = [-3, -1, 2, 4]
LABELLED = [(str(order), order) for order in ORDERS]
PICTURES = [["#.", "##"], ["#", "#"], ["##"], [".#", "#."]]


def focused(field, pitch, gap, wavelength, size=1024):
    """Behind a mirror in x and a lens: the field, and the positions of its samples."""
    assert gap.flips == (-1, 1)
    x = np.fft.fftshift(np.fft.fftfreq(size, pitch)) * wavelength * gap.rays[1]
    wide = np.zeros((size, size), np.complex64)
    wide[: len(field), : len(field)] = field[:, ::-1]
    return np.fft.fftshift(np.fft.fft2(wide)), x


def readings(receiver, design, order):
    """The intensity in the middle of each region, for a pure mode on the decoder."""
    panel, (decoder, regions) = receiver.panels[0], design
    x = panel.plate_grid
    light = laguerre_gauss(order, 0, x, x, 0.4e-3) * panel.opening(x)
    frames = [
        focused(light * np.exp(1j * plate["decoder"]), x[1] - x[0], receiver.camera, 632.8e-9)
        for plate in oam_decoders.plates(receiver, design)
    ]
    found = []
    for channel, region in zip(decoder.channels, regions, strict=True):
        field, u = frames[channel.plate]
        found.append(abs(field[abs(u - region.y).argmin(), abs(u - region.x).argmin()]) ** 2)
    return np.array(found)


@pytest.mark.parametrize("kind", ["spiral", "fork", "hologram"])
def test_a_pure_mode_lights_the_spots_of_its_own_order(tmp_path, kind):
    receiver = read_receiver(labctl.load_bench(write_oam_bench(tmp_path)), "decoder")
    design = {
        "spiral": lambda: oam_decoders.spiral_plates(receiver, LABELLED, 0),
        "fork": lambda: oam_decoders.fork_grating(receiver, LABELLED, 0),
        "hologram": lambda: oam_decoders.hologram(receiver, LABELLED, 0, PICTURES),
    }[kind]()
    read = np.array([channel.order for channel in design[0].channels])
    for order in (-3, 2):
        found = readings(receiver, design, order)
        assert found[read == order].min() > 10 * found[read != order].max()


def test_the_sorter_moves_a_stripe_by_one_spot_for_each_order(tmp_path):
    receiver = read_receiver(labctl.load_bench(write_oam_bench(tmp_path, sorter=True)), "decoder")
    design = oam_decoders.mode_sorter(receiver, LABELLED, 0)
    (plate,), (first, second) = oam_decoders.plates(receiver, design), receiver.panels
    x = first.plate_grid
    # A lens by its sum, since the corrector's pixels are not those of a transform.
    lens = np.exp(-2j * np.pi * np.outer(second.plate_grid, x) / (632.8e-9 * 0.1))
    for order, region in zip(ORDERS, design[1], strict=True):
        light = laguerre_gauss(order, 0, x, x, 0.4e-3) * np.exp(1j * plate["decoder"])
        light = lens @ light[:, ::-1] @ lens.T * np.exp(1j * plate["corrector"])
        field, u = focused(light * second.opening(x), x[1] - x[0], receiver.camera, 632.8e-9)
        stripes = (abs(field) ** 2).sum(1)
        assert u[stripes.argmax()] == pytest.approx(region.y, abs=0.3 * receiver.spot)
        assert abs(region.y) == pytest.approx(abs(order) * 632.8e-9 * 0.25 / 1.8e-3)
        assert stripes[abs(u - region.y) < receiver.spot].sum() > 0.7 * stripes.sum()


def test_the_fork_grating_lights_six_rings_evenly():
    """A plane wave makes a ring round each spot. The transform of each untwisted one is a peak."""
    receiver = read_receiver(labctl.load_bench(OAM), "decoder")
    orders = [-9, -6, -3, 3, 6, 9]
    design = oam_decoders.fork_grating(receiver, [(str(o), o) for o in orders], 0)
    panel = receiver.panels[0]
    x, (plate,) = panel.plate_grid, oam_decoders.plates(receiver, design)
    across, down = np.meshgrid(x, x)
    inside = np.hypot(across, down) < 3.5e-3
    shares = []
    for order, region in zip(orders, design[1], strict=True):
        tilt = 2 * np.pi * (down * region.y - across * region.x) / (632.8e-9 * 0.75)
        phase = plate["decoder"] + order * np.arctan2(down, across) - tilt
        shares.append(abs(np.exp(1j * phase[inside]).mean()) ** 2)
    assert 1 - np.ptp(shares) / (max(shares) + min(shares)) > 0.99
    assert sum(shares) > 0.75
    np.testing.assert_allclose(oam_decoders.channel_shares(receiver, design), shares, rtol=0.01)


def test_two_equal_gratings_make_a_binary_one():
    """Whose first orders each take 4/π² of the light."""
    x = np.linspace(-1, 1, 301)
    terms = [Term(1, (7.3, 0.0)), Term(-1, (-7.3, 0.0))]
    shares = term_powers(plate_phase(terms, x, x), terms, x, np.ones((301, 301)))
    assert shares == pytest.approx([4 / np.pi**2] * 2, rel=0.01)
    assert uniformity(np.array([1.0, 2, 3])) == 0.5


@pytest.mark.parametrize(
    ("optics", "decoder"),
    [
        ({"layers": 1, "mirrors": False}, {"decoder": "spiral", "radial": 2}),
        ({"layers": 3}, {"decoder": "fork", "kernel": "phase"}),
        ({}, {"decoder": "hologram", "pictures": PICTURES[:3]}),
        ({"sorter": True}, {"decoder": "sorter", "radial": 2}),
    ],
)
def test_the_twin_s_camera_reads_what_the_model_predicts(tmp_path, optics, decoder):
    file = write_oam_bench(tmp_path, **optics)
    masks = labctl.train(RECIPE | decoder, bench=file)
    labctl.save_masks(masks, tmp_path / "masks.npz")
    images = SAMPLE | {"count": 6}
    run = run_steps(
        file,
        {"upload_masks": {"file": "masks.npz"}},
        {"classify": {"dataset": images, "exposure": "20 ms"}},
    )
    assert run.results[0]["accuracy"] == 1
    expected = training.predict(labctl.load_bench(file), masks, load_dataset(images).images)
    seen, expected = (p / p.sum(1, keepdims=True) for p in (run.points.powers, expected))
    np.testing.assert_allclose(seen, expected, atol=0.05)
