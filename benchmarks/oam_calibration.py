"""Calibrates flawed twins of the OAM bench from a cold start, and runs `oam-link` on each.

    python benchmarks/oam_calibration.py 11 12 13 14 15
    python benchmarks/oam_calibration.py --encode 11 12    the five-layer bench and `oam-encode`

Each argument is a flaw seed. Errors are against the twin's hidden truth.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import labctl
from labctl.errors import MeasurementError
from labctl.reports.text import table
from labctl.routines.api import Report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hidden_truth import table_error
from true_chain import coupled_phase_error, placement_errors


def accuracy(protocol: str, flaws: int, out: str, **parameters: object) -> float:
    """In per cent. A run that stops before it has read its images has none right."""
    try:
        run = labctl.run(protocol, dry_run=True, flaws=flaws, out=out, parameters=parameters)
    except MeasurementError as error:
        print(f"flaws {flaws}: {error}", file=sys.stderr)
        run = labctl.open_run(error.run)
    return 100 * run.results[0]["accuracy"] if run.results else 0.0


def link_accuracy(flaws: int, images: int, out: str) -> float:
    return accuracy("oam-link", flaws, out, images=images, pictures=1)


def calibrate(bench: str, flaws: int) -> Report:
    try:
        return labctl.calibrate(bench=bench, dry_run=True, flaws=flaws)
    except MeasurementError as error:
        print(f"flaws {flaws}: {error}", file=sys.stderr)
        return error.report


def measure_encode(flaws: int, images: int, out: str) -> dict[str, float]:
    report = calibrate("oam-five-layers", flaws)
    return {
        f"{name}, of {images} (%)": accuracy("oam-encode", flaws, out, images=images, harden=harden)
        for name, harden in (("as trained", False), ("hardened", True))
    } | {"results that failed": sum(not outcome.passed for outcome in report.outcomes)}


def measure_link(flaws: int, images: int, uncalibrated: int, out: str) -> dict[str, float]:
    row = {f"uncalibrated, of {uncalibrated} (%)": link_accuracy(flaws, uncalibrated, out)}
    report = calibrate("oam", flaws)
    row[f"calibrated, of {images} (%)"] = link_accuracy(flaws, images, out)
    with labctl.open_bench("oam", dry_run=True, flaws=flaws) as rig:
        twin, alignment = rig.backend.twin, rig.alignment
        errors = placement_errors(twin, alignment)
        row["decoder's placement (µm)"] = 1e6 * errors.pop("decoder")
        row["worst other placement (µm)"] = 1e6 * max(errors.values())
        row["worst phase table (rad)"] = max(table_error(twin, alignment, r) for r in twin.panels)
        row["coupled phase (rad)"] = coupled_phase_error(twin, alignment, "input")
    figures = {outcome.name.split()[0]: outcome.figures for outcome in report.outcomes}
    return row | {
        "largest crosstalk": figures["order-response"].get("largest crosstalk", float("nan")),
        "fork grating's uniformity": figures["fork-grating"].get("uniformity", float("nan")),
        "results that failed": sum(not outcome.passed for outcome in report.outcomes),
        "frames": report.frames,
        "bench seconds": report.bench_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", type=int)
    parser.add_argument("--images", type=int, default=300, help="test images after calibration")
    parser.add_argument("--uncalibrated", type=int, default=60, help="test images before it")
    parser.add_argument("--encode", action="store_true", help="run `oam-encode` instead")
    options, rows = parser.parse_args(), []
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as home:
            os.environ["LABCTL_HOME"] = home
            if options.encode:
                rows.append(measure_encode(seed, options.images, home))
            else:
                rows.append(measure_link(seed, options.images, options.uncalibrated, home))
        print(f"flaws {seed}: {rows[-1]}", file=sys.stderr)
    lines = [["SIMULATED", *map(str, options.seeds), "median"]]
    for name in rows[0]:
        values = [row[name] for row in rows]
        lines.append([name, *(f"{v:.4g}" for v in (*values, median(values)))])
    print(table(lines))


if __name__ == "__main__":
    main()
