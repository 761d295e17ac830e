"""What a Fourier network needs to know of a bench, and where its read-out regions go."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, product

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.bench.light_path import Iris, LightPath, flips, position, ray_matrix
from labctl.devices.slm import PanelConfig, SLMConfig
from labctl.errors import InputError
from labctl.networks.masks import Region
from labctl.units import show

Pair = tuple[float, float]
"""A value along x and along y."""


@dataclass(frozen=True)
class FourierGeometry:
    """A 4f system with a phase panel in its Fourier plane. Lengths are in metres."""

    wavelength: float
    first_focal: Pair
    """From the input to the mask. Negative along an axis that a relay or mirror reverses."""
    second_focal: Pair
    """From the mask to the camera, with the same signs."""
    input_pitch: float
    mask_pitch: float
    panel: tuple[int, int]
    """Width and height of the Fourier panel in pixels. Light that misses it is lost."""
    sensor: Pair
    irises: tuple[Iris, ...] = ()
    """As large as they appear in the mask's plane."""
    zero_order: float = 0.0
    beam_radius: float = math.inf
    """At the input."""
    envelope: bool = True
    """Whether the panel's square pixels dim the output away from the axis."""

    @property
    def magnification(self) -> float:
        """The size of the camera's image of the input."""
        return abs(self.second_focal[0] / self.first_focal[0])

    @property
    def field(self) -> float:
        """The width of the camera's plane over which the mask can steer light."""
        return self.wavelength * abs(self.second_focal[0]) / self.mask_pitch


@dataclass(frozen=True)
class Correction:
    """How the input of a measured bench differs from its bench file."""

    illumination: Array | None = None
    """A complex factor on the beam, with k samples across each image pixel, for any whole k."""
    input_pitch: Pair | None = None
    """The size of an image pixel along x and y."""


def read_geometry(bench: Bench, input_role: str, fourier_role: str) -> FourierGeometry:
    source = bench.device(input_role, PanelConfig)
    panel = bench.device(fourier_role, SLMConfig)
    if panel.mode != "phase":
        raise InputError(f"the mask needs a phase panel, but {fourier_role!r} sets the amplitude")
    camera = bench.device(bench.camera(), PanelConfig)
    first = _focal_length(bench, input_role, fourier_role)
    path = bench.path()
    spread, *_ = ray_matrix(path[: position(path, input_role)])
    return FourierGeometry(
        wavelength=bench.wavelength,
        first_focal=first,
        second_focal=_focal_length(bench, fourier_role, bench.camera()),
        input_pitch=source.pitch,
        mask_pitch=panel.pitch,
        panel=panel.pixels,
        sensor=(camera.pixels[0] * camera.pitch, camera.pixels[1] * camera.pitch),
        irises=_irises(bench, bench.between(input_role, bench.camera()), abs(first[0])),
        zero_order=panel.zero_order,
        beam_radius=bench.beam_radius * abs(spread),
    )


def find_fourier_panels(bench: Bench) -> tuple[str, str] | None:
    """A DMD, and the phase SLM in its Fourier plane."""
    lit = [element.device for element in bench.path()]
    for dmd, fourier in product(bench.roles("dmd"), bench.roles("slm")):
        with suppress(InputError):
            if fourier in lit and read_geometry(bench, dmd, fourier):
                return dmd, fourier
    return None


def cell_magnification(bench: Bench, diffuser_role: str, input_role: str) -> float:
    """How much larger a cell of random phase is on the input than on the diffuser."""
    a, b, _, _ = ray_matrix(bench.between(diffuser_role, input_role))
    if not _vanishes(b):
        raise InputError(
            f"the light path of {bench.file} does not image {diffuser_role!r} onto {input_role!r}, "
            "which training for partial coherence needs. Put a `relay` between them"
        )
    return abs(a)


