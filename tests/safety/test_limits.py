import math

import numpy as np
import pytest
from beam_benches import request_for
from hypothesis import given, settings
from hypothesis import strategies as st

from labctl.devices import Pattern
from labctl.errors import LimitError
from labctl.safety.limits import check_power, power_limit, power_range

WAVELENGTH, RADIUS, FOCAL, PITCH, SIDE, ALLOWED = 532e-9, 4e-3, 0.15, 7.56e-6, 128, 2e4
LASER = {"driver": "manual-laser", "power": "0.05 W"}
PANEL = {"pixels": [1920, 1080], "pitch": f"{PITCH} m"}
LENS, DMD, SLM = {"lens": {"focal_length": f"{FOCAL} m"}}, {"device": "dmd"}, {"device": "slm"}


def bench_with(*path):
    devices = {
        "laser": LASER,
        "dmd": {"driver": "dlpc900", "efficiency": 0.6, **PANEL},
        "slm": {"driver": "holoeye", "efficiency": 0.5, **PANEL},
    }
    return request_for(devices, path, 1e30, {"slm": f"{ALLOWED} W/m^2"}).bench


def test_the_range_is_what_plate_laser_and_limit_allow():
    bench = request_for({"laser": LASER, "plate": {"driver": "manual-plate"}}).bench
    assert power_range(bench) == pytest.approx((5e-5, 0.02))
    check_power(bench, 5e-5)
    check_power(bench, 0.02)
    for watts, cause in [(0.03, "limit"), (1e-5, "less than"), (0, "zero"), (math.nan, "zero")]:
        with pytest.raises(LimitError, match=cause):
            check_power(bench, watts)
    with pytest.raises(LimitError, match="more than the laser's 50 mW"):
        check_power(request_for({"laser": LASER}, limit=1).bench, 0.06)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(0, 900), st.integers(0, 1700))
def test_the_fourier_bound_is_reached_by_flat_phase_and_passed_by_none(seed, top, left):
    rng = np.random.default_rng(seed)
    pattern = Pattern(rng.random((60, 40)) < 0.3, top, left)
    watts = power_limit(bench_with(DMD, LENS, SLM), "main", {"dmd": pattern})
    x, y = ((np.arange(SIDE) + first) * PITCH for first in (left - 959.5, top - 539.5))
    beam = 2 * watts / (math.pi * RADIUS**2) * np.exp(-2 * (x**2 + y[:, None] ** 2) / RADIUS**2)
    field = np.sqrt(0.6 * beam) * Pattern(pattern.mirrors).full((SIDE, SIDE))

    def peak(field):
        # Scaled by conservation of power, and not by the formula under test.
        focus = np.abs(np.fft.fft2(field)) ** 2
        cell = WAVELENGTH * FOCAL / (SIDE * PITCH)
        return focus.max() / focus.sum() * (np.abs(field) ** 2).sum() * PITCH**2 / cell**2

    assert peak(field) == pytest.approx(ALLOWED)
    assert peak(field * np.exp(1j * rng.normal(size=field.shape))) < ALLOWED


@pytest.mark.parametrize(
    ("path", "share", "radius"),
    [
        ([LENS, SLM], 1, WAVELENGTH * FOCAL / (math.pi * RADIUS)),
        ([DMD, LENS, SLM], 0.6, WAVELENGTH * FOCAL / (math.pi * RADIUS)),
        ([DMD, {"relay": {"magnification": -0.5}}, SLM], 0.6, RADIUS / 2),
        ([{"filter": {"density": 1}}, {"distance": "0.1 m"}, SLM], 0.1, RADIUS),
        ([LENS, LENS, SLM], 1, RADIUS),
    ],
)
def test_a_whole_beam_peaks_as_a_gaussian_does(path, share, radius):
    expected = ALLOWED * math.pi * radius**2 / 2 / share
    assert power_limit(bench_with(*path), "main", {}) == pytest.approx(expected, rel=1e-4)


def test_a_dark_dmd_leaves_only_the_power_limit():
    bench = bench_with(DMD, LENS, SLM)
    for dark in (None, Pattern(np.zeros((4, 4), bool))):
        assert power_limit(bench, "main", {"dmd": dark}) == 1e30
