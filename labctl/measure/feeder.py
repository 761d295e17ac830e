"""Puts images up on the input panel: a DMD in batches, or an amplitude SLM one by one."""

from functools import cached_property

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.images import GreyImages
from labctl.arrays import Array
from labctl.bench.rig import Rig
from labctl.devices import DMD, DMDConfig, Pattern, SLMConfig
from labctl.devices.slm import PanelConfig
from labctl.errors import InputError
from labctl.files.binary import show_shape
from labctl.networks.encoding import amplitudes, block_size, mirrors
from labctl.networks.masks import InputEncoding
from labctl.networks.oam_geometry import image_scale
from labctl.safety.limits import power_limit

_ESTIMATE_FROM = 48


def image_pattern(alignment: Alignment, encoding: InputEncoding, image: Array) -> Pattern:
    """An image as mirrors, upright and centred on the optical axis."""
    config = alignment.bench.device(encoding.role, DMDConfig)
    placement = alignment.placement(encoding.role)
    block = mirrors(image, encoding, block_size(encoding, config.pitch))
    block = block[:: int(np.sign(placement[1, 1])), :: int(np.sign(placement[0, 0]))]
    x, y = alignment.axis(encoding.role)
    top, left = (
        int(np.floor(v - side / 2 + 1)) for v, side in zip((y, x), block.shape, strict=True)
    )
    return Pattern(block, top, left)


def check_images(alignment: Alignment, encoding: InputEncoding, images: Array) -> None:
    if images.shape[1:] != encoding.shape:
        raise InputError(
            f"the images are {show_shape(images.shape[1:])} and the masks take "
            f"{show_shape(encoding.shape)}. Give the data set a `size` to resize them"
        )
    config = alignment.bench.device(encoding.role, PanelConfig)
    if isinstance(config, SLMConfig) and config.mode != "amplitude":
        raise InputError(f"{encoding.role!r} must be in amplitude `mode` to show images")
    if not isinstance(config, SLMConfig | DMDConfig):
        raise InputError(f"{encoding.role!r} is neither a DMD nor an SLM, so it cannot show images")
    if encoding.cancel_on:
        image_scale(alignment.bench, encoding.role, encoding.cancel_on)
    block = block_size(encoding, config.pitch)
    if any(side * block > room for side, room in zip(encoding.shape, config.shape, strict=True)):
        raise InputError(f"the images do not fit on {encoding.role!r} at the masks' input `pitch`")


def by_ink(images: Array, encoding: InputEncoding) -> Array:
    """The order of images from the darkest to the one that passes the most light."""
    ink = [
        amplitudes(images[n : n + 4096], encoding, 255).sum((1, 2))
        for n in range(0, len(images), 4096)
    ]
    return np.concatenate(ink).argsort(kind="stable")


def images_power_limit(
    alignment: Alignment, setup: str, encoding: InputEncoding, images: Array
) -> float:
    """The most power at which all of these images are within the bench's limits."""
    bench = alignment.bench
    if not isinstance(bench.devices[encoding.role], DMDConfig):
        return power_limit(bench, setup, {})
    brightest = (
        image_pattern(alignment, encoding, images[n]) for n in by_ink(images, encoding)[-8:]
    )
    return min(power_limit(bench, setup, {encoding.role: pattern}) for pattern in brightest)


def feeding_seconds(
    alignment: Alignment, encoding: InputEncoding, images: Array, overlap: float = 0.0
) -> float:
    """The time that it takes to put these images up. `overlap` of each DMD step costs nothing."""
    bench = alignment.bench
    config, driver = bench.devices[encoding.role], bench.driver(encoding.role)
    if isinstance(config, SLMConfig):
        roles = [encoding.role, *filter(None, [encoding.cancel_on])]
        return len(images) * (max(map(alignment.settle, roles)) + len(roles) * 0.5 / config.refresh)
    assert issubclass(driver, DMD)
    sample = [image_pattern(alignment, encoding, image) for image in images[:_ESTIMATE_FROM]]
    loading, stepping = driver.seconds(config, sample)
    return len(images) * (loading / len(sample) + max(stepping - overlap, 0))


class Feeder:
    def __init__(self, rig: Rig, encoding: InputEncoding, images: Array) -> None:
        self.rig, self.encoding, self.images = rig, encoding, images
        self._loaded = range(0)
        self._batch: list[Pattern] | None = None

    def show(self, index: int) -> None:
        """Returns once the image has settled."""
        rig, role = self.rig, self.encoding.role
        if isinstance(rig.bench.devices[role], SLMConfig):
            rig.display(self._grey.frames(self.images[index]), skip=rig.bench.devices)
            return
        dmd = rig.dmd(role)
        if index not in self._loaded or dmd.batch is not self._batch:
            self._loaded = range(index, min(index + dmd.capacity, len(self.images)))
            with rig.dark():
                dmd.load(
                    [
                        image_pattern(rig.alignment, self.encoding, self.images[n])
                        for n in self._loaded
                    ]
                )
            self._batch = dmd.batch
        self.show_if_loaded(index)

    def show_if_loaded(self, index: int) -> None:
        """Step a DMD ahead, where that needs no upload."""
        if index in self._loaded and (dmd := self.rig.dmd(self.encoding.role)).batch is self._batch:
            position = index - self._loaded.start
            if dmd.showing is not dmd.batch[position]:
                dmd.show(position)

    @cached_property
    def _grey(self) -> GreyImages:
        return GreyImages(self.rig.alignment, self.encoding, self.rig.masks)
