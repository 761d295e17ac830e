"""Sweeps, scripts, pause, stop and resume."""

import shutil
import sys
import threading

import numpy as np
import pytest
import resilience
from small_bench import MASKS, command, dry_run, write_bench, write_protocol

import labctl
from labctl.clock import WallClock, poll
from labctl.engine import progress, runner
from labctl.store import requests

SWEEP = """
    steps:
      - sweep:
          over: {power: [1 mW, 2 mW], name: [no, 010]}
          repeat: 2
          shuffle: true
          steps:
            - set_power: {power: $power}
            - capture: {FRAME, frames: 2}
"""
SCRIPT = """
    def main(lab, enough=3):
        lab.set_power(power="1 mW")
        for condition in lab.sweep(turn=range(10)):
            result = lab.capture(exposure="10 ms", roi=[992, 992, 64, 64], frames=2)
            if result["count"] * (condition["turn"] + 1) >= 2 * enough:
                break
"""


@pytest.fixture(autouse=True)
def every_point_is_told(monkeypatch):
    monkeypatch.setattr(progress, "_TELL_EVERY", 0)


def stopped_at(protocol, points):
    def stop(told):
        if told.points == points:
            requests.request(labctl.find_runs(protocol.parent / "runs")[-1], "stop")

    with pytest.raises(KeyboardInterrupt) as caught:
        dry_run(protocol, progress=stop)
    run = labctl.open_run(caught.value.run)
    assert (run.status, len(run.points)) == ("stopped", points)
    return run


def test_a_sweep_takes_the_product_in_an_order_from_the_seed(tmp_path):
    protocol = write_protocol(tmp_path, SWEEP)
    first, again, other = (
        [
            (row["repeat"], row["power"], row["name"])
            for row in dry_run(protocol, parameters={"seed": seed}).results
        ]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert sorted(first) == [
        (r, p, n) for r in (0, 1) for p in ("1 mW", "2 mW") for n in ("010", "no")
    ]


def test_a_capture_does_not_see_the_image_that_an_earlier_step_left(tmp_path):
    text = f"""
        steps:
          - upload_masks: {{file: '{MASKS}'}}
          - classify: {{dataset: {{name: mnist, count: 1}}}}
          - set_power: {{power: 5 mW}}
          - capture: {{exposure: 1 s, light: false}}
          - capture: {{exposure: 1 s}}
    """
    *_, blocked, lit = dry_run(write_protocol(tmp_path, text)).results
    assert lit["mean"] == pytest.approx(blocked["mean"], rel=1e-3)


def test_a_capture_behind_a_stuck_shutter_stores_nothing(tmp_path):
    stuck = {"device": "shutter", "fault": "stuck-closed", "times": "always"}
    write_bench(tmp_path, simulation={"faults": [stuck]})
    text = "steps: [set_power: {power: 1 mW}, capture: {exposure: 1 s, show: {input: spot}MORE}]"
    with pytest.raises(labctl.MeasurementError, match="no light reaches") as caught:
        dry_run(write_protocol(tmp_path, text.replace("MORE", "")))
    assert not len(labctl.open_run(caught.value.run).points)
    assert labctl.resume(caught.value.run).results[0]["count"] == 1
    allowed = write_protocol(tmp_path, text.replace("MORE", ", may_be_dark: true"))
    assert dry_run(allowed).points[0].flags == ()


@pytest.mark.parametrize(("text", "name"), [(SWEEP, "p.yaml"), (SCRIPT, "p.py")])
def test_a_stopped_run_resumes_to_the_same_frames(tmp_path, text, name):
    protocol = write_protocol(tmp_path, text, name)
    run = stopped_at(protocol, 3)
    assert command("resume", run.folder).exit_code == 0
    whole = dry_run(protocol)
    assert np.array_equal(run.frames, whole.frames)
    assert run.results == whole.results
    assert (np.diff(run.points.times.ravel()) > 0).all()


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("protocol.yaml", "count: 3", "count: 4", r"protocol\.yaml has changed.*count"),
        ("bench.yaml", '"density": 4.5', '"density": 4', r"bench\.yaml has changed.*density"),
        ("own.npz", None, None, r"own\.npz has changed"),
    ],
)
def test_resume_refuses_changed_inputs_by_name(tmp_path, file, old, new, named):
    shutil.copy(MASKS, tmp_path / "own.npz")
    text = "steps:\n- upload_masks: {file: own.npz}\n- classify: {dataset: {name: mnist, count: 3}}"
    run, path = stopped_at(write_protocol(tmp_path, text), 1), tmp_path / file
    original = path.read_bytes()
    if old:
        path.write_bytes(original.replace(old.encode(), new.encode()))
    else:
        masks = labctl.load_masks(path)
        masks.phases["fourier"] = masks.phases["fourier"] + 1
        labctl.save_masks(masks, path)
    with pytest.raises(labctl.InputError, match=named):
        labctl.resume(run.folder)
    assert run.status == "stopped"
    path.write_bytes(original)
    assert labctl.resume(run.folder).results[0]["accuracy"] == 1


def test_a_new_port_or_comment_does_not_prevent_a_resume(tmp_path):
    protocol = write_protocol(tmp_path, SWEEP)
    run = stopped_at(protocol, 1)
    write_protocol(tmp_path, "    # A comment." + SWEEP)
    write_bench(tmp_path, devices={"shutter": {"address": "ASRL9::INSTR"}})
    assert labctl.resume(run.folder).status == "finished"


