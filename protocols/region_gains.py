"""Puts the bench in the loop of adapting: each region's light against the model's."""

import numpy as np

from labctl.alignment.regions import outlines, patches, region_powers, roi_around
from labctl.arrays import Array
from labctl.engine.session import Session
from labctl.errors import MeasurementError
from labctl.measure.feeder import by_ink, image_pattern
from labctl.networks.adapting import coherent_powers
from labctl.networks.masks import Masks
from labctl.routines import Taker

SECONDS_TO_START, SECONDS_AN_IMAGE = 6.0, 0.1
_MOST_SCATTER = 0.35


def region_gains(session: Session, masks: Masks, images: Array) -> list[float]:
    """Shows training images in coherent light. The gains have a mean of one."""
    rig, info = session.rig, masks.info
    assert info.input is not None
    images = images[by_ink(images, info.input)[::-1]]
    modelled = coherent_powers(rig.alignment, masks, images)
    patterns = [image_pattern(rig.alignment, info.input, image) for image in images]
    corners = outlines(rig.alignment, rig.setup, info.regions, info.carrier)
    roi, role = roi_around(corners, rig.camera.config), info.input.role
    regions = patches(corners, roi, rig.camera.config.binning)
    taker = Taker(rig, "region gains", session.checkpoint, rig.backend.request.seed)
    rig.use_masks(masks)
    taker.load(role, patterns)
    taker.show({role: patterns[0]})
    taker.expose(roi, fill=0.25)
    measured = []
    for pattern in patterns:
        taker.show({role: pattern})
        # The unmodulated image may fill a few pixels, but it lies between the regions.
        measured.append(region_powers(taker.take(may_saturate=True), regions))
    rig.beam.block()
    return fit_gains(np.array(measured), modelled).round(4).tolist()  # type: ignore[no-any-return]


def fit_gains(measured: Array, modelled: Array) -> Array:
    """Both are images × regions. Each image may have a brightness of its own."""
    gains = np.ones(measured.shape[1])
    for _ in range(10):
        scaled = modelled * (measured.sum(1) / np.maximum(modelled @ gains, 1e-30))[:, None]
        gains = measured.sum(0) / scaled.sum(0)
    scatter = float(np.std(measured - scaled * gains) / np.abs(measured).mean())
    if not (scatter < _MOST_SCATTER and gains.min() > gains.max() / 4):
        raise MeasurementError(
            "the light in the regions is far from what `bench-model` predicts. Check that nothing "
            "shades a region, and run `labctl calibrate --verify`"
        )
    return np.asarray(gains / gains.mean())
