"""labctl's own mask file: a .npz archive, described in docs/masks.md."""

import json
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import MIB, reading, show_shape, write_whole
from labctl.files.document import Document
from labctl.files.npz import array_names, npz_bytes, read_npz
from labctl.files.versions import check_version
from labctl.networks.masks import MaskInfo, Masks

FORMAT_VERSION = 1
MAX_SIDE = 8192
MAX_BYTES = 512 * MIB
_MAX_INFO_BYTES = 8 * MIB


def save_masks(masks: Masks, path: Path | str, *, compress: bool = False) -> None:
    """Write the file whole or not at all. Equal masks give equal bytes."""
    check_masks(masks, f"{path} was not written")
    write_whole(Path(path), npz_bytes(_arrays(masks), compress=compress))


def mask_bytes(masks: Masks) -> bytes:
    return npz_bytes(_arrays(masks))


def digest(masks: Masks) -> str:
    """SHA-256 of the content, the same before saving and after loading."""
    summary = sha256()
    for name, array in sorted(_arrays(masks).items()):
        summary.update(f"{name}{array.shape}".encode() + array.tobytes())
    return summary.hexdigest()


def is_mask_file(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and "format_version" in array_names(path)


def load_masks(path: Path | str) -> Masks:
    path = Path(path)
    names = array_names(path)
    _check_version(path, names)
    with reading(path, "a mask file"):
        fields = json.loads(read_npz(path, ["info"], _MAX_INFO_BYTES)["info"].item())
    info = Document(str(path), path.parent).validate(MaskInfo, fields)
    planes: dict[str, dict[str, Array]] = {"phase": {}, "amplitude": {}}
    wanted = [name for name in names if name not in ("format_version", "info")]
    for name, array in read_npz(path, wanted, MAX_BYTES).items():
        kind, _, role = name.partition("/")
        if kind not in planes:
            raise InputError(f"{path}: holds {name!r}, which is not part of a mask file")
        planes[kind][unquote(role)] = array
    check_masks(Masks(info, planes["phase"], planes["amplitude"]), str(path))
    phases, amplitudes = (
        {role: array.astype(np.float32, copy=False) for role, array in by_role.items()}
        for by_role in planes.values()
    )
    return Masks(info, phases, amplitudes)


def check_masks(masks: Masks, name: str) -> None:
    """Refuse masks that no bench could show. Messages start with `name`."""
    planes = [*masks.phases.items(), *masks.amplitudes.items()]
    if not planes:
        raise InputError(f"{name}: there is no mask in it")
    for role, array in planes:
        what = f"{name}: the mask for {role!r}"
        if array.dtype.kind not in "fiub":
            raise InputError(f"{what} holds {array.dtype.name}, not real numbers")
        check_plane(array, what)
        if role not in masks.info.pitch:
            raise InputError(f"{what} has no pitch")
    for role in masks.info.pitch.keys() - {role for role, _ in planes}:
        raise InputError(f"{name}: there is a pitch for {role!r}, but no mask")
    for role, array in masks.amplitudes.items():
        if array.min() < 0 or array.max() > 1:
            raise InputError(f"{name}: the amplitudes for {role!r} must lie between 0 and 1")
    if sum(array.size for _, array in planes) * 4 >= MAX_BYTES:
        raise InputError(f"{name}: the masks are over the limit of {MAX_BYTES // MIB} MiB")


def check_plane(array: Array, what: str) -> None:
    if array.ndim != 2 or not array.size:
        raise InputError(f"{what} has the shape {show_shape(array.shape)}, not rows × columns")
    if max(array.shape) > MAX_SIDE:
        raise InputError(
            f"{what} is {show_shape(array.shape)}, over the limit of {MAX_SIDE} a side"
        )
    bad = ~(np.abs(array) <= np.finfo(np.float32).max)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"{what} has NaN or infinite values: {bad.sum():,}, the first in row {row + 1}, "
            f"column {column + 1}"
        )


def _check_version(path: Path, names: list[str]) -> None:
    if "format_version" not in names:
        raise InputError(f"{path}: not a labctl mask file, as it has no `format_version`")
    version = read_npz(path, ["format_version"], MIB)["format_version"]
    check_version(path, version.tolist(), FORMAT_VERSION)


def _arrays(masks: Masks) -> dict[str, Array]:
    info = json.dumps(masks.info.model_dump(mode="json"), sort_keys=True)
    arrays = {"format_version": np.array(FORMAT_VERSION, "<i8"), "info": np.array(info.encode())}
    for kind, planes in (("phase", masks.phases), ("amplitude", masks.amplitudes)):
        for role, array in planes.items():
            arrays[f"{kind}/{quote(role, safe='')}"] = np.asarray(array, "<f4")
    return arrays
