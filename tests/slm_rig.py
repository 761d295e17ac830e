"""An SLM driver joined to its emulator, with a world that only records."""

import time
from contextlib import closing, contextmanager

import numpy as np
from programs import needs_program

from labctl.clock import WallClock
from labctl.devices import Surroundings
from labctl.drivers.display import DisplayConfig, DisplaySLM
from labctl.simulators.emulators.display import DisplayEmulator
from labctl.simulators.faults import Fault, FaultPlan

SIZE = (96, 64)


class Recorder:
    def __init__(self, shape):
        self.shape = shape
        self.frames, self.times, self.cells = [], [], []

    def set_levels(self, role, levels, at, cell=1):
        self.frames.append(pixels_of(levels, cell, self.shape))
        self.times.append(at)
        self.cells.append(cell)


def pixels_of(cells, cell, shape):
    return cells[np.ix_(np.arange(shape[0]) // cell, np.arange(shape[1]) // cell)]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def plan(*faults):
    return FaultPlan([Fault(device="slm", **fault) for fault in faults])


def eventually(done, timeout=20):
    deadline = time.monotonic() + timeout
    while not done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def display_config(**settings):
    usual = {"driver": "display", "screen": "HDMI-1", "pixels": SIZE, "pitch": "8 um"}
    return DisplayConfig(**usual | {"settle": "0 s", "timeout": "10 s"} | settings)


@contextmanager
def display_rig(*faults, forced=None, **settings):
    """The driver, not yet open, its emulator and the world. `forced` beats the overrides."""
    needs_program("Xvfb")
    config = display_config(**settings)
    world = Recorder(config.shape)
    with closing(DisplayEmulator("slm", config, world, plan(*faults))) as emulator:
        config = config.model_copy(update=emulator.overrides | (forced or {}))
        with closing(DisplaySLM("slm", config, Surroundings(WallClock(), 532e-9))) as slm:
            yield slm, emulator, world
