"""Forms, running figures and the queue, without a server."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from console_rig import wait_for
from small_bench import write_protocol

import labctl
from labctl.cli.options import parse_settings
from labctl.console import run_queue, watch
from labctl.console.beam_status import beam_status
from labctl.console.desk import Desk
from labctl.console.forms import protocol_form
from labctl.console.orders import order_resume, order_run
from labctl.console.pages import Page, Questions
from labctl.console.place import Place
from labctl.devices import Frame, Presentations, Roi
from labctl.engine.job import load_protocol
from labctl.errors import InputError, Interrupted
from labctl.store import points as stored_points
from labctl.store.layout import Point, StepRecord
from labctl.store.run import find_runs, open_run
from labctl.store.writer import create_run


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_protocol(tmp_path, "steps: [wait: {time: 1 s}]")
    return Place(tmp_path.resolve(), tmp_path.resolve() / "runs", None, "dry-run", None)


@pytest.fixture
def writer(place):
    manifest = {"protocol": "p", "level": "real", "bench": {"name": "b"}, "protocol_file": None}
    writer = create_run(place.runs, "p", manifest, {})
    yield writer
    writer.close()


def add_points(writer, step, rows):
    """Each row is a label, a prediction, flags and the times of its maps."""
    frame = Frame(np.zeros((2, 2), np.uint16), 0, 1, Roi(0, 0, 2, 2), 1, 255)
    for label, read, flags, times in rows:
        maps = Presentations(np.arange(len(times)), np.array(times))
        writer.add_point(
            step, 0, Point(frame, label=label, prediction=read, flags=flags, maps=maps), 0
        )


def begin_step(writer, index, planned):
    writer.begin_step(StepRecord(index, "s", {}, {}, {}, True, planned, writer.points, None, None))


def test_a_form_describes_each_parameter_by_its_use(tmp_path):
    path = write_protocol(
        tmp_path,
        """
        parameters: {time: 1 s, frames: 3, powers: [1 mW, 2 mW], lit: true, name: '7', free: null}
        steps:
          - sweep:
              over: {power: $powers}
              steps:
                - set_power: {power: $power}
                - capture: {exposure: $time, frames: $frames, light: $lit}
        """,
    )
    fields = {field["name"]: field for field in protocol_form(path)["fields"]}
    assert (fields["time"]["description"], fields["time"]["where"]) == (
        "For each frame.",
        "capture > exposure",
    )
    assert "such as 20 ms" in fields["time"]["hint"]
    assert "such as 2 mW" in fields["powers"]["hint"]
    assert fields["frames"]["hint"] == "a whole number, from 1, up to 10000000"
    assert fields["lit"]["choices"] == ["true", "false"]
    typed = parse_settings([f"{name}={field['default']}" for name, field in fields.items()])
    assert typed == {**load_protocol(path)[0].parameters, "seed": 0}


def test_every_offered_protocol_has_a_form(place):
    labctl.init(place.folder / "lab")
    offered = place.protocols()
    assert {"lab/script.py", "afnn-classify"} <= set(offered)
    for path in offered.values():
        names = {field["name"] for field in protocol_form(path)["fields"]}
        assert names == {"seed", *load_protocol(path)[0].parameters}


def test_running_figures_are_those_of_the_last_step_with_points(place, writer):
    watcher = watch.Watcher(place)
    begin_step(writer, 0, 1)
    add_points(writer, 0, [("x", "y", (), [0, 9])])
    watcher.poll()
    begin_step(writer, 1, 4)
    add_points(writer, 1, [("10", "10", (), [0, 0.01, 0.04]), ("2", "10", (), [5, 5.02])])
    watcher.poll()
    add_points(writer, 1, [("2", "2", ("dark",), [6]), ("2", "2", (), [7])])
    begin_step(writer, 2, 0)
    begin_step(writer, 3, 4)
    watcher.poll()
    (view,) = watcher.views
    assert (view["accuracy"]["correct"], view["accuracy"]["count"]) == (2, 4)
    assert view["accuracy"]["classes"] == ["2", "10"]
    assert view["accuracy"]["confusion"] == [[1, 1, 1], [0, 1, 0]]
    spread = np.std([0.01, 0.03, 0.02])
    assert view["timing"] == pytest.approx(
        {"count": 3, "mean": 0.02, "spread": spread, "longest": 0.03}
    )


def test_a_poll_reads_no_more_as_the_run_grows(place, writer, monkeypatch):
    rows, query = [], stored_points.query

    def counting(*arguments):
        rows.extend(found := query(*arguments))
        return found

    monkeypatch.setattr("labctl.store.points.query", counting)
    monkeypatch.setattr("labctl.store.run.query", counting)
    watcher, read = watch.Watcher(place), []
    for step in range(20):
        begin_step(writer, step, 0)
    begin_step(writer, 20, 1000)
    for earlier in (1, 100):
        add_points(writer, 20, [("a", "a", (), [0, 1])] * earlier)
        watcher.poll()
        add_points(writer, 20, [("a", "a", (), [0, 1])])
        rows.clear()
        watcher.poll()
        read.append(len(rows))
    assert 0 < read[0] == read[1] < 20


def test_a_simulated_console_never_vouches_for_a_real_beam_nor_resumes_a_real_run(place, writer):
    watcher = watch.Watcher(place)
    watcher.poll()
    beam = beam_status("afnn", "dry-run", watcher.views, "blocked")
    assert (beam["state"], beam["simulated"]) == ("unknown", False)
    with pytest.raises(InputError, match="level"):
        order_resume(place, writer.folder.name)


def test_the_block_stops_a_starting_run_and_holds_the_queue_until_told(place):
    desk = Desk(place)
    desk.pages["p"] = Page()
    for seed in "123":
        desk.queue.add(order_run(place, "protocol.yaml", {"seed": seed}, dry_run=False))
    desk.queue.poll([])
    desk.block()
    desk.start()
    try:
        wait_for(lambda: not desk.queue.is_busy)
        status = desk.queue.status()
        assert (status["held"], len(status["waiting"]), find_runs(place.runs)) == (True, 2, [])
        desk.start_aligning()
        desk.queue.go_on()
        wait_for(lambda: not desk.queue.is_busy)
        assert not desk.aligner.is_active
    finally:
        desk.close()
    runs = [open_run(folder) for folder in find_runs(place.runs)]
    assert [(run.manifest["parameters"]["seed"], run.status) for run in runs] == [
        (2, "finished"),
        (3, "finished"),
    ]


def test_the_queue_is_busy_while_it_starts_its_last_run(place, monkeypatch):
    queue, seen = run_queue.RunQueue(place, lambda _: True), []
    onlooker = threading.Thread(target=lambda: seen.append((queue.is_busy, queue.under_way)))

    def start_slowly(_, order):
        onlooker.start()
        onlooker.join(0.1)
        return SimpleNamespace(order=order)

    monkeypatch.setattr(run_queue, "Child", start_slowly)
    queue.add(order := order_run(place, "protocol.yaml", {}, dry_run=False))
    queue.poll([])
    onlooker.join()
    assert seen == [(True, order)]


def test_a_run_that_cannot_start_keeps_its_place_and_says_why(place, monkeypatch):
    monkeypatch.setattr(run_queue, "command", lambda *_: [str(place.folder / "no-python")])
    queue = run_queue.RunQueue(place, lambda _: True)
    queue.add(order_run(place, "protocol.yaml", {}, dry_run=False))
    queue.poll([])
    status = queue.status()
    assert (status["held"], len(status["waiting"])) == (True, 1)
    assert "could not start" in status["message"]


def test_a_question_is_answered_once_and_a_closed_console_confirms_nothing():
    questions, answers = Questions(), []
    asker = threading.Thread(target=lambda: answers.append(questions.ask("Switch it on")))
    asker.start()
    (asked,) = wait_for(questions.listed)
    questions.answer(asked["key"], "5 mW")
    asker.join()
    assert answers == ["5 mW"]
    with pytest.raises(InputError, match="has been answered"):
        questions.answer(asked["key"], "")
    questions.close()
    with pytest.raises(Interrupted, match="not confirmed"):
        questions.ask("Switch it off")
