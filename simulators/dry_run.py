"""`--dry-run`: simulated devices and the twin, on a virtual clock."""

from collections.abc import Callable
from typing import Any

from labctl.bench.backend import Backend, Request
from labctl.clock import VirtualClock
from labctl.devices import Device, Surroundings

from .devices import SIMULATED, Simulated
from .settings import read_simulation


class DryRun(Backend):
    level = "dry-run"
    guarded = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.clock = VirtualClock(request.start)
        self.settings = read_simulation(request)
        self._faults = self.settings.fault_plan(request)
        self._devices: dict[str, Simulated] = {}

    def start(self) -> None:
        self.twin = self.settings.twin(self.request)

    def device(self, role: str, ask: Callable[[str], str]) -> Device:
        driver, config = self.bench.driver(role), self.bench.devices[role]
        surroundings = Surroundings(self.clock, self.bench.wavelength, ask)
        device = SIMULATED[driver.kind](role, config, surroundings, self.twin, self._faults, driver)
        self._devices[role] = device
        return device

    def mark(self, step: int, point: int, attempt: int) -> None:
        self._faults.point = point
        self.twin.mark(step, point, attempt)
        for device in self._devices.values():
            device.begin_point()

    def arrange(self, setup: str) -> None:
        self.twin.arrange(setup)

    def describe(self) -> dict[str, Any]:
        return self.settings.describe()
