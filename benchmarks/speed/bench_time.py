"""Emulated runs through the real drivers, against the time that the devices themselves need."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import within

import labctl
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
    name = "The run" if run.bench_seconds > estimate.seconds else "`check`'s estimate"
    yield within(f"{name} against the other", longer[0], "the shorter", longer[1], 1.05)

    brighter = bench.dump()
    brighter["light_path"][-2] = {"filter": {"density": 2}}
    (path := scratch / "bench.yaml").write_text(json.dumps(brighter), encoding="utf-8")
    options["parameters"] |= {"exposure": "10 ms", "incoherence": 0}
    run = labctl.run("afnn-classify", bench=path, **options)
    ours = float(np.diff(run.points.times[:, 0]).mean())
    camera = 0.01 + run.points[0].frame.roi.height * bench.devices["camera"].row_time
    yield within(
        "The same at 10 ms without maps, a point",
        ours,
        "the camera's exposure and readout",
        camera,
        1 / 0.9,
    )
