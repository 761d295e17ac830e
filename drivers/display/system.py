"""All that differs between Windows and Linux: processes, shared memory, EDID, sleep and locks.

pyglet has no public way to reach native handles and events, so this module uses its private ones.
"""

import ctypes
import mmap
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

SUPPORTED = sys.platform in ("win32", "linux")
_LOCKED = "the screen was locked. Turn off the automatic lock, and do not lock it during a run"
_REARRANGED = "a screen was plugged in, unplugged or rearranged"

if sys.platform == "win32":
    import winreg

    # With no console, the process gets neither Ctrl-C nor the closing of the terminal.
    DETACHED: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NO_WINDOW | subprocess.HIGH_PRIORITY_CLASS
    }

    def create_memory(size: int) -> tuple[str, mmap.mmap, Callable[[], None]]:
        name = f"labctl-{uuid.uuid4().hex}"
        return name, attach_memory(name, size), lambda: None

    def attach_memory(name: str, size: int) -> mmap.mmap:
        return mmap.mmap(-1, size, tagname=name)

    def identify(screen: Any) -> tuple[str, bytes]:
        """The connector of a pyglet screen, and its EDID if that can be read."""
        from pyglet.libs.win32 import _user32, types

        adapter, edid = screen.get_device_name(), b""
        monitor = types.DISPLAY_DEVICEW()
        monitor.cb = ctypes.sizeof(monitor)
        get_interface_name = 1
        if _user32.EnumDisplayDevicesW(adapter, 0, ctypes.byref(monitor), get_interface_name):
            instance = "\\".join(monitor.DeviceID.split("#")[1:3])
            path = rf"SYSTEM\CurrentControlSet\Enum\DISPLAY\{instance}\Device Parameters"
            with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                edid = winreg.QueryValueEx(key, "EDID")[0]
        return adapter.rpartition("\\")[2], edid

    class Desktop:
        """Keeps a window on top and its screen awake, and notices what takes it away."""

        def __init__(self, window: Any, own_session: bool) -> None:
            self._window = window
            self._trouble: str | None = None
            self._user32 = ctypes.WinDLL("user32")
            self._user32.OpenInputDesktop.restype = ctypes.c_void_p
            handle, topmost, in_place_and_inactive = window._hwnd, ctypes.c_void_p(-1), 0x13
            self._user32.SetWindowPos(
                ctypes.c_void_p(handle), topmost, 0, 0, 0, 0, in_place_and_inactive
            )
            continuous_with_system_and_display = ctypes.c_uint(0x80000003)
            ctypes.WinDLL("kernel32").SetThreadExecutionState(continuous_with_system_and_display)
            ctypes.WinDLL("wtsapi32").WTSRegisterSessionNotification(ctypes.c_void_p(handle), 0)
            display_change, session_change = 0x007E, 0x02B1
            for message, trouble in ((display_change, _REARRANGED), (session_change, _LOCKED)):
                window._event_handlers[message] = lambda *_, why=trouble: self._note(why)

        def _note(self, trouble: str) -> None:
            self._trouble = self._trouble or trouble

        def trouble(self) -> str | None:
            # The sign-in and elevation screens are desktops that a program may not open.
            read_objects = 1
            if desktop := self._user32.OpenInputDesktop(0, False, read_objects):
                self._user32.CloseDesktop(ctypes.c_void_p(desktop))
            else:
                self._note(_LOCKED)
            return self._trouble

        def keep_awake(self) -> None:
            """The execution state lasts as long as the thread that set it."""

        def await_compositor(self) -> None:
            # pyglet turns vsync off for a window that is not fullscreen, and still reports it on.
            if not self._window.fullscreen:
                ctypes.windll.dwmapi.DwmFlush()

else:
    DETACHED: dict[str, Any] = {"start_new_session": True}

    def create_memory(size: int) -> tuple[str, mmap.mmap, Callable[[], None]]:
        """A block's name, the block, and what frees the name. Nothing is left after a kill."""
        descriptor = os.memfd_create(f"labctl-{uuid.uuid4().hex}")
        os.ftruncate(descriptor, size)
        name = f"/proc/{os.getpid()}/fd/{descriptor}"
        return name, mmap.mmap(descriptor, size), lambda: os.close(descriptor)

    def attach_memory(name: str, size: int) -> mmap.mmap:
        with open(name, "rb") as file:  # noqa: PTH123
            return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)

    def identify(screen: Any) -> tuple[str, bytes]:
        """The connector of a pyglet screen, and its EDID if that can be read."""
        from pyglet.libs.x11 import xlib

        if not hasattr(screen, "output_id"):
            raise OSError("the X server or libXrandr does not name its screens")
        display, word = screen.display._display, ctypes.c_ulong
        kind, bits, count, rest = word(), ctypes.c_int(), word(), word()
        data = ctypes.c_void_p()
        ctypes.CDLL("libXrandr.so.2").XRRGetOutputProperty(
            display,
            word(screen.output_id),
            word(xlib.XInternAtom(display, b"EDID", False)),
            *(word(0), word(32), False, False, word(0)),
            *map(ctypes.byref, (kind, bits, count, rest, data)),
        )
        edid = ctypes.string_at(data, count.value) if data else b""
        xlib.XFree(data)
        return screen.name, edid

    class Desktop:
        """Keeps a window on top and its screen awake, and notices what takes it away."""

        def __init__(self, window: Any, own_session: bool) -> None:
            from pyglet.libs.x11 import xlib, xrandr

            self._xlib, self._xrandr, self._display = xlib, xrandr, window._x_display
            self._trouble: str | None = None
            self._arrangement = self._last_rearranged()
            window._set_wm_state("_NET_WM_STATE_ABOVE")
            xlib.XSync(self._display, False)
            window.dispatch_events()
            window._view_event_handlers[xlib.VisibilityNotify] = self._on_visibility
            if own_session and "XDG_SESSION_ID" in os.environ:
                threading.Thread(target=self._watch_session, daemon=True).start()

        def _on_visibility(self, event: Any) -> None:
            if event.xvisibility.state != self._xlib.VisibilityUnobscured:
                self._trouble = "a screen lock, screen saver or other window covered the panel"

        def _watch_session(self) -> None:
            # A compositor draws its lock screen without covering any window, but tells logind.
            ask = ["loginctl", "show-session", os.environ["XDG_SESSION_ID"], "-p", "LockedHint"]
            with suppress(OSError, subprocess.SubprocessError):
                while b"=yes" not in subprocess.check_output(ask, timeout=10):
                    time.sleep(0.5)
                self._trouble = _LOCKED

        def _last_rearranged(self) -> tuple[int, int]:
            # Unlike listing the screens, this does not make the server probe its outputs.
            root = self._xlib.XDefaultRootWindow(self._display)
            resources = self._xrandr.XRRGetScreenResourcesCurrent(self._display, root)
            stamps = resources.contents.timestamp, resources.contents.configTimestamp
            self._xrandr.XRRFreeScreenResources(resources)
            return stamps

        def trouble(self) -> str | None:
            return _REARRANGED if self._last_rearranged() != self._arrangement else self._trouble

        def keep_awake(self) -> None:
            self._xlib.XResetScreenSaver(self._display)

        def await_compositor(self) -> None:
            """On X11 the swap interval holds for every kind of window."""
