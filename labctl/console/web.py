"""What all routes have in common."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from labctl.console.desk import Desk
from labctl.errors import InputError, LabctlError
from labctl.files.document import Document
from labctl.files.model import Model

M = TypeVar("M", bound=Model)
Runner = Callable[[Callable[[], Any]], Awaitable[Any]]


Text = Annotated[str, Field(max_length=4000, pattern=r"^[^\x00]*$")]


class Nothing(Model):
    pass


class Named(Model):
    name: Text


def get(path: str, handle: Callable[[Desk, M], Any], model: type[M]) -> Route:
    """For what changes nothing. Its arguments are in the query."""
    return _route("GET", path, handle, model, run_in_threadpool)


def post(
    path: str, handle: Callable[[Desk, M], Any], model: type[M], urgent: bool = False
) -> Route:
    """An `urgent` route has threads apart from the others, which may all be busy."""
    return _route("POST", path, handle, model, asyncio.to_thread if urgent else run_in_threadpool)


def _route(
    method: str, path: str, handle: Callable[[Desk, M], Any], model: type[M], in_thread: Runner
) -> Route:
    def answer(desk: Desk, data: Any) -> Response:
        try:
            arguments = Document("The console", desk.place.folder).validate(model, data)
            result = handle(desk, arguments)
        except (LabctlError, KeyboardInterrupt) as error:
            text = str(error).replace("The console: ", "")
            return JSONResponse({"error": text}, 400 if isinstance(error, InputError) else 409)
        return result if isinstance(result, Response) else JSONResponse(result)

    async def endpoint(request: Request) -> Response:
        try:
            data = dict(request.query_params) if method == "GET" else await request.json()
        except (ValueError, RecursionError):
            return JSONResponse({"error": "the request is not JSON"}, 400)
        response: Response = await in_thread(partial(answer, request.app.state.desk, data))
        return response

    return Route(path, endpoint, methods=[method])
