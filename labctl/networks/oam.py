"""The OAM network as a torch module.

The optics are linear in the image. So the modes that the decoder reads are sent backwards through
the layers once for each batch, which is then one matrix product. A stack of fields is kept as
rows × fields × columns, so that both axes of a gap are plain matrix products.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from labctl.arrays import Array
from labctl.networks.fit import TINY
from labctl.networks.masks import MaskInfo
from labctl.networks.oam_geometry import OamGeometry
from labctl.networks.oam_readout import bowed, readout_modes
from labctl.networks.oam_recipe import KERNEL_SAMPLES, OamRecipe
from labctl.optics.modes import azimuth
from labctl.optics.propagation import centres, gaussian_beam, pixel_matrix

_DECODER_DRAWS = 24
_SUBSAMPLES = 3


def complex_tensor(array: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.complex64))


class Kernel(nn.Module):
    """The sum of B exp(ilφ) over some orders, with a modulus of at most one."""

    twists: Tensor

    def __init__(self, x: Array, y: Array, orders: Sequence[int], kind: str, seed: int) -> None:
        super().__init__()
        self.kind = kind
        self.register_buffer(
            "twists", complex_tensor(np.exp(1j * azimuth(x, y)[..., None] * orders))
        )
        # One strong order passes the whole image at first. The scale sets how fast B moves.
        start = np.random.default_rng(seed).normal(0, 1, (len(orders), 2))
        start[np.abs(orders).argmin(), 0] = 20
        self.weights = nn.Parameter(torch.tensor(start, dtype=torch.float32))

    def forward(self) -> Tensor:
        total = self.twists @ torch.view_as_complex(self.weights)
        if self.kind == "none":
            return torch.ones_like(total)
        return total / (total.abs().max() if self.kind == "complex" else total.abs() + TINY)


class FixedKernel(nn.Module):
    values: Tensor

    def __init__(self, values: Array) -> None:
        super().__init__()
        self.register_buffer("values", complex_tensor(values))

    def forward(self) -> Tensor:
        return self.values


class Layer(nn.Module):
    """A gap, then an iris and a phase mask. The field is sampled on `x`, the mask on `pixels`."""

    down: Tensor
    across: Tensor
    opening: Tensor

    def __init__(
        self, gap: tuple[Array, Array], x: Array, pixels: Array, opening: Array, phase: Array
    ) -> None:
        super().__init__()
        self.x, self.pixels = x, pixels
        self.register_buffer("down", complex_tensor(gap[0]))
        self.register_buffer("across", complex_tensor(gap[1]))
        self.register_buffer("opening", torch.from_numpy(opening))
        self.phase = nn.Parameter(torch.tensor(phase, dtype=torch.float32))

    def screen(self, flaws: OamRecipe | None, wavelength: float) -> Tensor:
        """The transmission on the field's grid, with one random draw of the recipe's flaws."""
        mask, shift, device = torch.exp(1j * self.phase), np.zeros(2), self.phase.device
        if flaws is not None:
            shift = flaws.jitter * torch.randn(2).numpy()
            bow = bowed(self.pixels, flaws.curvature * torch.randn(3).numpy(), wavelength)
            mask = (mask + _stray(flaws.stray, 1).to(device)) * complex_tensor(bow).to(device)
        down, across = (
            complex_tensor(pixel_matrix(self.x, self.pixels + s)).to(device) for s in shift
        )
        return (down @ (mask * self.opening) @ across.T)[:, None, :]


class OamNetwork(nn.Module):
    """From images, as amplitudes, to each region's share of the light that an image lets through.

    The flaws of the recipe are drawn only in training.
    """

    beam: Tensor
    modes: Tensor

    def __init__(
        self,
        geometry: OamGeometry,
        recipe: OamRecipe,
        info: MaskInfo,
        kernel: nn.Module,
        phases: Sequence[Array],
        *,
        exact: bool = False,
    ) -> None:
        """`exact` is for scores: it doubles the sampling, and integrates over each region."""
        super().__init__()
        assert info.input is not None
        self.recipe, self.kernel, self.wavelength = recipe, kernel, info.wavelength
        self.pixel_area = info.input.pitch**2
        x, y = kernel_grid(info)
        beam = gaussian_beam(x, y, geometry.beam_radius)
        self.register_buffer("beam", torch.from_numpy(beam / beam.max()))
        layers, before = [], None
        for stop, phase in zip(geometry.layers, phases, strict=True):
            pixels = centres(len(phase), recipe.mask_pitch(stop))
            count = round(len(phase) * recipe.samples * (2 if exact else 1))
            grid = centres(count, len(phase) * recipe.mask_pitch(stop) / count)
            finest = float(grid[1] - grid[0])
            if before is None:
                down, across = (
                    _from_squares(
                        stop.gap.matrices(grid, grid, _finer(side), info.wavelength, finest)[n]
                    )
                    for n, side in enumerate((y, x))
                )
            else:
                down, across = stop.gap.matrices(grid, grid, before, info.wavelength, finest)
            layers.append(Layer((down, across), grid, pixels, stop.opening(pixels), phase))
            before = grid
        self.layers, self.grid = nn.ModuleList(layers), layers[-1].x
        flawed = not exact and bool(recipe.jitter or recipe.curvature)
        # The decoder is far too fine for every step, so its flaws are drawn beforehand.
        errors = np.random.default_rng(recipe.seed).normal(size=(1 + _DECODER_DRAWS * flawed, 5))
        errors *= [recipe.jitter] * 2 + [recipe.curvature] * 3
        errors[0] = 0
        draws = readout_modes(geometry.receiver, info, self.grid, 2 if exact else 1, errors)
        self.register_buffer("modes", complex_tensor(draws))
        self.regions = len(info.regions)

    def forward(self, images: Tensor) -> Tensor:
        draw = int(torch.randint(len(self.modes), ())) if self.training else 0
        modes = self.modes[draw]
        for layer, screen in self._screens()[::-1]:
            modes = _cross(modes * screen, layer.down.T, layer.across.T)
        kernel = self.kernel()
        modes = modes * self.beam[:, None, :]
        rows, columns = images.shape[1:]
        split = rows, KERNEL_SAMPLES, -1, columns, KERNEL_SAMPLES
        operator = (modes * kernel[:, None, :]).view(split).sum((1, 4)).transpose(1, 2)
        fields = images.flatten(1) @ torch.view_as_real(operator).reshape(rows * columns, -1)
        if self.training and self.recipe.stray:
            leak = (modes * kernel.detach().sgn()[:, None, :]).sum((0, 2))
            # A leak of one strength would be learnt as a bias, which a better panel lacks.
            strengths = torch.rand(len(images))
            phasors = (strengths * _stray(self.recipe.stray, len(images))).to(leak.device)
            fields = fields + torch.view_as_real(phasors[:, None] * leak).flatten(1)
        powers = fields.square().view(len(images), self.regions, -1).sum(2)
        return powers / self._passed(images)[:, None]

    def fields(self, images: Tensor) -> Tensor:
        """The light that leaves the last layer, on `grid`, in √W/m for a watt through the image."""
        shown = images.repeat_interleave(KERNEL_SAMPLES, 1).repeat_interleave(KERNEL_SAMPLES, 2)
        shown = shown / self._passed(images).sqrt()[:, None, None]
        light: Tensor = (shown * self.beam * self.kernel()).transpose(0, 1).contiguous()
        for layer, screen in self._screens():
            light = _cross(light, layer.down, layer.across) * screen
        return light.transpose(0, 1)

    def _screens(self) -> list[tuple[Layer, Tensor]]:
        flaws = self.recipe if self.training else None
        layers = [layer for layer in self.layers if isinstance(layer, Layer)]
        return [(layer, layer.screen(flaws, self.wavelength)) for layer in layers]

    def _passed(self, images: Tensor) -> Tensor:
        lit = nn.functional.avg_pool2d(self.beam[None] ** 2, KERNEL_SAMPLES)
        return (images.square().flatten(1) @ lit.flatten() + 1e-6) * self.pixel_area


class OutputFields(nn.Module):
    """A network whose outputs are its fields."""

    def __init__(self, network: OamNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network.fields(images)


def kernel_grid(info: MaskInfo) -> tuple[Array, Array]:
    """The x and y of the kernel's samples, on the input panel."""
    assert info.input is not None
    y, x = (
        centres(KERNEL_SAMPLES * n, info.input.pitch / KERNEL_SAMPLES) for n in info.input.shape
    )
    return x, y


def _stray(share: float, count: int) -> Tensor:
    return math.sqrt(share) * torch.exp(2j * math.pi * torch.rand(count))


def _cross(fields: Tensor, down: Tensor, across: Tensor) -> Tensor:
    fields = (down @ fields.flatten(1)).view(-1, fields.shape[2]) @ across.T
    return fields.view(len(down), -1, len(across))


def _finer(samples: Array) -> Array:
    return centres(_SUBSAMPLES * len(samples), (samples[1] - samples[0]) / _SUBSAMPLES)


def _from_squares(matrix: Array) -> Array:
    """A gap from `_finer` samples, for a field that is even over each sample's square."""
    return np.asarray(matrix.reshape(len(matrix), -1, _SUBSAMPLES).sum(2))
