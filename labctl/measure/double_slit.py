"""Young's experiment without moving the camera: a row of slits on the DMD.

The camera images the DMD, so a grating on the Fourier SLM lays each slit over its neighbour,
halfway between the two. Stepping the grating sideways steps the phase between them, and the light
there goes through a fringe. Each square piece of two neighbours counts as one pair of openings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import correction_at
from labctl.alignment.grey import phase_levels, phase_steps
from labctl.alignment.panels import carrier_phase
from labctl.alignment.regions import in_frame, roi_around
from labctl.alignment.scatter import MIDDLES, Scatter, response_is_measured
from labctl.arrays import Array, Levels
from labctl.bench.light_path import imaging_scale
from labctl.bench.rig import Rig
from labctl.devices import CameraConfig, DMDConfig, Pattern, Roi, SLMConfig
from labctl.devices.slm import expand_cells
from labctl.errors import InputError
from labctl.measure.random_phase import Cycle, RandomPhase, cell_depths, plan_cycle
from labctl.networks.fourier_geometry import cell_magnification, find_fourier_panels, read_geometry
from labctl.optics.geometry import mapped
from labctl.routines import causes

STEPS = 5
"""With five, light of the grating's other orders does not pass for the fringe."""
PHASES = 4 * np.pi * np.arange(STEPS) / STEPS % (2 * np.pi)
"""Between the two openings. Each step turns the two first orders in opposite ways."""
RULER_DEPTH = 0.5
"""Near this depth the scattered light tells best how many cells an opening holds."""

_HEIGHT = 1.84
"""The amplitude at which a sinusoidal grating puts most light into its first orders."""
_FIELD = 3e-3
_DARK = Pattern(np.zeros((1, 1), bool))


@dataclass(frozen=True)
class Shot:
    depth: float | None
    """None has all mirrors off, and shows what light there is besides."""
    step: int = 0
    opposite: bool = False
    """Whether the maps' mean phase is turned by π."""


def fringe_shots(depth: float, *, opposite: bool = False) -> list[Shot]:
    return [Shot(depth, step, opposite) for step in range(STEPS)]