def find_diffuser(bench: Bench, input_role: str) -> str | None:
    """The last phase SLM that is imaged onto the input, if there is one."""
    path = bench.path()
    before = [
        e.device for e in path[: position(path, input_role)] if e.device in bench.roles("slm")
    ]
    for role in map(str, reversed(before)):
        is_imaged = _vanishes(ray_matrix(bench.between(role, input_role))[1])
        if is_imaged and bench.device(role, SLMConfig).mode == "phase":
            return role
    return None


def _vanishes(value: float) -> bool:
    return abs(value) < 1e-9


def _focal_length(bench: Bench, first: str, second: str) -> Pair:
    stretch = bench.between(first, second)
    a, b, _, d = ray_matrix(stretch)
    if not (_vanishes(a) and _vanishes(d)) or any(element.device for element in stretch):
        raise InputError(
            f"the light path of {bench.file} is no 4f system: from {first!r} to {second!r} a "
            "Fourier network needs one `lens`, with no `distance` and no other panel"
        )
    x, y = flips(stretch)
    return b * x, b * y


def _irises(bench: Bench, stretch: LightPath, focal_length: float) -> tuple[Iris, ...]:
    irises = []
    for n, element in enumerate(stretch):
        if element.iris is None:
            continue
        a, b, _, _ = ray_matrix(stretch[:n])
        if not _vanishes(a):
            raise InputError(
                f"{bench.file}: the iris of {show(element.iris.diameter, 'm')} is not in a Fourier "
                "plane of the input, and the Fourier network models no other. Move or remove it"
            )
        diameter = element.iris.diameter * abs(focal_length / b)
        irises.append(element.iris.model_copy(update={"diameter": diameter}))
    return tuple(irises)


def place_regions(
    classes: Sequence[str],
    *,
    width: float,
    spacing: float,
    image: Pair,
    zero_order_at: Pair,
    differential: bool,
) -> tuple[Region, ...]:
    """Regions on the smallest centred grid that has enough sites clear of the unmodulated image.

    The two regions of a differential pair lie opposite each other, where they are equally dimmed.
    """

    def clear(x: float, y: float) -> bool:
        gaps = abs(x - zero_order_at[0]) - image[0] / 2, abs(y - zero_order_at[1]) - image[1] / 2
        return max(gaps) >= width / 2

    for size in count(2):
        columns, rows = (size + 1) // 2, size // 2
        sites = [
            ((column - (columns - 1) / 2) * spacing, (row - (rows - 1) / 2) * spacing)
            for row, column in product(range(rows), range(columns))
        ]
        if differential:
            sites = [(x, y) for x, y in sites[: len(sites) // 2] if clear(-x, -y)]
        sites = [site for site in sites if clear(*site)]
        if len(sites) >= len(classes):
            break
    nearest = sorted(sites, key=lambda site: round(math.hypot(*site), 9))[: len(classes)]
    return tuple(
        Region.model_validate(
            {"label": label, "sign": sign, "width": metres(width)}
            | {"x": metres(sign * x + 0.0), "y": metres(sign * y + 0.0)}
        )
        for label, (x, y) in zip(classes, sorted(nearest, key=lambda s: s[::-1]), strict=True)
        for sign in ((1, -1) if differential else (1,))
    )


def check_regions(geometry: FourierGeometry, regions: Sequence[Region], carrier: Pair) -> None:
    """Refuse regions that the mask cannot light or the camera cannot see."""
    reach = (
        max(abs(r.x + carrier[0]) + r.width / 2 for r in regions),
        max(abs(r.y + carrier[1]) + (r.height or r.width) / 2 for r in regions),
    )
    limits = {"the sensor": geometry.sensor, "the mask's field": (geometry.field,) * 2}
    for (name, size), axis in product(limits.items(), (0, 1)):
        if reach[axis] > size[axis] / 2:
            raise InputError(
                f"{len(regions)} regions reach {show(reach[axis], 'm')} from the axis along "
                f"{'xy'[axis]}, but {name} ends at {show(size[axis] / 2, 'm')}. "
                "Lower `spacing`, `input_pitch` or `carrier`"
            )


def metres(length: float) -> str:
    """A length as a model's field takes it."""
    return f"{length!r} m"
