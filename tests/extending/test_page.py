"""Runs the examples of docs/extending.md."""

import re
import socketserver
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from instrument_rig import make_device
from plugins import register
from small_bench import dry_run, write_bench, write_protocol

import labctl
from labctl.routines import Taker
from labctl.testing import check_device

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"


@pytest.fixture
def mylab():
    names = {"__name__": __name__}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(block, names)
    return SimpleNamespace(**names)


def test_the_driver(mylab, monkeypatch):
    class Instrument(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                self.wfile.write(b"0.002\n" if line == b"P?\n" else b"?\n")

    register(monkeypatch, "drivers", "photodiode", mylab.Photodiode)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Instrument) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            port = f"socket://127.0.0.1:{server.server_address[1]}"
            with make_device("photodiode", port=port) as meter:
                check_device(meter)
                assert meter.read() == 0.002
        finally:
            server.shutdown()


def test_the_step(mylab, monkeypatch, tmp_path):
    register(monkeypatch, "steps", "read_power", mylab.read_power)
    steps = "steps: [set_power: {power: 2 mW}, read_power: {after: 2 s}]"
    (result,) = dry_run(write_protocol(tmp_path, steps)).results
    assert result["watts"] == pytest.approx(0.002, rel=0.01)


def test_the_routine(mylab, monkeypatch, tmp_path):
    monkeypatch.setattr(mylab.Centre, "helped_by", ())  # The shipped routines have their own tests.
    register(monkeypatch, "routines", "centre", mylab.Centre)
    flawed = {"bench": write_bench(tmp_path), "dry_run": True, "flaws": 1}

    def distance_from_axis():
        with labctl.open_bench(**flawed) as rig:
            return mylab.Centre().verify(Taker(rig, "test"), "main")[0].value

    assert distance_from_axis() > 5
    labctl.calibrate(["centre"], **flawed)
    assert distance_from_axis() < 2
