import argparse
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydantic import ValidationError

from labctl.errors import InputError
from labctl.files.document import read_document
from labctl.networks.mask_import import MaskSource, read_masks

OWN = Path(__file__).parents[1] / "samples" / "masks-v1.npz"
LEVELS = np.random.default_rng(0).integers(0, 256, (4, 6), np.uint8)
PHASE = LEVELS * (2 * np.pi / 256)
FIELD = np.exp(1j * PHASE)
BASE = {"role": "slm", "order": "centred", "pitch": "16 um", "wavelength": "532 nm"}
RADIANS = {"unit": "radians"}
EIGHT_BIT = {"two_pi_level": 256}


def phase_of(path, **keys):
    return read_masks(MaskSource(file=path, **BASE | keys)).phases["slm"]


def from_array(folder, array, **keys):
    np.save(folder / "m.npy", array)
    return phase_of(folder / "m.npy", **keys)


def matlab_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        if array.dtype.kind == "c":
            array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
        file["mask"] = array.T
        file["wavelength"] = [[532e-9]]


def palette(path):
    image = Image.fromarray(255 - LEVELS).convert("P")
    image.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    image.save(path)


WRITERS = {
    "plain.npy": (lambda p: np.save(p, PHASE), RADIANS),
    "waves.npy": (lambda p: np.save(p, LEVELS[None, :, :, None] / 256), {"unit": "waves"}),
    "complex.npy": (lambda p: np.save(p, 3 * FIELD), {}),
    "one.npz": (lambda p: np.savez(p, PHASE, loss=np.ones(9)), RADIANS),
    "two.npz": (lambda p: np.savez(p, a=-PHASE, b=PHASE), RADIANS | {"key": "b"}),
    "v5.mat": (lambda p: scipy.io.savemat(p, {"m": PHASE, "by": "me", "f": 0.2}), RADIANS),
    "v7.mat": (lambda p: scipy.io.savemat(p, {"m": FIELD}, do_compression=True), {}),
    "v73.mat": (lambda p: matlab_73(p, PHASE), RADIANS),
    "complex73.mat": (lambda p: matlab_73(p, FIELD), {}),
    "tensor.pt": (lambda p: torch.save(torch.nn.Parameter(torch.tensor(PHASE)), p), RADIANS),
    "checkpoint.pth": (
        lambda p: torch.save({"net": [torch.eye(2), {"w": torch.tensor(PHASE)}], "epoch": 3}, p),
        RADIANS | {"key": "net.1.w"},
    ),
    "grey.PNG": (lambda p: Image.fromarray(LEVELS).save(p), EIGHT_BIT),
    "deep.png": (lambda p: Image.fromarray(LEVELS * np.uint16(4)).save(p), {"two_pi_level": 1024}),
    "rgb.bmp": (lambda p: Image.fromarray(LEVELS).convert("RGB").save(p), EIGHT_BIT),
    "palette.bmp": (palette, EIGHT_BIT),
    "lzw.tif": (lambda p: Image.fromarray(LEVELS).save(p, compression="tiff_lzw"), EIGHT_BIT),
    "single.tif": (lambda p: tifffile.imwrite(p, PHASE.astype("f4")), RADIANS),
    "double.tiff": (lambda p: tifffile.imwrite(p, PHASE), RADIANS),
    "levels.csv": (lambda p: np.savetxt(p, LEVELS, "%d", ";"), EIGHT_BIT),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_phase(tmp_path, name):
    write, keys = WRITERS[name]
    write(tmp_path / name)
    phase = phase_of(tmp_path / name, **keys)
    assert phase.dtype == np.float32
    np.testing.assert_allclose(np.exp(1j * phase), FIELD, atol=1e-5)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_named(tmp_path, name):
    write, keys = WRITERS[name]
    path = tmp_path / name
    write(path)
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(InputError, match=name):
        phase_of(path, **keys)


@settings(max_examples=25)
@given(st.integers(2, 9), st.integers(2, 9), st.sampled_from(["fft", "shifted", "stated"]))
def test_each_frequency_lands_at_its_distance_from_the_middle(tmp_path, rows, columns, how):
    def transfer(fy, fx):
        return np.exp(2j * np.pi * (fy[:, None] + 2 * fx))

    field = transfer(np.fft.fftfreq(rows), np.fft.fftfreq(columns))
    keys = {
        "fft": {"order": "fft"},
        "shifted": {"focal_length": "200 mm"},
        "stated": {"axis": "fftshift"},
    }[how]
    phase = from_array(tmp_path, field if how == "fft" else np.fft.fftshift(field), **keys)
    y, x = (np.arange(side) - (side - 1) / 2 for side in phase.shape)
    np.testing.assert_allclose(np.exp(1j * phase), transfer(y / rows, x / columns), atol=1e-5)


def test_a_symmetric_fourier_mask_is_left_alone(tmp_path):
    phase = from_array(tmp_path, PHASE, unit="radians", focal_length="0.2 m", axis="middle")
    np.testing.assert_allclose(phase, PHASE, atol=1e-6)


@pytest.mark.parametrize(
    ("array", "keys", "message"),
    [
        (PHASE, {"order": None, "pitch": None}, "Add `unit`.*`order`.*`pitch`"),
        (LEVELS, {"unit": "levels"}, "Add `two_pi_level`"),
        (LEVELS, RADIANS, "do not look like radians"),
        (PHASE * 40, RADIANS, "do not look like radians"),
        (LEVELS / 256, RADIANS, "do not look like radians"),
        (PHASE, {"unit": "waves"}, "do not look like waves"),
        (PHASE, EIGHT_BIT, "do not look like levels"),
        (LEVELS, {"two_pi_level": 128}, "do not look like levels"),
        (LEVELS, {"two_pi_level": 65535}, "do not look like levels"),
        (FIELD * PHASE, {}, "`phase_only: true`"),
        (np.where(LEVELS > 100, np.nan, PHASE), RADIANS, "NaN"),
        (np.stack([PHASE] * 3), RADIANS, "3 × 4 × 6, not rows × columns"),
        (np.array([["a"]]), RADIANS, "not numbers"),
        (np.array({"phase": PHASE}), RADIANS, "pickled"),
        (PHASE, RADIANS | {"key": "a"}, "Remove `key`"),
    ],
)
def test_refusals(tmp_path, array, keys, message):
    with pytest.raises(InputError, match=message):
        from_array(tmp_path, array, **keys)


def test_unusual_values_pass_when_the_operator_says_so(tmp_path):
    assert from_array(tmp_path, PHASE * 40, any_range=True, **RADIANS) == pytest.approx(PHASE * 40)
    phase = from_array(tmp_path, FIELD * (1 + PHASE), phase_only=True)
    np.testing.assert_allclose(np.exp(1j * phase), FIELD, atol=1e-5)


def test_files_that_cannot_be_one_mask(tmp_path):
    np.savez(tmp_path / "two.npz", a=PHASE, b=PHASE)
    torch.save(argparse.Namespace(phase=1), tmp_path / "object.pt")
    torch.save(torch.zeros(1).expand(10**5, 10**5), tmp_path / "huge.pt")
    Image.new("RGB", (4, 4), "red").save(tmp_path / "plot.png")
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([LEVELS] * 2))
    for name, message in {
        "two.npz": r"\(a, b\). Add `key`",
        "object.pt": "never loads",
        "huge.pt": "over the limit",
        "plot.png": "has colour",
        "stack.tif": "several pictures",
        "m.xlsx": "reads masks from",
        "absent.npz": "no such file",
    }.items():
        with pytest.raises(InputError, match=message):
            phase_of(tmp_path / name, **RADIANS)
    with pytest.raises(InputError, match="'file' is missing"):
        read_masks(MaskSource())


