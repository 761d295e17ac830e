"""What a step is: its arguments, a plan that touches nothing, and the work itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from labctl.alignment.alignment import Alignment
from labctl.alignment.shelf import Shelf
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.files.model import Model
from labctl.networks.masks import MaskInfo

if TYPE_CHECKING:
    from labctl.engine.session import Session
    from labctl.reports.chart import Charts

A = TypeVar("A", bound=Model)
Result = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Outlook:
    """How the bench will stand when a step begins."""

    alignment: Alignment
    setup: str = MAIN_SETUP
    power: float | None = None
    """What `set_power` last asked for."""
    masks: MaskInfo | None = None
    download: bool = False
    """Whether a missing data set may be fetched."""
    shelf: Shelf | None = None
    """Where the bench's calibrations are kept."""
    unmeasured: tuple[str, ...] = ()
    """What an earlier `calibrate` step will have added to `alignment`. Only `check` has any."""
    trained: frozenset[str] = frozenset()
    """The keys of the trainings that earlier steps will have done."""

    @property
    def bench(self) -> Bench:
        return self.alignment.bench

    def path_roles(self) -> tuple[str, ...]:
        """Every device that the light meets."""
        return tuple(element.device for element in self.bench.path(self.setup) if element.device)


@dataclass(frozen=True)
class Plan:
    roles: tuple[str, ...] = ()
    """The devices that the step needs, besides the power stage."""
    points: int = 0
    seconds: float = 0.0
    """Bench time."""
    bytes: int = 0
    computing: float = 0.0
    """Seconds of training or fitting, with the beam blocked."""
    notes: tuple[str, ...] = ()
    """What `check` should tell the operator."""
    inputs: dict[str, str] = field(default_factory=dict)
    """A digest of each file or data set that the step reads. A resumed run must find the same."""
    after: Outlook | None = None
    """How the step leaves the bench, if it changes anything."""


@dataclass(frozen=True)
class Step(Generic[A]):
    Args: type[A]
    """The step's arguments. Its docstring describes the step."""
    plan: Callable[[A, Outlook], Plan]
    """Raises `InputError` for whatever can be known to be wrong without hardware."""
    run: Callable[[A, "Session"], Result | None]
    """Called again after a fault or a resume, when `Session` skips what is already stored."""
    reports: bool = False
    """Whether its result is one of the run's results."""
    charts: "Charts | None" = None
    """Its own figures for reports, as `labctl.reports.chart` describes."""
