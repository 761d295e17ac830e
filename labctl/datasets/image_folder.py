"""A folder with a folder of pictures for each class."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labctl.arrays import Levels
from labctl.datasets.dataset import MAX_BYTES, Split, from_colour, no_such_split, resize, to_grey
from labctl.errors import InputError
from labctl.files.binary import check_size, reading, show_shape
from labctl.files.images import SUFFIXES, read_image

_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_UNREADABLE = (".heic", ".heif", ".avif", ".jp2", ".svg", ".psd", ".dng", ".cr2", ".nef")


def split_folder(root: Path, split: Split) -> Path:
    """Where the classes of a split are. A folder without splits holds test images."""
    found = {_SPLIT_NAMES.get(folder.name.lower()): folder for folder in _folders(root)}
    # A class may well be called "train", but it holds no further folders.
    splits = {name: folder for name, folder in found.items() if name and _folders(folder)}
    if split in splits:
        return splits[split]
    if not splits and split == "test":
        return root
    raise no_such_split(root, split, "Put the classes' folders inside folders `train` and `test`")


def list_images(folder: Path) -> tuple[list[Path], list[int], tuple[str, ...]]:
    """Files, their labels and the classes. Classes take turns, so the first few are a fair mix."""
    folders = _folders(folder)
    if not folders:
        raise InputError(f"{folder}: has no folders. Put the images of each class in their own")
    turns = sorted(
        (turn, label, file)
        for label, class_folder in enumerate(folders)
        for turn, file in enumerate(_pictures(class_folder))
    )
    classes = tuple(unicodedata.normalize("NFC", folder.name) for folder in folders)
    return [file for _, _, file in turns], [label for _, label, _ in turns], classes


def read_images(files: Sequence[Path], size: tuple[int, int] | None) -> Levels:
    first = _read_grey(files[0], size)
    check_size(files[0].parent.parent, (len(files), *first.shape), 1, MAX_BYTES)
    images = np.empty((len(files), *first.shape), np.uint8)
    for index, file in enumerate(files):
        image = _read_grey(file, size) if index else first
        if image.shape != first.shape:
            raise InputError(
                f"{file} is {show_shape(image.shape)} pixels, but {files[0]} is "
                f"{show_shape(first.shape)}. Add `size: [rows, columns]` to resize all images"
            )
        images[index] = image
    return images


def _read_grey(file: Path, size: tuple[int, int] | None) -> Levels:
    pixels = read_image(file)
    if (
        pixels.ndim == 3
        and not pixels[..., :3].any()
        and pixels[..., 3].min() < pixels[..., 3].max()
    ):
        raise InputError(f"{file}: is black on a clear background. Save it on white, and `invert`")
    grey = from_colour(pixels) if pixels.ndim == 3 else to_grey(pixels, str(file))
    return resize(grey, size) if size else grey


def _entries(folder: Path) -> list[Path]:
    with reading(folder, "a folder"):
        paths = list(folder.iterdir())
    hidden = (".", "__MACOSX", "@eaDir")
    return sorted((path for path in paths if not path.name.startswith(hidden)), key=_natural)


def _folders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _pictures(folder: Path) -> list[Path]:
    pictures = []
    for path in _entries(folder):
        if path.suffix.lower() in SUFFIXES:
            pictures.append(path)
        elif path.suffix.lower() in _UNREADABLE:
            raise InputError(f"{path}: labctl cannot read this kind of picture. Save it as PNG")
        elif path.is_dir():
            raise InputError(f"{path}: a folder inside a class. Move its images up, or remove it")
    if not pictures:
        raise InputError(f"{folder}: holds no images ({', '.join(SUFFIXES)})")
    return pictures


def _natural(path: Path) -> tuple[list[int | str], str]:
    """Sorts 2 before 10, and the same on every system."""
    name = unicodedata.normalize("NFC", path.name)
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
