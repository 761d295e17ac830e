"""The step that puts masks on the SLMs."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Self

from pydantic import model_validator

from labctl.alignment.panels import mask_levels
from labctl.bench.config import Bench
from labctl.datasets import load_dataset
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError
from labctl.files.model import SWITCH
from labctl.networks import adapting, recipe, training
from labctl.networks.adapting import Adaptation
from labctl.networks.making import ready_masks
from labctl.networks.mask_file import digest
from labctl.networks.mask_import import MaskSource, read_masks
from labctl.networks.masks import MaskInfo
from labctl.networks.recipe import AnyRecipe, FourierRecipe
from labctl.units import show

from .region_gains import SECONDS_AN_IMAGE, SECONDS_TO_START, region_gains


class UploadMasks(MaskSource):
    """Shows masks from a file, or trains them with the beam blocked. They stay up after it."""

    train: AnyRecipe | None = None
    """What to train, in place of a file. The same training is never done twice."""
    adapt: Annotated[Adaptation | None, SWITCH] = None
    """Fine-tunes the masks for the bench that `bench-model` measured. `true` takes defaults."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        others = sorted(
            key
            for key in self.model_fields_set - {"train", "adapt"}
            if getattr(self, key) is not None
        )
        if self.train is not None and others:
            raise ValueError(f"`train` makes its own masks, so it does not go with `{others[0]}`")
        if self.train is None and not (self.file or self.planes):
            raise ValueError("give either `file` or `train`")
        return self


def _decided(args: UploadMasks, outlook: Outlook) -> UploadMasks:
    calibrated = bool(outlook.alignment.calibrations or outlook.unmeasured)
    train = args.train and args.train.decided(calibrated=calibrated)
    return args.model_copy(update={"train": train})


def _plan(args: UploadMasks, outlook: Outlook) -> Plan:
    args = _decided(args, outlook)
    plan = _plan_nominal(args, outlook)
    if args.adapt is None:
        return plan
    assert plan.after is not None
    info = plan.after.masks
    assert info is not None
    data = adapting.training_images(outlook.bench, info, args.adapt, outlook.download)
    if not any(name.startswith("bench-model ") for name in outlook.unmeasured):
        adapting.require_model(outlook.alignment, info)
    inputs = plan.inputs | {"the images to adapt on": data.digest}
    plan = replace(plan, computing=plan.computing + args.adapt.seconds(), inputs=inputs)
    if not args.adapt.on_bench:
        return plan
    seconds = plan.seconds + SECONDS_TO_START + args.adapt.on_bench * SECONDS_AN_IMAGE
    return replace(plan, roles=outlook.path_roles(), seconds=seconds)


def _plan_nominal(args: UploadMasks, outlook: Outlook) -> Plan:
    bench = outlook.bench
    if args.train is None:
        masks, name = read_masks(args), str(args.file or "the mask files")
        try:
            mask_levels(outlook.alignment, masks)
            if args.adapt is not None:
                adapting.require_square(masks)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        return _showing(masks.info, outlook, inputs={name: digest(masks)})
    key = training.cache_key(bench, args.train)
    inputs, notes = {"the training": key}, _hidden_by_iris(bench, args.train)
    if ready := ready_masks(bench, args.train):
        return replace(_showing(ready.info, outlook, inputs), notes=notes)
    data = load_dataset(args.train.dataset, for_training=True, download=outlook.download)
    info = recipe.describe(bench, args.train, data.classes, data.images.shape[1:])
    plan = _showing(info, replace(outlook, trained=outlook.trained | {key}), inputs)
    computing = 0.0 if key in outlook.trained else recipe.training_seconds(bench, args.train)
    return replace(plan, computing=computing, notes=notes)


def _hidden_by_iris(bench: Bench, train: AnyRecipe) -> tuple[str, ...]:
    if not isinstance(train, FourierRecipe):
        return ()
    geometry = recipe.geometry_for(bench, train)
    width = train.size * geometry.mask_pitch
    return tuple(
        f"An iris passes only {show(iris.diameter, 'm')} of a mask that is {show(width, 'm')} wide"
        for iris in geometry.irises
        if width > 1.01 * iris.diameter
    )


def _showing(info: MaskInfo, outlook: Outlook, inputs: dict[str, str]) -> Plan:
    roles = tuple(info.pitch)
    settling = max(map(outlook.alignment.settle, roles))
    return Plan(roles, seconds=settling + 0.02, inputs=inputs, after=replace(outlook, masks=info))


def _run(args: UploadMasks, session: Session) -> Result:
    rig, args = session.rig, _decided(args, session.outlook)

    def report(done: int, steps: int, *_: object) -> None:
        if done % 20 == 0:
            session.begin(f"training, {done / steps:.0%}")

    if args.train is None:
        masks = read_masks(args)
    elif ready := ready_masks(rig.bench, args.train):
        masks = ready
    else:
        masks = training.cached(rig.bench, args.train, report)
    if args.adapt is not None:
        data = adapting.training_images(rig.bench, masks.info, args.adapt, download=True)
        adapting.require_model(rig.alignment, masks.info)
        shown = data.images[:: -(-len(data) // (args.adapt.on_bench or 1))]
        find = partial(region_gains, session, masks, shown)
        gains = session.remember("region gains", find) if args.adapt.on_bench else None
        masks = adapting.adapt(rig.alignment, masks, args.adapt, data, gains, report)
    session.use_masks(masks)
    others = [role for role in rig.bench.roles("slm") if role not in masks.phases]
    rig.display(skip=others)
    return {"digest": digest(masks), "training": masks.info.training}


upload_masks = Step(UploadMasks, _plan, _run)
