"""Fine-tunes masks for the bench that `bench-model` measured. Torch is loaded only to compute."""

import json
from dataclasses import asdict, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, field_validator

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import MODEL, Fields
from labctl.alignment.panels import check_fit
from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.datasets import Dataset, DatasetSpec, load_dataset
from labctl.devices import DMDConfig
from labctl.errors import InputError
from labctl.files.binary import show_shape
from labctl.files.model import Model
from labctl.folders import cache_folder
from labctl.networks.common_recipe import Recipe, training_spec
from labctl.networks.encoding import amplitudes, block_size
from labctl.networks.fourier_geometry import Pair, cell_magnification, find_diffuser, read_geometry
from labctl.networks.mask_file import digest, load_masks, save_masks
from labctl.networks.masks import MaskInfo, Masks
from labctl.networks.recipe import FourierRecipe
from labctl.units import Offset, Share

if TYPE_CHECKING:
    from labctl.networks.fit import Progress

ADAPTER_VERSION = 2
"""Raise this when the same request should no longer match masks that were adapted before."""
_BATCH = 250
_SPREAD = 0.05
"""How far the real incoherence may be from the one that is asked for."""
_FACTS_USED = (MODEL, "placement", "phases", "unmodulated", "crosstalk", "time-constant")


class Adaptation(Model):
    dataset: DatasetSpec | None = None
    """The training images. By default those that the masks were trained on."""
    steps: Annotated[int, Field(ge=1, le=1_000_000)] = 400
    """Batches of 250 images."""
    rate: Annotated[float, Field(gt=0, le=10)] = 0.06
    """The peak learning rate."""
    distortion: Annotated[Share, Field(le=0.3)] = 0.1
    """How much each image is stretched and sheared at random, rms. It makes few images do."""
    jitter: Annotated[Offset, Field(ge=0)] = 20e-6
    """The drift on the camera that the masks learn to bear, rms along each axis."""
    on_bench: Annotated[int, Field(ge=0, le=400)] = 96
    """Training images that the bench shows first, to find each region's gain. 0 leaves that out."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The same seed gives the same masks on the same computer."""

    @field_validator("dataset")
    @classmethod
    def _training_images(cls, spec: DatasetSpec | None) -> DatasetSpec | None:
        return spec and training_spec(spec)

    def seconds(self) -> float:
        return 4 + 0.06 * self.steps


def training_images(bench: Bench, info: MaskInfo, how: Adaptation, download: bool) -> Dataset:
    """Refuses masks that cannot be adapted, and images that do not go with them."""
    check_fit(bench, info)
    if info.input is None or not info.regions or len(info.pitch) != 1:
        raise InputError("`adapt` needs one phase mask that states its `input` and `regions`")
    bench.device(info.input.role, DMDConfig)
    ((role, pitch),) = info.pitch.items()
    if abs(pitch / read_geometry(bench, info.input.role, role).mask_pitch - 1) > 1e-3:
        raise InputError(f"`adapt` needs a mask with the pitch of the pixels of {role!r}")
    if (spec := how.dataset) is None:
        if "recipe" not in info.training:
            raise InputError("these masks name no training images, so give `adapt` a `dataset`")
        spec = DatasetSpec.model_validate(info.training["recipe"]["dataset"])
    data = load_dataset(spec, for_training=True, download=download)
    if data.images.shape[1:] != info.input.shape or tuple(data.classes) != info.classes:
        raise InputError("the `dataset` of `adapt` must have the masks' classes and image size")
    return data


def require_square(masks: Masks) -> None:
    if masks.amplitudes:
        raise InputError("`adapt` takes a phase mask, and no mask of amplitude")
    for role, phase in masks.phases.items():
        if phase.shape[0] != phase.shape[1]:
            raise InputError(
                f"`adapt` needs a square mask, and that for {role!r} is {show_shape(phase.shape)} "
                "pixels. Pad it with zeros, equally on opposite sides"
            )


def require_model(alignment: Alignment, info: MaskInfo) -> None:
    if f"{MODEL}/light" not in alignment.facts:
        raise InputError(
            "`adapt` needs the calibration `bench-model`. Put `calibrate` before this step, or "
            "run `labctl calibrate`"
        )
    assert info.input is not None
    pitch = alignment.bench.device(info.input.role, DMDConfig).pitch
    width, lit = (
        max(info.input.shape) * block_size(info.input, pitch),
        Fields.of(alignment.facts).lit,
    )
    if width > lit:
        raise InputError(
            f"the images are {width} mirrors wide, and `bench-model` measures {lit}. "
            "Train masks with a smaller `input_pitch`"
        )


