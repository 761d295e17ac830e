"""A driver of the power stage, wired to its emulator."""

import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from labctl import registry
from labctl.clock import WallClock
from labctl.devices import Device, Surroundings
from labctl.simulators.emulators.instruments import INSTRUMENTS
from labctl.simulators.emulators.port import PortEmulator
from labctl.simulators.faults import Fault, FaultPlan

KEYS = {
    "cobolt": {"power": "50 mW", "warm_up": "10 ms"},
    "obis": {"power": "50 mW", "warm_up": "10 ms"},
    "ell14": {"speed": "5000 deg/s"},
    "smc100": {"speed": "5000 deg/s"},
    "pm100": {"averaging": "3 ms"},
    "sc10": {"baud": 115200},
}
SHORT = "100 ms"
"""The timeout of tests that wait for one to pass."""


class RecordingWorld:
    def __init__(self):
        self.angles, self.shutter, self.laser, self.times = [], [], [], []
        self.meter_power = lambda at: 0.002

    def set_angle(self, degrees, at):
        self.angles.append(degrees)
        self.times.append(at)

    def set_shutter(self, passing, at):
        self.shutter.append(passing)

    def set_laser(self, watts, at):
        self.laser.append(watts)


def make_device(driver, wavelength=532e-9, ask=None, **keys):
    kind = registry.load("drivers", driver)
    config = kind.Config.model_validate({"driver": driver, **KEYS.get(driver, {}), **keys})
    return kind("unit", config, Surroundings(WallClock(), wavelength, ask))


@dataclass
class Rig:
    device: Device
    emulator: PortEmulator
    world: RecordingWorld

    def inject(self, fault, after=0, times=1):
        """Count chances from now."""
        plan = [Fault(device="unit", fault=fault, after=after, times=times)]
        self.emulator.faults = FaultPlan(plan)

    def raw(self, *steps):
        """Send bytes with no driver. Each step is a request and the exact reply expected."""
        with socket.create_connection(("127.0.0.1", self.emulator.port), timeout=5) as port:
            for request, expected in steps:
                port.sendall(request)
                reply = b""
                while len(reply) < len(expected) and (part := port.recv(4096)):
                    reply += part
                assert reply == expected


@pytest.fixture(name="rig")
def rig_fixture():
    with ExitStack() as stack:

        def build(driver, keys=None, opened=True, wavelength=532e-9, **switches):
            keys, world = keys or {}, RecordingWorld()
            config = make_device(driver, address="ASRL1::INSTR", **keys).config
            emulator = INSTRUMENTS[driver]("unit", config, world, FaultPlan(), **switches)
            stack.callback(emulator.close)
            device = make_device(driver, wavelength, **keys, **emulator.overrides)
            stack.callback(device.close)
            if opened:
                device.open()
            return Rig(device, emulator, world)

        yield build


def eventually(condition):
    deadline = time.monotonic() + 5
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
