"""Turns any mask file that a protocol names into `Masks`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.document import Document
from labctl.networks.foreign_arrays import PICTURES, read_array
from labctl.networks.mask_file import check_masks, check_plane, is_mask_file, load_masks
from labctl.networks.mask_source import MaskSource, PlaneSource
from labctl.networks.masks import MaskInfo, Masks
from labctl.units import show

__all__ = ["MaskSource", "PlaneSource", "read_masks"]

_QUESTIONS = {
    "role": "`role` (the SLM that shows it)",
    "unit": "`unit` (radians, waves or levels)",
    "two_pi_level": "`two_pi_level` (the grey level that stands for 2π, such as 256 or 255)",
    "order": "`order` (centred, or fft if the axis is at the first element)",
    "pitch": "`pitch` (the size of one mask pixel, such as 8 um)",
    "wavelength": "`wavelength` (such as 532 nm)",
}
# Training leaves phases a few turns outside 0 to 2π, but not as far as 8-bit levels reach.
_USUAL_RADIANS = 16 * math.pi
_USUAL_WAVES = 2.0


def read_masks(source: MaskSource) -> Masks:
    """The masks in radians, each with the optical axis in its middle and at its own pitch."""
    if source.file and is_mask_file(source.file):
        return _read_own(source, source.file)
    planes = source.planes or {source.role or "": PlaneSource(key=source.key)}
    phases, pitches, origins = {}, {}, {}
    for role, plane in planes.items():
        path = plane.file or source.file
        if path is None:
            raise InputError("the key 'file' is missing" + (f" for {role!r}" if role else ""))
        pitch = plane.pitch or source.pitch
        array = read_array(path, plane.key)
        name = str(path) if plane.key is None else f"{path} ({plane.key})"
        phases[role] = _phase(source, array, name, path, {"role": role, "pitch": pitch})
        pitches[role] = f"{pitch} m"
        origins[role] = {"file": path.name, "key": plane.key, "axis": _axis(source)}
    stated = {"wavelength", "focal_length", "input", "regions", "carrier"}
    fields = source.model_dump(include=stated, exclude_none=True)
    masks = Masks(
        _info(name, fields | {"pitch": pitches, "training": {"imported": origins}}), phases
    )
    check_masks(masks, name)
    return masks


def _info(name: str, fields: dict[str, Any]) -> MaskInfo:
    return Document(name, Path()).validate(MaskInfo, fields)


def _read_own(source: MaskSource, path: Path) -> Masks:
    masks = load_masks(path)
    info = masks.info
    for key in ("key", "planes", "two_pi_level"):
        if getattr(source, key) is not None:
            raise InputError(f"{path}: is labctl's own mask file. Remove `{key}`")
    roles = [source.role] if source.role in info.pitch else list(info.pitch)
    held = [
        ("role", roles[0] if len(roles) == 1 else ", ".join(roles)),
        *(("pitch", info.pitch[role]) for role in roles),
        *{"unit": "radians", "order": "centred", "axis": "middle"}.items(),
        *((key, getattr(info, key)) for key in ("wavelength", "focal_length", "input", "carrier")),
    ]
    for key, value in held:
        if (stated := getattr(source, key)) not in (None, value):
            raise InputError(
                f"{path}: its {key} is {_shown(value)}, not {_shown(stated)}. "
                f"Remove `{key}`, or use masks that were made for it"
            )
    if source.regions is None:
        return masks
    return replace(masks, info=_info(str(path), info.model_dump() | {"regions": source.regions}))


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, float):
        return show(value, "m")
    return "not stated" if value is None else str(getattr(value, "model_dump", lambda: value)())


def _phase(source: MaskSource, array: Array, name: str, path: Path, known: dict[str, Any]) -> Array:
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name}: holds {array.dtype.name}, not numbers")
    check_plane(array, f"{name}: the mask")
    unit = source.unit
    if array.dtype.kind == "c":
        unit = unit or "radians"
    elif source.two_pi_level or (path.suffix.lower() in PICTURES and array.dtype.kind == "u"):
        unit = unit or "levels"
    known |= {
        "unit": unit,
        "two_pi_level": unit != "levels" or source.two_pi_level,
        "order": source.order,
        "wavelength": source.wavelength,
    }
    if missing := [question for key, question in _QUESTIONS.items() if not known[key]]:
        raise InputError(f"{name}: the file does not say how to show it. Add {', '.join(missing)}")
    if array.dtype.kind == "c":
        radians = _argument(source, array, name)
    else:
        turn = {"radians": math.tau, "waves": 1.0}.get(str(unit)) or source.two_pi_level or 0.0
        if not source.any_range:
            _check_range(array, str(unit), turn, name)
        radians = array.astype(np.float64) * (math.tau / turn)
    return _centred(radians.astype(np.float32), source)


def _argument(source: MaskSource, array: Array, name: str) -> Array:
    if source.unit not in (None, "radians") or source.two_pi_level:
        raise InputError(f"{name}: is complex, so its phase needs no unit. Remove the unit")
    magnitude = np.abs(array)
    if not source.phase_only and magnitude.min() <= 0.99 * magnitude.max():
        raise InputError(
            f"{name}: its magnitude runs from {magnitude.min():.3g} to {magnitude.max():.3g}, "
            "which a phase SLM cannot show. Add `phase_only: true` to drop it"
        )
    return np.asarray(np.angle(array))


def _check_range(array: Array, unit: str, turn: float, name: str) -> None:
    """Refuse values that look like another unit's."""
    low, high = float(array.min()), float(array.max())
    whole = array.dtype.kind != "f" or not (array % 1).any()
    reach = max(-low, high)
    if unit == "radians":
        like_waves = low >= 0 and 0.9 < high <= 1
        odd = like_waves or reach > _USUAL_RADIANS or (whole and reach > math.tau)
    elif unit == "waves":
        odd = reach > _USUAL_WAVES
    else:
        shallow = array.dtype == np.uint8 and turn > 1000
        odd = low < 0 or high > turn or shallow or (not whole and high <= 6.3 < turn)
    if odd:
        stated = f"levels with 2π at {turn:g}" if unit == "levels" else unit
        raise InputError(
            f"{name}: values from {low:.4g} to {high:.4g} do not look like {stated}. "
            "Correct the unit, or add `any_range: true` if it is right"
        )


def _axis(source: MaskSource) -> str:
    fourier = source.order == "fft" or source.focal_length is not None
    return source.axis or ("fftshift" if fourier else "middle")


def _centred(phase: Array, source: MaskSource) -> Array:
    if source.order == "fft":
        phase = np.fft.fftshift(phase)
    if _axis(source) == "fftshift":
        # A sampled spectrum is periodic: its first element is also the one after its last.
        # Repeating it there makes an even side odd, with element n/2 exactly in the middle.
        phase = np.pad(phase, [(0, 1 - side % 2) for side in phase.shape], mode="wrap")
    return np.ascontiguousarray(phase)
