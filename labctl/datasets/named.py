"""Finds the files of a named set, on disk or by download, and checks them."""

import os
from hashlib import md5
from pathlib import Path

from labctl.arrays import Array
from labctl.datasets import idx
from labctl.datasets.catalogue import SETS, NamedSet
from labctl.datasets.dataset import Split
from labctl.errors import InputError
from labctl.folders import cache_folder

_TIMEOUT = 20.0


def read_named(name: str, split: Split, folder: Path | None, download: bool) -> tuple[Array, Array]:
    """Upright images, and labels counted from 0."""
    known = SETS[name]
    cache = cache_folder("datasets") / ("emnist" if known.archive else name)
    shared = os.environ.get("LABCTL_DATA")
    places = [folder] if folder else [Path(shared).expanduser(), cache] if shared else [cache]
    paths = next(filter(None, (_find(name, split, place) for place in places)), None)
    if paths is None:
        if folder:
            files = " and ".join(known.files(split))
            raise InputError(f"{folder}: does not hold {files} of {name}, gzipped or not")
        if not download:
            raise InputError(
                f"{name} ({split}) is not on this computer. A run with a network connection "
                f"downloads it. {_by_hand(known, split)}"
            )
        paths = [_download(name, split, file, cache) for file in known.files(split)]
    images, labels = arrays = [idx.read_idx(path) for path in paths]
    shapes = (known.counts[split], 28, 28), (known.counts[split],)
    for path, file, array, shape in zip(paths, known.files(split), arrays, shapes, strict=True):
        if array.shape != shape or (known.unpacked and _md5(array) != known.unpacked[file]):
            raise InputError(
                f"{path}: is not {name}'s {file}, as its size or checksum differs. "
                "Delete or replace it. For other data, use `path`"
            )
    labels = labels.astype("int64") - known.first_label
    if labels.min() < 0 or labels.max() >= len(known.classes):
        raise InputError(f"{paths[1]}: holds labels that {name} does not have")
    return images.transpose(0, 2, 1) if known.transposed else images, labels


def _md5(array: Array) -> str:
    checksum = md5(idx.header(array), usedforsecurity=False)
    checksum.update(array.data)
    return checksum.hexdigest()


def _find(name: str, split: Split, root: Path) -> list[Path] | None:
    """The set's files in a folder, also as torchvision and EMNIST's archive lay them out."""
    family = "emnist" if SETS[name].archive else name
    torchvision = "FashionMNIST" if family == "fashion-mnist" else family.upper()
    for part in (name, family, f"{family}/gzip", f"{torchvision}/raw", "", "raw", "gzip"):
        images, labels = (_spelt_any_way(root / part, file) for file in SETS[name].files(split))
        if images and labels and not _belongs_to_another(name, labels):
            return [images, labels]
    return None


def _spelt_any_way(folder: Path, file: str) -> Path | None:
    paths = (folder / name for name in (file, f"{file}.gz", file.replace("-idx", ".idx")))
    return next((path for path in paths if path.is_file()), None)


def _belongs_to_another(name: str, labels: Path) -> bool:
    """MNIST and Fashion-MNIST use the same file names."""
    checksum = _md5(idx.read_idx(labels))
    return any(checksum in SETS[other].unpacked.values() for other in SETS if other != name)


def _download(name: str, split: Split, file: str, cache: Path) -> Path:
    import pooch

    known = SETS[name]
    published = known.archive or f"{file}.gz"
    member = f"gzip/{file}.gz"
    failures = []
    for mirror in known.mirrors:
        try:
            pooch.retrieve(
                mirror + published,
                known.published[published],
                fname=published,
                path=cache,
                processor=pooch.Unzip([member], extract_dir=".") if known.archive else None,
                downloader=pooch.HTTPDownloader(timeout=_TIMEOUT),
            )
        except ValueError:
            failures.append(f"{mirror}: wrong checksum")
        except OSError as error:
            failures.append(f"{mirror}: {error.strerror or type(error).__name__}")
        else:
            return cache / (member if known.archive else published)
    raise InputError(
        f"{name} could not be downloaded ({'; '.join(failures)}). {_by_hand(known, split)}"
    )


def _by_hand(known: NamedSet, split: Split) -> str:
    files = " and ".join(f"{file}.gz" for file in known.files(split))
    return (
        f"To work offline, put {files} from {known.mirrors[0]}{known.archive or ''} in a folder, "
        "and name that with the key `folder` or the environment variable LABCTL_DATA"
    )
