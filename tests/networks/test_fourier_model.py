"""The operator against transforms of each image, random maps, closed forms and torchoptics."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torchoptics
from fourier_plain import plain_powers

from labctl.bench.light_path import Iris
from labctl.networks.fourier import FourierNetwork, FourierOptics
from labctl.networks.fourier_geometry import Correction, FourierGeometry
from labctl.networks.masks import MaskInfo
from labctl.optics.coherence import incoherence_of
from labctl.optics.propagation import centres

SIZE, PITCH, WAVELENGTH, FOCAL = 64, 80e-6, 532e-9, 0.15
IDEAL = FourierGeometry(
    WAVELENGTH, (FOCAL, FOCAL), (FOCAL, FOCAL), 8e-6, 30e-6, (SIZE, SIZE), (1, 1), envelope=False
)
REAL = replace(
    IDEAL,
    panel=(100, 80),
    irises=(Iris(diameter="2.6 mm"),),
    zero_order=0.04,
    beam_radius=1e-3,
    envelope=True,
)
SPOTS = [(-0.72, 0.0), (0.72, 0.32), (0.08, -0.64), (0.0, 0.0)]


def network(geometry, phase=None, *, spots=SPOTS, width=0.32, correction=None, info=(), **settings):
    fields = {
        "wavelength": "532 nm",
        "pitch": {"fourier": "30 um"},
        "input": {"shape": (6, 8), "pitch": "80 um", "encoding": "grey"},
        "regions": [
            {"label": str(n), "x": f"{x} mm", "y": f"{y} mm", "width": f"{width} mm"}
            for n, (x, y) in enumerate(spots)
        ],
    }
    if phase is None:
        phase = np.random.default_rng(1).uniform(0, 2 * np.pi, (SIZE, SIZE))
    info = MaskInfo.model_validate(fields | dict(info))
    optics = FourierOptics(geometry, info, phase.shape, correction)
    return FourierNetwork(optics, phase, **settings).eval().requires_grad_(False)


def images(count=3):
    return torch.rand(count, 6, 8, generator=torch.Generator().manual_seed(2))


def measured(k):
    random = np.random.default_rng(3)
    return Correction(
        illumination=1 + 0.4 * random.normal(size=(6 * k, 8 * k, 2)) @ [1, 1j],
        input_pitch=(74e-6, 83e-6),
    )


@pytest.mark.parametrize(
    ("geometry", "correction", "tolerance"),
    [
        (IDEAL, None, 1e-4),
        (replace(REAL, envelope=False), None, 1e-4),
        (replace(IDEAL, first_focal=(-0.15, 0.15), second_focal=(0.2, 0.2)), None, 1e-4),
        (IDEAL, measured(1), 1e-4),
        (IDEAL, measured(3), 1e-4),
        (REAL, None, 0.02),
    ],
)
def test_operator_agrees_with_a_transform_of_each_image(geometry, correction, tolerance):
    model = network(geometry, correction=correction)
    np.testing.assert_allclose(model(images()), plain_powers(model, images()), rtol=tolerance)


def test_gradients_agree_with_the_plain_path():
    model = network(IDEAL, correction=measured(2)).requires_grad_(True)
    fast, plain = (
        torch.autograd.grad(powers.log().sum(), model.phase)[0]
        for powers in (model(images()), plain_powers(model, images()))
    )
    assert (fast - plain).norm() < 1e-3 * plain.norm()


@pytest.mark.parametrize("depth", [0.44, 1.0])
@pytest.mark.parametrize(("count", "tolerance"), [(100, 0.06), (1500, 0.015)])
def test_closed_form_is_the_average_over_random_maps(depth, count, tolerance):
    model = network(IDEAL, incoherence=(incoherence_of(depth),) * 2, cell=PITCH / 2)
    maps = np.random.default_rng(4).uniform(1 - depth, 1 + depth, (count, 12, 16)) * np.pi
    average = plain_powers(model, images(2), torch.tensor(maps, dtype=torch.float32))
    np.testing.assert_allclose(model(images(2)), average, rtol=tolerance)
    assert not np.allclose(network(IDEAL)(images(2)), average, rtol=0.1)


def test_coherent_light_agrees_with_torchoptics():
    """Fresnel propagation through two thin lenses, on one grid at the mask's pitch."""
    count, step, focal, size = 384, 20e-6, 0.15, 96
    geometry = replace(IDEAL, mask_pitch=step, panel=(size, size))
    x = centres(size, step) / 1e-3
    phase = 2.5 * np.sin(np.add.outer(9 * x, 14 * x)) + 2 * np.cos(np.add.outer(-11 * x, 5 * x + 1))
    spots = [(-0.32, 0.0), (0.32, 0.16), (0.08, -0.32), (0.0, 0.0)]
    image = images(1)

    def centred(array):
        return torch.tensor(np.pad(array, [((count - side) // 2,) * 2 for side in array.shape]))

    def through_lens(data):
        lens = torchoptics.profiles.lens_phase(count, focal, WAVELENGTH, step)
        for factor in (1, torch.exp(1j * lens)):
            field = torchoptics.Field(data * factor, WAVELENGTH, spacing=step)
            data = field.propagate_to_z(focal, propagation_method="ASM_FRESNEL", asm_pad=0).data
        return data

    shown = centred(np.kron(image[0].numpy(), np.ones((4, 4))))
    # torchoptics takes samples for points. This factor makes them squares that fill the pixels.
    squares = np.sinc(centres(size, step) * step / (WAVELENGTH * focal))
    mask = centred(np.exp(1j * phase) * np.outer(squares, squares))
    output = through_lens(through_lens(shown) * mask).abs().numpy() ** 2
    grid = centres(count, step) / 1e-3
    expected = [
        output[np.ix_(abs(grid - y) < 0.16, abs(grid - x) < 0.16)].sum() / shown.square().sum()
        for x, y in spots
    ]
    np.testing.assert_allclose(network(geometry, phase, spots=spots)(image)[0], expected, rtol=0.01)


def corner_pixel():
    image = torch.zeros(1, 6, 8)
    image[0, 0, 0] = 1  # At x = -0.28 mm, y = -0.2 mm.
    return image


@pytest.mark.parametrize(("sign", "brightest"), [(1, 0), (-1, 1)])
def test_a_blank_mask_turns_the_image_round_and_a_mirror_reverses_it(sign, brightest):
    geometry = replace(IDEAL, second_focal=(sign * FOCAL, FOCAL))
    spots = [(0.28, 0.2), (-0.28, 0.2), (0.28, -0.2), (-0.28, -0.2)]
    powers = network(geometry, np.zeros((SIZE, SIZE)), spots=spots)(corner_pixel())[0]
    # The main lobe of a square pixel's spectrum holds 90.3 % of the light along each axis.
    assert powers[brightest] == pytest.approx(0.903**2, abs=0.01)
    assert powers.sum() - powers[brightest] < 1e-3


def test_a_carrier_moves_the_regions_and_the_envelope_dims_them():
    def power(geometry, shift):
        info = {"carrier": (f"{shift} mm", "0 mm")}
        blank = np.zeros((SIZE, SIZE))
        return network(geometry, blank, spots=[(0.28, 0.2)], info=info)(corner_pixel()).item()

    dimming = np.sinc(0.8e-3 * IDEAL.mask_pitch / (WAVELENGTH * FOCAL)) ** 2
    assert power(IDEAL, 0.8) == pytest.approx(power(IDEAL, 0), rel=1e-3)
    assert power(replace(IDEAL, envelope=True), 0.8) / power(IDEAL, 0) == pytest.approx(
        dimming, rel=0.01
    )


def test_unmodulated_light_stays_on_the_axis():
    def powers(share):
        model = network(
            replace(IDEAL, zero_order=share),
            np.zeros((SIZE, SIZE)),
            spots=[(0.28, 0.2), (-0.52, 0.2)],
            info={"carrier": ("0.8 mm", "0 mm")},
        )
        return model(corner_pixel())[0]

    np.testing.assert_allclose(powers(0.2) / powers(0)[0], [0.8, 0.2], rtol=0.02)


def test_light_that_misses_the_mask_meets_only_the_carrier():
    geometry = replace(REAL, panel=(SIZE, SIZE), irises=())
    small = np.random.default_rng(5).uniform(0, 6, (24, 24))
    settings = {"incoherence": (0.5, 0.5), "cell": 40e-6, "info": {"carrier": ("0.2 mm", "0.1 mm")}}
    np.testing.assert_allclose(
        network(geometry, small, **settings)(images()),
        network(geometry, np.pad(small, 20), **settings)(images()),
        rtol=1e-4,
    )


def test_the_sparse_grids_of_training_average_to_the_full_one():
    model = network(IDEAL)
    full = model(images())
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        draws = torch.stack([model.train()(images()) for _ in range(40)]).unique(dim=0)
    assert len(draws) == 4
    np.testing.assert_allclose(draws.mean(0), full, rtol=5e-3)  # Training may use 16 bits.


def test_a_blank_image_gives_no_light():
    assert not network(REAL, incoherence=(0.5, 0.5), cell=40e-6)(torch.zeros(1, 6, 8)).any()
