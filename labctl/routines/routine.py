"""What a calibration routine is: acquire, fit, verify on fresh frames, and plot.

A routine is a subclass of `Routine`, named by an entry point in the group `labctl.routines`.
It has one result for each target, called `ROUTINE TARGET`, such as `phase-table fourier`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.routines.taker import Taker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Data = TypeVar("Data")
DAY = 24 * 3600.0


@dataclass(frozen=True)
class Cost:
    """What one target takes, verification included."""

    frames: int = 0
    seconds: float = 0.0
    """Bench time."""
    computing: float = 0.0
    """Seconds of fitting, with the beam blocked."""


@dataclass(frozen=True)
class Fit:
    facts: dict[str, Array]
    """What was found, under the names that `Alignment` reads."""
    figures: dict[str, Any] = field(default_factory=dict)
    """Numbers and remarks for the operator, as JSON. Say here what the camera cannot observe."""


@dataclass(frozen=True)
class Check:
    """A figure from fresh frames that must not be above its limit."""

    what: str
    value: float
    limit: float
    unit: str = ""
    advice: str = ""
    """What to look at if it fails."""

    @property
    def passed(self) -> bool:
        return bool(self.value <= self.limit)

    def __str__(self) -> str:
        unit = f" {self.unit}".rstrip()
        return f"{self.what} is {self.value:.3g}{unit} (limit {self.limit:.3g}{unit})"


class Routine(ABC, Generic[Data]):
    """Any of the four stages may raise `MeasurementError`, which makes a failed result."""

    probe: ClassVar[str]
    """What it shows on the panels."""
    camera_position: ClassVar[str] = "where the network has it"
    capture_range: ClassVar[str]
    """How far the bench may be from its file for the routine still to work."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Routines, or single results, that it is built on. It goes stale when one of them changes.

    Those that are not installed, or have no target on the bench, are skipped.
    """
    helped_by: ClassVar[tuple[str, ...]] = ("camera", "power", "settling")
    """Routines that run first and are applied if they passed, but that it can do without."""
    fresh_for: ClassVar[float] = 30 * DAY
    """Seconds after which a result is stale."""

    def method(self) -> str:
        return (
            f"Probe: {self.probe}. Camera: {self.camera_position}. "
            f"Capture range: {self.capture_range}."
        )

    @abstractmethod
    def targets(self, bench: Bench) -> Sequence[str]:
        """The roles or set-ups that it has a result for. None, if it does not apply to a bench."""

    def needs_for(self, bench: Bench, target: str) -> Sequence[str]:
        """Override this where the needs differ from target to target."""
        return self.needs

    def setup(self, bench: Bench, target: str) -> str:
        """The set-up that the operator is asked for first."""
        return target if target in bench.setups else MAIN_SETUP

    def roles(self, bench: Bench, target: str) -> Sequence[str]:
        """The devices that a result holds for. With the whole light path, it holds for that too."""
        return [e.device for e in bench.path(self.setup(bench, target)) if e.device]

    @abstractmethod
    def cost(self, bench: Bench, target: str) -> Cost: ...

    @abstractmethod
    def acquire(self, taker: Taker, target: str) -> Data:
        """Take the frames. `taker.alignment` holds only what it needs or is helped by."""

    @abstractmethod
    def fit(self, data: Data, alignment: Alignment, target: str) -> Fit:
        """Touches no device. The beam is blocked meanwhile."""

    @abstractmethod
    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        """Test the result, which `taker.alignment` now holds, on fresh frames.

        It also re-checks old results, so it gets nothing from `acquire` but the facts.
        """

    @abstractmethod
    def plot(self, figure: "Figure", data: Data, fit: Fit) -> None:
        """Draw on an empty figure. The title and the mark of a simulation are added."""
