"""The recipe of an OAM network, and the masks that it describes. Nothing here loads torch."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from labctl.bench.config import Bench
from labctl.errors import InputError
from labctl.files.model import SWITCH, Model
from labctl.networks import oam_decoders
from labctl.networks.common_recipe import Recipe
from labctl.networks.encoding import block_size
from labctl.networks.fourier_geometry import metres
from labctl.networks.masks import InputEncoding, MaskInfo, Order
from labctl.networks.oam_geometry import OamGeometry, Stop, read_oam_geometry
from labctl.units import Length, Offset, Share, show

KERNEL_SAMPLES = 2
"""Across one image pixel."""
MAX_FIELD_VALUES = 2**25
_WAIST = 3 / 16
"""Of the last layer's width. The ring of order 9 then fits with a tenth to spare on each side."""

Target = Annotated[
    tuple[Order, ...],
    Field(min_length=1, max_length=64),
    BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=int | list[int],
    ),
]
Picture = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[#.]{1,16}$")], ...], Field(min_length=1, max_length=16)
]


class Hardening(Model):
    """A gentle second training of the layers. The defaults suit what calibration leaves."""

    epochs: Annotated[float, Field(gt=0, le=10_000)] = 14
    """Passes over the images."""
    rate: Annotated[float, Field(gt=0, le=10)] = 0.08
    """The peak learning rate."""
    jitter: Annotated[Offset, Field(ge=0)] = 4e-6
    """The displacement of each layer and the decoder, rms."""
    stray: Annotated[Share, Field(le=0.5)] = 0.035
    """The share of unmodulated light at each layer, and up to which dark pixels leak."""
    noise: Share = 0.3
    """Noise on each region's power, rms, as a share of the mean region's."""
    efficiency: Annotated[float, Field(ge=0, le=100)] = 0.08
    """How much light in the regions counts against accuracy."""


