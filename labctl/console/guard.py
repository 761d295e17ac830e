"""Lets a request in only with the token, for this host, and from the console's own page."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2**16
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """The token is the first part of every path. A cookie would go to other local ports too."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if (refusal := self._refusal(scope)) is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(refusal, 403)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        reads = scope.get("method") in ("GET", "HEAD")
        if host not in self._hosts:
            return "The console answers only as 127.0.0.1 or localhost."
        if not compare_digest(scope["path"][1:].partition("/")[0].encode(), self._token):
            return "Open the whole address that `labctl console` printed. It changes at each start."
        fetched_by = headers.get("sec-fetch-site", "none")
        if (origin != f"http://{host}" and (origin or not reads)) or (
            fetched_by not in ("none", "same-origin")
        ):
            return "The console answers only its own page. Paste its address into the browser."
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return f"A request must state its length, which is {MAX_BODY} bytes at most."
        return None
