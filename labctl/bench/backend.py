"""What answers when the devices of a bench are opened: instruments, emulators or simulators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from labctl import registry
from labctl.bench.config import Bench
from labctl.clock import Clock, WallClock
from labctl.devices import Device, Surroundings
from labctl.files.document import Document

Level = Literal["real", "emulate", "dry-run"]


@dataclass(frozen=True)
class Request:
    """Everything that a backend is made from."""

    bench: Bench
    document: Document
    """The bench file. Simulators read its `simulation` section."""
    seed: int = 0
    flaws: int | None = None
    """The seed from which a simulator draws the bench's flaws."""
    start: float = 0.0
    """The bench time that has already passed, for a resumed run."""
    faults: bool = True
    """Whether the faults in the `simulation` section are injected."""


class Backend:
    """The real instruments. Simulators override what differs.

    Making a backend checks its settings and touches nothing; `start` does the rest.
    """

    level: Level = "real"
    guarded = True
    """Whether a guardian process must hold the device that blocks the beam."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.bench = request.bench
        self.clock: Clock = WallClock()

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def device(self, role: str, ask: Callable[[str], str]) -> Device:
        """The device for a role, not yet open."""
        surroundings = Surroundings(self.clock, self.bench.wavelength, ask)
        return self.bench.driver(role)(role, self.bench.devices[role], surroundings)

    def mark(self, step: int, point: int, attempt: int) -> None:
        """Told before each piece of work, so that simulated noise can be keyed to it."""

    def arrange(self, setup: str) -> None:
        """Told when the operator has been asked for another set-up."""

    def describe(self) -> dict[str, Any]:
        """What a run records about the simulation. `flaws` names the flaws without telling them."""
        return {}


def make_backend(level: Level, request: Request) -> Backend:
    backend: type[Backend] = Backend if level == "real" else registry.load("backends", level)
    return backend(request)
