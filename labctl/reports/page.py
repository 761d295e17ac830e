"""The report: one HTML file that needs nothing else, and its figures as files for a paper."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from labctl.errors import InputError
from labctl.folders import readable_name
from labctl.reports import facts
from labctl.reports.chart import Chart, Format, render
from labctl.reports.curves import comparison_chart
from labctl.reports.gather import MOST_DETAILED, result_charts
from labctl.reports.health import health_charts, health_of
from labctl.reports.output import AnyRun, as_run, require_new, writing
from labctl.reports.scores import scores_of, tested
from labctl.reports.text import findings
from labctl.store.run import Run

MOST_RUNS = 26
_FIGURE_FORMATS: dict[str, Format] = {"pdf": "pdf", "svg": "svg", "png": "png"}


@dataclass(frozen=True)
class _Drawn:
    chart: Chart
    simulated: bool

    @property
    def address(self) -> str:
        svg = render(self.chart, "svg", simulated=self.simulated)
        return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"


def report(
    runs: AnyRun | Sequence[AnyRun],
    out: Path | str | None = None,
    *,
    figures: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write the report of a run, finished or not, or of several side by side.

    `out` is an .html file or a folder. With `figures`, which is `pdf`, `svg` or `png`, each figure
    also becomes a file. Returns what was written, the page first.
    """
    opened = [as_run(run) for run in ([runs] if isinstance(runs, AnyRun) else runs)]
    if not 0 < len(opened) <= MOST_RUNS:
        raise InputError(f"a report takes 1 to {MOST_RUNS} runs, not {len(opened)}")
    if figures is not None and figures not in _FIGURE_FORMATS:
        raise InputError(f"figures can be {', '.join(_FIGURE_FORMATS)}, not {figures!r}")
    several = len(opened) > 1
    page = Path(out) if out is not None else Path() if several else opened[0].folder
    if page.suffix.lower() not in (".html", ".htm"):
        page /= "comparison.html" if several else "report.html"
    # A run's own report holds nothing that the run does not, so it may always be made again.
    overwrite = overwrite or (out is None and not several)
    require_new([page], overwrite)

    sections = [_section(run, chr(ord("A") + n) * several) for n, run in enumerate(opened)]
    comparison = _comparison(sections) if several else None
    drawn = [
        (part["letter"], figure)
        for part in filter(None, (comparison, *sections))
        for figure in part["charts"] + part.get("health", [])
    ]
    files = _figure_files(page, drawn, figures) if figures else {}
    require_new(files, overwrite)
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    stream = pages.get_template("report.html").stream(sections=sections, comparison=comparison)
    with writing(page) as partial:
        stream.dump(str(partial), "utf-8", "replace")
    for path, figure in files.items():
        with writing(path) as partial:
            kind = _FIGURE_FORMATS[str(figures)]
            partial.write_bytes(render(figure.chart, kind, simulated=figure.simulated))
    return [page, *files]


def _section(run: Run, letter: str) -> dict[str, Any]:
    scores, health = scores_of(run), health_of(run)
    conditions = len(tested(scores))
    return {
        "letter": letter,
        "run": run,
        "status": run.status,
        "scores": scores,
        "findings": findings(run),
        "tables": list(facts.result_tables(run, scores)),
        "charts": [_Drawn(chart, run.simulated) for chart in result_charts(run, scores)],
        "left_out": conditions > MOST_DETAILED and (MOST_DETAILED, conditions),
        "health": [_Drawn(chart, run.simulated) for chart in health_charts(health)],
        "events": list(facts.event_tables(run, health)),
        "provenance": list(facts.provenance_tables(run)),
        "sources": facts.sources(run),
    }


def _comparison(sections: Sequence[dict[str, Any]]) -> dict[str, Any]:
    named = {f"{part['letter']} ({_bench_of(part['run'])})": part for part in sections}
    chart = comparison_chart({label: tested(part["scores"]) for label, part in named.items()})
    simulated = any(part["run"].simulated for part in sections)
    return {
        "letter": "",
        "charts": [_Drawn(chart, simulated)] if chart else [],
        "table": facts.differences({label: part["run"] for label, part in named.items()}),
    }


def _bench_of(run: Run) -> str:
    if not run.simulated:
        return "measured"
    if (seed := run.manifest["flaws"]) is not None:
        return f"simulated, flaws {seed}"
    stated = (run.manifest["simulation"] or {}).get("flaws", "none") != "none"
    return "simulated, own flaws" if stated else "simulated"


def _figure_files(page: Path, drawn: Sequence[tuple[str, _Drawn]], kind: str) -> dict[Path, _Drawn]:
    files = {}
    uses: Counter[str] = Counter()
    for letter, figure in drawn:
        stem = readable_name(f"{letter} {figure.chart.name}")
        uses[stem.lower()] += 1
        again = f"+{uses[stem.lower()]}" if uses[stem.lower()] > 1 else ""
        files[page.with_name(f"{page.stem}-figures") / f"{stem}{again}.{kind}"] = figure
    return files
