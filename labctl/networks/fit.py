"""Trains and scores any torch module that maps inputs to region powers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from labctl.arrays import Array
from labctl.errors import MeasurementError
from labctl.networks.common_recipe import Recipe
from labctl.networks.masks import Region
from labctl.networks.readout import class_scores, votes

Progress = Callable[[int, int], None]
"""Told the steps done and the steps in all."""
Loss = Callable[[Tensor, Tensor], Tensor]
"""From a model's outputs and the labels. The parameters of one that is a module are trained."""

TINY = 1e-12
EVALUATION_BATCH = 2500


class RegionLoss(nn.Module):
    """Cross-entropy on scores that do not depend on brightness, and a reward for brightness."""

    plus: Tensor
    minus: Tensor | None

    def __init__(self, regions: Sequence[Region], efficiency: float, noise: float) -> None:
        super().__init__()
        plus, minus = votes(regions)
        self.register_buffer("plus", torch.from_numpy(plus))
        self.register_buffer("minus", None if minus is None else torch.from_numpy(minus))
        self.efficiency, self.noise = efficiency, noise
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(10.0)))

    def forward(self, powers: Tensor, labels: Tensor) -> Tensor:
        total = powers.sum(1, keepdim=True) + TINY
        shares = powers / total
        if self.noise:
            shares = (shares + self.noise / shares.shape[1] * torch.randn_like(shares)).abs()
        scores = shares @ self.plus
        if self.minus is not None:
            against = shares @ self.minus
            scores = (scores - against) / (scores + against + TINY)
        mistakes = nn.functional.cross_entropy(scores * self.log_sharpness.exp(), labels)
        return mistakes - self.efficiency * total.log().mean()


def fit(
    model: nn.Module,
    inputs: Array,
    labels: Array,
    regions: Sequence[Region],
    recipe: Recipe,
    *,
    loss: Loss | None = None,
    progress: Progress | None = None,
    binary: bool = False,
) -> None:
    """Train `model` in place. A label is the index of a class, in the order of the regions.

    The model may draw from torch's own random numbers: they follow from the recipe's seed.
    A recipe's `distortion` needs images as inputs, and keeps them `binary` if asked to.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    loss = loss or RegionLoss(regions, recipe.efficiency, recipe.noise)
    trained = nn.ModuleList([model, loss] if isinstance(loss, nn.Module) else [model])
    trained.to(device).train()
    data = torch.as_tensor(inputs, device=device)
    targets = torch.as_tensor(labels.astype(np.int64), device=device)
    steps = recipe.steps(len(data))
    optimiser = torch.optim.Adam(trained.parameters(), eps=TINY)
    batches: list[Tensor] = []
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(recipe.seed)
        for step in range(steps):
            batches = batches or list(torch.split(torch.randperm(len(data)), recipe.batch))
            batch = batches.pop(0).to(device)
            optimiser.param_groups[0]["lr"] = recipe.rate * _one_cycle((step + 0.5) / steps)
            optimiser.zero_grad()
            shown = data.index_select(0, batch)
            if recipe.distortion:
                shown = distort(shown, recipe.distortion)
                shown = shown.round() if binary else shown
            torch.autograd.backward(loss(model(shown), targets[batch]))
            optimiser.step()
            if progress:
                progress(step + 1, steps)
    trained.cpu().eval()
    if not all(parameter.isfinite().all() for parameter in trained.parameters()):
        raise MeasurementError(f"training diverged. Lower `rate` from {recipe.rate:g}")


def distort(images: Tensor, amount: float) -> Tensor:
    """Each image stretched, sheared and turned at random by `amount` rms, and moved a little."""
    size = [len(images), 1, *images.shape[1:]]
    change = amount * torch.randn(len(images), 2, 3) * torch.tensor([1, 1, 0.5])
    transforms = (torch.eye(2, 3) + change).to(images.device)
    grid = nn.functional.affine_grid(transforms, size, align_corners=False)
    return nn.functional.grid_sample(images[:, None], grid, align_corners=False)[:, 0]


def _one_cycle(done: float, warm_up: float = 0.1) -> float:
    return min(done / warm_up, (1 - done) / (1 - warm_up))


def region_powers(model: nn.Module, inputs: Array) -> Array:
    model.eval()
    with torch.no_grad():
        batches = torch.split(torch.as_tensor(inputs), EVALUATION_BATCH)
        return torch.cat([model(batch) for batch in batches]).numpy()


@dataclass(frozen=True)
class Scores:
    count: int
    accuracy: float
    efficiency: float
    """The mean share of the light that reaches the regions."""
    margin: float
    """The median lead of the right class over the best other, as a share of their sum.

    With differential regions it is half of the difference of the scores. Both run from -1 to 1.
    """


def evaluate(model: nn.Module, inputs: Array, labels: Array, regions: Sequence[Region]) -> Scores:
    powers = region_powers(model, inputs)
    scores = class_scores(powers, regions)
    is_right = np.arange(scores.shape[1]) == labels[:, None]
    right, rival = scores[is_right], np.where(is_right, -np.inf, scores).max(1)
    differential = any(region.sign < 0 for region in regions)
    lead = (right - rival) / (2 if differential else right + rival + TINY)
    return Scores(
        count=len(labels),
        accuracy=float(np.mean(scores.argmax(1) == labels)),
        efficiency=float(powers.sum(1).mean()),
        margin=float(np.median(lead)),
    )
