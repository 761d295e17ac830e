"""The requests of the Run view."""

from pydantic import Field
from starlette.responses import Response

from labctl.console import orders
from labctl.console.desk import Desk
from labctl.console.forms import protocol_form
from labctl.console.watch import LIVE, last_frame
from labctl.console.web import Named, Nothing, Text, get, post
from labctl.errors import InputError
from labctl.files.model import Model
from labctl.store import requests


class RunRequest(Named):
    values: dict[Text, Text] = Field(default_factory=dict)
    """The parameters that were changed, as they would be written after `--set NAME=`."""
    dry_run: bool = False


class Answer(Named):
    question: str
    text: Text


class Numbered(Model):
    number: int


def _order(desk: Desk, request: RunRequest) -> orders.Order:
    return orders.order_run(desk.place, request.name, request.values, request.dry_run)


def _resume(desk: Desk, request: Named) -> None:
    run = desk.place.run(request.name)
    if run.status in LIVE:
        requests.withdraw(run.folder, "pause")
    else:
        desk.queue.add(orders.order_resume(desk.place, request.name))


def _answer(desk: Desk, request: Answer) -> None:
    folder = desk.place.run(request.name).folder
    if requests.question(folder) != request.question:
        raise InputError("that question has been answered")
    requests.post_answer(folder, request.text)


def _frame(desk: Desk, request: Named) -> Response:
    return Response(last_frame(desk.place.run(request.name)), media_type="application/octet-stream")


ROUTES = [
    get("/protocols", lambda desk, _: list(desk.place.protocols()), Nothing),
    get("/form", lambda d, r: protocol_form(orders.protocol_path(d.place, r.name)), Named),
    get("/frame", _frame, Named),
    post("/check", lambda d, r: orders.check(d.place, _order(d, r)), RunRequest),
    post("/add", lambda d, r: d.queue.add(_order(d, r)), RunRequest),
    post("/remove", lambda d, r: d.queue.remove(r.number), Numbered),
    post("/go-on", lambda d, _: d.queue.go_on(), Nothing),
    post("/pause", lambda d, r: d.place.run(r.name).request("pause"), Named),
    post("/stop", lambda d, r: d.place.run(r.name).request("stop"), Named),
    post("/resume", _resume, Named),
    post("/answer", _answer, Answer),
]
