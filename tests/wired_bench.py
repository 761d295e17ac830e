"""A bench file for the real level, whose instruments are emulators on loopback."""

import json
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from instrument_rig import KEYS, RecordingWorld, make_device
from plugins import register

from labctl.devices import Camera
from labctl.simulators.emulators.instruments import INSTRUMENTS
from labctl.simulators.faults import Fault, FaultPlan

DRIVERS = {"laser": "cobolt", "plate": "ell14", "meter": "pm100", "shutter": "sc10"}


class DarkCamera(Camera):
    def _open(self):
        return {"model": "dark", "serial": "1"}

    def _close(self):
        pass

    def _configure(self, exposure, roi):
        return exposure

    def _capture(self):
        start = self.clock.now()
        self.clock.sleep(self.exposure)
        return np.zeros((self.roi.height, self.roi.width), np.uint16), start


class Light(RecordingWorld):
    """Notes whether light ever got past the shutter."""

    def __init__(self, has_shutter):
        super().__init__()
        self.shutter.append(not has_shutter)
        self.laser.append(0)
        self.escaped = False

    @property
    def is_out(self):
        return bool(self.shutter[-1] and self.laser[-1])

    def set_shutter(self, passing, at):
        super().set_shutter(passing, at)
        self.escaped |= self.is_out

    def set_laser(self, watts, at):
        super().set_laser(watts, at)
        self.escaped |= self.is_out


@pytest.fixture(name="wired")
def wired_fixture(tmp_path, monkeypatch):
    """Writes bench.yaml in the working folder, and returns its contents and the light."""
    monkeypatch.chdir(tmp_path)
    register(monkeypatch, "drivers", "dark", DarkCamera)
    with ExitStack() as stack:

        def build(roles=tuple(DRIVERS), faults=()):
            light = Light("shutter" in roles)
            plan = FaultPlan([Fault(device=r, fault=f, times="always") for r, f in faults])
            devices = {}
            for role in roles:
                driver = DRIVERS[role]
                config = make_device(driver, address="ASRL1::INSTR").config
                emulator = INSTRUMENTS[driver](role, config, light, plan)
                stack.callback(emulator.close)
                devices[role] = {"driver": driver, **KEYS[driver], **emulator.overrides}
                if (role, "error") in faults:
                    devices[role]["timeout"] = "50 ms"
            devices["camera"] = {"driver": "dark", "pixels": [16, 16], "pitch": "5 um"}
            bench = {
                "name": "wired",
                "wavelength": "532 nm",
                "beam_radius": "1 mm",
                "devices": devices,
                "limits": {"power": "20 mW"},
                "light_path": [{"device": "camera"}],
            }
            save(bench)
            return bench, light

        yield build


def save(bench):
    Path("bench.yaml").write_text(json.dumps(bench), encoding="utf-8")
