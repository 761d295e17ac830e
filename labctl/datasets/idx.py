"""The IDX files in which MNIST and its relatives are published."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from labctl.arrays import Array
from labctl.datasets.dataset import MAX_BYTES, Split, no_such_split
from labctl.errors import InputError
from labctl.files.binary import check_size, reading

_UNSIGNED_BYTES = b"\0\0\x08"
_IMAGES = re.compile(r".*images[-._]idx3([-._]ubyte)?(\.gz)?", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![a-z])(train|test|t10k)(?![a-z])", re.IGNORECASE)


def header(array: Array) -> bytes:
    return _UNSIGNED_BYTES + struct.pack(f">B{array.ndim}I", array.ndim, *array.shape)


def read_idx(path: Path) -> Array:
    with reading(path, "an IDX file"), path.open("rb") as raw:
        # Browsers unpack these files and keep the name, so the suffix says nothing.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        magic = file.read(4)
        if len(magic) < 4 or not magic.startswith(_UNSIGNED_BYTES):
            raise InputError(f"{path}: not an IDX file of 8-bit values")
        shape = struct.unpack(f">{magic[3]}I", file.read(4 * magic[3]))
        check_size(path, shape, 1, MAX_BYTES)
        content = file.read(math.prod(shape))
        if len(content) < math.prod(shape) or file.read(1):
            raise InputError(f"{path}: its length does not match its header. Copy it again")
        return np.frombuffer(content, np.uint8).reshape(shape)


def image_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if _IMAGES.fullmatch(path.name) and not path.name.startswith(".") and path.is_file()
    )


def split_of(path: Path) -> Split:
    """The split that a file's name states. Images that are not called training images are tests."""
    stated = _SPLIT.findall(path.name)
    return "train" if stated and stated[-1].lower() == "train" else "test"


def find_images(path: Path, split: Split) -> Path:
    """The image file of a split: in a folder, or beside another split's file."""
    if path.is_file() and split_of(path) == split:
        return path
    folder = path if path.is_dir() else path.parent
    found = [file for file in image_files(folder) if split_of(file) == split]
    if path.is_file():
        found = [file for file in found if _family(file) == _family(path)]
    if not found:
        example = f"{split}-images-idx3-ubyte"
        raise no_such_split(path, split, f"Add a file named like {example}, and its labels")
    if len({_family(file) for file in found}) > 1:
        raise InputError(f"{path}: holds several data sets. Name one, such as {found[0].name}")
    return found[0]


def read_pair(images: Path) -> tuple[Array, Array]:
    """The images in a file, and the labels in the file beside it."""
    if images.name.lower().startswith("emnist-"):
        raise InputError(
            f"{images}: EMNIST is stored transposed. Ask for it by `name`, with `folder`"
        )
    pixels = read_idx(images)
    if pixels.ndim != 3 or "images" not in images.name:
        raise InputError(f"{images}: name the images' file, such as t10k-images-idx3-ubyte")
    return pixels, read_idx(_labels_file(images))


def other_labels(images: Path) -> list[Array]:
    """The labels of the same set's other split, if it is there."""
    others = (file for file in image_files(images.parent) if split_of(file) != split_of(images))
    files = (_labels_file(file) for file in others if _family(file) == _family(images))
    return [read_idx(file) for file in files if file.exists()]


def _labels_file(images: Path) -> Path:
    name = "labels".join(images.name.rsplit("images", 1)).replace("idx3", "idx1")
    plain = images.with_name(name.removesuffix(".gz"))
    packed = plain.with_name(f"{plain.name}.gz")
    return packed if packed.exists() and not plain.exists() else plain


def _family(path: Path) -> str:
    return re.sub(r"[-._]", "", _SPLIT.sub("", path.name.lower().removesuffix(".gz")))
