"""NumPy's files, read within a limit and never through pickle."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import MIB, check_size, reading

_KIND = "a .npz archive"
_MAX_HEADER = 16 * 1024


def read_npy(path: Path, limit: int) -> Array:
    with reading(path, "a .npy array"), path.open("rb") as file:
        return _read_array(path, file, limit)


def array_names(path: Path) -> list[str]:
    with reading(path, _KIND), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def array_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    shapes = {}
    with reading(path, _KIND), zipfile.ZipFile(path) as archive:
        for name in array_names(path):
            with archive.open(f"{name}.npy") as file:
                shapes[name] = _read_header(file)[0]
    return shapes


def read_npz(path: Path, names: Iterable[str], limit: int) -> dict[str, Array]:
    """The named arrays, which may take `limit` bytes together."""
    with reading(path, _KIND), zipfile.ZipFile(path) as archive:
        members = {name: archive.getinfo(f"{name}.npy") for name in names}
        if sum(member.file_size for member in members.values()) > limit:
            raise InputError(f"{path}: unpacks to more than the limit of {limit // MIB} MiB")
        arrays = {}
        for name, member in members.items():
            with archive.open(member) as file:
                arrays[name] = _read_array(path, file, limit)
        return arrays


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    # NumPy reads a header of any stated length before it applies its own limit.
    start = io.BytesIO(file.read(_MAX_HEADER))
    old = npy.read_magic(start) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(start)
    return shape, dtype


def _read_array(path: Path, file: IO[bytes], limit: int) -> Array:
    shape, dtype = _read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{path}: holds pickled Python objects, which labctl never loads. Save plain arrays"
        )
    check_size(path, shape, dtype.itemsize, limit)
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    # An archive compares its checksum only once a member is read to the end.
    if file.read(1):
        raise InputError(f"{path}: damaged, as an array is longer than its header says")
    return array


def npz_bytes(arrays: Mapping[str, Array], *, compress: bool = False) -> bytes:
    """An archive that depends on the arrays alone, not on the date or the operating system."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.create_system = 0
            member.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            with archive.open(member, "w") as file:
                npy.write_array(file, np.asarray(array, order="C"), allow_pickle=False)
    return content.getvalue()
