"""A page's WebSocket. The page asks for each status and frame, so nothing piles up for a slow one.

Its asking is also the sign that it is still there.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from labctl.console.desk import Desk
from labctl.console.pages import Page

_STATUS_EVERY = 0.1
_FRAME_POLL = 0.004
_IDLE_POLL = 0.1


async def serve_page(socket: WebSocket) -> None:
    desk: Desk = socket.app.state.desk
    page, sent = Page(), 0

    async def send_status() -> None:
        # The pause is made here, since a browser slows the timers of a tab in the background.
        await asyncio.sleep(_STATUS_EVERY)
        await socket.send_json({"page": page.name, **desk.status()})

    async def send_frame() -> None:
        nonlocal sent
        aligner = desk.aligner
        while True:
            aligner.want_frames()
            if aligner.frame[0] != sent:
                break
            await asyncio.sleep(_FRAME_POLL if aligner.hands else _IDLE_POLL)
        sent, frame = aligner.frame
        await socket.send_bytes(frame)

    asked = {"status": asyncio.Event(), "frame": asyncio.Event()}
    await socket.accept()
    desk.pages[page.name] = page
    senders = [
        asyncio.create_task(_whenever(asked["status"], send_status)),
        asyncio.create_task(_whenever(asked["frame"], send_frame)),
    ]
    try:
        while (message := await socket.receive()).get("text") in asked:
            page.heard = time.monotonic()
            asked[message["text"]].set()
    finally:
        page.closed = True
        del desk.pages[page.name]
        for sender in senders:
            sender.cancel()


async def _whenever(asked: asyncio.Event, send: Callable[[], Awaitable[None]]) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # The page has gone.
        while True:
            await asked.wait()
            asked.clear()
            await send()
