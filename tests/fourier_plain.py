"""The Fourier network the slow way: two transforms for each image and each random map."""

import math

import numpy as np
import torch
from torch import Tensor

from labctl.networks.fourier import FourierNetwork
from labctl.networks.fourier_operator import Axis, as_tensor
from labctl.optics.propagation import centres, lens_matrix


def plain_powers(
    model: FourierNetwork, amplitudes: Tensor, maps: Tensor | None = None, oversample: int = 4
) -> Tensor:
    """What `model` gives in coherent light, or the mean over explicit `maps` of random phase.

    `maps` is (count, rows, columns) in radians, with a whole number of cells across an image
    pixel. The pixel envelope comes from taking `oversample` samples across each mask pixel.
    """
    optics = model.optics
    rows = optics.axes[0].pixels
    if maps is None:
        maps = torch.zeros(1, *amplitudes.shape[1:])
    light = as_tensor(optics.illumination)
    k = math.lcm(len(light), maps.shape[1]) // rows
    lit = _enlarged(amplitudes, k) * _enlarged(light, k * rows // len(light))

    pupil = model.pupil()
    if optics.outside is not None:
        top, left = (np.subtract(optics.outside.shape, pupil.shape) // 2).tolist()
        pupil = torch.nn.functional.pad(pupil, (left, left, top, top)) + as_tensor(optics.outside)
    fine = oversample if optics.geometry.envelope else 1
    (first_y, second_y), (first_x, second_x) = (
        _lenses(axis, k, side, fine) for axis, side in zip(optics.axes, pupil.shape, strict=True)
    )
    pupil = _enlarged(pupil, fine)
    inside_y, inside_x = (as_tensor(axis.coverage() / 2) for axis in optics.axes)

    powers = []
    for phase in _enlarged(maps, k * rows // maps.shape[1]):
        spectra = first_y @ (lit * torch.exp(1j * phase)) @ first_x.T * pupil
        fields = torch.einsum("riy,byx,rjx->brij", second_y, spectra, second_x)
        powers.append(torch.einsum("brij,ri,rj->br", fields.abs() ** 2, inside_y, inside_x))
    return torch.stack(powers).mean(0) / model.leaving(amplitudes)


def _enlarged(values: Tensor, times: int) -> Tensor:
    return values.repeat_interleave(times, -2).repeat_interleave(times, -1)


def _lenses(axis: Axis, k: int, pixels: int, fine: int) -> tuple[Tensor, Tensor]:
    """From the input to the pupil, and from there to each region."""
    scale = abs(axis.wavelength * axis.focal_length)
    cell, step = axis.pitch / k, axis.mask_pitch / fine
    pupil = centres(pixels * fine, step)
    first = lens_matrix(pupil, centres(k * axis.pixels, cell), axis.wavelength, axis.focal_length)
    first *= cell * np.sinc(pupil * cell / scale)[:, None]
    samples = np.add.outer(axis.middles, centres(2 * axis.samples, axis.pitch / 2))
    second = lens_matrix(samples.ravel(), pupil, axis.wavelength, axis.focal_length) * step / scale
    if axis.envelope:
        second *= np.sinc(samples.reshape(-1, 1) * step / scale)
    return as_tensor(first), as_tensor(second.reshape(*samples.shape, -1))
