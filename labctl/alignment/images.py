"""Grey images on an amplitude SLM, and the phase that undoes what they carry with them."""

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import amplitude_levels, level_table, look_up, phase_levels, phase_steps
from labctl.alignment.panels import place, place_block
from labctl.arrays import Array, Levels
from labctl.devices import SLMConfig
from labctl.networks.encoding import amplitudes, block_size
from labctl.networks.masks import InputEncoding, Masks
from labctl.networks.oam_geometry import image_scale
from labctl.optics.geometry import affine, transform


class GreyImages:
    """Only the pixels that an image covers are worked out anew for each."""

    def __init__(self, alignment: Alignment, encoding: InputEncoding, masks: Masks | None) -> None:
        self.alignment, self.encoding = alignment, encoding
        role = encoding.role
        config = alignment.bench.device(role, SLMConfig)
        self._block = block_size(encoding, config.pitch)
        self._dark = amplitude_levels(alignment, role, np.zeros(config.shape, np.float32))
        self._modulus = np.ones(config.shape, np.float32)
        if masks is not None and role in masks.amplitudes:
            self._modulus = place(
                alignment, role, masks.amplitudes[role], masks.info.pitch[role], is_phase=False
            )
        self._cancelling = _Cancelling(alignment, encoding, masks) if encoding.cancel_on else None

    def frames(self, image: Array) -> dict[str, Levels]:
        """By role: the image times any amplitude mask, and the frame that cancels its phase."""
        alignment, encoding = self.alignment, self.encoding
        shown = amplitudes(image, encoding, self._block)
        window, block = place_block(alignment, encoding.role, shown, encoding.pitch, is_phase=False)
        levels = self._dark.copy()
        levels[window] = amplitude_levels(alignment, encoding.role, block * self._modulus[window])
        if self._cancelling is None:
            return {encoding.role: levels}
        return {encoding.role: levels, self._cancelling.role: self._cancelling.frame(levels)}


class _Cancelling:
    """A phase SLM's own mask, less the phase of the input pixel that is imaged onto each pixel."""

    def __init__(self, alignment: Alignment, encoding: InputEncoding, masks: Masks | None) -> None:
        self.role = role = str(encoding.cancel_on)
        bench, source = alignment.bench, encoding.role
        sx, sy = image_scale(bench, source, role)
        phase = np.zeros(bench.device(role, SLMConfig).shape, np.float32)
        if masks is not None and role in masks.phases:
            phase = place(
                alignment, role, masks.phases[role], masks.info.pitch[role], is_phase=True
            )
        self._resting = phase_levels(alignment, role, phase)
        self._window, _ = place_block(
            alignment, role, np.zeros(encoding.shape), encoding.pitch * abs(sx), is_phase=False
        )
        if (correction := alignment.correction(role)) is not None:
            phase += correction
        self._phase = phase[self._window]
        to_source = alignment.placement(source) @ affine(1 / sx, 1 / sy)
        rows, columns = np.mgrid[self._window]
        u, v = transform(to_source @ np.linalg.inv(alignment.placement(role)), columns, rows)
        shape = bench.device(source, SLMConfig).shape
        nearest = tuple(np.floor(w + 0.5).astype(np.intp) for w in (v, u))
        self._under = np.ravel_multi_index(nearest, shape, mode="clip")
        self._carried = np.angle(alignment.amplitudes(source)).astype(np.float32)
        self._table = level_table(alignment, role)

    def frame(self, source: Levels) -> Levels:
        levels = self._resting.copy()
        wanted = self._phase - self._carried[source.take(self._under)]
        levels[self._window] = look_up(phase_steps(wanted), self._table)
        return levels
