"""Digital micromirror devices."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from labctl.arrays import Mirrors
from labctl.devices.base import Device, Surroundings
from labctl.devices.slm import PanelConfig
from labctl.errors import InputError
from labctl.units import Delay, Share


class DMDConfig(PanelConfig):
    settle: Delay = 0.001
    """From a pattern's appearance until it may be measured."""
    efficiency: Share = 1.0
    """The share of the light on a lit mirror that follows the light path."""


@dataclass(frozen=True)
class Pattern:
    """A block of mirror states and the mirror at its top left. All other mirrors are off."""

    mirrors: Mirrors
    top: int = 0
    left: int = 0

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns = self.mirrors.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)

    def full(self, shape: tuple[int, int]) -> Mirrors:
        mirrors = np.zeros(shape, bool)
        mirrors[self.window] = self.mirrors
        return mirrors


class DMD(Device):
    kind = "dmd"
    Config = DMDConfig
    config: DMDConfig
    capacity: ClassVar[int] = 400
    """The most patterns in one batch."""

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self.before_show: Callable[[Pattern], None] | None = None
        """May refuse a pattern. The beam sets it, to hold the irradiance limit."""
        self.batch: list[Pattern] = []
        self._position: int | None = None

    @property
    def showing(self) -> Pattern | None:
        return None if self._position is None else self.batch[self._position]

    @classmethod
    def seconds(cls, config: Any, patterns: Sequence[Pattern]) -> tuple[float, float]:
        """Estimates of the time to load this batch, and for one `show` with its `verify`."""
        return 0.0, config.settle

    def load(self, patterns: Sequence[Pattern]) -> None:
        """Replace the batch. Nothing is shown until `show`."""
        if not 0 < len(patterns) <= self.capacity:
            raise InputError(
                f"{self.role}: a batch holds 1 to {self.capacity} patterns, not {len(patterns)}"
            )
        for pattern in patterns:
            self._require_fit(pattern)
        self._begin()
        self.batch, self._position = [], None
        self._load(patterns)
        self.batch = list(patterns)

    def show(self, index: int) -> float:
        """Hold one pattern of the batch until further notice. Returns once it has settled."""
        if not 0 <= index < len(self.batch):
            raise InputError(f"{self.role}: no pattern {index} in a batch of {len(self.batch)}")
        if self.before_show is not None:
            self.before_show(self.batch[index])
        self._begin(self.config.settle)
        self._position = None
        self._show(index)
        self._position = index
        shown = self.clock.now()
        self.clock.sleep(self.config.settle)
        return shown

    def verify(self) -> None:
        """Raise if the pattern may no longer be up. Follows every exposure."""

    def _require_fit(self, pattern: Pattern) -> None:
        if pattern.mirrors.dtype != np.bool_ or pattern.mirrors.ndim != 2:
            raise InputError(f"{self.role}: mirrors are on or off, so patterns are 2-D and boolean")
        for span, side in zip(pattern.window, self.config.shape, strict=True):
            if span.start < 0 or span.stop > side:
                raise InputError(
                    f"{self.role}: a pattern of shape {pattern.mirrors.shape} at row "
                    f"{pattern.top}, column {pattern.left} does not fit mirrors of shape "
                    f"{self.config.shape}"
                )

    def _restore(self) -> None:
        batch, position = self.batch, self._position
        try:
            if batch:
                self.load(batch)
            if position is not None:
                self.show(position)
        finally:
            # A further attempt must still know what to restore.
            self.batch, self._position = batch, position

    @abstractmethod
    def _load(self, patterns: Sequence[Pattern]) -> None:
        """Call `clock.expect` before any transfer that may outlast the timeout."""

    @abstractmethod
    def _show(self, index: int) -> None:
        """Return once the pattern is up. Patterns are mostly, but not always, shown in order."""
