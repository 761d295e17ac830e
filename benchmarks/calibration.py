"""Runs `afnn-adapt` from a cold start on flawed twins, and holds its results against their truth.

The ten flaw seeds follow from the hash of the commit, so nothing can have been tuned to them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

import labctl
from labctl.calibration.four_f import four_f
from labctl.engine.progress import Progress
from labctl.networks.adapting import Adaptation
from labctl.protocols import LIBRARY
from labctl.reports.text import table
from labctl.store.run import Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import hidden_truth as truth

AFNN = LIBRARY / "benches" / "afnn.yaml"
LATER = """
  - wait: {{time: {wait} h}}
  - sweep:
      over: {{stage: [after {hours} h]}}
      steps:
        - classify: *digits
"""


def seeds_of(commit: str, count: int) -> list[int]:
    return np.random.default_rng(int(commit, 16)).integers(100, 10**6, count).tolist()


def accuracies(run: Run, light: str) -> dict[str, float]:
    return {f"{row['stage']}, {light} (%)": 100 * row["accuracy"] for row in run.results}


def costs(run: Run, computing: float) -> dict[str, float]:
    outcomes = [o for s in run.steps if s.name == "calibrate" for o in s.result["measured"]]
    adapting = next(s for s in run.steps if s.arguments.get("adapt"))
    start = run.aid(adapting.index + 2, "background").frame.start
    seconds = start - run.points[adapting.first_point - 1].frame.end
    # Besides its images, adapting takes a few frames to set the exposure.
    frames = Adaptation().on_bench + 16
    return {
        "results that failed": sum(not outcome["passed"] for outcome in outcomes),
        "frames, at most": frames + sum(outcome["frames"] for outcome in outcomes),
        "frames for the wavefront": sum(o["frames"] for o in outcomes if "wavefront" in o["name"]),
        "bench seconds": seconds + sum(outcome["bench_seconds"] for outcome in outcomes),
        "CPU seconds, the twin's included": computing,
    }


def errors(flaws: int) -> dict[str, float]:
    with labctl.open_bench(dry_run=True, flaws=flaws) as rig:
        twin, alignment, parts = rig.backend.twin, rig.alignment, four_f(rig.bench)
        asked = [0.1, 0.3, 0.49, 0.75]
        depths = [alignment.depth("diffuser", value, 0.02, 40e-6) for value in asked]
        given = [truth.true_incoherence(twin, alignment, depth) for depth in depths]
        rms, largest = truth.registration_errors(twin, alignment)
        lit = {"diffuser": parts.field / 8, "fourier": parts.pupil / 2}
        return {
            "registration, rms (pixels)": rms,
            "registration, largest (pixels)": largest,
            "registration of the diffuser, rms (pixels)": truth.registration_errors(
                twin, alignment, (lit["diffuser"],) * 2, "diffuser"
            )[0],
            "phase table (rad)": max(truth.table_error(twin, alignment, role) for role in lit),
            **{
                f"wavefront at {role} (waves)": truth.wavefront_error(twin, alignment, role, half)
                for role, half in lit.items()
            },
            "power (%)": 100 * truth.power_error(rig),
            "incoherence": np.abs(np.subtract(given, asked)).max(),
        }


def measure(flaws: int, incoherent: bool, images: int, quick: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["LABCTL_HOME"] = home
        text = (LIBRARY / "afnn-adapt.yaml").read_text(encoding="utf-8")
        waits = "" if quick else LATER.format(wait=2, hours=2) + LATER.format(wait=22, hours=24)
        (protocol := Path(home, "adapt.yaml")).write_text(text + waits, encoding="utf-8")
        run = partial(labctl.run, bench=AFNN, dry_run=True, flaws=flaws, out=Path(home, "runs"))
        marks = {}  # CPU time at the end of each stage's images, and before the next one's.

        def note(told: Progress) -> None:
            marks.setdefault(told.points // images, time.process_time())
            if told.points % images == 0:
                marks[told.points // images, "ready"] = time.process_time()

        first = run(protocol, parameters={"images": images}, progress=note)
        computing = sum(marks[n, "ready"] - marks[n] for n in range(3))
        row = accuracies(first, "coherent")
        if incoherent and not quick:
            second = run("afnn-adapt", parameters={"images": images, "incoherence": 0.49})
            row |= accuracies(second, "incoherence 0.49")
        row |= errors(flaws) | costs(first, computing)
    print(f"flaws {flaws}:", {k: float(f"{v:.3g}") for k, v in row.items()}, file=sys.stderr)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", help="by default the one that is checked out")
    parser.add_argument("--seeds", type=int, nargs="+", help="in place of the commit's")
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2, help="seeds at once, each on one thread")
    parser.add_argument("--quick", action="store_true", help="only coherent light, and no waits")
    parser.add_argument(
        "--incoherent", type=int, help="how many seeds also run at 0.49, which takes as long again"
    )
    options = parser.parse_args()
    seeds = options.seeds or seeds_of(
        options.commit or subprocess.check_output(["git", "rev-parse", "HEAD"], text=True), 10
    )
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(options.jobs, get_context("spawn"), max_tasks_per_child=1) as pool:
        work = partial(measure, images=options.images, quick=options.quick)
        rows = list(pool.map(work, seeds, [seed in seeds[: options.incoherent] for seed in seeds]))
    lines = [["SIMULATED", "least", "median", "most"]]
    for name in rows[0]:
        values = [row[name] for row in rows if name in row]
        lines.append([name, *(f"{f(values):.4g}" for f in (min, median, max))])
    print(table(lines))


if __name__ == "__main__":
    main()
