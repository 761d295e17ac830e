"""The window that covers a panel. Imported only in the display process, on its main thread."""

import time
from typing import Any

import numpy as np
import pyglet

from labctl.arrays import Levels
from labctl.devices.slm import cell_grid, expand_cells

from . import system
from .config import DisplayConfig
from .screens import Screen, ScreenError, choose, read_edid

_PLACEMENT_TIMEOUT = 2.0


class PanelWindow:
    def __init__(self, config: DisplayConfig) -> None:
        pyglet.options.shadow_window = False
        pyglet.options.debug_gl = False
        pyglet.options.dpi_scaling = "real"
        pyglet.options.vsync = config.vsync
        self._config = config
        self.exposed = False
        """Whether the system has asked for the frame to be drawn again."""
        screens = {_describe(s): s for s in pyglet.display.get_display().get_screens() if s.width}
        self.screen = choose(list(screens), config.screen, config.signal_size, config.allow_primary)
        self._window = self._create(screens[self.screen])
        self._await_placement()
        self._desktop = system.Desktop(self._window, own_session=config.x_display is None)

        from .painter import Painter

        self._painter = Painter(config.signal_size, config.pixels)
        self.renderer = str(pyglet.gl.gl_info.get_renderer())
        self._require_exact_pixels()

    def draw(self, cells: Levels, cell: int) -> None:
        self._painter.draw(cells, cell)

    def swap(self) -> float:
        """Present what was drawn, and return when that completed."""
        self._window.flip()
        self._painter.await_swap(self._config.vsync)
        if self._config.vsync:
            self._desktop.await_compositor()
        return time.perf_counter()

    def pump(self) -> None:
        self._desktop.keep_awake()
        self._window.dispatch_events()

    def check(self) -> None:
        """Raise if the panel has been taken away at any time since opening."""
        # Asking where the window is also fetches every event sent before the answer.
        misplaced = self._misplaced()
        self.pump()
        if trouble := self._desktop.trouble() or misplaced:
            raise ScreenError(f"{trouble}. The panel may not have shown its pattern")

    def _create(self, screen: Any) -> Any:
        settings = pyglet.gl.Config(double_buffer=True, red_size=8, green_size=8, blue_size=8)
        common = {"caption": "labctl SLM", "screen": screen, "config": settings, "visible": False}
        if self._config.window == "fullscreen":
            window = pyglet.window.Window(fullscreen=True, **common)
        else:
            window = pyglet.window.Window(*self.screen.size, style="borderless", **common)
            window.set_location(*self.screen.origin)
        window.push_handlers(
            on_close=_swallow, on_key_press=_swallow, on_resize=_swallow, on_expose=self._on_expose
        )
        window.set_mouse_visible(False)
        window.set_visible(True)
        if not window.fullscreen:
            window.set_location(*self.screen.origin)
        window.switch_to()
        return window

    def _on_expose(self) -> None:
        self.exposed = True

    def _misplaced(self) -> str | None:
        place = tuple(self._window.get_location()), tuple(self._window.get_framebuffer_size())
        if place == (self.screen.origin, self.screen.size):
            return None
        return f"the desktop put the window at {place[0]} with size {place[1]}, off {self.screen}"

    def _await_placement(self) -> None:
        deadline = time.perf_counter() + _PLACEMENT_TIMEOUT
        while misplaced := self._misplaced():
            if time.perf_counter() > deadline:
                other = "borderless" if self._window.fullscreen else "fullscreen"
                raise ScreenError(f"{misplaced}. Set its scale to 100 %, or try `window: {other}`")
            time.sleep(0.02)
            self._window.dispatch_events()

    def _require_exact_pixels(self) -> None:
        """Draw every level, unseen, and read it back."""
        cell = 3
        cells = np.resize(np.arange(257).astype(np.uint8), cell_grid(self._config, cell))
        self.draw(cells, cell)
        drawn, wanted = self._painter.read(), expand_cells(cells, cell, self._config.shape)
        if not all(np.array_equal(drawn[..., channel], wanted) for channel in range(3)):
            raise ScreenError(
                f"{self.renderer} does not draw grey levels exactly. Turn off forced antialiasing, "
                "texture filtering and colour depths other than 8 bits in the graphics driver"
            )


def _swallow(*_: object) -> bool:
    return True


def _describe(screen: Any) -> Screen:
    connector, edid = system.identify(screen)
    place = (screen.x, screen.y), (screen.width, screen.height)
    return Screen(connector, *read_edid(edid), *place, bool(screen.is_primary))
