"""Trains a network to give the region powers that another one gives.

Ten powers say much more about an image than its label does, so a few thousand images are enough
to pass on what the other network learnt from many.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from labctl.networks.fit import TINY, RegionLoss
from labctl.networks.masks import Region

_SHARPNESS = 4.0
_LABELS = 0.1


class WithTeacher(nn.Module):
    """Gives the powers of both networks. Only the student learns."""

    def __init__(self, student: nn.Module, teacher: nn.Module) -> None:
        super().__init__()
        self.student, self.teacher = student, teacher.requires_grad_(False)

    def forward(self, amplitudes: Tensor) -> Tensor:
        return torch.stack([self.student(amplitudes), self.teacher(amplitudes)])


class ImitationLoss(nn.Module):
    """Mostly the teacher's verdict. The labels and the light in the regions count a little."""

    def __init__(self, regions: Sequence[Region]) -> None:
        super().__init__()
        self.labels = RegionLoss(regions, efficiency=0.2, noise=0.02)

    def forward(self, powers: Tensor, labels: Tensor) -> Tensor:
        student, teacher = _SHARPNESS * powers / (powers.mean(2, keepdim=True) + TINY)
        apart = nn.functional.cross_entropy(student, teacher.softmax(1))
        return torch.as_tensor(apart + _LABELS * self.labels(powers[0], labels))
