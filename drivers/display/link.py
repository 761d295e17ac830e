"""The owner's end of a display process, and the memory that the two share."""

import json
import logging
import math
import mmap
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any, cast

import numpy as np

from labctl.arrays import Levels
from labctl.errors import DeviceError

from . import system

Message = dict[str, Any]
REPLY_MARK = b"labctl-reply "
"""Sets replies apart from whatever the graphics libraries print."""


class SharedLevels:
    """A block that the display process reads. It is reused until it is too small."""

    def __init__(self) -> None:
        self._block: tuple[str, mmap.mmap, Callable[[], None]] | None = None

    def put(self, levels: Levels) -> Message:
        """Store an array, and return what `attach` needs to find it."""
        if self._block is None or len(self._block[1]) < levels.nbytes:
            self.close()
            self._block = system.create_memory(levels.nbytes)
        name, memory, _ = self._block
        memory[: levels.nbytes] = levels.data.cast("B")
        return {"block": (name, len(memory)), "shape": levels.shape}

    def close(self) -> None:
        if self._block is not None:
            (_, memory, free), self._block = self._block, None
            memory.close()
            free()


@lru_cache(maxsize=2)
def _attached(name: str, size: int, dimensions: int) -> mmap.mmap:
    """Names can recur, but the blocks for frames and for maps each only ever grow."""
    return system.attach_memory(name, size)


def attach(where: Message) -> Levels:
    shape, (name, size) = where["shape"], where["block"]
    memory = _attached(name, size, len(shape))
    return np.frombuffer(memory, np.uint8, math.prod(shape)).reshape(shape)


class Link:
    def __init__(self, role: str, x_display: str | None, wire: logging.Logger) -> None:
        self._role, self._wire = role, wire
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._last_words = "no message"
        self._unanswered = 0
        # Mesa's software renderer needs least processor time without threads. Others ignore this.
        environment = {"LP_NUM_THREADS": "0", **os.environ}
        # -P keeps the working folder, and so the operator's own modules, off the import path.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | ({"DISPLAY": x_display} if x_display else {}),
            **system.DETACHED,
        )
        self._requests = cast(IO[bytes], self.process.stdin)
        self._reader = threading.Thread(target=self._read, args=(self.process.stdout,), daemon=True)
        self._reader.start()

    def ask(self, timeout: float, **request: Any) -> Any:
        self._wire.debug("> %s", request)
        self._unanswered += 1
        with suppress(OSError):  # The reader reports a dead process.
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        reply: Message = {}
        # A request that Ctrl-C cut short still gets its reply, which is not this one's.
        while self._unanswered:
            reply = self._next_reply(timeout)
            self._unanswered -= 1
        if "error" in reply:
            raise DeviceError(self._role, reply["error"])
        return reply["result"]

    def close(self) -> None:
        with suppress(OSError):
            self._requests.close()
        # It has nothing to save, and the system takes back its window and its hold on sleep.
        self.process.kill()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self._reader.join(5)

    def _next_reply(self, timeout: float) -> Message:
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            cause = f"the display process did not answer within {timeout:g} s"
            raise DeviceError(self._role, cause, transient=True) from None
        if reply is None:
            self._replies.put(None)
            cause = f"the display process has ended ({self._last_words})"
            raise DeviceError(self._role, cause, transient=True)
        return reply

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                if text := line.decode(errors="replace").strip():
                    self._wire.debug("< %.500s", text)
                if line.startswith(REPLY_MARK) and line.endswith(b"\n"):
                    self._replies.put(json.loads(line.removeprefix(REPLY_MARK)))
                elif text:
                    self._last_words = text
        self._replies.put(None)
