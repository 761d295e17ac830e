"""Turns images into what an input panel shows. Trainer and bench both go through here."""

import numpy as np

from labctl.arrays import Array, Mirrors
from labctl.errors import InputError
from labctl.networks.masks import InputEncoding
from labctl.units import show


def block_size(encoding: InputEncoding, panel_pitch: float) -> int:
    """Panel pixels across one image pixel."""
    block = round(encoding.pitch / panel_pitch)
    if block < 1 or abs(block * panel_pitch / encoding.pitch - 1) > 0.002:
        raise InputError(
            f"an image pixel of {show(encoding.pitch, 'm')} is not a whole number of the "
            f"{show(panel_pitch, 'm')} pixels of {encoding.role!r}. Train masks for this bench"
        )
    return block


def amplitudes(images: Array, encoding: InputEncoding, block: int) -> Array:
    """The mean amplitude, from 0 to 1, that each pixel of 8-bit images is shown with."""
    grey = np.arange(256) / 255
    shown = {
        "binary": grey >= encoding.threshold,
        "dithered": np.rint(grey * block) / block,
        "grey": grey,
    }[encoding.encoding]
    return shown.astype(np.float32)[images]


def mirrors(image: Array, encoding: InputEncoding, block: int) -> Mirrors:
    """One image on a block grid. Dithering lights whole columns, so rows repeat and upload fast."""
    if encoding.encoding == "grey":
        raise InputError("a DMD cannot show grey. Train with `binary` or `dithered` input")
    lit = np.rint(amplitudes(image, encoding, block) * block).astype(np.intp)
    # Row k spreads k lit columns evenly over the block.
    steps = (2 * np.outer(np.arange(block + 1), np.arange(block + 1)) + block) // (2 * block)
    columns = np.diff(steps) > 0
    return np.repeat(columns[lit].reshape(len(image), -1), block, axis=0)
