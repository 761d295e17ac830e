"""`--emulate`: the real drivers, talking to emulators that feed the twin."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from labctl.bench.backend import Backend, Request
from labctl.devices import Device, Surroundings

from .devices import SIMULATED
from .emulators.catalogue import EMULATORS, VENDORS
from .remote import ATTACH, FAULTS, HOST, TWIN, Link, Ticket, running_host
from .settings import read_simulation


class Emulation(Backend):
    level = "emulate"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.settings = read_simulation(request)
        self._stack = ExitStack()
        for role, config in self.bench.devices.items():
            if config.driver not in EMULATORS and not self.bench.driver(role).manual:
                cause = f"the driver {config.driver!r} has no emulator. Use --dry-run"
                raise request.document.error(("devices", role, "driver"), cause)

    def start(self) -> None:
        if text := os.environ.get(ATTACH):
            ticket = Ticket.parse(text)
        else:
            ticket = self._stack.enter_context(running_host(self.request, self.settings))
        self.link = Link(ticket)
        self._stack.callback(self.link.close)

    def stop(self) -> None:
        self._stack.close()

    def device(self, role: str, ask: Callable[[str], str]) -> Device:
        driver, config, link = self.bench.driver(role), self.bench.devices[role], self.link
        if driver.manual:
            # The operator's hands have no wire format, so they are simulated.
            surroundings = Surroundings(self.clock, self.bench.wavelength, ask)
            world, faults = link.proxy(TWIN), link.proxy(FAULTS)
            return SIMULATED[driver.kind](role, config, surroundings, world, faults, driver)
        make_vendor = VENDORS.get(config.driver)
        vendor = make_vendor and make_vendor(link.proxy(("device", role)))
        surroundings = Surroundings(self.clock, self.bench.wavelength, ask, vendor)
        return driver(role, config.model_copy(update=link.ticket.overrides[role]), surroundings)

    def mark(self, step: int, point: int, attempt: int) -> None:
        self.link.call(HOST, "mark", step, point, attempt)

    def arrange(self, setup: str) -> None:
        self.link.call(TWIN, "arrange", setup)

    def describe(self) -> dict[str, Any]:
        return self.settings.describe()
