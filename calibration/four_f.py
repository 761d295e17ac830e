"""The parts of a 4f bench with a DMD, and the patterns that its routines share."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import phase_levels
from labctl.alignment.regions import roi_around
from labctl.arrays import Array, Levels
from labctl.bench.config import Bench
from labctl.bench.light_path import imaging_scale
from labctl.devices import CameraConfig, DMDConfig, Pattern, Roi, SLMConfig
from labctl.errors import InputError
from labctl.networks.fourier_geometry import (
    FourierGeometry,
    find_diffuser,
    find_fourier_panels,
    read_geometry,
)
from labctl.optics.geometry import mapped

USUAL_MASK = 256
"""Pixels across the part of the Fourier panel that is probed where no iris is smaller."""
CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


@dataclass(frozen=True)
class FourF:
    bench: Bench
    dmd: str
    fourier: str
    diffuser: str | None
    """A phase SLM that is imaged onto the DMD."""
    geometry: FourierGeometry

    @property
    def mirrors(self) -> DMDConfig:
        return self.bench.device(self.dmd, DMDConfig)

    @property
    def camera(self) -> CameraConfig:
        return self.bench.device(self.bench.camera(), CameraConfig)

    def slm(self, role: str) -> SLMConfig:
        return self.bench.device(role, SLMConfig)

    @property
    def lever(self) -> float:
        """λf of the first lens."""
        return self.geometry.wavelength * abs(self.geometry.first_focal[0])

    @property
    def pupil(self) -> float:
        """The width of the part of the Fourier plane that is probed."""
        geometry = self.geometry
        widest = min(USUAL_MASK, 0.8 * min(geometry.panel)) * geometry.mask_pitch
        return min([1.1 * widest, *(iris.diameter for iris in geometry.irises)])

    @property
    def resolution(self) -> float:
        """The finest detail of the DMD that the camera sees."""
        return self.lever / self.pupil

    @property
    def field(self) -> float:
        """The width, on the DMD, that the mask can steer light over and both ends have room for."""
        geometry = self.geometry
        seen = min(geometry.field, *geometry.sensor) / geometry.magnification
        return min(seen, 2 * min(self.mirrors.pixels) * geometry.input_pitch)

    @property
    def fine_binning(self) -> int:
        """The coarsest binning that resolves the camera's finest detail well."""
        least = 2 if self.camera.bayer else 1
        finest = int(self.in_pixels(self.resolution) / 3 / least) * least
        return max(min(finest, self.camera.binning), least)

    @property
    def diffuser_scale(self) -> Array:
        return np.array(imaging_scale(self.bench.between(str(self.diffuser), self.dmd)))

    @property
    def diffuser_pixel(self) -> float:
        """The size of a pixel of the diffuser on the DMD."""
        return self.slm(str(self.diffuser)).pitch * abs(float(self.diffuser_scale[0]))

    @property
    def image_scale(self) -> Array:
        """From metres on the DMD to metres on the camera, along x and y."""
        return np.asarray(-np.divide(self.geometry.second_focal, self.geometry.first_focal))

    def in_mirrors(self, length: float) -> int:
        return max(round(length / self.geometry.input_pitch), 1)

    def in_pixels(self, length: float) -> float:
        """A length on the DMD in raw pixels of the camera."""
        return length * self.geometry.magnification / self.camera.pitch

    def square(self, side: float) -> Pattern:
        """Lit mirrors in the middle of the DMD, which is the optical axis."""
        rows, columns = self.mirrors.shape
        count = min(2 * self.in_mirrors(side / 2), rows, columns)
        return Pattern(np.ones((count, count), bool), (rows - count) // 2, (columns - count) // 2)

    def on_camera(self, alignment: Alignment, points: Array) -> Array:
        """The raw pixels onto which points of the DMD's plane, in metres, are imaged."""
        return mapped(alignment.placement(self.bench.camera()), points * self.image_scale)

    def view(
        self, alignment: Alignment, half: tuple[float, float], binning: int | None = None
    ) -> Roi:
        """The part of the sensor that sees this far from the axis of the DMD, along x and y."""
        return roi_around(self.on_camera(alignment, CORNERS * half), self.camera, binning)

    def stop(
        self, alignment: Alignment, centre: Array, radius: float, inside: Array | None = None
    ) -> Levels:
        """An iris on the Fourier panel: a checker sends the light outside it far from the axis.

        `inside` is a phase for the pixels about the centre, in the order of the panel's own.
        """
        shape = self.slm(self.fourier).shape
        phase = np.zeros(shape, np.float32)
        for row, column in product(range(4), repeat=2):
            phase[row::4, column::4] = np.pi * ((row // 2 + column // 2) % 2)
        y, x = np.ogrid[: shape[0], : shape[1]]
        reach = radius / self.geometry.mask_pitch
        rows, columns = np.nonzero((x - centre[0]) ** 2 < reach**2 - (y - centre[1]) ** 2)
        phase[rows, columns] = 0
        if inside is not None:
            left, top = np.rint(centre - (len(inside) - 1) / 2).astype(int)
            phase[rows, columns] = inside[rows - top, columns - left]
        return phase_levels(alignment, self.fourier, phase)


def find_four_f(bench: Bench) -> FourF | None:
    if (panels := find_fourier_panels(bench)) is None:
        return None
    return FourF(bench, *panels, find_diffuser(bench, panels[0]), read_geometry(bench, *panels))


def four_f(bench: Bench) -> FourF:
    if (found := find_four_f(bench)) is None:
        raise InputError(f"{bench.file} has no DMD with a phase SLM in its Fourier plane")
    return found
