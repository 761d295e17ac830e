import gzip
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from labctl.datasets import DatasetSpec, load_dataset, training_split
from labctl.errors import InputError

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 5, 6), np.uint8)
GREY = IMAGES[0]
LABELS = np.array([10, 2, 2, 10])


def load(path, **keys):
    return load_dataset(DatasetSpec(path=path, **keys))


def names(data):
    return [data.classes[label] for label in data.labels]


def picture(path, pixels=GREY, mode=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(path, **options)


def write_idx(folder, stem, images):
    content = struct.pack(">4I", 2051, *images.shape) + images.tobytes()
    (folder / f"{stem}-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
    (folder / f"{stem}-labels-idx1-ubyte").write_bytes(struct.pack(">2I4B", 2049, 4, *LABELS))
    return folder / f"{stem}-images-idx3-ubyte.gz"


def test_every_kind_of_picture_gives_the_same_grey(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    folder = tmp_path / "é 1"
    picture(folder / "plain.PNG")
    picture(folder / "deep.png", GREY * np.uint16(257))
    picture(folder / "deep.pgm", GREY * np.uint16(257))
    picture(folder / "big-endian.Tif", (GREY * np.uint16(257)).astype(">u2"))
    picture(folder / "float.tiff", GREY / np.float32(255))
    picture(folder / "palette.gif")
    picture(folder / "palette.png", mode="P")
    picture(folder / "colour.bmp", mode="RGB")
    picture(folder / "opaque.png", mode="LA")
    picture(folder / "white-on-clear.png", np.dstack([np.full_like(GREY, 255)] * 3 + [GREY]))
    picture(folder / "turned.png", np.rot90(GREY), exif=turned)
    picture(folder / "turned.tif", np.rot90(GREY), exif=turned)
    for stray in ("Thumbs.db", ".DS_Store", "._plain.PNG", "desktop.ini"):
        (folder / stray).write_bytes(b"stray")
        (tmp_path / stray).write_bytes(b"stray")
    (tmp_path / "__MACOSX").mkdir()
    data = load(tmp_path)
    assert data.classes == ("é 1",)
    assert [np.array_equal(image, GREY) for image in data.images] == [True] * 12


def test_natural_order_with_classes_taking_turns(tmp_path):
    for name, value in {"10/a": 1, "2/img10": 2, "2/IMG9": 3, "2/img11": 4}.items():
        picture(tmp_path / "Test" / f"{name}.png", np.full((2, 2), value, np.uint8))
    picture(tmp_path / "train/2/a.png")
    data = load(tmp_path)
    assert (data.images[:, 0, 0].tolist(), names(data)) == ([3, 1, 2, 4], ["2", "10", "2", "2"])
    assert np.array_equal(load_dataset(training_split(DatasetSpec(path=tmp_path))).images, [GREY])


def test_splits_share_their_class_numbers(tmp_path):
    for name in ("train/a", "train/b", "test/b"):
        picture(tmp_path / name / "1.png")
    np.savez(tmp_path / "d.npz", x_train=IMAGES, y_train=LABELS, x_test=[GREY], y_test=[10])
    for path in (tmp_path, tmp_path / "d.npz"):
        assert load(path).classes == load(path, split="train").classes
        assert load(path).labels.tolist() == [1]


def test_sizes_are_only_changed_on_request(tmp_path):
    picture(tmp_path / "a/1.png")
    picture(tmp_path / "a/2.png", GREY.T)
    with pytest.raises(InputError, match=r"2\.png is 6 × 5 pixels, but .*1\.png is 5 × 6"):
        load(tmp_path)
    assert load(tmp_path, size=[3, 4]).images.shape == (2, 3, 4)


def test_pictures_that_are_refused(tmp_path):
    path = tmp_path / "a/1.png"
    picture(path, np.dstack([np.zeros_like(GREY)] * 3 + [GREY]))
    with pytest.raises(InputError, match="black on a clear background"):
        load(tmp_path)
    content = path.read_bytes()
    for side in (10_000, 100_000):
        header = b"IHDR" + struct.pack(">2I", side, side) + content[24:29]
        path.write_bytes(
            content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
        )
        with pytest.raises(InputError, match=r"1\.png: .*limit"):
            load(tmp_path)
    path.write_bytes(content[:60])
    with pytest.raises(InputError, match=r"1\.png: cannot be read as an image"):
        load(tmp_path)
    with pytest.raises(InputError, match="has no folders"):
        load(path.parent)
    with pytest.raises(InputError, match="has no train split"):
        training_split(DatasetSpec(path=tmp_path))


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": IMAGES, "labels": LABELS},
        {"x_test": IMAGES[..., None] / 255, "y_test": LABELS[:, None] * 1.0},
        {"X": IMAGES[:, None].astype(int), "Y": LABELS.astype("S")},
        {"x": np.stack([IMAGES] * 3, -1), "y": np.eye(2)[[0, 1, 1, 0]], "classes": ["10", "2"]},
    ],
)
def test_archives(tmp_path, arrays):
    np.savez(tmp_path / "d.npz", **arrays)
    data = load(tmp_path / "d.npz")
    assert np.array_equal(data.images, IMAGES)
    assert names(data) == ["10", "2", "2", "10"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": IMAGES / 100 - 1}, "without normalising"),
        ({"x": IMAGES * np.nan}, "nan"),
        ({"x": IMAGES.astype(np.uint16)}, "16-bit"),
        ({"x": IMAGES.reshape(4, 30)}, "not count × rows × columns"),
        ({"y": LABELS[:3]}, "4 images, but 3 labels"),
        ({"y": LABELS / 3}, "one whole number or name"),
        ({"y": LABELS.astype(object)}, "pickled"),
        ({"classes": ["a", "b"]}, "index from 0 to 1"),
    ],
)
def test_archives_that_are_refused(tmp_path, changes, message):
    np.savez(tmp_path / "d.npz", **{"x": IMAGES, "y": LABELS} | changes)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "d.npz")


def test_an_archive_is_judged_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr("labctl.datasets.npz_set.MAX_BYTES", 2**20)
    np.savez_compressed(tmp_path / "d.npz", x=np.zeros((4, 600, 600), np.uint8), y=LABELS)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        load(tmp_path / "d.npz")


def test_idx_by_folder_or_file(tmp_path):
    test = write_idx(tmp_path, "t10k", IMAGES)
    with pytest.raises(InputError, match="has no train split"):
        training_split(DatasetSpec(path=test))
    train = write_idx(tmp_path, "train", 255 - IMAGES)
    for path in (tmp_path, test):
        assert np.array_equal(load(path).images, IMAGES)
        assert names(load(path)) == ["10", "2", "2", "10"]
        training = load_dataset(training_split(DatasetSpec(path=path)))
        assert np.array_equal(training.images, 255 - IMAGES)
    with pytest.raises(InputError, match="holds training images"):
        load(train)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (struct.pack(">4I", 2051, 10**6, 10**3, 10**3), "over the limit"),
        (struct.pack(">4I", 2051, 4, 5, 6) + bytes(119), "length does not match"),
        (struct.pack(">4I", 2051, 4, 5, 6) + bytes(121), "length does not match"),
        (b"<html>", "not an IDX file"),
    ],
)
def test_idx_files_that_are_refused(tmp_path, content, message):
    write_idx(tmp_path, "test", IMAGES).write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match=message):
        load(tmp_path)
