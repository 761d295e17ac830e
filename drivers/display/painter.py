"""Draws a map of cells as exact grey pixels. Imported only in the display process."""

import ctypes

import numpy as np
from pyglet import gl
from pyglet.graphics.shader import Shader, ShaderProgram

from labctl.arrays import Levels
from labctl.devices.slm import expand_cells

# Texture units work to 1/256 of a texel, which misplaces the edges of very large cells.
_LARGEST_CELL = 32
# The texture's first row is the panel's top one. `reach` is its size over the window's.
_VERTEX = """#version 330 core
uniform vec2 reach;
out vec2 at;
void main() {
    vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    at = corner / reach;
    gl_Position = vec4(2.0 * corner.x - 1.0, 1.0 - 2.0 * corner.y, 0.0, 1.0);
}"""
_FRAGMENT = """#version 330 core
uniform sampler2D cells;
in vec2 at;
out vec4 colour;
void main() { colour = texture(cells, at); }"""


class Painter:
    def __init__(self, signal: tuple[int, int], panel: tuple[int, int]) -> None:
        self._signal, self._panel = signal, panel
        self._shape = (0, 0)
        self._program = ShaderProgram(Shader(_VERTEX, "vertex"), Shader(_FRAGMENT, "fragment"))
        self._program.use()
        name = gl.GLuint()
        gl.glGenVertexArrays(1, name)
        gl.glBindVertexArray(name)
        gl.glGenTextures(1, name)
        gl.glBindTexture(gl.GL_TEXTURE_2D, name)
        for setting, value in (
            (gl.GL_TEXTURE_MIN_FILTER, gl.GL_NEAREST),
            (gl.GL_TEXTURE_MAG_FILTER, gl.GL_NEAREST),
            (gl.GL_TEXTURE_WRAP_S, gl.GL_CLAMP_TO_EDGE),
            (gl.GL_TEXTURE_WRAP_T, gl.GL_CLAMP_TO_EDGE),
        ):
            gl.glTexParameteri(gl.GL_TEXTURE_2D, setting, value)
        gl.glDisable(gl.GL_DITHER)
        gl.glClearColor(0, 0, 0, 1)

    def draw(self, cells: Levels, cell: int) -> None:
        """Fill the back buffer, and return when that is done."""
        if cell > _LARGEST_CELL:
            cells, cell = expand_cells(cells, cell, self._panel[::-1]), 1
        # Grey in all three channels suits whichever one the panel reads.
        colours = np.multiply(cells, 0x01010101, dtype=np.uint32)
        rows, columns = cells.shape
        pixels = (gl.GL_BGRA, gl.GL_UNSIGNED_BYTE, ctypes.c_void_p(colours.ctypes.data))
        if cells.shape == self._shape:
            gl.glTexSubImage2D(gl.GL_TEXTURE_2D, 0, 0, 0, columns, rows, *pixels)
        else:
            # Left to choose the layout, Mesa's software renderer takes its fastest path.
            gl.glTexImage2D(gl.GL_TEXTURE_2D, 0, gl.GL_RGBA, columns, rows, 0, *pixels)
            self._shape = (rows, columns)
        width, height = self._panel
        if self._signal != self._panel:
            gl.glClear(gl.GL_COLOR_BUFFER_BIT)
        gl.glViewport(0, self._signal[1] - height, width, height)
        self._program["reach"] = (columns * cell / width, rows * cell / height)
        gl.glDrawArrays(gl.GL_TRIANGLE_STRIP, 0, 4)
        gl.glFinish()

    def read(self) -> Levels:
        """The panel's part of the back buffer, as rows from the top of red, green and blue."""
        width, height = self._panel
        pixels = np.empty((height, width, 4), np.uint8)
        target = ctypes.c_void_p(pixels.ctypes.data)
        bottom = self._signal[1] - height
        gl.glReadPixels(0, bottom, width, height, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, target)
        return pixels[::-1, :, :3]

    def await_swap(self, vsync: bool) -> None:
        """A swap may only be queued. Drawing on the new back buffer has to wait for it."""
        if vsync:
            gl.glEnable(gl.GL_SCISSOR_TEST)
            gl.glScissor(0, 0, 1, 1)
            gl.glClear(gl.GL_COLOR_BUFFER_BIT)
            gl.glDisable(gl.GL_SCISSOR_TEST)
        gl.glFinish()
