"""The Fourier network as matrices from image pixels to the read-out regions.

Positions are scaled to the input's plane, where the field at u is Σ t(x) g(u + x) and g is the
response to one lit square. The responses are found by a matrix DFT around each region only.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from labctl.arrays import Array
from labctl.optics.propagation import centres, lens_matrix


@dataclass(frozen=True)
class Axis:
    """One direction of the system. Every length but `mask_pitch` is one in the input's plane."""

    pixels: int
    pitch: float
    wavelength: float
    focal_length: float
    mask_pitch: float
    envelope: bool
    middles: Array
    widths: Array
    """Middle and width of each region."""

    @property
    def samples(self) -> int:
        """Whole pixel pitches that cover the widest region."""
        return math.ceil(float(self.widths.max()) / self.pitch - 1e-6)

    def coverage(self) -> Array:
        """For each region, how much of each half pitch about its middle lies inside it."""
        step = self.pitch / 2
        reach = np.abs(centres(2 * self.samples, step))
        return np.asarray(np.clip((self.widths[:, None] / 2 - reach) / step + 0.5, 0, 1))

    def response(self, positions: Array, pupil: int, square: float) -> Array:
        """From a row of pupil pixels to the field that a lit strip of width `square` gives."""
        scale = abs(self.wavelength * self.focal_length)
        across = centres(pupil, self.mask_pitch)
        matrix = lens_matrix(positions.ravel(), across, self.wavelength, self.focal_length)
        matrix *= square * np.sinc(across * square / scale) * self.mask_pitch / scale
        if self.envelope:
            matrix *= np.sinc(positions.reshape(-1, 1) * self.mask_pitch / scale)
        return matrix.reshape(*positions.shape, pupil)


def as_tensor(array: Array) -> Tensor:
    """A copy in single precision."""
    return torch.from_numpy(array.astype(np.complex64 if np.iscomplexobj(array) else np.float32))