def test_a_script_may_be_mended_but_not_its_finished_steps(tmp_path):
    with pytest.raises(labctl.LabctlError, match=r"p\.py, line 5: KeyError") as caught:
        dry_run(write_protocol(tmp_path, SCRIPT.replace('"count"', '"cuont"'), "p.py"))
    write_protocol(tmp_path, SCRIPT.replace("1 mW", "2 mW"), "p.py")
    with pytest.raises(labctl.InputError, match=r"line 2: step 1 .*`power` was"):
        labctl.resume(caught.value.run)
    write_protocol(tmp_path, SCRIPT, "p.py")
    assert len(labctl.resume(caught.value.run).points) == 6


def test_a_script_cannot_hide_a_failed_step(tmp_path):
    script = """
        def main(lab):
            lab.ask(prompt="Ready")["answer"]
            try:
                lab.set_power(power="1 W")
            except Exception:
                pass
    """
    with pytest.raises(labctl.LimitError) as caught:
        dry_run(write_protocol(tmp_path, script, "p.py"))
    assert labctl.open_run(caught.value.run).status == "failed"


def test_the_beam_is_blocked_while_paused_and_afterwards(tmp_path, monkeypatch):
    rigs, seen = [], []
    play = runner.Runner.play
    monkeypatch.setattr(runner.Runner, "play", lambda self: (rigs.append(self.rig), play(self)))

    def watts():
        return rigs[0].backend.twin.source.power(rigs[0].clock.now())

    def look_then_go_on(folder):
        poll(WallClock(), lambda: labctl.open_run(folder).status == "paused", 30)
        seen.append(watts())
        labctl.resume(folder)

    def pause(told):
        if told.points == 1 and not seen:
            seen.append(watts())
            (folder,) = labctl.find_runs(tmp_path / "runs")
            labctl.open_run(folder).request("pause")
            threading.Thread(target=look_then_go_on, args=[folder]).start()

    run = dry_run(write_protocol(tmp_path, SWEEP), progress=pause)
    assert (seen[0] > 0, seen[1], watts(), len(run.points)) == (True, 0, 0, 16)


def test_a_prompt_is_answered_through_the_run_folder(tmp_path, monkeypatch):
    from labctl.engine import operator

    monkeypatch.setattr(operator, "_typed_lines", operator.queue.Queue)

    def answer():
        poll(WallClock(), lambda: requests.question(tmp_path) == "Which filter", 30)
        requests.post_answer(tmp_path, "OD 3")

    threading.Thread(target=answer).start()
    assert operator.ask_through_run(tmp_path, "Which filter") == "OD 3"
    assert requests.question(tmp_path) is None


def test_limits_bind_the_api_too():
    from labctl.devices import Pattern, Shutter

    with labctl.open_bench(dry_run=True) as rig:
        with pytest.raises(labctl.LimitError):
            rig.beam.set_power(0.03)
        with pytest.raises(labctl.InputError, match="power stage"):
            rig.device("shutter", Shutter)
        dmd = rig.dmd("input")
        dmd.load([Pattern(np.ones((2, 2), bool)), Pattern(np.ones((1080, 1920), bool))])
        dmd.show(0)
        rig.beam.set_power(0.01)
        with rig.light(), pytest.raises(labctl.LimitError, match="irradiance"):
            dmd.show(1)


@pytest.mark.parametrize("strike", [resilience.kill, resilience.cap_files])
def test_runs_survive_kills_and_a_full_disk(tmp_path, strike):
    if strike is resilience.cap_files and sys.platform != "linux":
        pytest.skip("limits on another process's files need Linux")
    tally = resilience.interrupt(tmp_path, tmp_path / "runs", 3, 1, strike, images=8)
    assert tally["interruptions"] == 3


@pytest.fixture(scope="module")
def faultless(tmp_path_factory):
    return resilience.reference_for_faults(tmp_path_factory.mktemp("faultless"))


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ({"device": "camera", "fault": "failed-buffer", "point": 1}, "right"),
        ({"device": "camera", "fault": "unplugged", "point": 1, "times": "always"}, "stopped"),
        ({"device": "input", "fault": "error"}, "right"),
        ({"device": "diffuser", "fault": "dropped-maps", "point": 1}, "right"),
        ({"device": "diffuser", "fault": "dropped-maps", "point": 1, "times": 9}, "stopped"),
        ({"device": "fourier", "fault": "dead-display"}, "right"),
        ({"device": "plate", "fault": "timeout", "after": 2}, "right"),
        ({"device": "shutter", "fault": "garbled-reply", "after": 6}, "right"),
        ({"device": "laser", "fault": "drop-out", "point": 1}, "stopped"),
        ({"device": "shutter", "fault": "stuck-closed", "after": 5}, "right"),
    ],
    ids=str,
)
def test_a_fault_gives_the_right_answer_or_a_clean_stop(tmp_path, faultless, fault, outcome):
    assert resilience.try_fault(tmp_path, fault, faultless) == outcome


def test_dropped_maps_in_the_double_slit_are_not_called_saturation(tmp_path):
    fault = {"device": "diffuser", "fault": "dropped-maps", "point": 1, "times": "always"}
    write_bench(tmp_path, simulation={"faults": [fault]})
    protocol = write_protocol(tmp_path, "steps: [double_slit: {random_phase: {depth: 1}}]")
    with pytest.raises(labctl.MeasurementError, match="too few maps"):
        labctl.run(protocol, dry_run=True, out=tmp_path / "runs")