class DoubleSlit:
    def __init__(self, alignment: Alignment, maps: RandomPhase, exposure: float) -> None:
        """`maps` gives all but the depth."""
        bench = alignment.bench
        self.alignment, self.role, self.exposure = alignment, maps.role, exposure
        cycle = plan_cycle(alignment, maps.model_copy(update={"depth": 1.0}), exposure)
        assert cycle is not None
        self.cycle = cycle
        if (panels := find_fourier_panels(bench)) is None:
            raise InputError(
                f"{bench.file}: the double slit needs a DMD with an SLM in its Fourier plane"
            )
        self.dmd, self.fourier = panels
        self.camera = bench.device(bench.camera(), CameraConfig)
        mirrors = bench.device(self.dmd, DMDConfig)
        geometry = read_geometry(bench, self.dmd, self.fourier)
        widths = [min(geometry.panel) * geometry.mask_pitch, *(i.diameter for i in geometry.irises)]
        blur = bench.wavelength * abs(geometry.first_focal[0]) / min(widths)
        cell = maps.cell * cell_magnification(bench, maps.role, self.dmd)
        bin_size = self.camera.pitch * self.camera.binning / geometry.magnification
        # Narrower openings would blur into each other, or fall between the camera's pixels.
        self._width = width = math.ceil(2.2 * max(cell, blur, bin_size) / mirrors.pitch)
        field = min(max(_FIELD / mirrors.pitch, 12 * width), *mirrors.shape)
        slits, pieces = int(field // (3 * width)), int(field // width)
        if slits < 3:
            raise InputError(f"too few slits fit on {self.dmd!r}. Use a smaller `cell`")
        x, y = alignment.axis(self.dmd).tolist()
        lefts = round(x - (3 * slits - 2) * width / 2) + 3 * width * np.arange(slits)
        tops = round(y - pieces * width / 2) + width * np.arange(pieces)
        lit = np.arange((3 * slits - 2) * width) // width % 3 == 0
        self.pattern = Pattern(np.tile(lit, (pieces * width, 1)), int(tops[0]), int(lefts[0]))
        firsts = np.array(list(product(lefts[:-1], tops)))
        self._corners = np.stack([firsts, firsts + np.array([3 * width, 0])])
        self.pieces = pieces
        """Pairs are listed from the top of one gap between slits to its bottom, gap after gap."""
        self._gratings: dict[int, Levels] = {}

    def shots(self, depths: Sequence[float]) -> list[Shot]:
        """All that `Fringes` needs to tell the incoherence at these depths."""
        shots = [Shot(None), *fringe_shots(0)]
        if not response_is_measured(self.alignment, self.role):
            shots += fringe_shots(0, opposite=True)
        shots += [shot for depth in (RULER_DEPTH, *depths) for shot in fringe_shots(depth)]
        return list(dict.fromkeys(shots))

    def light(self, depth: float) -> Array | None:
        """All the power that leaves each pair, if the diffuser's response is measured."""
        alignment, cycle = self.alignment, replace(self.cycle, depth=depth)
        if not response_is_measured(alignment, self.role):
            return None
        x, y = (self._middles / imaging_scale(alignment.bench.between(self.role, self.dmd))).T
        steps = phase_steps(correction_at(alignment, self.role, x, y))
        _, powers = Scatter(alignment, self.role, cycle.interval).moments(
            np.radians(cycle.mean) + MIDDLES, cell_depths(alignment, cycle)
        )
        return np.asarray(powers[steps].mean(1))

    @cached_property
    def _middles(self) -> Array:
        """Both openings × pairs × (x, y), in metres on the DMD."""
        to_plane = np.linalg.inv(self.alignment.placement(self.dmd))
        return mapped(to_plane, self._corners + (self._width - 1) / 2)

    @cached_property
    def _images(self) -> Array:
        """The same on the camera."""
        bench = self.alignment.bench
        return np.asarray(self._middles * imaging_scale(bench.between(self.dmd, bench.camera())))

    @cached_property
    def _spots(self) -> tuple[Array, float]:
        """The raw pixels at which the pairs meet, and the distance between two openings."""
        placement = self.alignment.placement(self.alignment.bench.camera())
        ends = mapped(placement, self._images)
        return ends.mean(0), float(np.linalg.norm(ends[1] - ends[0], axis=-1).mean())

    @cached_property
    def roi(self) -> Roi:
        spots, apart = self._spots
        low, high = spots.min(0) - 1.5 * apart, spots.max(0) + 1.5 * apart
        if (low < 0).any() or (high > self.camera.pixels).any():
            raise causes.off_sensor(self.alignment.bench.camera(), "the double slit does not fit")
        return roi_around(np.array([low, high]), self.camera)

    def at_spots(self, frame: Array) -> Array:
        """Pairs × pixels: the middle of each spot."""
        (spots, apart), binning = self._spots, self.camera.binning
        side = max(round(apart / 3 / binning), 1)
        corners = np.rint(in_frame(spots, self.roi, binning) - (side - 1) / 2).astype(int).tolist()
        return np.array([frame[y : y + side, x : x + side].ravel() for x, y in corners], float)

    def load(self, rig: Rig) -> None:
        rig.beam.block()
        rig.dmd(self.dmd).load([self.pattern, _DARK])

    def put_up(self, rig: Rig, shot: Shot) -> Cycle | None:
        """Show what stays still in a shot. Returns the maps that must cycle during it."""
        dmd, index = rig.dmd(self.dmd), int(shot.depth is None)
        if dmd.showing is not dmd.batch[index]:
            dmd.show(index)
        frames = {self.fourier: self._grating(shot.step)}
        cycle = replace(
            self.cycle, depth=shot.depth or 0, mean=self.cycle.mean + 180 * shot.opposite
        )
        if shot.depth:
            rig.display(frames, skip=[self.role])
            return cycle
        still = replace(cycle, count=1).maps(self.alignment, [0])[0]
        shape = rig.bench.device(self.role, SLMConfig).shape
        rig.display(frames | {self.role: expand_cells(still, cycle.cell, shape)})
        return None

    def _grating(self, step: int) -> Levels:
        if step not in self._gratings:
            wave = np.sin(self._carrier + np.float32(2 * np.pi * step / STEPS))
            self._gratings[step] = phase_levels(
                self.alignment, self.fourier, np.pi + _HEIGHT * wave
            )
        return self._gratings[step]

    @cached_property
    def _carrier(self) -> Array:
        x, y = (self._images[1] - self._images[0]).mean(0) / 2
        return carrier_phase(self.alignment, self.fourier, (x, y))
