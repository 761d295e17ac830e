"""The requests of the views of calibrations and past runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from starlette.responses import Response

from labctl.console.desk import Desk
from labctl.console.orders import ask_labctl
from labctl.console.web import Named, Nothing, get
from labctl.errors import InputError
from labctl.files.binary import reading
from labctl.files.model import Model
from labctl.routines.api import list_calibrations
from labctl.routines.text import age_text
from labctl.store.listing import run_entry
from labctl.store.run import find_runs

RUNS_A_PAGE = 30
# The sandbox gives a report an origin of its own, from which the console takes no requests.
_REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)


class Skipping(Model):
    skip: Annotated[int, Field(ge=0)] = 0


class PlotRequest(Named):
    version: int
    """Makes a browser fetch the plot of a new version."""


def _runs(desk: Desk, request: Skipping) -> dict[str, Any]:
    folders = find_runs(desk.place.runs)[::-1]
    shown = folders[request.skip : request.skip + RUNS_A_PAGE]
    return {"total": len(folders), "runs": [_run(desk, folder.name) for folder in shown]}


def _run(desk: Desk, name: str) -> dict[str, Any]:
    try:
        return {**run_entry(desk.place.run(name).folder), "name": name}
    except InputError as error:
        return {"name": name, "status": "unreadable", "error": str(error)}


def _report(desk: Desk, request: Named) -> Response:
    folder = desk.place.run(request.name).folder
    page = ask_labctl(desk.place, "report", "--", str(folder))["report"]
    return _file(Path(page), "text/html", {"content-security-policy": _REPORT_POLICY})


def _calibrations(desk: Desk, _: Nothing) -> list[dict[str, Any]]:
    return [
        {**asdict(standing), "age": age_text(standing.age), "plot": standing.plot is not None}
        for standing in list_calibrations(desk.place.backend())
    ]


def _plot(desk: Desk, request: PlotRequest) -> Response:
    """Calibrations are kept outside the working folder, so only their own list leads to a plot."""
    for standing in list_calibrations(desk.place.backend()):
        if standing.name == request.name and standing.plot:
            return _file(Path(standing.plot), "image/png", {})
    raise InputError(f"there is no plot of a calibration {request.name!r}")


def _file(path: Path, media: str, headers: dict[str, str]) -> Response:
    with reading(path, "a file"):
        return Response(path.read_bytes(), headers=headers, media_type=media)


ROUTES = [
    get("/runs", _runs, Skipping),
    get("/report", _report, Named),
    get("/calibrations", _calibrations, Nothing),
    get("/plot", _plot, PlotRequest),
]