@cache
def _fast_bfloat16() -> bool:
    """Such a processor multiplies matrices four times as fast in 16 bits, which suits training."""
    # Older versions of torch do not tell.
    capabilities: Mapping[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16"))


class Windows(nn.Module):
    """The response to one lit square, in a window about each region.

    `offsets` and `square` are given for y, then x. `outside` is the pupil beyond the mask.
    """

    down: Tensor
    across: Tensor
    row_of: Tensor
    fixed: Tensor

    def __init__(
        self,
        axes: Sequence[Axis],
        offsets: Sequence[Array],
        square: Sequence[float],
        shape: Sequence[int],
        outside: Array | None,
    ) -> None:
        super().__init__()
        y, x = axes
        # Regions in one row share the first half of the transform.
        rows, row_of = np.unique(y.middles, return_inverse=True)

        def matrices(shape: Sequence[int]) -> tuple[Tensor, Tensor]:
            down = y.response(rows[:, None] + offsets[0], shape[0], square[0])
            across = x.response(x.middles[:, None] + offsets[1], shape[1], square[1])
            return as_tensor(down), as_tensor(across).mT.contiguous()

        self.register_buffer("row_of", torch.from_numpy(row_of))
        self.register_buffer("fixed", torch.zeros(()))
        for name, matrix in zip(("down", "across"), matrices(shape), strict=True):
            self.register_buffer(name, matrix)
        if outside is not None:
            self.fixed = self._transform(as_tensor(outside), *matrices(outside.shape))

    def _transform(self, pupil: Tensor, down: Tensor, across: Tensor) -> Tensor:
        return (down @ pupil).index_select(0, self.row_of) @ across

    def forward(self, pupil: Tensor) -> Tensor:
        return self._transform(pupil, self.down, self.across) + self.fixed


class CoherentTerm(nn.Module):
    """Region powers in coherent light.

    A region is sampled at half the input pitch, as four interleaved grids. Images have little
    detail at that scale, so a training step takes one grid at random for a quarter of the work.
    """

    illumination: Tensor
    index: Tensor
    areas: Tensor

    def __init__(
        self, axes: Sequence[Axis], illumination: Array, shape: Sequence[int], outside: Array | None
    ) -> None:
        super().__init__()
        y, x = axes
        k = len(illumination) // y.pixels
        lengths = [k * (axis.samples - 1 + axis.pixels) for axis in axes]
        self.grids = nn.ModuleList()
        areas = []
        for halves in product((0, 1), repeat=2):
            offsets = [
                centres(length, axis.pitch / k) + (half - 0.5) * axis.pitch / 2
                for axis, length, half in zip(axes, lengths, halves, strict=True)
            ]
            self.grids.append(Windows(axes, offsets, (y.pitch / k, x.pitch / k), shape, outside))
            inside = y.coverage()[:, halves[0] :: 2], x.coverage()[:, halves[1] :: 2]
            areas.append(np.einsum("ri,rj->ijr", *inside).reshape(-1, len(y.middles)))
        self.register_buffer("areas", as_tensor(np.array(areas)))

        def by_pixel(values: Array) -> Array:
            return values.reshape(y.pixels, k, x.pixels, k).swapaxes(1, 2).reshape(-1, k * k)

        sources = np.add.outer(np.arange(k * y.pixels) * lengths[1], np.arange(k * x.pixels))
        samples = k * np.add.outer(np.arange(y.samples) * lengths[1], np.arange(x.samples))
        index = by_pixel(sources)[:, :, None] + samples.ravel()
        self.register_buffer("index", torch.from_numpy(index))
        self.register_buffer("illumination", as_tensor(by_pixel(illumination)))

    def forward(self, pupil: Tensor, amplitudes: Tensor) -> Tensor:
        lit = amplitudes.amax(0).nonzero()[:, 0]
        amplitudes, index, light = amplitudes[:, lit], self.index[lit], self.illumination[lit]
        # A flat wavefront on whole pixels scales the images, which is cheaper than the operator.
        plain = light.shape[1] == 1 and not light.is_complex()
        if plain:
            amplitudes = amplitudes * light.T
        grids = [int(torch.randint(4, ()))] if self.training else list(range(4))
        powers = []
        for grid in grids:
            response = self.grids[grid](pupil)
            table = torch.view_as_real(response.flatten(1).T.contiguous()).flatten(1)
            operator = table.index_select(0, index.ravel()).view(*index.shape, table.shape[1])
            if not plain:
                parts = torch.view_as_complex(torch.unflatten(operator, -1, (-1, 2)))
                operator = torch.view_as_real((parts * light[:, :, None, None]).sum(1))
            with torch.autocast("cpu", enabled=self.training and _fast_bfloat16()):
                fields = (amplitudes @ operator.flatten(1)).float()
            areas = self.areas[grid].repeat_interleave(2, dim=1)
            sums = ((fields * fields).view(-1, *areas.shape) * areas).sum(1)
            powers.append(sums[:, ::2] + sums[:, 1::2])
        return torch.stack(powers).mean(0)


class IncoherentTerm(nn.Module):
    """Region powers when each cell of random phase adds its intensity."""

    down: Tensor
    across: Tensor
    brightness: Tensor

    def __init__(
        self,
        axes: Sequence[Axis],
        brightness: Array,
        cell: float,
        shape: Sequence[int],
        outside: Array | None,
    ) -> None:
        super().__init__()
        offsets = [centres(2 * (axis.samples + axis.pixels) - 1, axis.pitch / 2) for axis in axes]
        self.windows = Windows(axes, offsets, (cell, cell), shape, outside)
        for name, axis, window in zip(("down", "across"), axes, offsets, strict=True):
            # Each half of a pixel holds pitch / 2 / cell cells, and sees the region shifted.
            sums = np.zeros((len(axis.middles), axis.pixels, len(window)))
            for half in range(2 * axis.pixels):
                sums[:, half // 2, half : half + 2 * axis.samples] += axis.coverage()
            self.register_buffer(name, as_tensor(sums * axis.pitch / cell / 4))
        self.register_buffer("brightness", as_tensor(brightness.ravel()))

    def forward(self, pupil: Tensor, amplitudes: Tensor) -> Tensor:
        response = self.windows(pupil)
        weights = self.down @ (response * response.conj()).real @ self.across.mT
        return torch.as_tensor(amplitudes.square() @ (weights.flatten(1) * self.brightness).T)
