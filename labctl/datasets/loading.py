"""From a request for images to the images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from labctl.arrays import Array, Levels
from labctl.datasets import idx, image_folder, npz_set
from labctl.datasets.catalogue import SAMPLES, SETS
from labctl.datasets.dataset import MAX_BYTES, Dataset, check_depth, from_colour, resize, to_grey
from labctl.datasets.named import read_named
from labctl.datasets.spec import DatasetSpec
from labctl.errors import InputError
from labctl.files.binary import check_size, show_shape
from labctl.registry import suggest

SAMPLE_FOLDER = Path(__file__).parent / "samples"


def load_dataset(
    spec: DatasetSpec | str, *, for_training: bool = False, download: bool = True
) -> Dataset:
    """The images that `spec` asks for.

    Images of a named set come from the bundled sample if it holds every one of them, but never
    `for_training`. Without `download`, a set that is not on this computer is an input error.
    """
    spec = DatasetSpec.model_validate(spec)
    if spec.path is None:
        data = _load_named(spec, for_training, download)
    else:
        data = _load_path(spec, spec.path)
    return replace(data, images=255 - data.images) if spec.invert else data


def training_split(spec: DatasetSpec | str) -> DatasetSpec:
    """All training images of the same source, with the same classes and preparation."""
    spec = DatasetSpec.model_validate(spec)
    path = spec.path
    if path is not None:
        kind = _kind(path)
        if kind == "idx":
            path = idx.find_images(path, "train")
        elif kind == "npz":
            npz_set.find_keys(path, "train")
        else:
            image_folder.split_folder(path, "train")
    return spec.model_copy(update={"path": path, "split": "train", "count": None, "start": 0})


def _load_named(spec: DatasetSpec, for_training: bool, download: bool) -> Dataset:
    name = str(spec.name)
    full_name = name.removesuffix("-sample")
    classes = SETS[full_name].classes
    source = f"{name} ({spec.split})"
    wanted = _wanted(spec, classes, source)
    if spec.folder and not spec.folder.is_dir():
        raise InputError(f"{spec.folder}: no such folder")
    sample = f"{full_name}-sample"
    if name == sample or (sample in SAMPLES and spec.count and not for_training):
        images, labels, _ = npz_set.read_split(SAMPLE_FOLDER / f"{sample}.npz", spec.split)
        if name == sample or spec.start + (spec.count or 0) <= np.isin(labels, wanted).sum():
            return _from_arrays(spec, images, labels, classes, source)
    _check_count(spec, SETS[name].counts[spec.split], source)
    images, labels = read_named(name, spec.split, spec.folder, download)
    return _from_arrays(spec, images, labels, classes, source)


def _kind(path: Path) -> str:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        return "idx" if idx.image_files(path) else "pictures"
    return "npz" if path.suffix.lower() == ".npz" else "idx"


def _load_path(spec: DatasetSpec, path: Path) -> Dataset:
    source = f"{path} ({spec.split})"
    kind = _kind(path)
    if kind == "npz":
        return _from_arrays(spec, *npz_set.read_split(path, spec.split), source)
    if kind == "idx":
        if path.is_file() and idx.split_of(path) == "train" != spec.split:
            raise InputError(
                f"{path}: holds training images. Add `split: train`, or name its folder"
            )
        file = idx.find_images(path, spec.split)
        images, values = idx.read_pair(file)
        values = npz_set.label_values(values, path)
        others = [npz_set.label_values(other, path) for other in idx.other_labels(file)]
        labels, classes = npz_set.number_classes(values, others, path)
        return _from_arrays(spec, images, labels, classes, source)
    files, numbers, classes = image_folder.list_images(path, spec.split)
    indices, labels = _select(spec, np.array(numbers), classes, source)
    images = image_folder.read_images([files[index] for index in indices], spec.size)
    return Dataset(images, labels, spec.classes or classes, indices, source)


def _from_arrays(
    spec: DatasetSpec, images: Array, labels: Array, classes: tuple[str, ...], source: str
) -> Dataset:
    if images.ndim == 4 and 1 in (images.shape[1], images.shape[3]):
        images = images.squeeze(3 if images.shape[3] == 1 else 1)
    colour = images.ndim == 4 and images.shape[3] in (3, 4)
    if not (images.ndim == 3 or colour) or not images.size:
        raise InputError(
            f"{source}: the images are {show_shape(images.shape)}, not count × rows × columns"
        )
    if len(images) != len(labels):
        raise InputError(f"{source}: {len(images):,} images, but {len(labels):,} labels")
    indices, labels = _select(spec, labels, classes, source)
    grey: Levels = to_grey(images, source)[indices]
    if images.dtype == np.uint16:
        check_depth(grey, source)
    if colour:
        grey = from_colour(grey)
    if spec.size and spec.size != grey.shape[1:]:
        check_size(Path(source), (len(grey), *spec.size), 1, MAX_BYTES)
        grey = np.stack([resize(image, spec.size) for image in grey])
    return Dataset(np.ascontiguousarray(grey), labels, spec.classes or classes, indices, source)


def _wanted(spec: DatasetSpec, classes: tuple[str, ...], source: str) -> list[int]:
    position = {name: index for index, name in enumerate(classes)}
    for name in spec.classes or ():
        if name not in position:
            raise InputError(f"{source} has no class {name!r}. {suggest(name, classes)}")
    return [position[name] for name in spec.classes or classes]


def _select(
    spec: DatasetSpec, labels: Array, classes: tuple[str, ...], source: str
) -> tuple[Array, Array]:
    """The positions of the chosen images, and their labels among the chosen classes."""
    wanted = _wanted(spec, classes, source)
    renumbered = np.full(len(classes), -1, np.int64)
    renumbered[wanted] = np.arange(len(wanted))
    indices = np.flatnonzero(renumbered[labels] >= 0)
    _check_count(spec, len(indices), source + (", in these classes," if spec.classes else ""))
    indices = indices[spec.start :][: spec.count]
    return indices, renumbered[labels[indices]]


def _check_count(spec: DatasetSpec, available: int, source: str) -> None:
    if (needed := spec.start + (spec.count or 1)) > available:
        raise InputError(
            f"{source} has {available:,} images, but `start` and `count` ask for {needed:,}"
        )
