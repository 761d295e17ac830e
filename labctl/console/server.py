"""Serves the console on the loopback interface until it is interrupted."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute

from labctl.console import align_routes, record_routes, run_routes
from labctl.console.desk import Desk
from labctl.console.guard import MAX_BODY, Guard
from labctl.console.link import serve_page
from labctl.console.place import Place
from labctl.console.web import Nothing, post
from labctl.engine.job import choose_level
from labctl.errors import InputError
from labctl.files.model import Model
from labctl.safety.channel import LOOPBACK
from labctl.safety.signals import interruptible, shielded

# Stated here, since the registry of a Windows PC may call scripts plain text.
_MEDIA = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Reply(Model):
    key: str
    text: str | None


def serve(
    announce: Callable[[str], None],
    *,
    bench: Path | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
    out: Path = Path("runs"),
    port: int = 0,
) -> None:
    """The working folder is the current one. `announce` is given the page's secret address."""
    folder = Path.cwd().resolve()
    level = choose_level(dry_run, emulate, flaws)
    place = Place(folder, (folder / out).resolve(), bench, level, flaws)
    if not place.holds(place.runs):
        raise InputError(f"{out}: the console keeps its runs inside the working folder, {folder}")
    desk, token = Desk(place), secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"port {port}: {error.strerror}. Choose another with --port") from None
    port = listener.getsockname()[1]
    app = Starlette(routes=[Mount(f"/{token}", routes=_routes())])
    app.state.desk = desk
    config = uvicorn.Config(
        Guard(app, token, port),
        log_level="warning",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        ws="websockets-sansio",
        ws_max_size=MAX_BODY,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    with listener, interruptible(), suppress(KeyboardInterrupt):
        desk.start()
        try:
            announce(f"http://{LOOPBACK}:{port}/{token}/")
            uvicorn.Server(config).run([listener])
        finally:
            with shielded():
                desk.close()


def _routes() -> list[BaseRoute]:
    return [
        WebSocketRoute("/link", serve_page),
        post("/block", lambda desk, _: desk.block(), Nothing, urgent=True),
        post("/answer", lambda desk, r: desk.questions.answer(r.key, r.text), Reply, urgent=True),
        Mount("/align", routes=align_routes.ROUTES),
        Mount("/run", routes=run_routes.ROUTES),
        Mount("/records", routes=record_routes.ROUTES),
        *map(_asset, (Path(__file__).parent / "static").iterdir()),
    ]


def _asset(path: Path) -> Route:
    """Read once, so that no request ever names a file."""
    content, media = path.read_bytes(), _MEDIA.get(path.suffix)

    async def endpoint(_: object) -> Response:
        return Response(content, media_type=media)

    return Route("/" if path.name == "index.html" else f"/{path.name}", endpoint)
