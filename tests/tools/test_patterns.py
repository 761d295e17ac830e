import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from small_bench import AFNN

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.showing import pattern_frames
from labctl.measure.spot import histogram, measure_spot
from labctl.optics.geometry import affine
from labctl.optics.patterns import KEYS, as_pattern, parse_patterns

PANEL = {"pixels": (200, 160), "pitch": 10e-6}
PHASE, AMPLITUDE, DMD = "fourier", "diffuser", "input"


@pytest.fixture
def alignment():
    bench = labctl.load_bench(AFNN)
    for role, mode in ((PHASE, {}), (DMD, {}), (AMPLITUDE, {"mode": "amplitude"})):
        bench.devices[role] = bench.devices[role].model_copy(update=PANEL | mode)
    return Alignment(bench)


def frame(alignment, role, text):
    return pattern_frames(alignment, {role: text})[role]


def field(levels):
    return np.exp(2j * np.pi * levels / 256)


@pytest.mark.parametrize(("angle", "order"), [(0, (0, 25)), (90, (20, 0)), (180, (0, 175))])
def test_a_grating_sends_its_light_into_one_order(alignment, angle, order):
    far = np.abs(
        np.fft.fft2(field(frame(alignment, PHASE, f"grating,period=80um,angle={angle}deg")))
    )
    assert far[order] / (200 * 160) > 0.999


@pytest.mark.parametrize("charge", [-3, 1, 7])
def test_a_vortex_winds_by_its_charge_around_its_centre(alignment, charge):
    light = field(frame(alignment, PHASE, f"vortex,charge={charge},x=500um"))
    turn = np.linspace(0, 2 * np.pi, 200)

    def winding(column):
        ring = light[(80 + 20 * np.sin(turn)).astype(int), (column + 20 * np.cos(turn)).astype(int)]
        return np.angle(ring[1:] / ring[:-1]).sum() / (2 * np.pi)

    assert winding(150) == pytest.approx(charge, abs=0.1)
    assert winding(100) == pytest.approx(0, abs=0.1)


def test_a_lens_brings_every_path_to_its_focus_in_step(alignment):
    y, x = (np.mgrid[:160, :200] - np.array([79.5, 99.5])[:, None, None]) * 10e-6
    to_focus = np.exp(2j * np.pi / 532e-9 * np.sqrt(x**2 + y**2 + 0.1**2))
    assert (
        abs((field(frame(alignment, PHASE, "lens,focal_length=100mm")) * to_focus).mean()) > 0.999
    )


@pytest.mark.parametrize(
    ("text", "lit"),
    [
        ("slit", 20 * 160),
        ("slit,angle=90deg", 20 * 200),
        ("slit,invert=true", 180 * 160),
        ("double-slit", 2 * 10 * 160),
        ("cross", 20 * 160 + 20 * 200 - 400),
        ("spot", np.pi * 50**2),
        ("checker,width=200um", 16000),
        ("grating,period=20um", 16000),
        ("all-on", 32000),
        ("all-off", 0),
    ],
)
def test_shapes_cover_their_area_on_every_kind_of_panel(alignment, text, lit):
    mirrors = frame(alignment, DMD, text)
    assert mirrors.sum() == pytest.approx(lit, rel=0.002)
    if "grating" not in text:
        passed = np.abs(1 + field(frame(alignment, AMPLITUDE, text))) / 2
        np.testing.assert_allclose(passed, mirrors, atol=0.01)
    if "grating" not in text and "all" not in text:
        np.testing.assert_array_equal(frame(alignment, PHASE, text), 128 * mirrors)


def test_calibrations_move_a_pattern_and_set_its_levels(alignment):
    alignment.facts[f"placement/{PHASE}"] = affine(-1e5, 1e5, 120, 60)
    alignment.facts[f"phases/{PHASE}"] = 2 * np.pi * np.arange(256) / 200
    levels = frame(alignment, PHASE, "spot,size=205um,x=300um,y=100um")
    assert np.argwhere(levels).mean(0) == pytest.approx((70, 90))
    assert levels.max() == 100
    assert (frame(alignment, PHASE, "grey,level=77") == 77).all()


def test_an_image_is_sent_pixel_for_pixel_or_refused(alignment, tmp_path):
    image = np.arange(24, dtype=np.uint8).reshape(4, 6)
    Image.fromarray(image).save(tmp_path / "a.png")
    pattern = {"kind": "image", "file": tmp_path / "a.png", "x": "100 um"}
    np.testing.assert_array_equal(frame(alignment, PHASE, pattern)[78:82, 107:113], image)
    with pytest.raises(labctl.InputError, match="do not fit"):
        frame(alignment, PHASE, pattern | {"x": "-1 mm"})
    with pytest.raises(labctl.InputError, match="black and white"):
        frame(alignment, DMD, pattern)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grating", "write ROLE=PATTERN"),
        ("fourier=gratin", "'grating'"),
        ("fourier=grating,perod=8um", "Did you mean 'period'"),
        ("fourier=grating,period=80", "has no unit"),
        ("fourier=grating,charge=2", "has no `charge`"),
        ("fourier=grating,period", "KEY=VALUE"),
        ("fourier=grating,period=15um", "too fine"),
        ("fourier=lens,focal_length=10mm", "below 532 µm"),
        ("fourier=spot,x=1m", "covers none"),
        ("fourier=double-slit,width=1mm", "overlap"),
        ("fourier=all-off", "phase SLM"),
        ("input=grey", "is a DMD"),
        ("camera=spot", "is a camera"),
        ("furier=spot", "Did you mean 'fourier'"),
    ],
)
def test_bad_patterns_are_refused(alignment, text, message):
    with pytest.raises(labctl.InputError, match=message):
        pattern_frames(alignment, parse_patterns([text]))


@pytest.mark.parametrize("kind", [kind for kind in KEYS if kind != "image"])
def test_a_pattern_reads_back_from_its_dump(kind):
    pattern = as_pattern(kind)
    assert as_pattern(pattern.model_dump(mode="json")) == pattern


@given(st.floats(40, 80), st.floats(30, 60), st.floats(4, 12), st.floats(4, 12))
def test_figures_of_a_gaussian_spot(column, row, across, down):
    y, x = np.mgrid[:90, :120]
    light = 3000 * np.exp(-2 * ((x - column) / across) ** 2 - 2 * ((y - row) / down) ** 2)
    pixels = np.rint(np.random.default_rng(0).normal(light + 100, 3)).astype(np.uint16)
    spot = measure_spot(pixels, 4095)
    assert spot.centroid == pytest.approx((column, row), abs=0.05)
    assert spot.widths == pytest.approx((2 * across, 2 * down), rel=0.04)
    assert (spot.peak, spot.sum, spot.saturated) == (pixels.max(), pixels.sum(), 0)


def test_noise_is_no_spot_and_saturation_is_counted():
    pixels = np.random.default_rng(0).poisson(40, (500, 400)).astype(np.uint16)
    assert measure_spot(pixels, 4095).centroid is None
    pixels[:10, :20] = 4095
    assert measure_spot(pixels, 4095).saturated == pytest.approx(0.001)
    np.testing.assert_array_equal(histogram(pixels, 4095), np.histogram(pixels, 64, (0, 4096))[0])
