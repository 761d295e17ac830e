"""A folder with a folder of pictures for each class."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labctl.arrays import Levels
from labctl.datasets.dataset import (
    MAX_BYTES,
    Split,
    check_depth,
    from_colour,
    no_such_split,
    resize,
    to_grey,
)
from labctl.errors import InputError
from labctl.files.binary import check_size, reading, show_shape
from labctl.files.images import SUFFIXES, read_image

_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_UNREADABLE = (".heic", ".heif", ".avif", ".jp2", ".svg", ".psd", ".dng", ".cr2", ".nef")


def split_folder(root: Path, split: Split) -> Path:
    """Where the classes of a split are. A folder without splits holds test images."""
    splits = _splits(root)
    if split not in splits:
        raise no_such_split(root, split, "Put the class folders inside folders `train` and `test`")
    return splits[split]


def list_images(root: Path, split: Split) -> tuple[list[Path], list[int], tuple[str, ...]]:
    """Files, their labels and the classes. Classes take turns, so the first few are a fair mix."""
    folder = split_folder(root, split)
    if not (class_folders := _folders(folder)):
        raise InputError(f"{folder}: has no folders. Put the images of each class in their own")
    # All splits count, so that they number their classes alike.
    everywhere = [path for part in _splits(root).values() for path in _folders(part)]
    classes = tuple(dict.fromkeys(map(_name, sorted(everywhere, key=_natural))))
    label = {name: index for index, name in enumerate(classes)}
    turns = sorted(
        (turn, label[_name(class_folder)], file)
        for class_folder in class_folders
        for turn, file in enumerate(_pictures(class_folder))
    )
    return [file for _, _, file in turns], [number for _, number, _ in turns], classes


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
    if read_image(files[0]).dtype.itemsize == 2:
        check_depth(images, str(files[0].parent.parent))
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


def _splits(root: Path) -> dict[str, Path]:
    found = {_SPLIT_NAMES.get(folder.name.lower()): folder for folder in _folders(root)}
    # A class may well be called "train", but it holds no further folders.
    splits = {name: folder for name, folder in found.items() if name and _folders(folder)}
    return splits or {"test": root}


def _name(path: Path) -> str:
    """macOS may store an accent apart from its letter, which then matches no typed name."""
    return unicodedata.normalize("NFC", path.name)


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
    name = _name(path)
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
