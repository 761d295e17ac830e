"""One array out of a file that another program wrote."""

import pickle
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import MIB, check_size, reading
from labctl.files.images import read_image
from labctl.files.npz import array_shapes, read_npy, read_npz
from labctl.files.table import read_matrix
from labctl.networks.mask_file import MAX_BYTES, MAX_SIDE
from labctl.registry import suggest

PICTURES = (".png", ".bmp", ".tif", ".tiff")
_MAX_CSV_BYTES = 128 * MIB
_MAX_ENTRIES = 10_000
_NOT_NUMERIC = ("char", "cell", "struct", "object", "sparse", "function", "opaque", "unknown")


def read_array(path: Path, key: str | None) -> Array:
    """The array in a file, without axes of length one. `key` chooses among several."""
    suffix = path.suffix.lower()
    if suffix in _CONTAINERS:
        array = _CONTAINERS[suffix](path, key)
    elif suffix not in _SINGLE:
        kinds = ", ".join([*_CONTAINERS, *_SINGLE])
        raise InputError(f"{path}: labctl reads masks from {kinds}")
    elif key is not None:
        raise InputError(f"{path}: holds one array, which has no name. Remove `key`")
    else:
        array = _SINGLE[suffix](path)
    return array.squeeze() if array.ndim > 2 else array


def _choose(path: Path, key: str | None, shapes: Mapping[str, tuple[int, ...]]) -> str:
    """The stated array, or else the only one that could be a mask."""
    if key is None:
        planes = [name for name, shape in shapes.items() if sum(side > 1 for side in shape) >= 2]
        if not planes:
            raise InputError(f"{path}: holds no plain array of numbers with rows and columns")
        if len(planes) > 1:
            listed = ", ".join(planes[:20])
            raise InputError(f"{path}: holds several arrays ({listed}). Add `key` to name the mask")
        key = planes[0]
    if key not in shapes:
        raise InputError(f"{path}: has no array {key!r}. {suggest(key, list(shapes)[:100])}")
    check_size(path, shapes[key], 8, MAX_BYTES)
    return key


def _npz(path: Path, key: str | None) -> Array:
    name = _choose(path, key, array_shapes(path))
    return read_npz(path, [name], MAX_BYTES)[name]


def _mat(path: Path, key: str | None) -> Array:
    import h5py
    import scipy.io

    with reading(path, "a MATLAB file"):
        if h5py.is_hdf5(path):
            return _mat_hdf5(path, key)
        with path.open("rb") as file:
            listed = scipy.io.whosmat(file)
            shapes = {name: shape for name, shape, kind in listed if kind not in _NOT_NUMERIC}
            name = _choose(path, key, shapes)
            return np.asarray(scipy.io.loadmat(file, variable_names=[name])[name])


def _mat_hdf5(path: Path, key: str | None) -> Array:
    import h5py

    with h5py.File(path, "r") as file:
        shapes = {
            name: item.shape
            for name in file
            if isinstance(file.get(name, getlink=True), h5py.HardLink)
            and isinstance(item := file[name], h5py.Dataset)
            and (item.dtype.kind in "biufc" or item.dtype.names == ("real", "imag"))
            and item.attrs.get("MATLAB_class") not in (b"char", "char")
        }
        # MATLAB stores columns first, so HDF5 shows its axes reversed.
        array: Array = np.asarray(file[_choose(path, key, shapes)]).T
    return array["real"] + 1j * array["imag"] if array.dtype.names else array


def _torch(path: Path, key: str | None) -> Array:
    import torch

    with reading(path, "a PyTorch file"):
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_BYTES // MIB} MiB")
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                f"{path}: is damaged, or holds pickled Python objects, which labctl never loads. "
                "Save a tensor or model.state_dict() instead"
            ) from None
        tensors = {name: leaf for name, leaf in _leaves(path, content) if torch.is_tensor(leaf)}
        tensor = tensors[_choose(path, key, {n: tuple(t.shape) for n, t in tensors.items()})]
        if tensor.dtype == torch.bfloat16:
            tensor = tensor.float()
        return np.asarray(tensor.numpy(force=True))


def _leaves(path: Path, content: Any) -> list[tuple[str, Any]]:
    """Everything in nested dictionaries and lists, with names such as "model.layers.0"."""
    entries: list[tuple[str, Any]] = [("", content)]
    for name, value in entries:
        if isinstance(value, list | tuple):
            # Long lists of numbers, such as a history of losses, hold no mask.
            value = dict(enumerate(value)) if value and not np.isscalar(value[0]) else {}
        if isinstance(value, dict):
            entries += [(f"{name}.{key}"[-200:].lstrip("."), item) for key, item in value.items()]
        if len(entries) > _MAX_ENTRIES:
            raise InputError(f"{path}: more than {_MAX_ENTRIES:,} entries. Save the mask alone")
    return entries


def _picture(path: Path) -> Array:
    pixels = read_image(path)
    if pixels.ndim == 3:
        if (pixels[..., :3] != pixels[..., :1]).any() or (pixels[..., 3] != 255).any():
            raise InputError(
                f"{path}: has colour or transparency, so its values are not phase levels. "
                "Save the mask as a grey image, not as a plot"
            )
        return pixels[..., 0]
    return pixels


def _tiff(path: Path) -> Array:
    """Pillow knows more compressions and palettes, and tifffile more number types."""
    import tifffile

    with reading(path, "a TIFF image"), tifffile.TiffFile(path) as file:
        series = file.series[0]
        if series.dtype not in (np.bool_, np.uint8, np.uint16, np.float32):
            if len(file.series) > 1:
                raise InputError(f"{path}: holds several pictures. Save each as its own file")
            check_size(path, series.shape, series.dtype.itemsize, MAX_BYTES)
            return series.asarray()
    return _picture(path)


def _csv(path: Path) -> Array:
    return read_matrix(path, _MAX_CSV_BYTES, MAX_SIDE)


_CONTAINERS = {".npz": _npz, ".mat": _mat, ".pt": _torch, ".pth": _torch}
_SINGLE: dict[str, Callable[[Path], Array]] = {
    ".npy": lambda path: read_npy(path, MAX_BYTES),
    **dict.fromkeys((".png", ".bmp"), _picture),
    **dict.fromkeys((".tif", ".tiff"), _tiff),
    **dict.fromkeys((".csv", ".tsv", ".txt"), _csv),
}
