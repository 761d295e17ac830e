"""Kills runs, fills their disk and injects faults, and compares each with an unbroken dry run.

The tests run a few trials of each kind through the same functions.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import labctl
from labctl.engine import launch
from labctl.engine.job import make_job
from labctl.protocols import LIBRARY
from labctl.simulators.faults import KINDS
from labctl.store.run import Run

PROTOCOL = """
parameters: {{images: 12, exposure: 1 s, levels: [0, 0.49], turns: 2}}
steps:
  - upload_masks: {{file: '{masks}'}}
  - sweep:
      over: {{incoherence: $levels}}
      repeat: $turns
      shuffle: true
      steps:
        - classify:
            dataset: {{name: mnist, count: $images}}
            random_phase: {{incoherence: $incoherence}}
            exposure: $exposure
  - set_power: {{power: 1 mW}}
  - capture: {{exposure: 1 s, frames: 3, roi: [896, 896, 256, 256], show: {{input: spot}}}}
"""
SHORT = {"images": 2, "levels": [0.49], "turns": 1}


def set_up(folder: Path, faults: list[dict] | None = None, timeout: str | None = None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    bench = labctl.load_bench(LIBRARY / "benches" / "afnn.yaml").dump()
    for role in ("laser", "plate", "meter", "shutter") if timeout else ():
        bench["devices"][role]["timeout"] = timeout
    bench["simulation"] = {"faults": faults or []}
    (folder / "bench.yaml").write_text(json.dumps(bench), encoding="utf-8")
    protocol = folder / "protocol.yaml"
    protocol.write_text(PROTOCOL.format(masks=LIBRARY / "masks" / "afnn.npz"), encoding="utf-8")
    return protocol


def content(run: Run) -> list[tuple]:
    """Every point but for its times, which a second sitting moves."""
    return [
        (p.frame.pixels.tobytes(), p.powers.tobytes(), p.label, p.prediction, p.flags)
        for p in run.points
    ]


def require_start_of(run: Run, whole: list[tuple], at_least: int = 0) -> int:
    stored = content(run)
    assert stored == whole[: len(stored)], f"{run.folder}: a point is torn, repeated or wrong"
    assert len(stored) >= at_least, f"{run.folder}: a stored point was lost"
    return len(stored)


def interrupt(
    folder: Path, out: Path, times: int, seed: int, strike: Callable, **parameters
) -> Counter:
    """Run and resume until `strike` has ended `times` sittings, then finish what is left."""
    protocol, rng, tally = set_up(folder), random.Random(seed), Counter()
    reference = labctl.run(protocol, dry_run=True, parameters=parameters, out=folder / "whole")
    whole, stored = content(reference), 0
    settings = [f"--set={name}={value}" for name, value in parameters.items()]
    while True:
        begun = labctl.find_runs(out)
        command = (
            ["resume", begun[0]]
            if begun
            else ["run", protocol, "--dry-run", "--out", out, *settings]
        )
        with subprocess.Popen(
            [sys.executable, "-m", "labctl", *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process:
            if tally["interruptions"] < times:
                strike(process, out, rng)
            errors = process.communicate(timeout=300)[1].decode()
        assert "Traceback" not in errors, errors
        assert not process.returncode or tally["interruptions"] < times, errors
        if not (begun := labctl.find_runs(out)):
            tally["before the run existed"] += 1
            continue
        run = labctl.open_run(begun[0])
        stored = require_start_of(run, whole, stored)
        if run.status != "finished":
            assert process.returncode, errors
            assert run.status in ("killed", "failed"), run.status
            tally["interruptions"] += 1
            continue
        assert stored == len(whole), "a run read as finished before it was"
        assert run.results == reference.results, "the results differ from the unbroken run's"
        tally["runs equal to the unbroken one"] += 1
        shutil.rmtree(run.folder)
        stored = 0
        if tally["interruptions"] >= times:
            return tally


def await_moment(process: subprocess.Popen, out: Path, rng: random.Random, early: float) -> None:
    """A random moment of the work or, for a share `early` of the calls, of starting up."""

    def written() -> int:
        with suppress(OSError):
            return sum(path.stat().st_size for path in out.glob("*/frames.bin"))
        return 0

    before = written()
    if rng.random() < early:
        time.sleep(rng.uniform(0, 1))
        return
    while process.poll() is None and written() <= before:
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.4))


def kill(process: subprocess.Popen, out: Path, rng: random.Random) -> None:
    await_moment(process, out, rng, early=0.2)
    process.kill()


def fill_disk(process: subprocess.Popen, out: Path, rng: random.Random) -> None:
    """Take up all the room on the small disk that `out` is on, until the run has ended."""
    await_moment(process, out, rng, early=0)
    filler = out / "filler"
    with filler.open("wb", 0) as file:
        for size in (1 << 22, 1 << 16, 1 << 9):
            with suppress(OSError):
                while file.write(bytes(size)):
                    pass
    process.wait(120)
    filler.unlink()


def cap_files(process: subprocess.Popen, out: Path, rng: random.Random) -> None:
    """A full disk without a disk of its own: no file may grow much past the frames. Linux only."""
    import resource

    await_moment(process, out, rng, early=0)
    size = sum(path.stat().st_size for path in out.glob("*/frames.bin")) + rng.randrange(300_000)
    with suppress(ProcessLookupError):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))


def fault_kinds() -> Iterator[tuple[str, str]]:
    bench = labctl.load_bench(LIBRARY / "benches" / "afnn.yaml")
    return ((role, kind) for role in bench.devices for kind in KINDS[bench.driver(role).kind])


def try_fault(folder: Path, fault: dict, reference: Run, *, emulate: bool = False) -> str:
    """`right`, `unnoticed` (and right), or `stopped` (and right once resumed). Raises otherwise."""
    protocol = set_up(folder, [fault], timeout="0.5 s" if emulate else None)
    level = {"emulate": True} if emulate else {"dry_run": True}
    try:
        run = labctl.run(protocol, parameters=SHORT, out=folder / "runs", **level)
        outcome = "right" if any(e.kind in ("retry", "retake") for e in run.events) else "unnoticed"
    except (labctl.DeviceError, labctl.MeasurementError) as error:
        assert labctl.open_run(error.run).status == "failed"
        run, outcome = labctl.resume(error.run), "stopped"
    assert len(run.points) == len(reference.points), fault
    for point, expected in zip(run.points, reference.points, strict=True):
        # A retake or an emulated run has other noise, so frames are compared by their light.
        got, wanted = (np.ravel(p.frame.pixels).astype(float) for p in (point, expected))
        assert np.corrcoef(got, wanted)[0, 1] > 0.95, f"{fault}: a wrong frame"
        assert abs(got.mean() / wanted.mean() - 1) < 0.1, (
            f"{fault}: a frame of the wrong brightness"
        )
        assert (point.prediction, point.flags) == (expected.prediction, expected.flags), fault
    shutil.rmtree(folder / "runs")
    return outcome


def reference_for_faults(folder: Path) -> Run:
    return labctl.run(set_up(folder), dry_run=True, parameters=SHORT, out=folder / "whole")


def chances(folder: Path, fault: dict) -> int:
    job = make_job(set_up(folder, [fault | {"after": 10**9}]), None, "dry-run", None, SHORT)
    shutil.rmtree(launch.start(job, folder / "runs", None).folder)
    return job.backend._faults._chances[0]


def every_fault(folder: Path, only: str) -> Counter:
    """Each fault at each chance that the dry run gives it."""
    reference, tally = reference_for_faults(folder), Counter()
    for role, kind in fault_kinds():
        if not re.search(only, f"{role} {kind}"):
            continue
        fault = {"device": role, "fault": kind}
        afters = range(chances(folder, fault))
        outcomes = Counter(try_fault(folder, fault | {"after": n}, reference) for n in afters)
        print(f"{role} {kind}: {dict(outcomes)}", flush=True)
        tally += outcomes
    return tally


def emulated_faults(folder: Path, seed: int) -> Counter:
    """Each fault once, through the real drivers, at a random point."""
    reference, tally, rng = reference_for_faults(folder), Counter(), random.Random(seed)
    for role, kind in fault_kinds():
        early = role in ("plate", "meter", "fourier") or kind.startswith("stuck")
        fault = {
            "device": role,
            "fault": kind,
            "after": rng.randrange(2),
            "point": None if early else 1,
        }
        outcome = try_fault(folder, fault, reference, emulate=True)
        tally[outcome] += 1
        print(f"{fault}: {outcome}", flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["kills", "disk", "faults", "emulated-faults"])
    parser.add_argument("--times", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for `faults`, such as 'camera|stuck'")
    parser.add_argument("--disk", type=Path, help="an empty disk of about 64 MB, which is filled")
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).total > 1e9:
        parser.error("--disk is filled to the brim, so it must be a small one")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.trial == "faults":
            launch.draw_summary = lambda run: None  # Drawing would take half of the time.
            tally = every_fault(folder, options.only)
        elif options.trial == "emulated-faults":
            tally = emulated_faults(folder, options.seed)
        else:
            strike = kill if options.trial == "kills" else fill_disk if options.disk else cap_files
            out = options.disk or folder / "runs"
            tally = interrupt(folder, out, options.times, options.seed, strike)
    print(dict(tally))


if __name__ == "__main__":
    main()
