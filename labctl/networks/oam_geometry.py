"""What an OAM network needs to know of a bench."""

import math
from dataclasses import dataclass
from itertools import pairwise

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.bench.light_path import Iris, LightPath, flips, position, ray_matrix
from labctl.devices.slm import PanelConfig, SLMConfig
from labctl.errors import InputError
from labctl.optics.propagation import centres, gap_matrix, opening

_PLATE_SAMPLES = 640


@dataclass(frozen=True)
class Gap:
    """The way from one panel to the next."""

    rays: tuple[float, float, float, float]
    flips: tuple[int, int]

    @property
    def focal(self) -> tuple[float, float]:
        """Along x and y, negative where the axis is reversed. For a gap that is one lens."""
        return self.rays[1] * self.flips[0], self.rays[1] * self.flips[1]

    def matrices(
        self, x: Array, y: Array, before: Array, wavelength: float, finest: float = 0.0
    ) -> tuple[Array, Array]:
        """From a square grid to the rows at `y`, and to the columns at `x`."""
        down, across = (
            gap_matrix(sign * after, before, wavelength, self.rays, finest)
            for sign, after in zip(self.flips[::-1], (y, x), strict=True)
        )
        return down, across


@dataclass(frozen=True)
class Stop:
    """A phase panel behind its iris."""

    role: str
    pitch: float
    iris: Iris
    gap: Gap
    """From the panel before."""

    @property
    def plate_pitch(self) -> float:
        """The whole number of pixels on which a decoder's plate is drawn."""
        return self.pitch * math.ceil(self.iris.diameter / self.pitch / _PLATE_SAMPLES)

    @property
    def plate_grid(self) -> Array:
        return centres(2 * math.ceil(self.iris.diameter / self.plate_pitch / 2), self.plate_pitch)

    def opening(self, x: Array) -> Array:
        return opening(self.iris, x, x, float(x[1] - x[0]))


@dataclass(frozen=True)
class Receiver:
    """The decoder's panels, and the lens from the last of them to the camera."""

    wavelength: float
    panels: tuple[Stop, ...]
    camera: Gap

    @property
    def spot(self) -> float:
        """The width of a focus on the camera, λf/D."""
        return self.wavelength * abs(self.camera.rays[1]) / self.panels[-1].iris.diameter

    def curvature(self, waist: float) -> float:
        """Dioptres with which a mode arrives that has this waist on the panel before."""
        a, b, c, d = self.panels[0].gap.rays
        q = -1j * math.pi * waist**2 / self.wavelength
        return ((c * q + d) / (a * q + b)).real

    def frequency(self, x: float, y: float) -> tuple[float, float]:
        """The grating on the last panel that sends light to this place on the camera."""
        fx, fy = self.camera.focal
        return x / (self.wavelength * fx), y / (self.wavelength * fy)


@dataclass(frozen=True)
class OamGeometry:
    beam_radius: float
    """At the input."""
    input_pitch: float
    input_width: float
    """The widest square that the input's iris passes."""
    relay: tuple[float, float]
    """The magnification from the input to the kernel's panel, along x and y."""
    layers: tuple[Stop, ...]
    """The first one's gap starts at the input."""
    receiver: Receiver

    def handedness(self, first: int) -> int:
        """The sign that mirrors give to an order, from the gap before a layer to the decoder."""
        stops = (*self.layers[first:], self.receiver.panels[0])
        return math.prod(math.prod(stop.gap.flips) for stop in stops)


def image_scale(bench: Bench, first: str, second: str) -> tuple[float, float]:
    """The magnification along x and y between two panels that a relay joins."""
    stretch = bench.between(first, second)
    a, b, c, _ = ray_matrix(stretch)
    if abs(b) > 1e-9 or abs(c) > 1e-9:
        raise InputError(
            f"the light path of {bench.file} does not image {first!r} onto {second!r}. "
            "Put a `relay` between them"
        )
    sx, sy = flips(stretch)
    return a * sx, a * sy


def read_receiver(bench: Bench, role: str) -> Receiver:
    camera = bench.camera()
    roles = [role, *_devices(bench.between(role, camera))]
    earlier = _devices(bench.path()[: position(bench.path(), role)])
    if not earlier:
        raise InputError(f"the light path of {bench.file} has no panel before the decoder {role!r}")
    panels = tuple(_stop(bench, *pair) for pair in pairwise([earlier[-1], *roles]))
    last = bench.between(roles[-1], camera)
    for gap in (*(panel.gap for panel in panels[1:]), _gap(last)):
        if abs(gap.rays[0]) > 1e-9 or abs(gap.rays[3]) > 1e-9:
            raise InputError(
                f"in {bench.file}, each panel from {role!r} on needs one `lens` after it, "
                "and no `distance`"
            )
    _refuse_irises(bench, last, camera)
    return Receiver(bench.wavelength, panels, _gap(last))


def read_oam_geometry(bench: Bench, source: str, kernel: str, decoder: str) -> OamGeometry:
    """Every panel between the kernel's and the decoder's is a layer."""
    if bench.device(source, SLMConfig).mode != "amplitude":
        raise InputError(f"{source!r} must be in amplitude `mode` to show images")
    _phase_panel(bench, kernel)
    roles = _devices(bench.between(kernel, decoder))
    if not roles or _devices(bench.between(source, kernel)):
        raise InputError(
            f"an OAM network needs {source!r}, then {kernel!r}, then one or more layers, then "
            f"{decoder!r}. The light path of {bench.file} is not like that"
        )
    path = bench.path()
    before = path[: position(path, source)]
    spread, *_ = ray_matrix(before)
    iris = _iris(bench, before, source)
    return OamGeometry(
        beam_radius=bench.beam_radius * abs(spread),
        input_pitch=bench.device(source, PanelConfig).pitch,
        input_width=iris.diameter / (1 if iris.shape == "square" else math.sqrt(2)),
        relay=image_scale(bench, source, kernel),
        layers=tuple(_stop(bench, *pair) for pair in pairwise([source, *roles])),
        receiver=read_receiver(bench, decoder),
    )


def _devices(stretch: LightPath) -> list[str]:
    return [element.device for element in stretch if element.device]


def _gap(stretch: LightPath) -> Gap:
    return Gap(ray_matrix(stretch), flips(stretch))


def _phase_panel(bench: Bench, role: str) -> SLMConfig:
    config = bench.device(role, SLMConfig)
    if config.mode != "phase":
        raise InputError(f"the network needs a phase panel as {role!r}, but it sets the amplitude")
    return config


def _stop(bench: Bench, previous: str, role: str) -> Stop:
    config, stretch = _phase_panel(bench, role), bench.between(previous, role)
    return Stop(role, config.pitch, _iris(bench, stretch, role), _gap(stretch))


def _iris(bench: Bench, stretch: LightPath, role: str) -> Iris:
    config = bench.device(role, PanelConfig)
    iris = stretch[-1].iris if stretch else None
    if iris is None:
        raise InputError(
            f"{bench.file}: put an `iris` just before {role!r}. It sets the size of the mask, and "
            "stops the light that would pass beside it"
        )
    if iris.diameter > min(config.pixels) * config.pitch * (1 + 1e-9):
        raise InputError(f"{bench.file}: the iris before {role!r} is wider than that panel")
    _refuse_irises(bench, stretch[:-1], role)
    return iris


def _refuse_irises(bench: Bench, stretch: LightPath, before: str) -> None:
    if any(element.iris for element in stretch):
        raise InputError(
            f"{bench.file}: the OAM network models irises only at its input, layers and decoder. "
            f"Move or remove the one on the way to {before!r}"
        )
