"""Holds the power, settling, camera and coherence calibrations against the twin's hidden truth.

    python benchmarks/calibration_basics.py 1 2 3 none

Each argument is a flaw seed, or `none` for the flawless bench. Each starts cold, in a folder of
its own, and includes the routines that coherence needs.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

import labctl
from labctl.reports.text import table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from true_basics import power_error, true_incoherence

ROUTINES = ("camera", "power", "settling", "drift-reference", "coherence")


def measure(flaws: int | None) -> dict[str, float]:
    report = labctl.calibrate(ROUTINES, dry_run=True, flaws=flaws)
    own = {o.name: o for o in report.outcomes if o.name.split()[0] in ROUTINES}
    with labctl.open_bench(dry_run=True, flaws=flaws) as rig:
        twin, alignment, curve = rig.backend.twin, rig.alignment, own["coherence diffuser"].figures
        true = [true_incoherence(twin, alignment, depth) for depth in curve["depths"]]
        asked = [0.1, 0.3, 0.49, 0.95 * curve["ceiling"]]
        depths = [alignment.depth("diffuser", value, 0.02, 40e-6) for value in asked]
        given = [true_incoherence(twin, alignment, depth) for depth in depths]
        timing = []
        for role, panel in twin.panels.items():
            found = own[f"settling {role}"].figures
            timing += [
                np.subtract(found["latency, rising and falling"], panel.flaws.latency),
                np.subtract(found["time constant, rising and falling"], panel.flaws.settling),
            ]
        return {
            "power (%)": 100 * power_error(rig),
            "latency, time constant (ms)": 1e3 * np.abs(timing).max(),
            "incoherence measured": np.abs(np.subtract(curve["incoherence"], true)).max(),
            "incoherence asked for": np.abs(np.subtract(given, asked)).max(),
            "frames": sum(o.frames for o in own.values()),
            "bench seconds": sum(o.bench_seconds for o in own.values()),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", type=lambda text: None if text == "none" else int(text))
    seeds, rows = parser.parse_args().seeds, []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as home:
            os.environ["LABCTL_HOME"] = home
            rows.append(measure(seed))
        print(f"flaws {seed}: done", file=sys.stderr)
    lines = [["Largest error, SIMULATED", *map(str, seeds), "median", "worst"]]
    for name in rows[0]:
        values = [row[name] for row in rows]
        lines.append([name, *(f"{v:.3g}" for v in (*values, median(values), max(values)))])
    print(table(lines))


if __name__ == "__main__":
    main()
