"""Cuts a light path into planes, each with its own grid. Conjugate planes count as one."""

import math
from dataclasses import dataclass

import numpy as np

from labctl.bench.config import Bench
from labctl.bench.light_path import Element, Lens, LightPath, flips, ray_matrix
from labctl.devices import DMDConfig
from labctl.devices.slm import PanelConfig

from .flaws import Flaws
from .grids import Grid

_SAMPLES_PER_PIXEL = 4 / 3
"""Wide enough a band for the whole of a panel's first period, and the input's width besides."""


@dataclass(frozen=True)
class Layer:
    """A device or an iris."""

    element: Element
    scale: tuple[float, float]
    """From the plane's coordinates to this layer's own."""


@dataclass(frozen=True)
class Plane:
    index: int
    """Where in the light path it begins."""
    layers: tuple[Layer, ...]
    grid: Grid
    dmd: str | None
    """With a DMD the grid is that of its mirrors, and only the lit part is computed."""
    focus: bool
    """Whether it is the Fourier plane of the plane before."""

    @property
    def width(self) -> float:
        return max(self.grid.rows, self.grid.columns) * self.grid.pitch


def true_path(path: LightPath, flaws: Flaws) -> LightPath:
    """The light path with the focal lengths that its lenses really have."""
    error, elements = flaws.beam.focal_length - 1, []
    for element in path:
        if element.lens:
            lens = Lens.model_construct(focal_length=element.lens.focal_length * (1 + error))
            element, error = Element.model_construct(lens=lens), error / -2
        elements.append(element)
    return tuple(elements)


def find_planes(bench: Bench, path: LightPath, samples: int) -> list[Plane]:
    """Every plane before the camera. The first is where the beam enters."""
    groups: list[tuple[int, list[Layer]]] = [(0, [])]
    for n, element in enumerate(path[:-1]):
        if element.device is None and element.iris is None:
            continue
        stretch = path[groups[-1][0] : n]
        a, b, c, _ = ray_matrix(stretch)
        if abs(b) > 1e-9 or abs(c) > 1e-9:
            groups.append((n, [Layer(element, (1.0, 1.0))]))
        else:
            sx, sy = flips(stretch)
            groups[-1][1].append(Layer(element, (a * sx, a * sy)))
    planes: list[Plane] = []
    for index, layers in groups:
        planes.append(_plane(bench, path, index, tuple(layers), planes, samples))
    return planes


def _plane(
    bench: Bench,
    path: LightPath,
    index: int,
    layers: tuple[Layer, ...],
    before: list[Plane],
    samples: int,
) -> Plane:
    size = np.full(2, math.inf if before else 6 * bench.beam_radius)
    pitch, dmd = math.inf, None
    for layer in layers:
        scale, element = abs(layer.scale[0]), layer.element
        if element.iris:
            size = np.minimum(size, element.iris.diameter / scale)
            continue
        config = bench.device(str(element.device), PanelConfig)
        size = np.minimum(size, np.array(config.pixels) * config.pitch / scale)
        if isinstance(config, DMDConfig):
            dmd, pitch = element.device, config.pitch / scale
        elif dmd is None:
            pitch = min(pitch, config.pitch / scale / _SAMPLES_PER_PIXEL)
    a, b, _, _ = ray_matrix(path[before[-1].index : index]) if before else (1.0, 0.0, 0.0, 1.0)
    focus = abs(a) < 1e-6
    if dmd is not None:
        size *= 1.1
    elif focus:
        # Here the pitch decides how wide a field passes, so it is kept and the width gives way.
        if math.isinf(pitch):
            pitch = bench.wavelength * abs(b) / before[-1].width
        size = np.minimum(size + 2 * pitch, samples * pitch)
    else:
        pitch = max(0.0 if math.isinf(pitch) else pitch, float(size.max()) / samples)
    x, y = size / 2
    return Plane(index, layers, Grid.covering((-x, x), (-y, y), pitch), dmd, focus)
