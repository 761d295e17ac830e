"""The engine and its store. Each contender keeps every frame safe, with its peak and its sum."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from instant import frames, instant_run
from measuring import faster, seconds, within


def keep(file, frame) -> dict[str, int]:
    offset = file.tell()
    file.write(frame.data)
    os.fsync(file.fileno())
    return {"offset": offset, "peak": int(frame.max()), "sum": int(frame.sum(dtype="u8"))}


def bare(folder: Path, side: int, points: int) -> None:
    ready = frames(side)
    with (folder / "frames").open("wb", 0) as file:
        for _ in range(points):
            file.write(next(ready).data)
            os.fsync(file.fileno())


def with_bluesky(folder: Path, side: int, points: int) -> None:
    """Frames go to a file of their own, as its area detectors do, and documents to JSON lines."""
    from bluesky import RunEngine
    from bluesky.plans import count

    ready = frames(side)
    with (folder / "frames").open("wb", 0) as file, (folder / "documents").open("wb", 0) as log:

        class Camera:
            name, parent = "camera", None

            def read(self):
                return {
                    k: {"value": v, "timestamp": 0.0} for k, v in keep(file, next(ready)).items()
                }

            def describe(self):
                return {
                    k: {"source": "", "dtype": "integer", "shape": []}
                    for k in ("offset", "peak", "sum")
                }

        engine = RunEngine(context_managers=[])
        engine(
            count([Camera()], points), lambda *document: log.write(json.dumps(document).encode())
        )


def with_qcodes(folder: Path, side: int, points: int) -> None:
    """Frames as array parameters, flushed at each point so that a kill loses none."""
    from qcodes.dataset import (
        Measurement,
        initialise_or_create_database_at,
        load_or_create_experiment,
    )

    ready = frames(side)
    initialise_or_create_database_at(folder / "runs.db")
    measurement = Measurement(load_or_create_experiment("benchmark", "frames"))
    measurement.register_custom_parameter("frame", paramtype="array")
    for name in ("peak", "sum"):
        measurement.register_custom_parameter(name)
    with redirect_stdout(None), measurement.run(in_memory_cache=False) as saver:
        for _ in range(points):
            frame = next(ready)
            saver.add_result(
                ("frame", frame), ("peak", frame.max()), ("sum", frame.sum(dtype="u8"))
            )
            saver.flush_data_to_database()


def per_point(contender, scratch: Path, side: int, points: int) -> float:
    def once() -> float:
        (folder := scratch / "work").mkdir()
        taken = seconds(partial(contender, folder, side, points), 1)
        shutil.rmtree(folder)
        return taken / points

    return sorted([once() for _ in range(4)][1:])[1]


def rows(scratch: Path) -> Iterator[str]:
    for side, points in ((512, 2000), (1400, 200)):
        ours, floor, *peers = (
            per_point(c, scratch, side, points)
            for c in (instant_run, bare, with_bluesky, with_qcodes)
        )
        work = f"Engine and store, a {side}² frame"
        for name, theirs in zip(("bluesky", "QCoDeS"), peers, strict=True):
            yield faster(work, ours, name, theirs, 2)
        yield within(work, ours, "bare append and sync", floor, 1.6)
