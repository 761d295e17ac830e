"""How long the beam stays on after each kind of end, and what the guard costs at each point.

The real SC10 driver talks to its emulator. POSIX only, since it sends signals.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from labctl.bench.config import load_bench
from labctl.clock import WallClock, poll
from labctl.devices import Pattern
from labctl.safety.beam import Beam
from labctl.safety.channel import Post
from labctl.safety.limits import power_limit
from labctl.simulators.emulators.sc10 import SC10Emulator
from labctl.simulators.faults import FaultPlan

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from beam_benches import agree, shutter_bench  # noqa: E402
from power_optics import Optics  # noqa: E402

ENDS = [("owner", name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGSTOP")]
ENDS.append(("guardian", "SIGKILL"))


def seconds_until_closed(shutter: SC10Emulator, victim: str, name: str) -> float:
    post = Post.of("test bench", "emulate")
    command = [sys.executable, ROOT / "tests" / "beam_owner.py", shutter.overrides["address"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"open\n"
        time.sleep(0.2)
        guardian = json.loads(post.stem.with_suffix(".json").read_bytes())["pid"]
        start = time.perf_counter()
        os.kill(owner.pid if victim == "owner" else guardian, getattr(signal, name))
        assert poll(WallClock(), lambda: not shutter.is_passing(), 20, every=0.001)
        seconds = time.perf_counter() - start
        owner.kill()
    assert poll(WallClock(), lambda: not post.is_manned(), 20)
    return seconds


def microseconds(call) -> str:
    return f"{np.median(timeit.repeat(call, number=1, repeat=500)) * 1e6:.0f} µs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats = parser.parse_args().repeats
    config = shutter_bench("ASRL1::INSTR").bench.devices["shutter"]
    with closing(SC10Emulator("shutter", config, Optics(), FaultPlan())) as shutter:
        for victim, name in ENDS:
            worst = max(seconds_until_closed(shutter, victim, name) for _ in range(repeats))
            print(f"{name} to the {victim}: closed after {worst:.3f} s (worst of {repeats})")
        with closing(Beam(shutter_bench(shutter.overrides["address"]), agree)) as beam:
            beam.start()
            print(f"Beam.verify: {microseconds(beam.verify)}")
    bench = load_bench(ROOT / "protocols" / "library" / "benches" / "afnn.yaml")
    patterns = {"input": Pattern(np.random.default_rng(0).random((280, 280)) < 0.15, 400, 820)}
    print(f"power_limit: {microseconds(partial(power_limit, bench, 'main', patterns))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["LABCTL_HOME"] = home
        main()
