"""The process that holds the twin and every emulator. `remote.py` starts it and talks to it."""

import pickle
import secrets
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener
from typing import Any

from labctl.arrays import Counts
from labctl.bench.backend import Request
from labctl.clock import WallClock, poll
from labctl.devices import Roi

from .emulators.catalogue import EMULATORS
from .remote import FAULTS, HOST, TWIN, Ticket
from .settings import Simulation

_LINGER = 5.0
"""How long the emulators outlive their owner, so that its guardian can still block the beam."""


class _SyncedTwin:
    """Reads every display back before an exposure is rendered."""

    def __init__(self, twin: Any, syncs: list[Callable[[], None]]) -> None:
        self._twin, self._syncs = twin, syncs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._twin, name)

    def expose(self, start: float, end: float, roi: Roi, binning: int = 1) -> Counts:
        for sync in self._syncs:
            sync()
        pixels: Counts = self._twin.expose(start, end, roi, binning)
        return pixels


class Host:
    def __init__(self, request: Request, settings: Simulation, stack: ExitStack) -> None:
        self._twin = settings.twin(request, origin=time.perf_counter() - request.start)
        self._faults = settings.fault_plan(request)
        syncs: list[Callable[[], None]] = []
        world = _SyncedTwin(self._twin, syncs)
        self.objects: dict[tuple[str, str], Any] = {HOST: self, TWIN: world, FAULTS: self._faults}
        self.overrides: dict[str, dict[str, Any]] = {}
        for role, config in request.bench.devices.items():
            if config.driver in EMULATORS:
                emulator = EMULATORS[config.driver](role, config, world, self._faults)
                stack.callback(emulator.close)
                self.objects["device", role], self.overrides[role] = emulator, emulator.overrides
                if hasattr(emulator, "sync"):
                    syncs.append(emulator.sync)

    def mark(self, step: int, point: int, attempt: int) -> None:
        self._faults.point = point
        self._twin.mark(step, point, attempt)

    def power(self) -> float:
        """The watts that enter the light path now."""
        return self._twin.source.power(time.perf_counter() - self._twin.origin)

    def accept(self, listener: Listener) -> None:
        while True:
            with suppress(AuthenticationError, EOFError, ConnectionError):
                threading.Thread(target=self._serve, args=[listener.accept()], daemon=True).start()

    def _serve(self, connection: "Connection[Any, Any]") -> None:
        with connection, suppress(EOFError, OSError):
            while True:
                target, method, arguments, keywords = connection.recv()
                try:
                    reply = True, getattr(self.objects[target], method)(*arguments, **keywords)
                except Exception as error:
                    reply = False, error
                connection.send(reply)


def main() -> None:
    request, settings = pickle.load(sys.stdin.buffer)
    key = secrets.token_bytes(32)
    with ExitStack() as stack:
        try:
            host = Host(request, settings, stack)
            listener = stack.enter_context(Listener(authkey=key))
            threading.Thread(target=host.accept, args=[listener], daemon=True).start()
            answer: Ticket | str = Ticket(listener.address, key, host.overrides)
        except Exception as error:
            answer = str(error) or repr(error)
        sys.stdout.buffer.write(pickle.dumps(answer))
        sys.stdout.buffer.flush()
        if isinstance(answer, Ticket):
            sys.stdin.buffer.read()
            poll(WallClock(), lambda: not host.power(), _LINGER)


if __name__ == "__main__":
    main()
