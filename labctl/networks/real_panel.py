"""A measured phase SLM in torch: from the retardance of its pixels to the light that it steers."""

import numpy as np
import torch
from torch import Tensor, nn

from labctl.alignment.response import SAMPLES, Response, edge_weights
from labctl.networks.fourier_operator import as_tensor
from labctl.optics.propagation import centres

_TAPS = 5


class RealPanel(nn.Module):
    """The transmission of a square of pixels, without the orders beyond the first period.

    So it has the pixel envelope in it, and the blaze that crosstalk gives to a steep ramp.
    """

    blur: Tensor
    shifts: Tensor

    def __init__(self, response: Response, size: int) -> None:
        super().__init__()
        self.unmodulated = response.unmodulated
        taps = edge_weights(_TAPS, response.crosstalk).reshape(_TAPS, SAMPLES, _TAPS)[_TAPS // 2]
        taps = (taps / taps.sum(1, keepdims=True)).round(6)
        frequency = np.fft.fftfreq(size)
        shift = np.exp(-2j * np.pi * np.outer(centres(SAMPLES, 1 / SAMPLES), frequency))
        shift *= np.sinc(frequency / SAMPLES) / SAMPLES
        for name, values, scale in (("blur", taps, 1.0), ("shifts", shift, response.modulated)):
            both = np.einsum("ai,bj->abij", values, values * scale)
            self.register_buffer(name, as_tensor(both.reshape(-1, *both.shape[2:])))

    def forward(self, retardance: Tensor) -> Tensor:
        fine = nn.functional.conv2d(retardance[None], self.blur[:, None], padding="same")
        spectrum = (torch.fft.fft2(torch.complex(fine.cos(), fine.sin())) * self.shifts).sum(0)
        return torch.as_tensor(torch.fft.ifft2(spectrum) + self.unmodulated)
