"""Spatial light modulators. They take grey levels only; `labctl.alignment` makes those."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from labctl.arrays import Array, Levels
from labctl.clock import sleep_until
from labctl.devices.base import Device, DeviceConfig, Surroundings
from labctl.errors import InputError
from labctl.files.model import FilePath
from labctl.units import Delay, Frequency, Length, Share, show

Side = Annotated[int, Field(gt=0, le=16384)]
MAX_MAP_BYTES = 2**31


class PanelConfig(DeviceConfig):
    pixels: tuple[Side, Side]
    """Width and height."""
    pitch: Length
    """Distance between pixel centres."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels[1], self.pixels[0]


class SLMConfig(PanelConfig):
    refresh: Frequency = 60.0
    """The panel's refresh rate."""
    settle: Delay = 0.1
    """From a frame's presentation until the liquid crystal has followed it."""
    mode: Literal["phase", "amplitude"] = "phase"
    """`amplitude` for a panel between polarisers."""
    two_pi_level: Annotated[float, Field(ge=16, le=256)] = 256
    """The grey level that gives a phase of 2π at the bench's wavelength."""
    flatness: FilePath | None = None
    """The maker's flatness correction: an 8-bit image of the panel's size, 256 levels to 2π."""
    flatness_sign: Literal[1, -1] = 1
    """Whether the flatness correction is added or subtracted."""
    zero_order: Share = 0.0
    """The share of the light that the panel reflects without modulating it."""
    efficiency: Share = 1.0
    """The share of the light that leaves the panel."""


@dataclass(frozen=True)
class Presentations:
    """Which maps of a cycle reached the panel, and when on the bench's clock."""

    index: Array
    time: Array

    def dwell(self, start: float, end: float) -> Array:
        """How long each was on the panel between two times. The last stays until replaced."""
        edges: Array = np.clip(np.append(self.time, np.inf), start, end)
        return np.diff(edges)


def check_interval(config: SLMConfig, interval: float) -> None:
    if interval * config.refresh < 0.998:
        raise InputError(
            f"a {config.refresh:g} Hz panel cannot change maps every {show(interval, 's')}. "
            f"The shortest interval is {show(1 / config.refresh, 's')}"
        )


def swap_frames(count: int, interval: float, refresh: float) -> Array:
    """For each map, the refresh nearest to its deadline, counted from the first map's."""
    frames = np.floor(np.arange(count) * max(interval * refresh, 1.0) + 0.5 + 1e-9)
    return frames.astype(np.int64)


def effective_maps(dwell: Array) -> float:
    """The number of equally long maps that would average as well as these."""
    return float(dwell.sum() ** 2 / (dwell**2).sum()) if dwell.any() else 0.0


def cell_grid(config: PanelConfig, cell: int) -> tuple[int, int]:
    """Rows and columns of cells that cover the panel, starting from its top left pixel."""
    return math.ceil(config.shape[0] / cell), math.ceil(config.shape[1] / cell)


def expand_cells(cells: Levels, cell: int, shape: tuple[int, int]) -> Levels:
    """One map as panel pixels."""
    return np.ascontiguousarray(cells.repeat(cell, 1)[:, : shape[1]].repeat(cell, 0)[: shape[0]])


class SLM(Device):
    kind = "slm"
    Config: ClassVar[type[SLMConfig]] = SLMConfig
    config: SLMConfig

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self.showing: Levels | None = None
        """The last still frame, or None once a cycle has replaced it."""
        self._preloaded = 0
        self._cycling = False

    def show(self, levels: Levels, *, settle: bool = True) -> float:
        """Show one frame of the panel's size and wait for it. Returns when it was presented."""
        self._require_levels(levels, self.config.shape, levels.shape)
        if self._cycling:
            self.stop_cycle()
        self._begin(self.config.settle)
        self.showing = np.array(levels, order="C")
        presented = self._show(self.showing)
        if settle:
            sleep_until(self.clock, presented + self.config.settle)
        return presented

    def preload(self, maps: Levels, cell: int = 1) -> None:
        """Prepare maps for one cycle. Each value fills a square of `cell` pixels."""
        self._require_levels(maps, cell_grid(self.config, cell), maps.shape[1:])
        if not 0 < maps.nbytes <= MAX_MAP_BYTES:
            raise InputError(f"{self.role}: a cycle holds from one map to 2 GiB of maps")
        if self._cycling:
            self.stop_cycle()
        self._begin(0.05 * len(maps))
        self._preloaded = 0
        self._preload(np.ascontiguousarray(maps), cell)
        self._preloaded = len(maps)

    def start_cycle(self, interval: float) -> float:
        """Show the preloaded maps once each, in the background. Returns the first one's time."""
        check_interval(self.config, interval)
        if self._cycling or not self._preloaded:
            raise InputError(f"{self.role}: preload maps before each cycle")
        self._begin()
        self.showing = None
        self._preloaded = 0
        started = self._start_cycle(interval)
        self._cycling = True
        return started

    def stop_cycle(self) -> Presentations:
        """Hold the present map, and report what was shown when."""
        if not self._cycling:
            raise InputError(f"{self.role}: no cycle is running")
        self._cycling = False
        self._begin()
        return self._stop_cycle()

    def verify(self) -> None:
        """Raise if the panel may have stopped showing what it was given. Follows every exposure."""

    def _require_refresh(self, actual: float) -> None:
        """Plans and checks use the bench's rate. The margin lets 59.94 Hz pass for 60 Hz."""
        if abs(actual / self.config.refresh - 1) > 0.003:
            raise self.fault(
                f"the panel refreshes at {actual:.2f} Hz, not at the bench's "
                f"{self.config.refresh:g} Hz. Write `refresh: {actual:.2f} Hz`, or change the mode"
            )

    def _require_levels(self, data: Array, wanted: tuple[int, int], got: tuple[int, ...]) -> None:
        if data.dtype != np.uint8 or got != wanted:
            raise InputError(
                f"{self.role}: takes uint8 grey levels of shape {wanted}, not {data.dtype} {got}"
            )

    def _restore(self) -> None:
        self._cycling, self._preloaded = False, 0
        if self.showing is not None:
            self.show(self.showing)

    @abstractmethod
    def _show(self, levels: Levels) -> float:
        """Return only once the frame is presented, with that time."""

    @abstractmethod
    def _preload(self, maps: Levels, cell: int) -> None:
        """Replace the maps of the last cycle."""

    @abstractmethod
    def _start_cycle(self, interval: float) -> float:
        """Return once map 0 is presented, with that time. The rest follow `swap_frames`."""

    @abstractmethod
    def _stop_cycle(self) -> Presentations: ...