class OamRecipe(Recipe):
    """A kernel that convolves the spectrum of OAM, phase layers, and a decoder."""

    network: Literal["oam"] = "oam"
    """The kind of network."""
    input: str = "input"
    """The role of the amplitude SLM that shows the image times the kernel's modulus."""
    convolution: str = "kernel"
    """The role of the SLM that shows the kernel's phase."""
    receiver: str = "decoder"
    """The role of the SLM that shows the decoder. The panels from the kernel to it are layers."""
    orders: Annotated[tuple[Target, ...], Field(min_length=2, max_length=64)] | None = None
    """For each class its order, or a list of orders that share its light. By default 9, 7, … -9
    for ten classes, and likewise for any other number."""
    kernel: Literal["complex", "phase", "none"] = "complex"
    """The sum of B exp(ilφ) over the orders, only its phase, or a plain diffractive network."""
    decoder: Literal["spiral", "fork", "hologram", "sorter"] = "spiral"
    """Spiral plates in turn, or in one frame a fork grating, a hologram or a log-polar sorter."""
    radial: Annotated[int, Field(ge=1, le=16)] = 1
    """How many radial modes of each order the spiral plates or the sorter read."""
    pictures: tuple[Picture, ...] | None = None
    """For a hologram, each class's picture: rows of # for a dot and . for none."""
    loss: Literal["power", "field", "one-class"] = "power"
    """Cross-entropy on what the decoder reads, the squared error from Laguerre-Gauss modes, or
    for `find_anomalies` a loss that lets only the classes' own images give their spectra."""
    purity: Annotated[float, Field(ge=0, le=100)] = 0.1
    """How much the targets' share of the decoder's light counts against accuracy."""
    pixel: Length | None = None
    """The size of a pixel of the layers' masks. By default, four pixels of their panels."""
    input_pitch: Length | None = None
    """The size of one image pixel. By default the image nearly fills the input's iris."""
    waist: Length | None = None
    """The target modes' waist, which lies in the last layer. By default 3/16 of its width."""
    samples: Annotated[float, Field(ge=1, le=8)] = 1.5
    """Samples of the field across a mask pixel in training. Scores take twice as many."""
    jitter: Annotated[Offset, Field(ge=0)] = 0.0
    """The displacement of each layer and the decoder that the masks learn to bear, rms."""
    curvature: Annotated[float, Field(ge=0, le=10)] = 0.0
    """The defocus and astigmatism of those panels that they learn to bear, rms, in dioptres."""
    stray: Annotated[Share, Field(le=0.5)] = 0.0
    """The share of unmodulated light that they learn to bear at each layer, and up to which the
    input's dark pixels may leak."""
    harden: Annotated[Hardening | Literal["auto"] | None, SWITCH] = None
    """Trains on with flaws, which a deep network learns badly from the start. `true` takes
    defaults, and so does `auto` in a run that uses calibrations."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        for order, times in Counter(o for target in self.orders or () for o in target).items():
            if times > 1:
                raise ValueError(f"the order {order} is listed {times} times")
        if self.radial > 1 and self.decoder not in ("spiral", "sorter"):
            raise ValueError(f"a {self.decoder} reads one radial mode. Remove `radial`")
        if (self.decoder == "hologram") != (self.pictures is not None):
            raise ValueError("`pictures` and `decoder: hologram` go together")
        if any("#" not in "".join(picture) for picture in self.pictures or ()):
            raise ValueError("every picture needs at least one #")
        return self

    @property
    def stages(self) -> list[Self]:
        """The trainings that follow one another."""
        first = self.model_copy(update={"harden": None})
        if not isinstance(self.harden, Hardening):
            return [first]
        return [first, first.model_copy(update=dict(self.harden))]

    def decided(self, *, calibrated: bool) -> Self:
        if self.harden != "auto":
            return self
        return self.model_copy(update={"harden": Hardening() if calibrated else None})

    def targets(self, classes: Sequence[str]) -> dict[str, tuple[int, ...]]:
        if len(classes) < 2:
            raise InputError(
                f"training needs at least two classes, and the data has {len(classes)}"
            )
        orders = self.orders or [(len(classes) - 1 - 2 * n,) for n in range(len(classes))]
        if len(orders) != len(classes):
            raise InputError(
                f"`orders` has {len(orders)} entries, and the data has {len(classes)} classes. "
                "Choose as many with `classes` under `dataset`"
            )
        return dict(zip(classes, orders, strict=True))

    def mask_pitch(self, layer: Stop) -> float:
        return self.pixel or 4 * layer.pitch

    def mask_size(self, layer: Stop) -> int:
        return math.ceil(layer.iris.diameter / self.mask_pitch(layer) - 1e-6)

    def mode_waist(self, geometry: OamGeometry) -> float:
        return self.waist or _WAIST * geometry.layers[-1].iris.diameter


def oam_geometry_for(bench: Bench, recipe: OamRecipe) -> OamGeometry:
    return read_oam_geometry(bench, recipe.input, recipe.convolution, recipe.receiver)


@lru_cache(maxsize=8)
def lay_out_oam(
    geometry: OamGeometry, recipe: OamRecipe, classes: tuple[str, ...], shape: tuple[int, int]
) -> MaskInfo:
    orders = [(name, o) for name, target in recipe.targets(classes).items() for o in target]
    _check_layers(geometry, recipe, [order for _, order in orders])
    block = max(int(0.98 * geometry.input_width / max(shape) / geometry.input_pitch), 1)
    pitch = recipe.input_pitch or block * geometry.input_pitch
    encoding = InputEncoding.model_validate(
        {"role": recipe.input, "shape": shape, "pitch": metres(pitch), "encoding": "grey"}
        | {"cancel_on": recipe.convolution}
    )
    block_size(encoding, geometry.input_pitch)
    if max(shape) * pitch > geometry.input_width * (1 + 1e-9):
        raise InputError(
            f"the images are {show(max(shape) * pitch, 'm')} wide, and {recipe.input!r} has room "
            f"for {show(geometry.input_width, 'm')}. Lower `input_pitch`, or the data set's `size`"
        )
    decoder, regions = _decoder(geometry, recipe, orders)
    widest = max(
        *(2 * recipe.samples * recipe.mask_size(la) for la in geometry.layers), 2 * max(shape)
    )
    if len(regions) * widest**2 > MAX_FIELD_VALUES:
        raise InputError(
            f"{len(regions)} spots on grids of {widest:.0f} samples need too much memory. "
            "Raise `pixel`, or lower `radial` or the size of the images"
        )
    kernel = pitch / KERNEL_SAMPLES
    pitches = {recipe.convolution: kernel * abs(geometry.relay[0])}
    pitches |= {layer.role: recipe.mask_pitch(layer) for layer in geometry.layers}
    pitches |= {recipe.input: kernel} if recipe.kernel == "complex" else {}
    return MaskInfo.model_validate(
        {
            "wavelength": metres(geometry.receiver.wavelength),
            "pitch": {role: metres(size) for role, size in pitches.items()},
            "input": encoding,
            "regions": regions,
            "decoder": decoder,
            "training": {"recipe": recipe.model_dump(mode="json")},
        }
    )


def _check_layers(geometry: OamGeometry, recipe: OamRecipe, orders: Sequence[int]) -> None:
    for layer in geometry.layers:
        pixels = recipe.mask_pitch(layer) / layer.pitch
        if not math.isclose(pixels, max(round(pixels), 1), rel_tol=1e-3):
            raise InputError(
                f"a `pixel` of {show(recipe.mask_pitch(layer), 'm')} is not a whole number of the "
                f"{show(layer.pitch, 'm')} pixels of {layer.role!r}"
            )
    highest, last = max(map(abs, orders)), geometry.layers[-1]
    if recipe.mode_waist(geometry) * math.sqrt(highest / 2) > last.iris.diameter / 2:
        raise InputError(
            f"the ring of order {highest} is wider than the iris before {last.role!r}. "
            "Lower `waist`, or use lower `orders`"
        )


def _decoder(
    geometry: OamGeometry, recipe: OamRecipe, orders: oam_decoders.Labelled
) -> oam_decoders.Design:
    receiver = geometry.receiver
    curvature = receiver.curvature(recipe.mode_waist(geometry))
    if recipe.pictures is not None:
        if len(recipe.pictures) != len(orders):
            raise InputError(f"a hologram of {len(orders)} orders needs as many `pictures`")
        return oam_decoders.hologram(receiver, orders, curvature, recipe.pictures)
    if recipe.decoder == "fork":
        return oam_decoders.fork_grating(receiver, orders, curvature)
    if recipe.decoder == "sorter":
        return oam_decoders.mode_sorter(receiver, orders, curvature, recipe.radial)
    return oam_decoders.spiral_plates(receiver, orders, curvature, recipe.radial)


def step_seconds(geometry: OamGeometry, recipe: OamRecipe) -> float:
    """Roughly how long one step of training takes. The orders are ten unless they are given."""
    modes = recipe.radial * sum(map(len, recipe.orders or [(0,)] * 10))
    fields = recipe.batch if recipe.loss == "field" else modes
    products = sum((recipe.samples * recipe.mask_size(layer)) ** 3 for layer in geometry.layers)
    return 0.003 + 6e-10 * fields * products + 1e-5 * recipe.batch
