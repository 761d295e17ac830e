"""The requests of the Align view. Each becomes a command for the aligner's thread."""

from collections.abc import Callable
from typing import Annotated, Any, get_args

from pydantic import Field
from starlette.responses import Response
from starlette.routing import Route

import labctl
from labctl.console.aligner import Command
from labctl.console.desk import Desk
from labctl.console.hands import Hands
from labctl.console.web import M, Nothing, get, post
from labctl.devices import Roi
from labctl.errors import InputError, LabctlError
from labctl.files.model import Model
from labctl.optics.patterns import KEYS, Kind, TestPattern, as_pattern
from labctl.units import Duration, Power

_COMMAND_TIMEOUT = 120.0
_Steps = Annotated[int, Field(ge=-100_000, le=100_000)]
_KINDS = [kind for kind in get_args(Kind) if "file" not in KEYS[kind]]


class ExposureRequest(Model):
    exposure: Duration


class RoiRequest(Model):
    roi: Roi | None


class PowerRequest(Model):
    power: Power


class ShutterRequest(Model):
    open: bool
    page: str


class MasksRequest(Model):
    name: str | None


class PanelRequest(Model):
    role: str


class PatternRequest(PanelRequest):
    pattern: dict[str, str | int | bool | None] | None


class KindRequest(PanelRequest):
    kind: Kind | None


class NudgeRequest(PanelRequest):
    x: _Steps = 0
    y: _Steps = 0
    angle: _Steps = 0


class PictureRequest(PanelRequest):
    picture: int = 0
    """Changes with the picture, so that a browser fetches it again."""


def _do(desk: Desk, command: Command) -> Any:
    done = desk.aligner.submit(command)
    try:
        return done.result(_COMMAND_TIMEOUT)
    except TimeoutError:
        done.cancel()
        raise LabctlError("the bench has not answered in time") from None


def _command(path: str, work: Callable[[Hands, M], object], model: type[M]) -> Route:
    return post(path, lambda desk, request: _do(desk, lambda hands: work(hands, request)), model)


def _choices(desk: Desk, _: Nothing) -> dict[str, Any]:
    described = {name: field.description for name, field in TestPattern.model_fields.items()}
    return {"kinds": _KINDS, "keys": described, "masks": list(desk.place.masks())}


def _shutter(desk: Desk, request: ShutterRequest) -> None:
    if not request.open:
        _do(desk, lambda hands: hands.rig.beam.block())
        return
    page = desk.pages.get(request.page)
    if page is None or not page.is_there:
        raise InputError("only a page that is connected can open the beam")
    _do(desk, lambda hands: hands.open_beam(page))


def _masks(desk: Desk, request: MasksRequest) -> None:
    named = None
    if request.name is not None:
        if (path := desk.place.masks().get(request.name)) is None:
            raise InputError(f"{request.name!r} is not a mask file in the working folder")
        named = request.name, labctl.load_masks(path)
    _do(desk, lambda hands: hands.use_masks(named))


def _pattern(desk: Desk, request: PatternRequest) -> None:
    if request.pattern and "file" in request.pattern:
        raise InputError("the console shows no image files. Use `labctl show`")
    pattern = as_pattern(request.pattern, request.role) if request.pattern else None
    _do(desk, lambda hands: hands.show(request.role, pattern))


def _panel(desk: Desk, request: PictureRequest) -> Response:
    hands = desk.aligner.hands
    if hands is None or request.role not in hands.thumbnails:
        return Response(status_code=204)
    return Response(hands.thumbnails[request.role], media_type="image/png")


ROUTES = [
    get("/choices", _choices, Nothing),
    get("/panel", _panel, PictureRequest),
    post("/start", lambda desk, _: desk.start_aligning(), Nothing),
    post("/stop", lambda desk, _: desk.aligner.stop(), Nothing),
    _command("/exposure", lambda hands, r: hands.set_exposure(r.exposure), ExposureRequest),
    _command("/roi", lambda hands, r: hands.set_roi(r.roi), RoiRequest),
    _command("/power", lambda hands, r: hands.rig.beam.set_power(r.power).watts, PowerRequest),
    _command("/kind", lambda hands, r: hands.change_kind(r.role, r.kind), KindRequest),
    _command("/nudge", lambda hands, r: hands.nudge(r.role, r.x, r.y, r.angle), NudgeRequest),
    _command("/save-centre", lambda hands, r: hands.save_centre(r.role), PanelRequest),
    post("/shutter", _shutter, ShutterRequest),
    post("/masks", _masks, MasksRequest),
    post("/pattern", _pattern, PatternRequest),
]
