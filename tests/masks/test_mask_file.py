import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labctl.errors import InputError
from labctl.networks.mask_file import digest, load_masks, save_masks
from labctl.networks.masks import MaskInfo, Masks

STORED = Path(__file__).parents[1] / "samples" / "masks-v1.npz"


def rewritten(folder, **changes):
    with np.load(STORED) as file:
        arrays = dict(file) | changes
    np.savez(folder / "m.npz", **{name: a for name, a in arrays.items() if a is not None})
    return folder / "m.npz"


def test_version_1_still_opens():
    masks = load_masks(STORED)
    info = masks.info
    assert masks.phases["fourier"].tolist() == (np.arange(12).reshape(3, 4) / 2).tolist()
    assert masks.amplitudes["grey/1"].tolist() == [[0, 0.25], [0.5, 1]]
    assert info.pitch == {"fourier": 16e-6, "grey/1": 8e-6}
    assert (info.wavelength, info.focal_length, info.carrier) == (532e-9, 0.2, (1e-3, -2e-3))
    assert (info.input.shape, info.input.encoding) == ((14, 28), "dithered")
    assert [(r.label, r.x, r.sign) for r in info.regions] == [("é", 5e-4, 1), ("é", -5e-4, -1)]
    assert info.training == {"seed": 1}


def test_numpy_alone_reads_the_documented_layout(tmp_path):
    save_masks(load_masks(STORED), tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as file:
        assert file["format_version"] == 1
        assert json.loads(file["info"].item())["wavelength"] == "5.32e-07 m"
        assert file["phase/fourier"].dtype == np.float32


@settings(max_examples=15)
@given(st.lists(st.text(max_size=6), min_size=1, max_size=3, unique=True))
def test_any_roles_come_back_in_order(tmp_path, roles):
    info = MaskInfo(wavelength="532 nm", pitch=dict.fromkeys(roles, "8 um"))
    masks = Masks(info, {role: np.full((2, 3), n / 3) for n, role in enumerate(roles)})
    save_masks(masks, tmp_path / "m.npz")
    loaded = load_masks(tmp_path / "m.npz")
    assert (loaded.info, list(loaded.phases), digest(loaded)) == (info, roles, digest(masks))


def test_equal_content_gives_equal_bytes(tmp_path):
    masks = load_masks(STORED)
    same = replace(masks, phases={"fourier": np.asfortranarray(masks.phases["fourier"], float)})
    save_masks(masks, tmp_path / "a.npz")
    save_masks(same, tmp_path / "b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.npz") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


def test_digest_sees_values_shape_and_info():
    masks = load_masks(STORED)
    phase = masks.phases["fourier"]
    others = [
        replace(masks, phases={"fourier": phase + 1e-6}),
        replace(masks, phases={"fourier": phase.reshape(4, 3)}),
        replace(masks, info=masks.info.model_copy(update={"wavelength": 633e-9})),
    ]
    assert len({digest(m) for m in [masks, *others]}) == 4


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    masks = load_masks(STORED)
    path = tmp_path / "m.npz"
    path.write_bytes(b"old")
    with pytest.raises(InputError, match="NaN"):
        save_masks(replace(masks, phases={"fourier": np.full((2, 2), np.nan)}), path)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_masks(masks, path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2, "info": None}, "newer labctl"),
        ({"format_version": "1"}, "not a version number"),
        ({"format_version": None}, "not a labctl mask file"),
        ({"info": "{"}, "cannot be read as a mask file"),
        ({"info": '{"pitch": {}}'}, "'wavelength' is missing"),
        ({"phase/fourier": [[0, 1], [np.inf, 0]]}, "row 2, column 1"),
        ({"phase/fourier": [1.0]}, "not rows × columns"),
        ({"phase/fourier": np.array([{}])}, "pickled"),
        ({"phase/fourier": np.zeros((1, 9000))}, "over the limit"),
        ({"phase/other": [[1.0]]}, "'other' has no pitch"),
        ({"amplitude/grey%2F1": [[2.0]]}, "between 0 and 1"),
    ],
)
def test_refusals(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_masks(rewritten(tmp_path, **changes))


def test_damage_never_gives_other_masks(tmp_path):
    content, expected = STORED.read_bytes(), digest(load_masks(STORED))
    for position in range(0, len(content), 7):
        flipped = bytearray(content)
        flipped[position] ^= 0x10
        (tmp_path / "m.npz").write_bytes(flipped)
        try:
            assert digest(load_masks(tmp_path / "m.npz")) == expected, position
        except InputError as error:
            assert "m.npz" in str(error)


def test_a_huge_stated_shape_is_refused_unread(tmp_path):
    path = rewritten(tmp_path, **{"phase/fourier": None})
    with zipfile.ZipFile(path, "a") as archive, archive.open("phase/fourier.npy", "w") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="over the limit of 512 MiB"):
        load_masks(path)
