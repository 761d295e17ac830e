"""The DLPC900 driver joined to its emulator, and patterns to put through them."""

import pickle
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from labctl.clock import WallClock
from labctl.devices import Pattern, Surroundings
from labctl.drivers.dlpc900 import DLPC900
from labctl.simulators.emulators.dlpc900 import DLPC900Emulator, vendor
from labctl.simulators.faults import FaultPlan


class Remote:
    """Lets through only what a proxy in another process could, and keeps the calls."""

    def __init__(self, emulator):
        self._emulator, self.calls = emulator, []

    def __getattr__(self, name):
        assert not name.startswith("_")

        def call(*arguments):
            self.calls.append((name, *arguments))
            result = getattr(self._emulator, name)(*pickle.loads(pickle.dumps(arguments)))
            return pickle.loads(pickle.dumps(result))

        return call


class MirrorLog(list):
    def set_mirrors(self, role, pattern, at):
        self.append((pattern, at))


def dmd_config(**settings):
    usual = {"pixels": (1920, 1080), "report_rate": "1 MHz", "timeout": "0.5 s", "settle": "0 s"}
    return DLPC900.Config(driver="dlpc900", pitch="7.56 um", **usual | settings)


@contextmanager
def dmd_rig(quirks=None, faults=(), board=None, **settings):
    """The driver is not yet open. `board` describes the emulator, where that differs."""
    config, log, plan = dmd_config(**settings), MirrorLog(), FaultPlan(faults)
    emulator = DLPC900Emulator("input", board or config, log, plan, quirks)
    remote = Remote(emulator)
    dmd = DLPC900("input", config, Surroundings(WallClock(), 532e-9, vendor=vendor(remote)))
    try:
        yield SimpleNamespace(dmd=dmd, emulator=emulator, log=log, remote=remote, plan=plan)
    finally:
        emulator.close()


def blocks(count, seed=0, top=400, left=820):
    """Different patterns whose rows repeat, as those of a digit do."""
    cells = np.random.default_rng(seed).random((count, 6, 40)) < 0.5
    return [Pattern(cell.repeat(10, axis=0), top, left) for cell in cells]


def same(shown, wanted, shape=(1080, 1920)):
    if shown is None:
        return not wanted.mirrors.any()
    return np.array_equal(shown.full(shape), wanted.full(shape))
