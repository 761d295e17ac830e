"""A dry run whose camera answers at once, so that only the engine and the store take time."""

from itertools import cycle
from pathlib import Path

import numpy as np

from labctl.engine import launch
from labctl.engine.job import make_job
from labctl.protocols import LIBRARY
from labctl.simulators.twin.twin import Twin
from labctl.store.run import Run


def frames(side: int) -> cycle:
    return cycle(np.random.default_rng(3).integers(0, 4096, (8, side, side), np.uint16))


def instant_run(folder: Path, side: int, points: int, progress=None) -> Run:
    protocol = folder / "capture.yaml"
    keys = f"exposure: 1 ms, frames: {points}, roi: [0, 0, {side}, {side}], binning: 1"
    protocol.write_text(
        f"steps:\n- set_power: {{power: 1 mW}}\n- capture: {{{keys}}}", encoding="utf-8"
    )
    job = make_job(protocol, LIBRARY / "benches" / "afnn.yaml", "dry-run", None, {})
    ready, expose, draw = frames(side), Twin.expose, launch.draw_summary
    # The peers draw no picture of a run, which takes about a second.
    Twin.expose, launch.draw_summary = lambda *_: next(ready), lambda _: None
    try:
        return launch.start(job, folder / "runs", progress)
    finally:
        Twin.expose, launch.draw_summary = expose, draw
