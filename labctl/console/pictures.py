"""Frames and panels in the forms that a page draws."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from labctl.alignment.regions import in_frame
from labctl.arrays import Array
from labctl.devices import Frame
from labctl.measure.spot import Spot

_THUMBNAIL_WIDTH = 480


def pack_frame(
    frame: Frame, spot: Spot, outlines: Array, labels: Sequence[str], **facts: Any
) -> bytes:
    """The length of a JSON header, that header, and 16-bit pixels. Numbers are little-endian."""
    corners = in_frame(outlines.reshape(-1, 4, 2), frame.roi, frame.binning).tolist()
    header = {
        "height": frame.pixels.shape[0],
        "width": frame.pixels.shape[1],
        "left": frame.roi.left,
        "top": frame.roi.top,
        "binning": frame.binning,
        "full_scale": frame.full_scale,
        "spot": spot.as_dict(),
        "regions": [{"label": n, "corners": c} for n, c in zip(labels, corners, strict=False)],
        **facts,
    }
    text = json.dumps(header).encode()
    text += b" " * (len(text) % 2)  # A browser's 16-bit arrays start at even offsets.
    return len(text).to_bytes(4, "little") + text + frame.pixels.astype("<u2").tobytes()


def thumbnail(shown: Array) -> bytes:
    """Grey levels or mirrors as a small PNG. Pixels are averaged, so that thin lines still show."""
    from PIL import Image

    grey = shown * np.uint8(255) if shown.dtype == np.bool_ else shown
    file = io.BytesIO()
    Image.fromarray(grey).reduce(-(-grey.shape[1] // _THUMBNAIL_WIDTH)).save(
        file, "PNG", compress_level=1
    )
    return file.getvalue()
