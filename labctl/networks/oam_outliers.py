"""Trains an OAM network to tell its classes from anything else. Importing this loads torch."""

import torch
from torch import Tensor, nn

from labctl.networks.fit import TINY, distort
from labctl.networks.masks import MaskInfo
from labctl.networks.readout import order_members, target_spectra

_DISTORTION = 0.35
# Squared distances between amplitudes, which run from 0 to 2.
_NEAR = 0.01
"""A normal image gains little by coming nearer to its target than this."""
_FAR = 0.3
"""An outlier gains little by going further from every target than this."""


def outliers(images: Tensor) -> Tensor:
    """Each image under a badly distorted copy of itself: like its class, but of the wrong shape."""
    return torch.maximum(images, distort(images, _DISTORTION))


class WithOutliers(nn.Module):
    """A network's powers for the images, and then for an outlier made from each."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return torch.as_tensor(self.network(torch.cat([images, outliers(images)])))


class OneClassLoss(nn.Module):
    """Pulls each image to its class's spectrum, and pushes each outlier away from all of them.

    Without the push the orders of a class rise and fall together, and tell no more than one would.
    """

    members: Tensor
    targets: Tensor

    def __init__(self, info: MaskInfo, efficiency: float) -> None:
        super().__init__()
        assert info.decoder is not None
        self.register_buffer("members", torch.from_numpy(order_members(info.decoder)[1]))
        spectra = target_spectra(info.decoder, info.regions)
        self.register_buffer("targets", torch.from_numpy(spectra).sqrt())
        self.efficiency = efficiency

    def forward(self, powers: Tensor, labels: Tensor) -> Tensor:
        total = powers.sum(1, keepdim=True) + TINY
        amplitudes = (powers @ self.members / total + 1e-9).sqrt()
        distances = (amplitudes[:, None] - self.targets).square().sum(2) + _NEAR
        normal, made_up = distances.chunk(2)
        pull = normal.gather(1, labels[:, None]).log().mean()
        push = (_FAR / made_up.amin(1)).square().log1p().mean() / 2
        return pull + push - self.efficiency * total[: len(labels)].log().mean()
