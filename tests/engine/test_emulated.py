"""Whole runs through the real drivers."""

import os
import signal
import subprocess
import sys

import pytest
from programs import needs_program
from small_bench import write_bench, write_protocol

import labctl
from labctl.clock import WallClock, poll
from labctl.drivers.dlpc900 import driver as dlpc900
from labctl.engine.job import load_backend
from labctl.simulators.remote import ATTACH, HOST, Link, running_host

# Small panels and slow maps, so that a busy test machine still shows every map.
SMALL = {"diffuser": {"pixels": [480, 480]}, "fourier": {"pixels": [480, 480]}}
CLASSIFY = """
    steps:
      - set_power: {power: 10 mW}
      - upload_masks: {file: MASKS}
      - classify:
          dataset: {name: mnist, count: 5}
          random_phase: {incoherence: 0.3, interval: 100 ms}
          exposure: 0.4 s
"""


@pytest.fixture(autouse=True)
def xvfb():
    needs_program("Xvfb")


def predictions(protocol, **level):
    return labctl.run(protocol, out=protocol.parent / "runs", **level).points.predictions.tolist()


def test_drivers_predict_what_the_dry_run_does_unless_the_encoder_is_corrupt(tmp_path, monkeypatch):
    write_bench(tmp_path, devices=SMALL)
    protocol = write_protocol(tmp_path, CLASSIFY)
    expected = predictions(protocol, dry_run=True)
    assert predictions(protocol, emulate=True) == expected == list("72104")
    encode = dlpc900.encode
    monkeypatch.setattr(dlpc900, "encode", lambda planes, *more: encode(planes[::-1], *more))
    assert predictions(protocol, emulate=True) == expected[::-1]


@pytest.mark.parametrize(
    ("number", "code", "status"), [(signal.SIGTERM, 130, "stopped"), (9, -9, "killed")]
)
def test_emulators_that_outlive_a_run_see_the_beam_blocked(tmp_path, number, code, status):
    backend = load_backend(write_bench(tmp_path, devices=SMALL), "emulate", None)
    text = "steps:\n- set_power: {power: 1 mW}\n- capture: {FRAME, frames: 100000}"
    arguments = ["run", write_protocol(tmp_path, text), "--emulate", "--out", tmp_path / "runs"]
    with running_host(backend.request, backend.settings) as ticket:
        link, clock = Link(ticket), WallClock()
        environment = os.environ | {ATTACH: ticket.text()}
        with subprocess.Popen(
            [sys.executable, "-m", "labctl", *arguments], env=environment
        ) as process:
            lit = poll(clock, lambda: link.call(HOST, "power") > 0, 60)
            process.send_signal(number)
            assert lit
            assert poll(clock, lambda: link.call(HOST, "power") == 0, 20)
        link.close()
    assert process.returncode == code
    assert labctl.open_run(*labctl.find_runs(tmp_path / "runs")).status == status
