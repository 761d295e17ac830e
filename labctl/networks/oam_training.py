"""Trains the OAM network, and runs finished masks in its model. Importing this loads torch."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.errors import InputError
from labctl.networks.fit import TINY, Progress, RegionLoss, fit
from labctl.networks.masks import MaskInfo, Masks
from labctl.networks.oam import (
    FixedKernel,
    Kernel,
    OamNetwork,
    OutputFields,
    complex_tensor,
    kernel_grid,
)
from labctl.networks.oam_geometry import OamGeometry
from labctl.networks.oam_outliers import OneClassLoss, WithOutliers
from labctl.networks.oam_recipe import OamRecipe, oam_geometry_for
from labctl.networks.readout import order_members, target_spectra
from labctl.optics.modes import laguerre_gauss, oam_spectrum

_FIELDS_AT_ONCE = 50


class PowerLoss(RegionLoss):
    """Also asks that a class's orders share the decoder's light evenly, and leave others none."""

    members: Tensor
    targets: Tensor

    def __init__(self, info: MaskInfo, recipe: OamRecipe) -> None:
        super().__init__(info.regions, recipe.efficiency, recipe.noise)
        assert info.decoder is not None
        self.register_buffer("members", torch.from_numpy(order_members(info.decoder)[1]))
        self.register_buffer(
            "targets", torch.from_numpy(target_spectra(info.decoder, info.regions))
        )
        self.purity = recipe.purity

    def forward(self, powers: Tensor, labels: Tensor) -> Tensor:
        shares = powers @ self.members / (powers.sum(1, keepdim=True) + TINY)
        impurity = -(self.targets[labels] * (shares + 1e-4).log()).sum(1).mean()
        return super().forward(powers, labels) + self.purity * impurity


class FieldLoss(nn.Module):
    """Half the squared error of the real part, and half that of the imaginary part."""

    targets: Tensor

    def __init__(self, targets: Array, pitch: float) -> None:
        super().__init__()
        self.register_buffer("targets", complex_tensor(targets))
        self.area = pitch**2

    def forward(self, fields: Tensor, labels: Tensor) -> Tensor:
        errors = torch.view_as_real(fields - self.targets[labels])
        return errors.square().sum() * (self.area / 2 / len(labels))


def train_oam(
    geometry: OamGeometry,
    recipe: OamRecipe,
    info: MaskInfo,
    inputs: Array,
    labels: Array,
    progress: Progress | None = None,
    start: Masks | None = None,
) -> Masks:
    """From `start`, only the layers are trained further."""
    masks, done = start, 0
    total = sum(stage.steps(len(inputs)) for stage in recipe.stages)

    def report(step: int, _: int) -> None:
        if progress:
            progress(done + step, total)

    for stage in recipe.stages:
        masks = _train_stage(geometry, stage, info, inputs, labels, report, masks)
        done += stage.steps(len(inputs))
    assert masks is not None
    return masks


def _train_stage(
    geometry: OamGeometry,
    recipe: OamRecipe,
    info: MaskInfo,
    inputs: Array,
    labels: Array,
    progress: Progress,
    start: Masks | None,
) -> Masks:
    targets = list(recipe.targets(info.classes).values())
    kernel: nn.Module
    if start is None:
        # The kernel is drawn on the input, so its orders take the sign that they have there.
        orders = [geometry.handedness(0) * order for target in targets for order in target]
        kernel = Kernel(*kernel_grid(info), orders, recipe.kernel, recipe.seed)
        rng = np.random.default_rng(recipe.seed)
        phases = [rng.normal(0, 0.1, (recipe.mask_size(layer),) * 2) for layer in geometry.layers]
    else:
        kernel, phases = _parts(geometry, recipe, start)
    network = OamNetwork(geometry, recipe, info, kernel, phases)
    model: nn.Module = network
    loss: nn.Module = PowerLoss(info, recipe)
    if recipe.loss == "one-class":
        model, loss = WithOutliers(network), OneClassLoss(info, recipe.efficiency)
    elif recipe.loss == "field":
        x, waist = network.grid, recipe.mode_waist(geometry)
        sign = geometry.handedness(len(geometry.layers))
        modes = [
            sum(laguerre_gauss(sign * order, 0, x, x, waist) for order in target)
            / math.sqrt(len(target))
            for target in targets
        ]
        model, loss = OutputFields(network), FieldLoss(np.array(modes), x[1] - x[0])
    fit(model, inputs, labels, info.regions, recipe, loss=loss, progress=progress)
    values = kernel().detach().numpy()
    trained = {recipe.convolution: _relayed(geometry, np.angle(values))}
    for stop, layer in zip(geometry.layers, network.layers, strict=True):
        trained[stop.role] = layer.get_parameter("phase").detach().numpy() % np.float32(math.tau)
    moduli = {recipe.input: np.abs(values).clip(0, 1)} if recipe.input in info.pitch else {}
    return Masks(info, trained, moduli)


def exact_network(bench: Bench, masks: Masks) -> OamNetwork:
    """The model of masks that labctl trained, sampled finely enough for scores."""
    stored = masks.info.training.get("recipe", {})
    if stored.get("network") != "oam":
        raise InputError("the OAM model needs masks that were trained with `network: oam`")
    recipe = OamRecipe.model_validate(stored)
    geometry = oam_geometry_for(bench, recipe)
    parts = _parts(geometry, recipe, masks)
    return OamNetwork(geometry, recipe, masks.info, *parts, exact=True).eval()


def output_spectra(bench: Bench, masks: Masks, inputs: Array, orders: list[int]) -> Array:
    """For each image, the share of the last layer's light in each order, over all radial modes.

    No decoder reads this. Orders have the sign that they will have at the decoder.
    """
    network = exact_network(bench, masks)
    geometry = oam_geometry_for(bench, network.recipe)
    there = [geometry.handedness(len(geometry.layers)) * order for order in orders]
    with torch.no_grad():
        batches = torch.split(torch.as_tensor(inputs), _FIELDS_AT_ONCE)
        return np.array(
            [oam_spectrum(f, there) for b in batches for f in network.fields(b).numpy()]
        )


def _parts(geometry: OamGeometry, recipe: OamRecipe, masks: Masks) -> tuple[nn.Module, list[Array]]:
    shapes = {layer.role: (recipe.mask_size(layer),) * 2 for layer in geometry.layers}
    held = {role: p.shape for role, p in masks.phases.items() if role != recipe.convolution}
    if held != shapes or recipe.convolution not in masks.phases:
        raise InputError("the masks do not have this bench's layers. Train masks for this bench")
    phase = _relayed(geometry, masks.phases[recipe.convolution])
    kernel = FixedKernel(masks.amplitudes.get(recipe.input, 1) * np.exp(1j * phase))
    return kernel, [masks.phases[role] for role in shapes]


def _relayed(geometry: OamGeometry, values: Array) -> Array:
    """From the input's plane to the kernel's, or back."""
    sx, sy = (int(np.sign(scale)) for scale in geometry.relay)
    return np.ascontiguousarray(values[::sy, ::sx])
