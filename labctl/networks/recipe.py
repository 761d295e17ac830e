"""What to train and how. Nothing here loads torch or data, so `check` can plan with it."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from labctl import registry
from labctl.bench.config import Bench
from labctl.devices.dmd import DMDConfig
from labctl.devices.slm import SLMConfig
from labctl.errors import InputError
from labctl.networks.common_recipe import Recipe
from labctl.networks.encoding import block_size
from labctl.networks.fourier_geometry import (
    FourierGeometry,
    cell_magnification,
    check_regions,
    metres,
    place_regions,
    read_geometry,
)
from labctl.networks.masks import InputEncoding, MaskInfo
from labctl.networks.oam_recipe import OamRecipe, lay_out_oam, oam_geometry_for, step_seconds
from labctl.units import Length, Offset, Share, show

PANEL_PIXELS_PER_IMAGE_PIXEL = 10
MAX_OPERATOR_VALUES = 2**26


class FourierRecipe(Recipe):
    """One phase mask in the Fourier plane of a 4f system."""

    network: Literal["fourier"] = "fourier"
    """The kind of network."""
    input: str = "input"
    """The role of the panel that shows the image."""
    fourier: str = "fourier"
    """The role of the SLM that shows the mask."""
    diffuser: str = "diffuser"
    """The role of the SLM that shows random phase. Coherent light needs none."""
    incoherence: Share | tuple[Share, Share] = 0.0
    """From 0 to 1, or a range [low, high] from which each image draws its own."""
    cell: Length = 40e-6
    """The size of a cell of random phase on the diffuser: a whole number of its pixels."""
    size: Annotated[int, Field(ge=8, le=2048)] = 256
    """The width of the mask, in pixels of its SLM."""
    levels: Annotated[int, Field(ge=2, le=65536)] | None = 256
    """Steps of phase in 2π, or null for a continuous phase."""
    encoding: Literal["binary", "dithered", "grey"] = "dithered"
    """A threshold, a share of lit mirror columns, or a true grey amplitude, which needs an SLM."""
    input_pitch: Length | None = None
    """The size of one image pixel. By default, ten pixels of the input panel."""
    region: Length | None = None
    """The width of a region. By default 8 image pixels, and fewer in very incoherent light."""
    spacing: Length | None = None
    """The distance between regions. By default, the width of an image."""
    differential: bool = False
    """Two regions for each class, scored as (a - b) / (a + b)."""
    carrier: tuple[Offset, Offset] = (0.0, 0.0)
    """How far a grating added to the mask moves the output, along x and y."""
    jitter: Annotated[Offset, Field(ge=0)] = 20e-6
    """The misregistration on the camera that the masks learn to bear, rms along each axis."""

    @field_validator("incoherence")
    @classmethod
    def _ascending(cls, value: float | tuple[float, float]) -> float | tuple[float, float]:
        if isinstance(value, tuple) and value[0] > value[1]:
            raise ValueError("a range is written [low, high]")
        return value

    @property
    def incoherence_range(self) -> tuple[float, float]:
        value = self.incoherence
        return value if isinstance(value, tuple) else (value, value)


RECIPES: dict[str, type[Recipe]] = {"fourier": FourierRecipe, "oam": OamRecipe}


def _of_its_network(value: Any, info: ValidationInfo) -> Recipe:
    """Choosing here keeps the faults of the other kinds out of the messages."""
    if isinstance(value, Recipe):
        return value
    name = str(value.get("network", "fourier")) if isinstance(value, dict) else "fourier"
    if name not in RECIPES:
        raise ValueError(f"unknown network {name!r}. {registry.suggest(name, RECIPES)}")
    return RECIPES[name].model_validate(value, context=info.context)


AnyRecipe = Annotated[FourierRecipe | OamRecipe, BeforeValidator(_of_its_network)]
"""The type of a field that holds the recipe of whichever network its key `network` names."""


def geometry_for(bench: Bench, recipe: FourierRecipe) -> FourierGeometry:
    geometry = read_geometry(bench, recipe.input, recipe.fourier)
    if recipe.encoding == "grey" and isinstance(bench.devices[recipe.input], DMDConfig):
        raise InputError(f"{recipe.input!r} cannot show grey. Use `dithered` or `binary` encoding")
    return geometry


def cell_at_input(bench: Bench, recipe: FourierRecipe) -> float:
    """The size of a cell of random phase on the input panel, or 0 in coherent light."""
    if not recipe.incoherence_range[1]:
        return 0.0
    pitch = bench.device(recipe.diffuser, SLMConfig).pitch
    if not math.isclose(round(recipe.cell / pitch) * pitch, recipe.cell, rel_tol=1e-3):
        raise InputError(
            f"a `cell` of {show(recipe.cell, 'm')} is not a whole number of the "
            f"{show(pitch, 'm')} pixels of {recipe.diffuser!r}"
        )
    return recipe.cell * cell_magnification(bench, recipe.diffuser, recipe.input)


def describe(
    bench: Bench, recipe: AnyRecipe, classes: Sequence[str], shape: tuple[int, int] = (28, 28)
) -> MaskInfo:
    """What the masks will be, for images of this shape. Refuses a recipe that does not fit."""
    if isinstance(recipe, OamRecipe):
        return lay_out_oam(oam_geometry_for(bench, recipe), recipe, tuple(classes), shape)
    return lay_out(
        geometry_for(bench, recipe), recipe, classes, shape, cell_at_input(bench, recipe)
    )


def lay_out(
    geometry: FourierGeometry,
    recipe: FourierRecipe,
    classes: Sequence[str],
    shape: tuple[int, int],
    cell: float,
) -> MaskInfo:
    if len(classes) < 2:
        raise InputError(f"training needs at least two classes, and the data has {len(classes)}")
    if recipe.size > min(geometry.panel):
        raise InputError(
            f"a mask `size` of {recipe.size} does not fit the {geometry.panel[0]} x "
            f"{geometry.panel[1]} pixels of {recipe.fourier!r}"
        )
    pitch = recipe.input_pitch or PANEL_PIXELS_PER_IMAGE_PIXEL * geometry.input_pitch
    encoding = InputEncoding.model_validate(
        {"role": recipe.input, "shape": shape, "pitch": metres(pitch), "encoding": recipe.encoding}
    )
    block_size(encoding, geometry.input_pitch)
    if cell > 1.001 * pitch:
        raise InputError(
            f"cells of random phase are {show(cell, 'm')} wide on the input, and the model holds "
            f"only up to an image pixel, {show(pitch, 'm')}. Lower `cell` or raise `input_pitch`"
        )
    pixel = pitch * geometry.magnification
    width = recipe.region or _region_pixels(recipe) * pixel
    spacing = recipe.spacing or max(shape) * pixel
    if width > spacing or width < pixel:
        raise InputError(
            f"a `region` of {show(width, 'm')} must be between an image pixel on the camera, "
            f"{show(pixel, 'm')}, and the `spacing`, {show(spacing, 'm')}"
        )
    if math.prod(shape) * len(classes) * (width / pixel) ** 2 > MAX_OPERATOR_VALUES:
        raise InputError(
            f"{len(classes)} classes of {shape[0]} x {shape[1]} images with regions of "
            f"{show(width, 'm')} need too much memory. Use smaller images or a smaller `region`"
        )
    regions = place_regions(
        classes,
        width=width,
        spacing=spacing,
        image=(shape[1] * pixel, shape[0] * pixel),
        zero_order_at=(-recipe.carrier[0], -recipe.carrier[1]),
        differential=recipe.differential,
    )
    check_regions(geometry, regions, recipe.carrier)
    return MaskInfo.model_validate(
        {
            "wavelength": metres(geometry.wavelength),
            "pitch": {recipe.fourier: metres(geometry.mask_pitch)},
            "input": encoding,
            "regions": regions,
            "focal_length": metres(abs(geometry.first_focal[0])),
            "carrier": [metres(shift) for shift in recipe.carrier],
            "training": {
                "incoherence": recipe.model_dump(mode="json")["incoherence"],
                "cell": recipe.cell,
                "recipe": recipe.model_dump(mode="json"),
            },
        }
    )


def _region_pixels(recipe: FourierRecipe) -> int:
    """Without interference, a wide region only blurs the template that it compares with."""
    return 2 if recipe.incoherence_range[0] > 0.95 else 8


def seconds(recipe: FourierRecipe) -> float:
    """Roughly how long training takes."""
    transforms = (0.012 if recipe.incoherence_range[1] else 0.005) * (recipe.size / 256) ** 2
    step = (transforms + 2e-5 * recipe.batch) * (2 if recipe.differential else 1)
    return 3 + recipe.expected_steps * step


def training_seconds(bench: Bench, recipe: AnyRecipe) -> float:
    """`seconds` for any kind of network."""
    if isinstance(recipe, FourierRecipe):
        return seconds(recipe)
    step = step_seconds(oam_geometry_for(bench, recipe), recipe)
    return sum(10 + stage.expected_steps * step for stage in recipe.stages)
