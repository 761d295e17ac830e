"""The partially coherent Fourier network: from shown amplitudes to region powers."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.networks.fourier_geometry import Correction, FourierGeometry, Pair
from labctl.networks.fourier_operator import Axis, CoherentTerm, IncoherentTerm, as_tensor
from labctl.networks.masks import MaskInfo
from labctl.optics.propagation import centres, gaussian_beam, opening


class FourierOptics:
    """The fixed parts of the system, as NumPy arrays. Pairs of axes are in the order y, x."""

    def __init__(
        self,
        geometry: FourierGeometry,
        info: MaskInfo,
        shape: tuple[int, int],
        correction: Correction | None = None,
    ) -> None:
        if info.input is None or not info.regions:
            raise InputError("these masks state no input or no regions, so they cannot be modelled")
        self.correction = correction or Correction()
        self.shape, self.encoding = shape, info.input
        self.geometry = geometry
        self.camera_scale = [geometry.wavelength * f for f in geometry.second_focal[::-1]]
        self.axes = [self._axis(info, 1), self._axis(info, 0)]
        self.carrier = info.carrier[1], info.carrier[0]
        self.illumination = self._illumination()
        self.aperture = self._opening(shape)
        self.outside = self._outside()

    def _axis(self, info: MaskInfo, along: int) -> Axis:
        geometry, measured = self.geometry, self.correction.input_pitch
        shrink = geometry.first_focal[along] / geometry.second_focal[along]
        middles = np.array([(r.x, r.y)[along] for r in info.regions]) + info.carrier[along]
        widths = np.array([(r.width, r.height or r.width)[along] for r in info.regions])
        return Axis(
            pixels=self.encoding.shape[1 - along],
            pitch=measured[along] if measured else self.encoding.pitch,
            wavelength=geometry.wavelength,
            focal_length=geometry.first_focal[along],
            mask_pitch=geometry.mask_pitch,
            envelope=geometry.envelope,
            middles=middles * shrink,
            widths=widths * abs(shrink),
        )

    def _illumination(self) -> Array:
        measured = self.correction.illumination
        k = 1 if measured is None else max(len(measured) // self.axes[0].pixels, 1)
        y, x = (centres(k * axis.pixels, axis.pitch / k) for axis in self.axes)
        beam = np.ones((len(y), len(x)))
        if math.isfinite(self.geometry.beam_radius):
            beam = gaussian_beam(x, y, self.geometry.beam_radius)
        return np.asarray(beam / beam.max() * (1 if measured is None else measured))

    def _opening(self, shape: tuple[int, int]) -> Array:
        pitch = self.geometry.mask_pitch
        y, x = (centres(side, pitch) for side in shape)
        passed = np.ones(shape)
        for iris in self.geometry.irises:
            passed = np.minimum(passed, opening(iris, x, y, pitch))
        return passed

    def _outside(self) -> Array | None:
        """The transmission of the panel around the mask, which shows only the carrier."""
        geometry = self.geometry
        widest = min((i.diameter / geometry.mask_pitch for i in geometry.irises), default=math.inf)
        top, left = (
            max(math.ceil((min(widest, whole) - side) / 2), 0)
            for whole, side in zip(geometry.panel[::-1], self.shape, strict=True)
        )
        passed = self._opening((self.shape[0] + 2 * top, self.shape[1] + 2 * left))
        passed[top : top + self.shape[0], left : left + self.shape[1]] = 0
        if not passed.any():
            return None
        phasor = np.exp(1j * self.grating(self.carrier, passed.shape))
        unmodulated = geometry.zero_order
        return np.asarray(passed * (math.sqrt(1 - unmodulated) * phasor + math.sqrt(unmodulated)))

    def grating(self, shift: Pair, shape: tuple[int, ...]) -> Array:
        """The phase that moves the output by a distance along y and x."""
        y, x = (
            2 * np.pi * centres(side, self.geometry.mask_pitch) * distance / scale
            for side, distance, scale in zip(shape, shift, self.camera_scale, strict=True)
        )
        return np.add.outer(y, x)


class FourierNetwork(nn.Module):
    """Takes amplitudes (images, rows, columns). Gives shares of the light that leaves the input.

    `incoherence` is a range: drawn for each image in training, and spread evenly over the images
    otherwise. `cell` is the size of a cell of random phase on the input. `jitter` is how far the
    output wanders over the camera in training, rms along each axis.
    """

    aperture: Tensor
    carrier: Tensor
    tilts: Tensor
    brightness: Tensor

    def __init__(
        self,
        optics: FourierOptics,
        phase: Array,
        *,
        incoherence: Pair = (0.0, 0.0),
        cell: float = 0.0,
        levels: int | None = None,
        jitter: float = 0.0,
    ) -> None:
        super().__init__()
        self.optics, self.incoherence = optics, incoherence
        self.levels, self.jitter = levels, jitter
        self.phase = nn.Parameter(as_tensor(phase))
        axes, shape, light = optics.axes, optics.shape, optics.illumination
        k = len(light) // axes[0].pixels
        brightness = (np.abs(light) ** 2).reshape(axes[0].pixels, k, -1, k).mean((1, 3))
        self.coherent = self.incoherent = None
        if incoherence[0] < 1:
            self.coherent = CoherentTerm(axes, light, shape, optics.outside)
        if incoherence[1] > 0:
            self.incoherent = IncoherentTerm(axes, brightness, cell, shape, optics.outside)
        constants = {
            "aperture": optics.aperture,
            "carrier": optics.grating(optics.carrier, shape),
            "tilts": np.stack([optics.grating(unit, shape) for unit in ((1, 0), (0, 1))], axis=-1),
            "brightness": brightness.ravel(),
        }
        for name, value in constants.items():
            self.register_buffer(name, as_tensor(value))

    def shown(self, phase: Tensor) -> Tensor:
        """A phase wrapped and rounded as a panel shows it. Gradients pass straight through."""
        turns = phase.detach() / (2 * math.pi)
        if self.levels:
            turns = (turns * self.levels).round() / self.levels
        return (turns - turns.floor()) * (2 * math.pi) + (phase - phase.detach())

    def pupil(self) -> Tensor:
        """The transmission of each pixel of the mask."""
        phase = self.shown(self.phase + self.carrier)
        unmodulated = self.optics.geometry.zero_order
        modulated = math.sqrt(1 - unmodulated)
        real = modulated * phase.cos() + math.sqrt(unmodulated)
        return torch.complex(real, modulated * phase.sin()) * self.wandering()

    def wandering(self) -> Tensor:
        """The aperture, in training with a random tilt."""
        if not (self.training and self.jitter):
            return self.aperture
        tilt = self.tilts @ (self.jitter * torch.randn(2, device=self.phase.device))
        return self.aperture * torch.complex(tilt.cos(), tilt.sin())

    def leaving(self, amplitudes: Tensor) -> Tensor:
        """The power that leaves the input, in fully lit pixels, as a column."""
        # A dithered pixel lights a share of its mirrors that is its amplitude, not the square.
        lit = amplitudes if self.optics.encoding.encoding == "dithered" else amplitudes.square()
        return (lit.flatten(1) @ self.brightness).clamp_min(1e-12)[:, None]

    def forward(self, amplitudes: Tensor) -> Tensor:
        amplitudes, pupil = amplitudes.flatten(1), self.pupil()
        spread = amplitudes.new_empty(len(amplitudes), 1)
        if self.training:
            spread.uniform_(*self.incoherence)
        else:
            spread[:, 0] = torch.linspace(*self.incoherence, len(spread))
        terms = ((1 - spread, self.coherent), (spread, self.incoherent))
        powers = [share * term(pupil, amplitudes) for share, term in terms if term is not None]
        return torch.stack(powers).sum(0) / self.leaving(amplitudes)
