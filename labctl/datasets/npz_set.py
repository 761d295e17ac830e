"""Images and labels in a .npz archive, under the names that people commonly give them."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from labctl.arrays import Array
from labctl.datasets.dataset import MAX_BYTES, MAX_CLASSES, Split, no_such_split
from labctl.errors import InputError
from labctl.files.binary import show_shape
from labctl.files.npz import array_names, read_npz

_PAIRS = (("images", "labels"), ("x", "y"), ("data", "labels"), ("data", "targets"))


def find_keys(path: Path, split: Split) -> tuple[str, str]:
    """The names of a split's images and labels. Arrays that name no split are test images."""
    names = {name.lower(): name for name in array_names(path)}
    for pattern in [f"{split}_{{}}", f"{{}}_{split}", *(["{}"] if split == "test" else [])]:
        for pair in _PAIRS:
            images, labels = (pattern.format(word) for word in pair)
            if images in names and labels in names:
                return names[images], names[labels]
    held = ", ".join(list(names.values())[:20]) or "no arrays"
    raise no_such_split(
        path, split, f"Name its arrays {split}_images and {split}_labels (it holds {held})"
    )


def read_split(path: Path, split: Split) -> tuple[Array, Array, tuple[str, ...]]:
    """Images, labels as indices, and class names."""
    images, labels = find_keys(path, split)
    names = array_names(path)
    arrays = read_npz(path, {images, labels, "classes"} & set(names), MAX_BYTES)
    values = label_values(arrays[labels], path)
    if "classes" not in arrays:
        others = []
        with suppress(InputError):
            other = find_keys(path, "train" if split == "test" else "test")[1]
            others.append(label_values(read_npz(path, [other], MAX_BYTES)[other], path))
        return arrays[images], *number_classes(values, others, path)
    classes = tuple(arrays["classes"].ravel()[: MAX_CLASSES + 1].astype(str).tolist())
    if not len(set(classes)) == len(classes) <= MAX_CLASSES:
        raise InputError(f"{path}: `classes` must hold up to {MAX_CLASSES} different names")
    if values.dtype.kind == "U":
        position = {name: index for index, name in enumerate(classes)}
        values = np.array([position.get(name, -1) for name in values.tolist()], np.int64)
    if ((values < 0) | (values >= len(classes))).any():
        raise InputError(
            f"{path}: each of {labels} must be a name in `classes`, or its index from 0 to "
            f"{len(classes) - 1}"
        )
    return arrays[images], values, classes


def label_values(labels: Array, path: Path) -> Array:
    """One whole number or name for each image, also from a column or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    numeric = labels.dtype.kind in "biuf"
    if numeric and labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        labels = labels.argmax(1) if (labels.sum(1) == 1).all() else labels
    if labels.ndim == 1 and labels.dtype.kind in "US":
        return np.char.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels
    if labels.ndim == 1 and numeric and np.isfinite(labels).all() and not (labels % 1).any():
        return labels.astype(np.int64)
    raise InputError(
        f"{path}: the labels ({show_shape(labels.shape)}, {labels.dtype.name}) must be one whole "
        "number or name for each image"
    )


def number_classes(values: Array, others: list[Array], path: Path) -> tuple[Array, tuple[str, ...]]:
    """Labels as indices, and the classes. The `others` splits count, so all number them alike."""
    classes, labels = np.unique(np.concatenate([values, *others]), return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{path}: more than {MAX_CLASSES} different labels")
    return labels[: len(values)].astype(np.int64), tuple(map(str, classes.tolist()))
