"""Puts test patterns on phase SLMs, amplitude SLMs and DMDs."""

from collections.abc import Mapping

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import amplitude_levels, phase_levels
from labctl.alignment.panels import blank_levels, plane_positions
from labctl.arrays import Array
from labctl.bench.rig import Rig
from labctl.devices import DMDConfig, Pattern, SLMConfig
from labctl.errors import InputError
from labctl.files.binary import show_shape
from labctl.files.images import read_grey
from labctl.optics.geometry import transform
from labctl.optics.patterns import TestPattern, as_pattern, draw
from labctl.safety.limits import check_irradiance
from labctl.units import show

Panel = SLMConfig | DMDConfig


def show_patterns(rig: Rig, patterns: Mapping[str, TestPattern | str]) -> dict[str, Array]:
    """Show each pattern on its role, wait for it to settle, and return the frames.

    The other SLMs of the light path show their mask or a blank. Other DMDs stay as they are. If
    the beam is open and would pass a limit, nothing is changed.
    """
    frames = pattern_frames(rig.alignment, patterns)
    show_frames(rig, frames)
    return frames


def show_frames(rig: Rig, frames: Mapping[str, Array]) -> None:
    mirrors = dmd_patterns(frames)
    if rig.beam.is_open and rig.beam.setting is not None:
        now = {
            role: rig.dmd(role).showing for role in rig.bench.roles("dmd") if role in rig.devices
        }
        check_irradiance(rig.bench, rig.setup, {**now, **mirrors}, rig.beam.setting.watts)
    rig.display({role: frame for role, frame in frames.items() if role not in mirrors})
    for role, pattern in mirrors.items():
        dmd = rig.dmd(role)
        if dmd.showing is None or not np.array_equal(
            dmd.showing.full(dmd.config.shape), pattern.mirrors
        ):
            with rig.dark():
                dmd.load([pattern])
                dmd.show(0)


def dmd_patterns(frames: Mapping[str, Array]) -> dict[str, Pattern]:
    return {role: Pattern(frame) for role, frame in frames.items() if frame.dtype == np.bool_}


def pattern_frames(
    alignment: Alignment, patterns: Mapping[str, TestPattern | str]
) -> dict[str, Array]:
    """What each panel is sent: grey levels for an SLM, booleans for a DMD. Touches no device."""
    return {
        role: pattern_frame(alignment, role, as_pattern(pattern, role))
        for role, pattern in patterns.items()
    }


def pattern_frame(alignment: Alignment, role: str, pattern: TestPattern) -> Array:
    """A panel that cannot show phase gets the pattern's interference with a plane wave."""
    config = _panel(alignment, role)
    is_dmd = isinstance(config, DMDConfig)
    is_phase = isinstance(config, SLMConfig) and config.mode == "phase"
    if (pattern.kind == "grey" and is_dmd) or (pattern.kind == "all-off" and is_phase):
        raise InputError(
            f"{role!r} is a {'DMD' if is_dmd else 'phase SLM'}: it has no `{pattern.kind}`"
        )
    if pattern.kind == "blank":
        return np.zeros(config.shape, bool) if is_dmd else blank_levels(alignment, role)
    if pattern.kind == "grey":
        return np.full(config.shape, pattern.level, np.uint8)
    if pattern.kind == "image":
        return _image(alignment, role, pattern)
    inside, phase = _drawn(alignment, role, pattern)
    if is_phase:
        if pattern.depth and not pattern.period:
            phase += np.radians(pattern.depth)
        return phase_levels(alignment, role, phase * inside)
    if is_dmd:
        # The small offset keeps mirrors that lie exactly on an edge from going either way.
        return np.asarray(inside & (np.cos(phase + 0.01) > 0))
    return amplitude_levels(alignment, role, inside * (1 + np.cos(phase)) / 2)


def _panel(alignment: Alignment, role: str) -> Panel:
    bench = alignment.bench
    if role in bench.roles("dmd"):
        return bench.device(role, DMDConfig)
    return bench.device(role, SLMConfig)


def _drawn(alignment: Alignment, role: str, pattern: TestPattern) -> tuple[Array, Array]:
    pitch, wavelength = _panel(alignment, role).pitch, alignment.bench.wavelength
    x, y = plane_positions(alignment, role)
    inside, phase = draw(pattern, x, y, wavelength)
    pixels = f"the pixels of {role!r}, which are {show(pitch, 'm')}"
    if (pattern.period or np.inf) < 1.999 * pitch or (pattern.width or np.inf) < 0.999 * pitch:
        raise InputError(f"the {pattern.kind} is too fine for {pixels}")
    if pattern.kind != "all-off" and not inside.any():
        raise InputError(f"the {pattern.kind} covers none of {pixels}. Check its place and size")
    if pattern.focal_length:
        reach = wavelength * abs(pattern.focal_length) / (2 * pitch)
        if max(np.abs(x[inside] - pattern.x).max(), np.abs(y[inside] - pattern.y).max()) > reach:
            raise InputError(
                f"the lens's outer rings are too fine for {pixels}. Lengthen `focal_length`, "
                f"or give a `size` below {show(2 * reach, 'm')}"
            )
    return inside, phase


def _image(alignment: Alignment, role: str, pattern: TestPattern) -> Array:
    """One of the panel's size fills it. A smaller one is centred on the axis, on a blank."""
    assert pattern.file is not None
    image = read_grey(pattern.file)
    frame = pattern_frame(alignment, role, TestPattern(kind="blank"))
    if frame.dtype == np.bool_ and not np.isin(image, (0, 255)).all():
        raise InputError(f"{pattern.file}: an image for the DMD {role!r} must be black and white")
    top = left = 0
    if image.shape != frame.shape or pattern.x or pattern.y:
        centre = transform(alignment.placement(role), pattern.x, pattern.y)[::-1]
        top, left = (int(np.floor(v - n / 2 + 1)) for v, n in zip(centre, image.shape, strict=True))
    window = frame[top : top + image.shape[0], left : left + image.shape[1]]
    if min(top, left) < 0 or window.shape != image.shape:
        raise InputError(
            f"{pattern.file}: {show_shape(image.shape)} pixels do not fit at that place on "
            f"{role!r}, which has {show_shape(frame.shape)}"
        )
    window[:] = image
    return frame
