"""Benches and made-up routines for tests of calibration."""

from types import SimpleNamespace

import numpy as np
from small_bench import write_bench

import labctl
from labctl import registry
from labctl.routines import Check, Cost, Fit, Routine
from labctl.routines.calibrator import Calibrator

SMALL_CAMERA = {"camera": {"pixels": [1024, 1024]}}


def install_only(monkeypatch, *names, plots=False, **made_up):
    """These routines and no others. Drawing is slow, so it is left out unless asked for."""
    group = registry._group("routines")
    for name in set(group) - set(names):
        monkeypatch.delitem(group, name)
    for name, routine in made_up.items():
        monkeypatch.setitem(group, name, SimpleNamespace(load=lambda routine=routine: routine))
    if not plots:
        monkeypatch.setattr(Calibrator, "_plotted", lambda self, task, data, fit, outcome: outcome)


def flawed_bench(folder, *, faults=(), devices=SMALL_CAMERA, **flaws):
    return write_bench(folder, devices=devices, simulation={"flaws": flaws, "faults": list(faults)})


def calibrate(bench, routines=(), **options):
    return labctl.calibrate(routines, bench=bench, dry_run=True, **options)


def verdicts(bench, **options):
    return {s.name: s.verdict for s in labctl.calibrations(bench=bench, dry_run=True, **options)}


def made_up(*needs, fact=None, value=0.25):
    """A routine for the Fourier SLM. Its class holds what it will find, and what it has seen."""

    class MadeUp(Routine):
        probe = capture_range = "none"
        helped_by = ()
        error, found, acquired = 0.0, value, 0

        def targets(self, bench):
            return ["fourier"]

        def cost(self, bench, target):
            return Cost(frames=1, seconds=7, computing=3)

        def acquire(self, taker, target):
            MadeUp.acquired += 1
            MadeUp.basis = [result.name for result in taker.alignment.calibrations]
            taker.configure(1e-3, labctl.devices.Roi(0, 0, 16, 16))
            taker.background()
            return MadeUp.found

        def fit(self, data, alignment, target):
            return Fit({fact or "unused": np.array(data)})

        def verify(self, taker, target):
            assert np.array_equal(taker.alignment.facts[fact or "unused"].shape, np.shape(value))
            return [Check("the error", MadeUp.error, 1, "px", "Tighten the mount")]

        def plot(self, figure, data, fit):
            figure.subplots().plot([0, data])

    MadeUp.needs = needs
    return MadeUp
