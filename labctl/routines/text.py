"""Calibrations as text for a terminal."""

from collections.abc import Sequence

from labctl.reports.text import duration, table
from labctl.routines.api import Report
from labctl.routines.routine import DAY
from labctl.routines.standing import Standing


def standings_text(found: Sequence[Standing], *, simulated: bool) -> str:
    rows: list[Sequence[object]] = [("Calibration", "Verdict", "Version", "Age", "Plot")]
    for entry in found:
        version = f"{entry.version} of {max(entry.versions)}" if entry.version else ""
        rows.append((entry.name, entry.verdict, version, age_text(entry.age), entry.plot or ""))
    reasons = [f"{entry.name}: {entry.reason}" for entry in found if entry.reason]
    return "\n".join(["SIMULATED bench"] * simulated + [table(rows)] + reasons)


def report_text(report: Report, wall_seconds: float) -> str:
    lines = ["SIMULATED bench"] * report.simulated
    if not report.outcomes:
        return "\n".join([*lines, "Nothing is missing or stale. --force measures it again."])
    for outcome in report.outcomes:
        if outcome.version is None:
            lines.append(f"{outcome.name}: not tried")
            continue
        verdict = "passed" if outcome.passed else "FAILED"
        lines.append(f"{outcome.name}: version {outcome.version} {verdict}")
        for check in outcome.checks:
            unit = f" {check['unit']}".rstrip()
            value = "unknown" if check["value"] is None else f"{check['value']:.3g}{unit}"
            lines.append(f"  {check['what']}: {value} (limit {check['limit']:.3g}{unit})")
        lines += [f"  {outcome.method}"] if outcome.method else []
        lines += [f"  plot: {outcome.plot}"] if outcome.plot else []
    spent = f"{duration(report.bench_seconds)} of bench time in {duration(wall_seconds)}"
    return "\n".join([*lines, f"{report.frames:,} frames, {spent}"])


def age_text(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds / DAY:.0f} days" if seconds >= 2 * DAY else duration(max(seconds, 0))
