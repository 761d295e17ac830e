"""Grey levels, random maps, DMD images and simulated frames."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import numpy as np
from measuring import faster, seconds, within
from slmsuite.hardware.cameras.simulated import SimulatedCamera
from slmsuite.hardware.slms.simulated import SimulatedSLM

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import phase_levels
from labctl.alignment.record import Calibration
from labctl.datasets import load_dataset
from labctl.devices import Pattern, Roi
from labctl.drivers.dlpc900.encoder import encode
from labctl.measure.feeder import image_pattern
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.protocols import LIBRARY
from labctl.simulators.twin.twin import Twin

SHAPE = (1200, 1920)


def rows(_: Path) -> Iterator[str]:
    rng, keys = np.random.default_rng(11), count()
    bench = labctl.load_bench(LIBRARY / "benches" / "afnn.yaml")
    alignment, masks = Alignment(bench), labctl.load_masks(LIBRARY / "masks" / "afnn.npz")
    slm = SimulatedSLM(SHAPE[::-1], pitch_um=(8, 8), wav_um=0.532)

    def show(phase):
        slm.set_phase(phase, phase_correct=False, settle=False)

    phase = rng.uniform(0, 2 * np.pi, SHAPE).astype(np.float32)
    ours = seconds(lambda: phase_levels(alignment, "fourier", phase), 31)
    theirs = seconds(lambda: show(phase), 31)
    yield faster("Phase to grey levels, 1920×1200", ours, "slmsuite", theirs, 2)
    table = {"phases/fourier": 7 * np.linspace(0, 1, 256) ** 1.2}
    measured = Alignment(bench, [Calibration("", "", None, 532e-9, {}, "", True, facts=table)])
    ours = seconds(lambda: phase_levels(measured, "fourier", phase), 31)
    yield faster("The same through a measured table", ours, "slmsuite without one", theirs, 2)

    for cell in (1, 5):
        spec = RandomPhase(depth=0.7, cell=f"{8 * cell} um")
        maps = replace(plan_cycle(alignment, spec, 1), count=10)

        def fresh(cell=cell):
            cells = rng.random((SHAPE[0] // cell, SHAPE[1] // cell), np.float32) * np.float32(
                2 * np.pi
            )
            show(cells if cell == 1 else cells.repeat(cell, 1).repeat(cell, 0))

        ours = seconds(lambda maps=maps: maps.maps(alignment, [next(keys)]), 15) / maps.count
        yield faster(
            f"A fresh random map, cells of {cell} px", ours, "slmsuite", seconds(fresh, 15), 10
        )

    images = load_dataset({"name": "fashion-mnist-sample", "count": 24}).images
    digits = load_dataset({"name": "mnist-sample", "start": 300, "count": 24}).images
    inputs = {
        name: [image_pattern(alignment, masks.info.input, image) for image in chosen]
        for name, chosen in (("digits", digits), ("clothes", images))
    }
    inputs["noise"] = [
        Pattern(plane) for plane in rng.integers(2, size=(24, 1080, 1920), dtype=bool)
    ]
    for name, patterns in inputs.items():
        whole = np.stack([pattern.full((1080, 1920)) for pattern in patterns])
        ours = seconds(lambda patterns=patterns: encode(patterns, (1080, 1920)))
        floor = seconds(lambda whole=whole: np.packbits(whole))
        goal = None if name == "noise" else 2
        yield within(f"DLPC900 encoding, 24 planes of {name}", ours, "`np.packbits`", floor, goal)

    yield from simulated_frames(bench, inputs["digits"], slm, rng)


def simulated_frames(bench, patterns, slm, rng) -> Iterator[str]:
    """A new pattern and a noisy 12-bit frame of 1300 × 900 pixels, from a 1920 × 1200 panel."""
    noise = {"read": lambda image: rng.standard_normal(image.shape, np.float32) * 0.001 * image}
    camera = SimulatedCamera(
        slm, resolution=(1300, 900), pitch_um=(5.5, 5.5), bitdepth=12, noise=noise
    )
    camera.set_affine(f_eff=150e3, units="um")
    slm.set_phase(rng.uniform(0, 2 * np.pi, SHAPE).astype(np.float32), settle=False)
    theirs = seconds(camera.get_image)

    twin, clock, shown = Twin(bench), count(), cycle(patterns)
    twin.set_laser(1e-3, -1)
    twin.set_shutter(True, -1)
    twin.set_levels("fourier", rng.integers(256, size=SHAPE, dtype=np.uint8), -1)

    def frame(binning):
        twin.set_mirrors("input", next(shown), start := 2 * next(clock))
        twin.expose(start, start + 1, Roi(368, 572, 1300, 900), binning)

    for binning in (1, 4):
        ours = seconds(lambda binning=binning: frame(binning), 21)
        yield faster(
            f"A simulated frame, 1300×900, binning {binning}", ours, "slmsuite", theirs, 10
        )
