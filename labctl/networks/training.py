"""From a bench and a recipe to masks. Torch is loaded only when there is something to compute."""

import json
from dataclasses import asdict, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.datasets import Dataset, load_dataset
from labctl.devices import SLMConfig
from labctl.errors import InputError
from labctl.folders import cache_folder
from labctl.networks.encoding import amplitudes, block_size
from labctl.networks.fourier_geometry import (
    FourierGeometry,
    cell_magnification,
    read_geometry,
)
from labctl.networks.mask_file import load_masks, save_masks
from labctl.networks.masks import InputEncoding, Masks
from labctl.networks.oam_recipe import OamRecipe, lay_out_oam, oam_geometry_for
from labctl.networks.recipe import AnyRecipe, FourierRecipe, cell_at_input, geometry_for, lay_out
from labctl.units import show

if TYPE_CHECKING:
    from labctl.networks.fit import Progress

TRAINER_VERSION = 1
"""Raise this when the same recipe should no longer match masks that were trained before."""


def train(
    bench: Bench,
    recipe: AnyRecipe,
    progress: "Progress | None" = None,
    *,
    start: Masks | None = None,
) -> Masks:
    """Train masks, on from `start` if it is given."""
    if isinstance(recipe, OamRecipe):
        masks, data = _train_oam(bench, recipe, progress, start)
    else:
        geometry, cell = geometry_for(bench, recipe), cell_at_input(bench, recipe)
        data = load_dataset(recipe.dataset, for_training=True)
        masks = train_for(geometry, recipe, data, cell, progress, start=start)
    if start is None:
        return _noting(masks, key=cache_key(bench, recipe, data))
    return _noting(masks, fine_tuned=True)


def train_for(
    geometry: FourierGeometry,
    recipe: FourierRecipe,
    data: Dataset,
    cell: float,
    progress: "Progress | None" = None,
    *,
    start: Masks | None = None,
) -> Masks:
    """`train` for a geometry that need not be any bench's. `cell` is its size on the input."""
    info = lay_out(geometry, recipe, data.classes, data.images.shape[1:], cell)
    assert info.input is not None
    shape = (recipe.size, recipe.size)
    phase = np.random.default_rng(recipe.seed).normal(0, 0.1, shape)
    if start is not None:
        if np.shape(start.phases.get(recipe.fourier, 0)) != shape:
            raise InputError(
                f"the masks to start from have no {recipe.size} x {recipe.size} phase "
                f"for {recipe.fourier!r}"
            )
        phase = start.phases[recipe.fourier]

    from labctl.networks.fit import evaluate, fit
    from labctl.networks.fourier import FourierNetwork, FourierOptics

    model = FourierNetwork(
        FourierOptics(geometry, info, shape),
        phase,
        incoherence=recipe.incoherence_range,
        cell=cell,
        levels=recipe.levels,
        jitter=recipe.jitter,
    )
    held, used = _hold_out(data, recipe)
    inputs = _shown(data.images[used], info.input, geometry.input_pitch)
    binary = recipe.encoding == "binary"
    fit(model, inputs, data.labels[used], info.regions, recipe, progress=progress, binary=binary)
    masks = Masks(info, {recipe.fourier: model.shown(model.phase).detach().numpy()})
    if len(held):
        inputs = _shown(data.images[held], info.input, geometry.input_pitch)
        scores = evaluate(model, inputs, data.labels[held], info.regions)
        masks = _noting(masks, held_out=asdict(scores))
    return _noting(masks, images=len(used))


def _train_oam(
    bench: Bench, recipe: OamRecipe, progress: "Progress | None", start: Masks | None
) -> tuple[Masks, Dataset]:
    geometry = oam_geometry_for(bench, recipe)
    data = load_dataset(recipe.dataset, for_training=True)
    info = lay_out_oam(geometry, recipe, data.classes, data.images.shape[1:])
    assert info.input is not None

    from labctl.networks.fit import evaluate
    from labctl.networks.oam_training import exact_network, train_oam

    held, used = _hold_out(data, recipe)
    inputs = _shown(data.images, info.input, geometry.input_pitch)
    masks = train_oam(geometry, recipe, info, inputs[used], data.labels[used], progress, start)
    if len(held):
        scores = evaluate(
            exact_network(bench, masks), inputs[held], data.labels[held], info.regions
        )
        masks = _noting(masks, held_out=asdict(scores))
    return _noting(masks, images=len(used)), data


def _hold_out(data: Dataset, recipe: AnyRecipe) -> list[Array]:
    """The same images are held out for every seed, so that scores can be compared."""
    order = np.random.default_rng(0).permutation(len(data))
    return np.split(order, [int(recipe.held_out * len(data))])


