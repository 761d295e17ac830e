"""Images with their labels, and the one conversion to 8-bit grey."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal

import numpy as np

from labctl.arrays import Array, Levels
from labctl.errors import InputError
from labctl.files.binary import MIB

Split = Literal["train", "test"]

MAX_BYTES = 1024 * MIB
MAX_CLASSES = 4096


@dataclass(frozen=True, eq=False)
class Dataset:
    images: Levels
    """Count × rows × columns."""
    labels: Array
    """Indices into `classes`, as int64."""
    classes: tuple[str, ...]
    indices: Array
    """The position of each image in its source."""
    source: str

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the images, labels and class names, wherever they were read from."""
        summary = sha256(json.dumps([self.images.shape, self.classes]).encode())
        summary.update(np.ascontiguousarray(self.images).data)
        summary.update(self.labels.astype("<i8").tobytes())
        return summary.hexdigest()


def no_such_split(path: Path, split: Split, remedy: str) -> InputError:
    return InputError(f"{path}: has no {split} split. {remedy}")


def to_grey(pixels: Array, name: str) -> Levels:
    """8-bit grey from any depth, by the range of the type."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{name}: holds {pixels.dtype.name}, not grey values")
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        white = 65535
    else:
        white = 1 if pixels.dtype.kind in "bf" and pixels.max() <= 1 else 255
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= white or (white == 255 and (pixels % 1).any()):
        raise InputError(
            f"{name}: values from {low:g} to {high:g} are neither fractions from 0 to 1 nor whole "
            "numbers from 0 to 255. Save the images without normalising them"
        )
    grey: Levels = np.rint(pixels * np.float32(255 / white)).astype(np.uint8)
    return grey


def check_depth(grey: Levels, name: str) -> None:
    """Refuse 16-bit images that hold only 8 to 12 bits, which would be shown nearly black."""
    if grey.max() <= 16:
        raise InputError(
            f"{name}: the 16-bit images reach no more than 1/16 of their range. "
            "Save them with 8 bits, or scaled to 65535"
        )


def from_colour(pixels: Levels) -> Levels:
    """Luma by ITU-R BT.601 along a last axis of RGB or RGBA. What is transparent is dark."""
    luma: Array = pixels[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    if pixels.shape[-1] == 4:
        luma = luma * pixels[..., 3] / 255
    return np.asarray(np.rint(luma), np.uint8)


def resize(image: Levels, size: tuple[int, int]) -> Levels:
    from PIL import Image

    return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR))
