"""Consoles whose beam a guardian holds. The shutter is an emulator that the test can look at."""

import json
import time
from contextlib import closing, contextmanager

import pytest
from beam_benches import CAMERA, agree, laser_bench
from console_rig import running_console, wait_for
from power_optics import Optics
from small_bench import write_bench
from websockets.sync.client import connect

import labctl
from labctl.console.pages import SILENCE
from labctl.safety.beam import Beam
from labctl.safety.channel import Post
from labctl.simulators.emulators.cobolt import CoboltEmulator
from labctl.simulators.emulators.sc10 import SC10Emulator
from labctl.simulators.faults import FaultPlan


@contextmanager
def page_of(console):
    """Gives a function that waits for a status of which something is true."""
    with connect(f"ws://{console.host}{console.root}link", origin=console.origin, proxy=None) as ws:

        def until(condition):
            def look():
                ws.send("status")
                status = json.loads(ws.recv())
                return status if condition(status) else None

            return wait_for(look)

        yield until


def beam_is(state):
    return lambda status: status["beam"]["state"] == state


@pytest.fixture
def shutter(tmp_path):
    """Writes a bench of the real drivers, with the addresses of emulators. It starts open."""
    optics, devices = Optics(), laser_bench("ASRL1::INSTR", "ASRL2::INSTR").bench.devices
    with (
        closing(CoboltEmulator("laser", devices["laser"], optics, FaultPlan())) as laser,
        closing(
            SC10Emulator("shutter", devices["shutter"], optics, FaultPlan(), enabled=True)
        ) as sc,
    ):
        sc.backend = laser_bench(laser.overrides["address"], sc.overrides["address"])
        (tmp_path / "bench.yaml").write_text(json.dumps(sc.backend.bench.dump()), encoding="utf-8")
        yield sc
        wait_for(lambda: not Post.of("test bench", "real").is_manned())


def test_the_beam_of_another_process_is_shown_and_blocked(tmp_path, shutter):
    (tmp_path / "asks.yaml").write_text("steps:\n- ask: {prompt: <b>Turn</b> it}", encoding="utf-8")
    with running_console(tmp_path) as console, page_of(console) as until:
        status = until(lambda status: "does not hold" in status["beam"]["why"])
        assert (status["beam"]["state"], status["beam"]["simulated"]) == ("unknown", False)
        assert shutter.is_passing()
        assert "is blocked" in console.post("block")
        assert not shutter.is_passing()

        shutter.backend.level = "real"
        with closing(Beam(shutter.backend, agree)) as beam:
            beam.start()
            until(beam_is("blocked"))
            beam.set_power(1e-3)
            beam.open()
            shutter.backend.clock.expect(600)
            until(beam_is("open"))
            assert shutter.is_passing()
            console.post("block")
            assert not shutter.is_passing()
            until(beam_is("blocked"))

        console.post("run/add", name="asks.yaml")
        (run,) = until(lambda status: any(run["question"] for run in status["runs"]))["runs"]
        assert run["question"] == "<b>Turn</b> it"
        assert "a run has the bench" in console.post("align/start")["error"]

    # The run outlives the console, and another console takes it up.
    stored = labctl.open_run(tmp_path / "runs" / run["name"])
    assert stored.status == "running"
    with running_console(tmp_path) as console, page_of(console) as until:
        until(lambda status: status["runs"])
        assert "error" in console.post("run/answer", name=run["name"], question="Other", text="")
        console.post("run/answer", name=run["name"], question=run["question"], text="done")
        until(lambda status: status["runs"][0]["status"] == "finished")
    assert stored.steps[0].result == {"answer": "done"}


def test_an_open_beam_lasts_while_its_page_speaks(tmp_path):
    panels = ("diffuser", "input", "fourier", "plate", "meter")
    keys = {"light_path": [{"device": "camera"}], "limits": {"power": "20 mW"}, "setups": {}}
    write_bench(tmp_path, drop=panels, devices={"camera": CAMERA}, **keys)
    with running_console(tmp_path, "--emulate") as console, page_of(console) as until:
        console.post("align/start")
        status = until(
            lambda status: status["align"]["state"] == "on" or status["align"]["message"]
        )
        assert console.post("align/power", power="1 mW") == pytest.approx(1e-3, rel=0.05)
        assert console.post("align/shutter", open=True, page=status["page"]) is None
        until(beam_is("open"))
        # Longer than the guardian's lease, with no frame taken that would extend it.
        end = time.monotonic() + 2
        assert until(lambda _: time.monotonic() > end)["beam"]["state"] == "open"

        # The page hangs: its connection stays, but it says nothing.
        post = Post.of("afnn", "emulate")
        time.sleep(SILENCE)
        wait_for(lambda: post.beam_state(1) == "blocked")
        assert "had gone" in until(lambda status: not status["align"]["open"])["align"]["message"]
    assert not post.is_manned()
