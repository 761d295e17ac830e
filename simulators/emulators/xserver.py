"""A private Xvfb, and the few X11 requests needed to watch its screen. Linux only.

The requests are written straight to the socket, because Xlib ends its process when a server goes.
"""

import mmap
import os
import select
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labctl.arrays import Levels
from labctl.errors import InputError
from labctl.system import ask_for_real_time

_TIMEOUT = 20.0
_QUERY_TREE, _GRAB, _UNGRAB, _GET_FOCUS, _QUERY_EXTENSION = 15, 36, 37, 43, 98
# The shell's input closes however this process ends, and the server and its files then go too.
_KEEPER = 'folder=$1; shift; Xvfb "$@" & exec >&-; read _; kill $!; wait; rm -rf "$folder"'


@dataclass(frozen=True)
class Change:
    at: float
    unfinished: bool
    """Whether it is an upper strip of an image that is sent in several."""


class XServer:
    def __init__(self, width: int, height: int) -> None:
        if shutil.which("Xvfb") is None:
            raise InputError("emulated displays need Linux with Xvfb. Install it, or use --dry-run")
        self._size = width, height
        self.changes: list[Change] = []
        with ExitStack() as stack:
            self._start(stack)
            self._connect()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def await_change(self, timeout: float) -> None:
        """Return when the server has something to say. Safe beside another thread's requests."""
        select.select([self._socket], [], [], timeout)

    @contextmanager
    def frozen(self) -> Iterator[Levels]:
        """The screen's green channel, while no client can draw. `changes` is then up to date."""
        self._request(_GRAB)
        try:
            self._request(_GET_FOCUS)
            self._reply()
            yield self._green
        finally:
            self._request(_UNGRAB)

    def top_client(self) -> int | None:
        """The process that owns the top window."""
        self._request(_QUERY_TREE, 0, struct.pack("<I", self._root))
        windows = self._reply()[32:]
        if not windows:
            return None
        query_client_ids, process_id = 4, 2
        spec = struct.pack("<I4sI", 1, windows[-4:], process_id)
        self._request(self._resources, query_client_ids, spec)
        return int.from_bytes(self._reply()[44:48], "little") or None

    def _start(self, stack: ExitStack) -> None:
        # In memory where possible, or every frame would be written out to disk.
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        folder = tempfile.mkdtemp(prefix="labctl-screen-", dir=memory)
        width, height = self._size
        options = f"-displayfd 1 -nolisten tcp -noreset -nocursor -screen 0 {width}x{height}x24"
        keeper = subprocess.Popen(
            ["sh", "-c", _KEEPER, "sh", folder, *options.split(), "-fbdir", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(keeper.communicate, timeout=_TIMEOUT)
        assert keeper.stdout is not None
        ready = select.select([keeper.stdout], [], [], _TIMEOUT)[0]
        number = keeper.stdout.readline().decode().strip() if ready else ""
        if not number.isdigit():
            raise InputError(f"Xvfb did not start. To see why, run: Xvfb {options}")
        self.display = f":{number}"
        with Path(folder, "Xvfb_screen0").open("rb") as file:
            dump = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        header = struct.unpack_from(">25I", dump)
        start, row_bytes = header[0] + 12 * header[19], header[12]
        self._green: Levels = np.ndarray((height, width), np.uint8, dump, start + 1, (row_bytes, 4))
        self._socket = stack.enter_context(socket.socket(socket.AF_UNIX))
        self._socket.settimeout(_TIMEOUT)
        self._socket.connect(f"\0/tmp/.X11-unix/X{number}")
        # It stands for a graphics card, which does not wait for a processor.
        ask_for_real_time(self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED))

    def _connect(self) -> None:
        self._socket.sendall(struct.pack("<cxHHHHxx", b"l", 11, 0, 0, 0))
        accepted, words = struct.unpack("<B5xH", self._receive(8))
        setup = self._receive(4 * words)
        if accepted != 1:
            raise ConnectionError(f"Xvfb refused the connection: {setup!r}")
        own_id, vendor_length, formats = struct.unpack_from("<4xI8xH3xB", setup)
        (self._root,) = struct.unpack_from("<I", setup, 32 + (vendor_length + 3 & ~3) + 8 * formats)
        self._damage_event = -1
        self._resources, _ = self._extension(b"X-Resource")
        damage, self._damage_event = self._extension(b"DAMAGE")
        query_version, create, every_rectangle = 0, 1, 0
        self._request(damage, query_version, struct.pack("<II", 1, 1))
        self._reply()
        self._request(damage, create, struct.pack("<IIB", own_id, self._root, every_rectangle))

    def _extension(self, name: bytes) -> tuple[int, int]:
        self._request(_QUERY_EXTENSION, 0, struct.pack("<Hxx", len(name)) + name)
        present, opcode, first_event = self._reply()[8:11]
        if not present:
            raise InputError(f"this Xvfb lacks the {name.decode()} extension")
        return opcode, first_event

    def _request(self, opcode: int, detail: int = 0, body: bytes = b"") -> None:
        body += bytes(-len(body) % 4)
        self._socket.sendall(struct.pack("<BBH", opcode, detail, 1 + len(body) // 4) + body)

    def _reply(self) -> bytes:
        while (packet := self._receive(32))[0] != 1:
            if packet[0] == 0:
                raise ConnectionError(f"Xvfb refused request {packet[10]} with error {packet[1]}")
            if packet[0] == self._damage_event:
                self._note_change(*struct.unpack_from("<12xI2xhHH", packet))
        return packet + self._receive(4 * int.from_bytes(packet[4:8], "little"))

    def _note_change(self, stamp: int, top: int, width: int, height: int) -> None:
        # The stamp is the monotonic clock in milliseconds, cut to 32 bits.
        age = (time.monotonic() * 1000 - stamp) % 2**32 / 1000
        unfinished = width == self._size[0] and top + height < self._size[1]
        self.changes.append(Change(time.perf_counter() - age, unfinished))

    def _receive(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := self._socket.recv(count - len(data))):
                raise ConnectionError("Xvfb has ended")
            data += more
        return data