def cache_key(bench: Bench, recipe: AnyRecipe, data: Dataset | None = None) -> str:
    """Equal for equal training. Only a user's own images have to be loaded for it."""
    if isinstance(recipe, OamRecipe):
        geometry, cell = asdict(oam_geometry_for(bench, recipe)), 0.0
    else:
        geometry, cell = asdict(geometry_for(bench, recipe)), cell_at_input(bench, recipe)
        # The sensor can refuse a layout, but does not change it.
        del geometry["sensor"]
    spec = recipe.dataset
    content = [
        TRAINER_VERSION,
        recipe.model_dump(mode="json", exclude={"dataset"}),
        geometry,
        cell,
        spec.model_dump(mode="json", exclude={"folder"})
        if spec.name
        else (data or load_dataset(spec, for_training=True)).digest,
    ]
    text = json.dumps(content, sort_keys=True, default=lambda iris: iris.model_dump(mode="json"))
    return sha256(text.encode()).hexdigest()[:32]


def find_cached(bench: Bench, recipe: AnyRecipe) -> Masks | None:
    """The masks that `cached` would give without training. A damaged file counts as none."""
    key = cache_key(bench, recipe)
    try:
        return load_masks(cache_folder("masks") / f"{key}.npz")
    except InputError:
        return None


def cached(bench: Bench, recipe: AnyRecipe, progress: "Progress | None" = None) -> Masks:
    """`train`, unless the same training has been done on this computer before."""
    if (masks := find_cached(bench, recipe)) is None:
        folder = cache_folder("masks")
        folder.mkdir(parents=True, exist_ok=True)
        masks = train(bench, recipe, progress)
        save_masks(masks, folder / f"{masks.info.training['key']}.npz")
    return masks


def predict(
    bench: Bench,
    masks: Masks,
    images: Array,
    incoherence: float = 0.0,
    *,
    cell: float | None = None,
    diffuser: str | None = None,
) -> Array:
    """The model's region powers for 8-bit images, as shares of the light that leaves the input.

    The size of a `cell` on the `diffuser`, and that role, are by default those of the training.
    """
    info = masks.info
    if info.decoder and info.input:
        from labctl.networks.fit import region_powers
        from labctl.networks.oam_training import exact_network

        if incoherence:
            raise InputError("the OAM model is for coherent light")
        pitch = bench.device(info.input.role, SLMConfig).pitch
        return region_powers(exact_network(bench, masks), _shown(images, info.input, pitch))
    if info.input is None or len(masks.phases) != 1 or masks.amplitudes:
        raise InputError("the Fourier model needs one phase mask and the masks' input encoding")
    if not 0 <= incoherence <= 1:
        raise InputError(f"an incoherence lies between 0 and 1, not {incoherence:g}")
    (role,) = masks.phases
    geometry = read_geometry(bench, info.input.role, role)
    for name, theirs, ours in (
        ("wavelength", info.wavelength, geometry.wavelength),
        ("pixel pitch", info.pitch[role], geometry.mask_pitch),
    ):
        if abs(theirs / ours - 1) > 1e-3:
            raise InputError(
                f"the mask is for a {name} of {show(theirs, 'm')}, but {role!r} has "
                f"{show(ours, 'm')}. Train masks for this bench"
            )
    defaults = FourierRecipe.model_fields
    cell = cell or float(info.training.get("cell", defaults["cell"].default))
    if incoherence:
        trained_with = info.training.get("recipe", {}).get("diffuser", defaults["diffuser"].default)
        cell *= cell_magnification(bench, diffuser or trained_with, info.input.role)
    return predict_for(geometry, masks, images, incoherence, cell)


def predict_for(
    geometry: FourierGeometry,
    masks: Masks,
    images: Array,
    incoherence: float,
    cell: float,
) -> Array:
    """`predict` for a geometry that need not be any bench's. `cell` is its size on the input."""
    from labctl.networks.fit import region_powers
    from labctl.networks.fourier import FourierNetwork, FourierOptics

    (phase,) = masks.phases.values()
    optics = FourierOptics(geometry, masks.info, phase.shape)
    model = FourierNetwork(optics, phase, incoherence=(incoherence, incoherence), cell=cell)
    return region_powers(model, _shown(images, optics.encoding, geometry.input_pitch))


def _shown(images: Array, encoding: InputEncoding, pitch: float) -> Array:
    if images.dtype != np.uint8 or images.shape[1:] != encoding.shape or not len(images):
        raise InputError(
            f"the masks take one or more 8-bit images of {encoding.shape[0]} x "
            f"{encoding.shape[1]} pixels, not {images.dtype} of shape {images.shape}"
        )
    return amplitudes(images, encoding, block_size(encoding, pitch))


def _noting(masks: Masks, **notes: Any) -> Masks:
    info = masks.info.model_copy(update={"training": masks.info.training | notes})
    return replace(masks, info=info)
