"""A chain of SLMs, each behind an iris, whose far field the camera sees. The OAM bench is one."""

from dataclasses import dataclass

import numpy as np

from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.bench.light_path import Iris, LightPath, flips, imaging_scale, position, ray_matrix
from labctl.devices import CameraConfig, SLMConfig
from labctl.errors import InputError


@dataclass(frozen=True)
class Plane:
    """Panels and irises that are imaged onto each other, each with its magnification."""

    panels: dict[str, tuple[float, float]]
    irises: list[tuple[Iris, float]]
    onward: LightPath
    """From where this plane begins to the next one, or to the camera."""

    @property
    def width(self) -> float:
        return min(iris.diameter / scale for iris, scale in self.irises)


@dataclass(frozen=True)
class Chain:
    bench: Bench
    planes: tuple[Plane, ...]

    @property
    def roles(self) -> list[str]:
        """In the order in which the light meets them."""
        return [role for plane in self.planes for role in plane.panels]

    @property
    def camera(self) -> CameraConfig:
        return self.bench.device(self.bench.camera(), CameraConfig)

    def slm(self, role: str) -> SLMConfig:
        return self.bench.device(role, SLMConfig)

    def width(self, role: str) -> float:
        """Of the lit part of a panel."""
        plane = next(plane for plane in self.planes if role in plane.panels)
        return plane.width * abs(plane.panels[role][0])

    def lever(self, role: str) -> Array:
        """Metres by which one cycle a metre on a panel moves the spot, along x and y."""
        ahead = self.bench.between(role, self.bench.camera())
        return np.asarray(self.bench.wavelength * ray_matrix(ahead)[1] * np.array(flips(ahead)))

    def spot(self, role: str) -> float:
        """The width on the camera of the focus that a panel's iris allows."""
        return float(abs(self.lever(role)[0])) / self.width(role)

    @property
    def widest_spot(self) -> float:
        """That of the beam with blank panels."""
        return max(map(self.spot, self.roles))

    def from_start(self, role: str) -> Array:
        """How far a beam that enters off the axis lies off it on a panel, along x and y."""
        path = self.bench.path()
        return np.array(imaging_scale(path[: position(path, role)]))


def find_chain(bench: Bench) -> Chain | None:
    path = bench.path()
    stops = [n for n, element in enumerate(path[:-1]) if element.device or element.iris]
    starts: list[int] = []
    for n in stops:
        if not starts or not np.allclose(ray_matrix(path[starts[-1] : n])[1:3], 0, atol=1e-9):
            starts.append(n)
    ends = [*starts[1:], len(path) - 1]
    planes = [_plane(path[start:end]) for start, end in zip(starts, ends, strict=False)]
    chain = Chain(bench, tuple(planes))
    if not chain.roles or not all(plane.irises for plane in planes):
        return None
    sees_far_field = (abs(ray_matrix(path[start:-1])[0]) < 1e-6 for start in starts)
    return chain if {*chain.roles} <= {*bench.roles("slm")} and all(sees_far_field) else None


def chain_of(bench: Bench) -> Chain:
    if (found := find_chain(bench)) is None:
        raise InputError(f"{bench.file} has no chain of SLMs behind irises before a lens")
    return found


def _plane(stretch: LightPath) -> Plane:
    scaled = [(element, imaging_scale(stretch[:n])) for n, element in enumerate(stretch)]
    return Plane(
        {element.device: scale for element, scale in scaled if element.device},
        [(element.iris, abs(scale[0])) for element, scale in scaled if element.iris],
        stretch,
    )
