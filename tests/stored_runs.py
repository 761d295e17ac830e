"""Runs that are written straight into the store, so that a test knows every number in them."""

from contextlib import closing

import numpy as np

import labctl
from labctl.devices import Frame, Presentations, Roi
from labctl.reports.accuracy import accuracy_figures
from labctl.reports.pictures import PICTURE, picture_text
from labctl.store.layout import Point, StepRecord
from labctl.store.writer import create_run

STATE = {"calibrations": []}


def classified(condition, wrong=(), *, count=20, split="test", side=8, finished=True, **figures):
    """One step, in which the images at the positions `wrong` are misread."""
    return locals()


def pixels_of(number, side=8):
    return (np.arange(side * (side + 2)).reshape(side, -1) + number).astype(np.uint16)


def stored_run(folder, steps, *, classes=("a", "b"), level="dry-run", description="", events=()):
    manifest = {
        "protocol": "made-up",
        "description": description,
        "parameters": {"seed": 0},
        "started": "2026-01-01T00:00:00+00:00",
        "level": level,
        "flaws": None,
        "simulation": None,
        "bench": {"name": "table"},
        "calibrations": [],
        "versions": {"labctl": "0.1.0"},
    }
    with closing(create_run(folder, "made-up", manifest, {})) as writer:
        for index, step in enumerate(steps):
            _write_step(writer, index, step, classes)
        for event in events:
            writer.event(1.0, 0, *event)
        writer.set_status("finished" if all(step["finished"] for step in steps) else "stopped")
    return labctl.open_run(writer.folder)


def _write_step(writer, index, step, classes):
    arguments, count = {"dataset": {"split": step["split"]}}, step["count"]
    described = "classify", arguments, step["condition"], {}, True, count, writer.points
    writer.begin_step(StepRecord(index, *described, None, None))
    writer.note(index, "power", {"watts": 2e-3})
    labels = [classes[n % 2] for n in range(count)]
    read = [classes[(n + (n in step["wrong"])) % 2] for n in range(count)]
    for n, (label, prediction) in enumerate(zip(labels, read, strict=True)):
        start, side = float(writer.points), step["side"]
        window = Roi(100, 40, 2 * (side + 2), 2 * side)
        frame = Frame(pixels_of(writer.points, side), start, start + 0.1, window, 2, 4095)
        # The map numbered 3 never came, so the one before it stayed twice as long.
        maps = Presentations(np.array([0, 1, 2, 4]), start + np.array([0, 0.02, 0.04, 0.08]))
        extra = {"image": n} | ({"power": 2.1e-3} if n == 0 else {})
        if label != prediction:
            extra[PICTURE] = picture_text(np.full((4, 4), n % 256, np.uint8))
        point = Point(frame, np.array([start, 0.5]), label, prediction, (), maps, extra)
        writer.add_point(index, n, point, start + 0.1)
    if step["finished"]:
        figures = accuracy_figures(np.array(labels), np.array(read), [()] * count, classes)
        writer.finish_step(index, figures | step["figures"], STATE)
