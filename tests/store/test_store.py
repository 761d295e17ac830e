import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import labctl
from labctl.devices import Frame, Presentations, Roi
from labctl.store.layout import Point, StepRecord
from labctl.store.writer import RunWriter, create_run

SAMPLE = Path(__file__).parents[1] / "samples" / "run-v1"
MANIFEST = {"level": "dry-run", "parameters": {}}
TRICKY = "'); DROP TABLE points; --"


def point(n):
    frame = Frame(np.full((3, 4), n, np.uint16), n, n + 0.5, Roi(8, 4, 8, 6), 2, 4095)
    maps = Presentations(np.array([0, 1]), np.array([n, n + 0.25]))
    return Point(
        frame, np.array([n, 2.0 * n]), TRICKY, str(n), ("dark",) * (n == 1), maps, {"n": n}
    )


@pytest.fixture
def writer(tmp_path):
    with closing(create_run(tmp_path / "a folder #1 é?%", "name", MANIFEST, {})) as writer:
        writer.begin_step(StepRecord(0, "capture", {}, {}, {}, True, 5, 0, None, None))
        for n in range(5):
            writer.add_point(0, n, point(n), n)
        yield writer


def test_points_read_back_while_the_run_is_written(writer):
    run = labctl.open_run(writer.folder)
    assert run.status == "running"
    assert np.asarray(run.frames)[:, 0, 0].tolist() == [0, 1, 2, 3, 4]
    assert run.points[::-2].powers.tolist() == [[4, 8], [2, 4], [0, 0]]
    assert run.points.flags[:2] == [(), ("dark",)]
    last = run.points[-1]
    assert (last.label, last.extra, last.frame.roi) == (TRICKY, {"n": 4}, Roi(8, 4, 8, 6))
    assert last.maps.time.tolist() == [4, 4.25]


def test_a_run_without_its_writer_never_reads_as_running(writer):
    writer.set_status("running")
    writer.close()
    assert labctl.open_run(writer.folder).status == "killed"


def test_a_second_writer_is_refused(writer):
    with pytest.raises(labctl.InputError, match="still running"):
        RunWriter(writer.folder)


def test_a_frame_without_its_row_is_dropped(writer):
    writer.close()
    with (writer.folder / "frames.bin").open("ab") as file:
        file.write(b"torn")
    with closing(RunWriter(writer.folder)) as again:
        again.add_point(0, 5, point(5), 5)
    assert np.asarray(labctl.open_run(writer.folder).frames)[:, 0, 0].tolist() == list(range(6))


def test_a_cut_frame_file_is_named(writer):
    writer.close()
    os.truncate(writer.folder / "frames.bin", 100)
    with pytest.raises(labctl.InputError, match=r"frames\.bin: shorter"):
        labctl.open_run(writer.folder).frames[4]


def test_a_copy_taken_while_writing_holds_every_point(writer, tmp_path):
    copy = labctl.open_run(shutil.copytree(writer.folder, tmp_path / "copy"))
    assert (len(copy.points), copy.status) == (5, "killed")


def test_a_run_that_was_killed_as_it_switched_its_log_opens_and_goes_on(writer, tmp_path):
    writer.close()
    # That switch changes the header alone, under a rollback journal, and so does this.
    with closing(sqlite3.connect(writer.folder / "run.sqlite", isolation_level=None)) as db:
        db.executescript("PRAGMA synchronous = OFF; BEGIN; PRAGMA user_version = 1")
        killed = shutil.copytree(writer.folder, tmp_path / "killed")
    assert (killed / "run.sqlite-journal").stat().st_size
    run = labctl.open_run(killed)
    assert (run.status, len(run.points)) == ("killed", 5)
    with closing(RunWriter(killed)) as again:
        again.add_point(0, 5, point(5), 5)
    assert np.asarray(run.frames)[:, 0, 0].tolist() == [0, 1, 2, 3, 4, 5]


def test_runs_never_share_a_folder(tmp_path):
    writers = [create_run(tmp_path, "../same", MANIFEST, {}) for _ in range(3)]
    for writer in writers:
        writer.close()
    assert len(labctl.find_runs(tmp_path)) == 3


def test_reading_a_run_at_rest_writes_nothing(tmp_path):
    copy = shutil.copytree(SAMPLE, tmp_path / "run")
    before = {path: path.read_bytes() for path in copy.rglob("*.*")}
    run = labctl.open_run(copy)
    assert (run.status, len(list(run.points))) == ("finished", 2)
    assert before == {path: path.read_bytes() for path in copy.rglob("*.*")}


def test_the_sample_of_format_1_opens_whole():
    run = labctl.open_run(SAMPLE)
    assert run.simulated
    assert [step.name for step in run.steps] == ["upload_masks", "classify"]
    assert run.points.labels.tolist() == ["7", "2"]
    assert run.results[0]["count"] == 2
    first, background = run.points[0], run.aid(1, "background")
    assert first.frame.pixels.shape == background.frame.pixels.shape
    assert first.powers.argmax() == int(first.prediction)
    assert len(first.maps.index) >= 50
    assert len(run.notes(1)["regions"]) == 10
    assert run.fact("devices")["camera"]["model"] == "simulated camera"
    assert labctl.load_masks(SAMPLE / run.steps[0].state["masks"]).info.wavelength == 532e-9


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}), encoding="utf-8")
    with pytest.raises(labctl.InputError, match=r"newer labctl \(format 99"):
        labctl.open_run(tmp_path)
