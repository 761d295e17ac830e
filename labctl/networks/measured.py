"""The Fourier network on a bench as it was measured.

A DMD that is turned or seen at a slant puts image pixels on a sheared lattice. The network is
computed in the frame of that lattice, where the operator stays separable, by shearing the pupil
and the regions instead.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import Fields, correction_at
from labctl.alignment.grey import level_table, phase_steps
from labctl.alignment.response import Response
from labctl.alignment.scatter import MIDDLES, Scatter
from labctl.arrays import Array
from labctl.bench.light_path import imaging_scale
from labctl.measure.random_phase import RandomPhase
from labctl.networks.encoding import block_size
from labctl.networks.fourier import FourierNetwork, FourierOptics
from labctl.networks.fourier_geometry import (
    Correction,
    FourierGeometry,
    Pair,
    find_diffuser,
    read_geometry,
)
from labctl.networks.fourier_operator import as_tensor
from labctl.networks.masks import MaskInfo, Masks
from labctl.networks.real_panel import RealPanel
from labctl.optics.geometry import affine, transform
from labctl.optics.propagation import centres

_POINTS = 4
"""Across an image pixel, at which the light is averaged."""
_STEP = math.tau / 256


class MeasuredNetwork(FourierNetwork):
    """For one square phase mask. `gains` are those of the regions, if they are measured."""

    added: Tensor
    gains: Tensor
    lowest: Tensor
    retardances: Tensor
    shear_x: Tensor
    shear_y: Tensor

    def __init__(
        self,
        alignment: Alignment,
        masks: Masks,
        *,
        incoherence: Pair = (0.0, 0.0),
        cell: float = 0.0,
        jitter: float = 0.0,
        gains: list[float] | None = None,
    ) -> None:
        from scipy.fft import next_fast_len

        info, fields, ((role, phase),) = (
            masks.info,
            Fields.of(alignment.facts),
            masks.phases.items(),
        )
        assert info.input is not None
        diffuser = find_diffuser(alignment.bench, info.input.role)
        geometry = read_geometry(alignment.bench, info.input.role, role)
        block = block_size(info.input, geometry.input_pitch)
        placement = alignment.placement(info.input.role)
        middle = alignment.axis(info.input.role).tolist()
        to_plane = np.linalg.inv(placement) @ affine(block, block, *middle)
        pitch, shear = _split(to_plane[:2, :2] / to_plane[2, 2])
        light, passed = _light(alignment, fields, to_plane, info, diffuser, sum(incoherence) / 2)

        # The margin is room for the shear. It keeps the mask on the pixels that will show it.
        size = len(phase) + 2 * math.ceil((next_fast_len(int(1.12 * len(phase))) - len(phase)) / 2)
        optics = FourierOptics(
            replace(geometry, envelope=False, beam_radius=math.inf),
            _sheared(info, geometry, shear),
            (size, size),
            Correction(illumination=passed, input_pitch=pitch),
        )
        super().__init__(optics, phase, incoherence=incoherence, cell=cell, jitter=jitter)
        if self.incoherent is not None:
            self.incoherent.brightness = as_tensor(np.abs(light.ravel()) ** 2)

        u = centres(size, geometry.mask_pitch)
        correction = correction_at(alignment, role, u[None, :], u[:, None])
        probed = np.hypot(u, u[:, None]) < fields.pupil.positions[-1]
        known = fields.pupil.at(u[None, :], u[:, None])
        # Where an iris is wider than the part that was probed, the bench file's holds.
        known = np.where(probed, known, optics.aperture * np.mean(known[probed]))
        self.aperture = as_tensor(known / np.abs(known).max() * np.exp(-1j * correction))
        self.panel = RealPanel(Response.of(alignment, role), size)
        ratio = geometry.first_focal[0] / geometry.first_focal[1]
        ramp = -2j * np.pi * np.outer(centres(size, 1.0), np.fft.fftfreq(size))
        added = correction + optics.grating(optics.carrier, (size, size))
        inner = (slice(self._margin(size), size - self._margin(size)),) * 2
        turns = np.floor((phase + added[inner] + _STEP / 2) / math.tau)
        for name, values in {
            "lowest": turns * math.tau - added[inner],
            "gains": np.array(gains or [1.0]),
            "added": added,
            "retardances": alignment.phases(role)[level_table(alignment, role)],
            "shear_x": np.exp(ramp * shear[1, 0] * ratio),
            "shear_y": np.exp(ramp * shear[0, 1] / ratio).T,
        }.items():
            self.register_buffer(name, as_tensor(values))

    def forward(self, amplitudes: Tensor) -> Tensor:
        return super().forward(amplitudes) * self.gains

    def keep_from_wrapping(self) -> None:
        """With crosstalk, a pixel that wraps spoils its neighbours, which no gradient foresees."""
        with torch.no_grad():
            self.phase.clamp_(self.lowest, self.lowest + _STEP * self.retardances.argmax())

    def _margin(self, size: int) -> int:
        return (size - len(self.phase)) // 2

    def pupil(self) -> Tensor:
        if self.training:
            self.keep_from_wrapping()
        phase = nn.functional.pad(self.phase, (self._margin(len(self.added)),) * 4) + self.added
        steps = (phase.detach() / _STEP).round().long() & 255
        pupil = self.panel(self.retardances[steps] + (phase - phase.detach())) * self.wandering()
        pupil = torch.fft.ifft(torch.fft.fft(pupil, dim=1) * self.shear_x, dim=1)
        return torch.as_tensor(torch.fft.ifft(torch.fft.fft(pupil, dim=0) * self.shear_y, dim=0))


def _split(lattice: Array) -> tuple[Pair, Array]:
    """A lattice as pitches along x and y, then a shear along x, then one along y."""
    pitch = float(lattice[0, 0]), float(np.linalg.det(lattice) / lattice[0, 0])
    return pitch, lattice / pitch


def _sheared(info: MaskInfo, geometry: FourierGeometry, shear: Array) -> MaskInfo:
    shrink = np.divide(geometry.first_focal, geometry.second_focal)
    regions = []
    for region in info.regions:
        place = np.add((region.x, region.y), info.carrier) * shrink
        x, y = (np.linalg.solve(shear, place) / shrink - info.carrier).tolist()
        regions.append(region.model_copy(update={"x": x, "y": y}))
    return info.model_copy(update={"regions": tuple(regions)})


def _light(
    alignment: Alignment,
    fields: Fields,
    to_plane: Array,
    info: MaskInfo,
    diffuser: str | None,
    incoherence: float,
) -> tuple[Array, Array]:
    """On each image pixel: the amplitude that the diffuser scatters, and the coherent field."""
    assert info.input is not None
    rows, columns = info.input.shape
    down, across = (centres(side * _POINTS, 1 / _POINTS) for side in (rows, columns))
    x, y = transform(to_plane, across[None, :], down[:, None])
    light = passed = fields.light.at(x, y)
    if diffuser is not None:
        sx, sy = imaging_scale(alignment.bench.between(diffuser, info.input.role))
        correction = correction_at(alignment, diffuser, x / sx, y / sy)
        maps, steps = RandomPhase(incoherence=incoherence), phase_steps(correction)
        middles = MIDDLES + (math.radians(maps.mean) if incoherence else 0.0)
        scatter = Scatter(alignment, diffuser, maps.interval)
        mean, power = scatter.moments(middles, scatter.depths(middles, incoherence))
        # Every cell has the same incoherence, so both parts have the same share of its power.
        light = light * np.sqrt(power[steps])
        passed = light * np.exp(1j * (np.angle(mean[steps]) - correction))
    means = np.reshape([light, passed], (2, rows, _POINTS, columns, _POINTS)).mean((2, 4))
    light, passed = means / np.abs(means[0]).mean()
    return light, passed
