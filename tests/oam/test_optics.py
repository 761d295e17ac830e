"""Modes and propagation against closed forms and torchoptics."""

import math

import numpy as np
import pytest
import torch
import torchoptics
from scipy.special import erf, fresnel, gammaincc, jv

from labctl.optics.modes import (
    azimuth,
    diffraction_loss,
    laguerre_gauss,
    oam_spectrum,
    spectrum_distance,
)
from labctl.optics.propagation import centres, gap_matrix, pixel_matrix

WAVELENGTH, WAIST, PITCH = 632.8e-9, 0.4e-3, 25e-6
RAYLEIGH = math.pi * WAIST**2 / WAVELENGTH
X = centres(128, PITCH)


def mode(order, radial=0, x=X, distance=0.0):
    return laguerre_gauss(order, radial, x, x, WAIST, distance / RAYLEIGH)


def carried(field, before, after, distance):
    matrix = gap_matrix(after, before, WAVELENGTH, (1, distance, 0, 1))
    return matrix @ field @ matrix.T


def error(field, expected):
    return np.linalg.norm(field - expected) / np.linalg.norm(expected)


def test_modes_are_orthonormal():
    modes = np.array([mode(order, p).ravel() for order in (-3, 0, 1, 3) for p in (0, 1, 2)])
    np.testing.assert_allclose(modes.conj() @ modes.T * PITCH**2, np.eye(12), atol=1e-4)


@pytest.mark.parametrize(("order", "radial", "distance"), [(0, 0, 0), (3, 1, 0), (-5, 2, 0.3)])
def test_modes_are_those_of_torchoptics(order, radial, distance):
    theirs = torchoptics.profiles.laguerre_gaussian(
        128, radial, order, WAIST, WAVELENGTH, distance, PITCH
    )
    # Its first axis is x, and it keeps the phase of the plane wave.
    theirs = theirs.numpy().T * np.exp(-2j * np.pi * distance / WAVELENGTH)
    assert error(mode(order, radial, distance=distance), theirs) < 1e-3


def test_a_spectrum_adds_up_the_radial_modes_of_each_order():
    field = 0.6 * mode(3) + 0.5j * mode(3, 2) - math.sqrt(0.39) * mode(-9)
    np.testing.assert_allclose(oam_spectrum(field, [-9, -3, 3, 9]), [0.39, 0, 0.61, 0], atol=2e-3)
    assert oam_spectrum(field[:, ::-1], [9]) == pytest.approx(0.39, abs=2e-3)


def test_a_phase_that_swings_with_the_azimuth_spreads_as_bessel_functions():
    orders = np.arange(-2, 9)
    field = mode(3) * np.exp(1.5j * np.sin(azimuth(X, X)))
    np.testing.assert_allclose(oam_spectrum(field, orders), jv(orders - 3, 1.5) ** 2, atol=1e-3)


def test_the_distance_between_spectra_ignores_brightness():
    spectra = np.array([[5.0, 0, 0], [0, 2, 0], [3, 3, 0]])
    expected = [0, math.sqrt(2), math.sqrt(0.5)]
    np.testing.assert_allclose(spectrum_distance(spectra, np.array([1.0, 0, 0])), expected)


@pytest.mark.parametrize("half", [0.5, 1, 1.5, 20])
def test_diffraction_loss_of_the_two_lowest_modes(half):
    """Along one axis they are Hermite-Gauss modes 0 and 1, whose integrals are known."""
    u = math.sqrt(2) * half
    first = erf(u) - 2 * u / math.sqrt(math.pi) * math.exp(-u * u)
    losses = [diffraction_loss(order, 0, WAIST, 2 * half * WAIST) for order in (0, 1)]
    assert losses == pytest.approx([1 - erf(u) ** 2, 1 - erf(u) * first], abs=1e-5)


def test_higher_modes_lose_more_and_between_what_two_circles_would_take():
    losses = {key: diffraction_loss(*key, WAIST, 3 * WAIST) for key in [(2, 0), (2, 1), (9, 0)]}
    assert losses[2, 0] < losses[2, 1] < losses[9, 0]
    for order in (2, 9):
        assert gammaincc(order + 1, 9) < losses[order, 0] < gammaincc(order + 1, 4.5)


@pytest.mark.parametrize(
    ("distance", "before", "after"),
    [
        (0.05, centres(400, 8e-6), centres(256, 12.5e-6)),
        (0.15, centres(256, 12.5e-6), centres(400, 8e-6)),
        (0.8, X, centres(100, 50e-6)),
        (3.0, centres(256, 12.5e-6), centres(400, 8 * 3.74e-6)),
    ],
)
def test_a_mode_arrives_as_the_analytic_beam_on_a_panel_of_another_pitch(distance, before, after):
    field = carried(mode(5, 1, before), before, after, distance)
    assert error(field, mode(5, 1, after, distance)) < 2e-3


@pytest.mark.parametrize(("distance", "method"), [(0.05, "ASM"), (0.15, "ASM"), (3.0, "DIM")])
def test_propagation_agrees_with_the_non_paraxial_methods_of_torchoptics(distance, method):
    field = (mode(2, 1) + mode(-5)) * np.exp(2j * np.sin(np.add.outer(4e3 * X, 7e3 * X)))
    theirs = torchoptics.Field(torch.tensor(field), WAVELENGTH, spacing=PITCH).propagate_to_z(
        distance, propagation_method=method, asm_pad=96
    )
    expected = theirs.data.numpy() * np.exp(-2j * np.pi * distance / WAVELENGTH)
    assert error(carried(field, X, X, distance), expected) < 5e-3


@pytest.mark.parametrize("distance", [0.05, 0.15, 3.0])
def test_a_lit_layer_diffracts_as_a_slit(distance):
    before, after = centres(512, 3.2e-3 / 512), centres(200, 25e-6)
    field = gap_matrix(after, before, WAVELENGTH, (1, distance, 0, 1)).sum(1)
    scale = math.sqrt(2 / (WAVELENGTH * distance))
    (s0, c0), (s1, c1) = (fresnel(scale * (edge - after)) for edge in (-1.6e-3, 1.6e-3))
    assert error(field, (c1 - c0 + 1j * (s1 - s0)) / np.sqrt(2j)) < 0.02


def test_light_that_leaves_a_layer_does_not_wrap_round():
    """The tilt carries the beam one whole width aside, where a periodic grid would find it."""
    tilt = np.exp(2j * np.pi * X * 3.2e-3 / (WAVELENGTH * 0.4))
    assert np.sum(np.abs(carried(mode(0) * tilt, X, X, 0.4)) ** 2) * PITCH**2 < 1e-6


def test_a_lens_turns_a_mode_into_the_same_mode_with_the_conjugate_waist():
    focal, after = 0.75, centres(90, 33e-6)
    lens = gap_matrix(after, X, WAVELENGTH, (0, focal, -1 / focal, 0))
    expected = laguerre_gauss(3, 1, after, after, WAVELENGTH * focal / (math.pi * WAIST))
    assert error(lens @ mode(3, 1) @ lens.T, (-1j) ** 6 * expected) < 1e-3


def test_square_pixels_dim_a_grating_by_their_envelope():
    pixels, samples = centres(200, 50e-6), centres(150, 20e-6)
    frequency = 0.2 / 50e-6
    field = pixel_matrix(samples, pixels) @ np.exp(2j * np.pi * frequency * pixels)
    found = np.mean(field * np.exp(-2j * np.pi * frequency * samples))
    assert found == pytest.approx(np.sinc(0.2), abs=2e-3)
