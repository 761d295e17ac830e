"""The window of `labctl snap --live`."""

from typing import Any

import numpy as np

from labctl.arrays import Array
from labctl.tools.snapshot import Snapshot

_SIZE = 800, 840
_BAR = 40
_SATURATED, _MARK = (255, 40, 40), (60, 220, 120)


def colours(shot: Snapshot, logarithmic: bool) -> Array:
    """Grey from the background up to full scale, and red where saturated."""
    pixels, top, low = shot.frame.pixels, shot.frame.full_scale, shot.spot.background
    light = np.maximum(np.arange(top + 1) - low, 0)
    light = np.log1p(light / (top / 1000)) if logarithmic else light
    table = np.repeat((255 * light / (light[-1] or 1)).astype(np.uint8)[:, None], 3, axis=1)
    table[-1] = _SATURATED
    return np.asarray(table[pixels])


class Viewer:
    """Raises whatever pyglet does if there is no display, or no OpenGL on it."""

    def __init__(self) -> None:
        import pyglet

        self._pyglet = pyglet
        caption = "labctl snap: L for a log scale, Esc to stop"
        self._window: Any = pyglet.window.Window(*_SIZE, caption, resizable=True, vsync=False)
        self._window.push_handlers(on_key_press=self._on_key)
        self._label = pyglet.text.Label(
            x=8, y=_BAR // 2, anchor_y="center", font_size=11, multiline=True, width=_SIZE[0] - 16
        )
        self._logarithmic = False

    def draw(self, shot: Snapshot) -> bool:
        """Says whether the operator wants more."""
        pyglet, window = self._pyglet, self._window
        window.switch_to()
        window.dispatch_events()
        window.clear()
        rows, columns = shot.frame.pixels.shape
        scale = max(min(window.width / columns, (window.height - _BAR) / rows), 0.01)
        # OpenGL counts rows from the bottom.
        data = colours(shot, self._logarithmic)[::-1].tobytes()
        texture = pyglet.image.ImageData(columns, rows, "RGB", data).get_texture()
        sprite = pyglet.sprite.Sprite(texture, 0, _BAR)
        sprite.scale = scale
        sprite.draw()
        sprite.delete()
        texture.delete()
        if shot.spot.centroid:
            column, row = shot.spot.centroid
            self._mark((column + 0.5) * scale, _BAR + (rows - row - 0.5) * scale)
        self._label.text = shot.describe()
        self._label.draw()
        window.flip()
        return not window.has_exit

    def close(self) -> None:
        self._window.close()

    def _mark(self, x: float, y: float) -> None:
        """A cross with its middle left out, so that it hides none of a small spot."""
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            ends = x + 12 * dx, y + 12 * dy, x + 30 * dx, y + 30 * dy
            line = self._pyglet.shapes.Line(*ends, color=_MARK)
            line.draw()
            line.delete()

    def _on_key(self, symbol: int, _: int) -> None:
        self._logarithmic ^= symbol == self._pyglet.window.key.L
