"""A power stage with flaws that the bench file does not know, on a virtual clock."""

import math
import random
from dataclasses import dataclass, field

from beam_benches import request_for

from labctl.bench.backend import Backend
from labctl.clock import VirtualClock
from labctl.devices import Surroundings
from labctl.safety.beam import Beam
from labctl.simulators.devices import SIMULATED
from labctl.simulators.faults import FaultPlan

UNUSED = "ASRL1::INSTR"


@dataclass
class Optics:
    """Stands in for the twin, and remembers the most power that ever entered the light path."""

    offset: float = 0.0
    gain: float = 1.0
    backlash: float = 0.0
    noise: float = 0.0
    meter_gain: float = 1.0
    has_plate: bool = True
    passing: bool = False
    pick_off: bool = True
    laser: float = 0.0
    plate: float = 0.0
    most: float = 0.0
    readings: int = 0
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    @property
    def power(self):
        share = 0.001 + 0.999 * math.cos(2 * math.radians(self.plate - self.offset)) ** 2
        return self.laser * self.gain * (share if self.has_plate else 1)

    @property
    def entering(self):
        return self.power * self.passing

    def _change(self, **state):
        vars(self).update(state)
        self.most = max(self.most, self.entering)

    def set_angle(self, degrees, at):
        play = self.backlash / 2
        self._change(plate=min(max(self.plate, degrees - play), degrees + play))

    def set_shutter(self, passing, at):
        self._change(passing=passing)

    def set_laser(self, watts, at):
        self._change(laser=watts)

    def set_mirrors(self, role, pattern, at):
        pass

    def meter_power(self, at):
        self.readings += 1
        watts = self.power if self.pick_off else self.entering
        return 0.1 * self.meter_gain * watts * (1 + self.rng.gauss(0, self.noise))


class Flawed(Backend):
    guarded = False

    def __init__(self, request, optics, faults):
        super().__init__(request)
        self.clock, self.optics, self.faults = VirtualClock(), optics, FaultPlan(faults)

    def device(self, role, ask):
        driver, config = self.bench.driver(role), self.bench.devices[role]
        around = Surroundings(self.clock, self.bench.wavelength, ask)
        if not driver.manual:
            return SIMULATED[driver.kind](role, config, around, self.optics, self.faults, driver)
        return driver(role, config, around)


class Operator:
    """Does what is asked, with a hand that is good to a fifth of a degree."""

    def __init__(self, optics):
        self.optics, self.prompts = optics, []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        words = prompt.split()
        if prompt.startswith("Turn the wave plate"):
            assert self.optics.entering == 0
            self.optics.set_angle(float(words[6]) + self.optics.rng.uniform(-0.2, 0.2), 0)
        elif "the laser (" in prompt:
            watts = 0 if words[-1] == "off" else float(words[-2]) * {"mW": 1e-3}[words[-1]]
            self.optics.set_laser(watts, 0)
        return ""


def make_beam(optics, meter="before-shutter", faults=(), changes=None, **bench):
    """A beam that is not yet started, its backend and its operator."""
    devices = {
        "laser": {"driver": "cobolt", "address": UNUSED, "power": "0.05 W"},
        "plate": {"driver": "ell14", "address": UNUSED},
        "meter": meter
        and {"driver": "pm100", "address": UNUSED, "position": meter, "fraction": 0.1},
        "shutter": {"driver": "sc10", "address": UNUSED},
        **(changes or {}),
    }
    optics.has_plate = bool(devices["plate"])
    optics.pick_off = meter == "before-shutter"
    optics.passing |= not devices["shutter"]
    backend, operator = Flawed(request_for(devices, **bench), optics, faults), Operator(optics)
    return Beam(backend, operator), backend, operator


def started(optics, *args, **kwargs):
    beam, _, _ = make_beam(optics, *args, **kwargs)
    beam.start()
    return beam