def coherent_powers(alignment: Alignment, masks: Masks, images: Array) -> Array:
    """What the model of the measured bench predicts for the regions."""
    from labctl.networks.fit import region_powers
    from labctl.networks.measured import MeasuredNetwork

    model = MeasuredNetwork(alignment, masks)
    encoding = model.optics.encoding
    block = block_size(encoding, model.optics.geometry.input_pitch)
    return region_powers(model, amplitudes(images, encoding, block))


def _light(bench: Bench, info: MaskInfo, spread: float) -> tuple[Pair, float]:
    """The range of incoherence that masks are for, and the size of a cell on the input."""
    assert info.input is not None
    diffuser = find_diffuser(bench, info.input.role)
    low, high = np.broadcast_to(info.training.get("incoherence", 0.0), 2).tolist()
    cell = float(info.training.get("cell", FourierRecipe.model_fields["cell"].default))
    if high:
        cell *= cell_magnification(bench, diffuser or "diffuser", info.input.role)
        low, high = max(low - spread, 0.0), min(high + spread, 1.0)
    return (low, high), cell


def adapt(
    alignment: Alignment,
    masks: Masks,
    how: Adaptation,
    data: Dataset,
    gains: list[float] | None,
    progress: "Progress | None" = None,
) -> Masks:
    """Masks for this calibration and these regions' gains. None is ever adapted twice."""
    require_square(masks)
    key = _key(alignment, masks, how, data, gains)
    path = cache_folder("masks") / f"{key}.npz"
    try:
        return load_masks(path)
    except InputError:
        adapted = _fine_tuned(alignment, masks, how, data, gains, progress)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_masks(adapted, path)
    return adapted


def _fine_tuned(
    alignment: Alignment,
    masks: Masks,
    how: Adaptation,
    data: Dataset,
    gains: list[float] | None,
    progress: "Progress | None",
) -> Masks:
    from labctl.networks.fit import evaluate, fit
    from labctl.networks.fourier import FourierNetwork, FourierOptics
    from labctl.networks.imitation import ImitationLoss, WithTeacher
    from labctl.networks.measured import MeasuredNetwork

    info, ((role, phase),) = masks.info, masks.phases.items()
    assert info.input is not None
    incoherence, cell = _light(alignment.bench, info, _SPREAD)
    model = MeasuredNetwork(
        alignment, masks, incoherence=incoherence, cell=cell, jitter=how.jitter, gains=gains
    )
    block = block_size(info.input, model.optics.geometry.input_pitch)
    images = amplitudes(data.images, info.input, block)
    recipe = Recipe.model_construct(
        # Just short of the whole number, so that rounding up gives it.
        epochs=(how.steps - 0.5) / -(-len(data) // _BATCH),
        batch=_BATCH,
        rate=how.rate,
        distortion=how.distortion,
        seed=how.seed,
        network="fourier",
    )
    before = evaluate(model, images[:1000], data.labels[:1000], info.regions)
    binary = info.input.encoding == "binary"
    # The teacher is the masks on the bench of the bench file, for which they were made.
    nominal = FourierOptics(
        read_geometry(alignment.bench, info.input.role, role), info, phase.shape
    )
    incoherence, cell = _light(alignment.bench, info, 0.0)
    teacher = FourierNetwork(nominal, phase, incoherence=incoherence, cell=cell)
    fit(
        WithTeacher(model, teacher),
        images,
        data.labels,
        info.regions,
        recipe,
        loss=ImitationLoss(info.regions),
        progress=progress,
        binary=binary,
    )
    model.keep_from_wrapping()
    after = evaluate(model, images[:1000], data.labels[:1000], info.regions)
    notes = {
        name: value for name, value in info.training.items() if name not in ("key", "held_out")
    }
    notes["adapted"] = {
        "from": digest(masks),
        "to": {result.name: result.version for result in alignment.calibrations},
        "region_gains": gains,
        "how": how.model_dump(mode="json"),
        "modelled_on_training_images": {"before": asdict(before), "after": asdict(after)},
    }
    tuned = np.mod(model.phase.detach().numpy(), np.float32(2 * np.pi))
    return replace(masks, info=info.model_copy(update={"training": notes}), phases={role: tuned})


def _key(
    alignment: Alignment, masks: Masks, how: Adaptation, data: Dataset, gains: list[float] | None
) -> str:
    bench = alignment.bench
    request = [ADAPTER_VERSION, digest(masks), how.model_dump(mode="json"), data.digest, gains]
    content = sha256(json.dumps([*request, bench.dump()], sort_keys=True).encode())
    arrays = {name: fact for name, fact in alignment.facts.items() if name.startswith(_FACTS_USED)}
    for role in bench.roles("slm"):
        if (correction := alignment.correction(role)) is not None:
            arrays[f"correction/{role}"] = correction
    for name in sorted(arrays):
        content.update(name.encode() + arrays[name].tobytes())
    return content.hexdigest()[:32]