def test_planes_and_a_region_table_from_a_protocol(tmp_path):
    np.savez(tmp_path / "net.npz", first=PHASE, second=-PHASE)
    np.save(tmp_path / "last.npy", PHASE.T)
    (tmp_path / "r.csv").write_text("class;x [mm];y [mm];size\n010;-0,5;1;80 µm\n", "utf-8")
    (tmp_path / "p.yaml").write_text(
        "file: net.npz\nunit: radians\norder: centred\npitch: 8 um\nwavelength: 532 nm\n"
        "regions: r.csv\ncarrier: [1 mm, 0 mm]\ninput: {pitch: 0.2 mm}\n"
        "planes: {b: {key: second}, a: {file: last.npy, pitch: 9.2 um}}\n",
        "utf-8",
    )
    document = read_document(tmp_path / "p.yaml")
    source = document.validate(MaskSource, document.data)
    masks = read_masks(source)
    assert masks.info.pitch == {"b": 8e-6, "a": 9.2e-6}
    assert masks.phases["b"] == pytest.approx(-PHASE)
    assert masks.phases["a"] == pytest.approx(PHASE.T)
    assert [(r.label, r.x, r.width) for r in masks.info.regions] == [("010", -5e-4, 8e-5)]
    assert (masks.info.carrier, masks.info.input.pitch) == ((1e-3, 0), 2e-4)
    assert MaskSource.model_validate(source.model_dump(mode="json")) == source
    with pytest.raises(ValidationError, match="each plane states"):
        MaskSource(role="a", planes={"a": {}})


def test_own_file_accepts_what_agrees_and_new_regions():
    region = {"label": "a", "x": "0 mm", "y": "0 mm", "width": "1 mm"}
    source = MaskSource(
        file=OWN, role="fourier", pitch="0.016 mm", wavelength="532 nm", regions=[region]
    )
    assert read_masks(source).info.classes == ("a",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"wavelength": "633 nm"}, "its wavelength is 532 nm, not 633 nm"),
        ({"pitch": "8 um"}, "its pitch is 16 µm, not 8 µm"),
        ({"role": "slm"}, "its role is fourier"),
        ({"order": "fft"}, "its order is centred"),
        ({"carrier": ["0 mm", "0 mm"]}, r"its carrier is \[1 mm, -2 mm\]"),
        ({"key": "phase"}, "Remove `key`"),
    ],
)
def test_own_file_refuses_what_disagrees(keys, message):
    with pytest.raises(InputError, match=message):
        read_masks(MaskSource(file=OWN, **keys))
