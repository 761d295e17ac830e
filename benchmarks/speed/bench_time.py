"""Emulated runs through the real drivers, against the time that the devices themselves need."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import seconds, within

import labctl
from labctl.datasets import load_dataset
from labctl.devices import Roi
from labctl.measure.feeder import Feeder
from labctl.protocols import LIBRARY

AFNN = LIBRARY / "benches" / "afnn.yaml"


def rows(scratch: Path, images: int = 500) -> Iterator[str]:
    bench, out = labctl.load_bench(AFNN), scratch / "runs"
    options = {"emulate": True, "parameters": {"images": images}, "out": out}
    estimate, run = labctl.check("afnn-classify", **options), labctl.run("afnn-classify", **options)
    settling = bench.devices["diffuser"].settle + bench.devices["input"].settle
    retakes = sum(event.kind == "retake" for event in run.events)
    work = f"Emulated run of {images} images at 1 s ({retakes} retakes)"
    yield within(work, run.bench_seconds, "exposure and settling", images * (1 + settling), 1.05)
    longer = max(run.bench_seconds, estimate.seconds), min(run.bench_seconds, estimate.seconds)
    names = ["That run", "`check`'s estimate"][:: 1 if run.bench_seconds > estimate.seconds else -1]
    yield within(names[0], longer[0], names[1], longer[1], 1.05)

    brighter = bench.dump()
    brighter["light_path"][-2] = {"filter": {"density": 2}}
    (path := scratch / "bench.yaml").write_text(json.dumps(brighter), encoding="utf-8")
    options["parameters"] |= {"exposure": "10 ms", "incoherence": 0}
    run = labctl.run("afnn-classify", bench=path, **options)
    ours = float(np.diff(run.points.times[:, 0]).mean())
    alone = camera_alone(path, run.points[0].frame.roi)
    work = "The same at 10 ms without maps, a point"
    yield within(work, ours, "the camera alone, which is the slowest device", alone, 1 / 0.9)


def camera_alone(bench: Path, roi: Roi) -> float:
    """Seconds a frame, with a digit held up and nothing else asked of any device."""
    with labctl.open_bench(bench, emulate=True) as rig:
        masks = labctl.load_masks(LIBRARY / "masks" / "afnn.npz")
        rig.use_masks(masks)
        rig.display()
        Feeder(rig, masks.info.input, load_dataset({"name": "mnist", "count": 1}).images).show(0)
        rig.beam.set_power(1e-3)
        rig.camera.configure(0.01, roi)
        with rig.light():
            return seconds(rig.camera.capture, 101)
