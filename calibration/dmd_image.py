"""Where the image of the DMD lies in the camera's frames."""

import numpy as np

from labctl.arrays import Array
from labctl.optics.geometry import mapped
from labctl.routines import Taker, causes

from .four_f import FourF


def frame_positions(taker: Taker, parts: FourF) -> tuple[Array, Array]:
    """The x and y in the DMD's plane that each pixel of the camera's present frames sees."""
    camera = taker.rig.camera
    rows, columns = np.indices(
        (camera.roi.height // camera.binning, camera.roi.width // camera.binning)
    )
    raw = taker.in_raw(np.stack([columns, rows], -1))
    points = mapped(np.linalg.inv(taker.alignment.placement(camera.role)), raw) / parts.image_scale
    return points[..., 0], points[..., 1]


def require_image(taker: Taker, frame: Array, inside: Array) -> None:
    """Raise unless the light of a frame is in these pixels, and little of it beside them."""
    glow = np.median(frame[~inside])
    light = frame - glow
    within, beside = (float(light[part].sum()) for part in (inside, ~inside))
    if not taker.is_lit(light * inside) or light[inside].mean() < glow or beside > within / 3:
        raise causes.off_sensor(
            taker.rig.camera.role,
            "the DMD's image is not where `registration` found it, or the wrong panel is driven",
        )
