"""Test patterns for aligning by hand, in physical units and independent of any panel."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from labctl.arrays import Array, Mirrors
from labctl.errors import InputError
from labctl.files.document import Document
from labctl.files.model import FilePath, Model
from labctl.optics.geometry import rotation, transform
from labctl.units import Angle, Length, Offset

Kind = Literal[
    "blank", "all-on", "all-off", "grey", "image",
    "grating", "vortex", "lens",
    "cross", "slit", "double-slit", "spot", "checker",
]  # fmt: skip

_PLACED = {"x": "0 m", "y": "0 m"}
_DRAWN: dict[str, Any] = {**_PLACED, "angle": "0 deg", "period": None}
_SHAPE = {**_DRAWN, "depth": "180 deg", "invert": False}
KEYS: dict[str, dict[str, Any]] = {
    "blank": {},
    "all-on": {},
    "all-off": {},
    "grey": {"level": 128},
    "image": {**_PLACED, "file": None},
    "grating": {**_DRAWN, "period": "160 um", "size": None},
    "vortex": {**_DRAWN, "charge": 1, "size": None},
    "lens": {**_DRAWN, "focal_length": "1 m", "size": None},
    "cross": {**_SHAPE, "width": "200 um", "size": None},
    "slit": {**_SHAPE, "width": "200 um", "size": None},
    "double-slit": {**_SHAPE, "width": "100 um", "separation": "500 um", "size": None},
    "spot": {**_SHAPE, "size": "1 mm"},
    "checker": {**_SHAPE, "width": "500 um", "size": None},
}
"""The keys that each kind takes, with their defaults."""


class TestPattern(Model):
    """A pattern for any panel. It may be written as one text: `grating,period=80um,angle=30deg`."""

    __test__ = False  # Despite its name, pytest has nothing to collect here.

    kind: Kind
    """What to show. `blank` is a plain mirror on an SLM, and all mirrors off on a DMD."""
    x: Offset = 0.0
    """The pattern's centre, from the optical axis."""
    y: Offset = 0.0
    """The pattern's centre, from the optical axis."""
    angle: Angle = 0.0
    """Turns the pattern from x towards y. At zero, slits and grating lines run along y."""
    period: Length | None = None
    """Of a blazed grating. Other kinds are filled with it, which makes a vortex a fork."""
    size: Length | None = None
    """The diameter of a spot, or of the circle that holds another kind. By default the panel."""
    width: Length | None = None
    """Of a slit, of the arms of a cross, or of a checker's squares."""
    separation: Length | None = None
    """Between the centres of two slits."""
    charge: Annotated[int, Field(ge=-100, le=100)] | None = None
    """Turns of phase around a vortex."""
    focal_length: Offset | None = None
    """Of a lens. Negative diverges."""
    depth: Angle | None = None
    """On a phase SLM, the phase inside a shape that has no `period`."""
    invert: bool | None = None
    """Swaps the inside and the outside of a shape."""
    level: Annotated[int, Field(ge=0, le=255)] | None = None
    """The grey level, which is sent as it is."""
    file: FilePath | None = None
    """An 8-bit grey image, which is sent as it is, pixel for pixel."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, value: Any) -> Any:
        value = _from_text(value) if isinstance(value, str) else value
        if not isinstance(value, dict):
            return value
        given = {key: item for key, item in value.items() if item is not None}
        return {**KEYS.get(str(value.get("kind")), {}), **given}

    @model_validator(mode="after")
    def _check(self) -> "TestPattern":
        keys = KEYS[self.kind]
        for name, field in type(self).model_fields.items():
            if name not in (*keys, "kind") and getattr(self, name) != field.default:
                takes = ", ".join(keys) or "no keys"
                raise ValueError(f"`{self.kind}` has no `{name}`. It takes {takes}")
        if self.kind == "image" and self.file is None:
            raise ValueError("`image` needs a `file`")
        if self.focal_length == 0:
            raise ValueError("a focal length cannot be zero")
        if self.separation and self.width and self.separation <= self.width:
            raise ValueError("the slits overlap. Make `separation` larger than `width`")
        return self


def _from_text(text: str) -> dict[str, str]:
    kind, *settings = (part.strip() for part in text.split(","))
    values = {"kind": kind}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals and value) or key in values:
            raise ValueError(f"{setting!r}: after the kind, write each KEY=VALUE once")
        values[key] = value
    return values


def parse_patterns(texts: Iterable[str]) -> dict[str, TestPattern]:
    """Patterns by role, from texts such as `fourier=grating,period=80um`."""
    patterns: dict[str, TestPattern] = {}
    for text in texts:
        role, equals, pattern = (part.strip() for part in text.partition("="))
        if not (role and equals and pattern) or "," in role:
            raise InputError(f"{text}: write ROLE=PATTERN, such as fourier=grating,period=80um")
        if role in patterns:
            raise InputError(f"{text}: {role!r} has a pattern already")
        patterns[role] = as_pattern(pattern, text)
    return patterns


def as_pattern(value: object, name: str = "the pattern") -> TestPattern:
    """From a text, or keys and values. What is wrong is an `InputError` that starts with `name`."""
    return Document(name, Path.cwd()).validate(TestPattern, value)


def draw(pattern: TestPattern, x: Array, y: Array, wavelength: float) -> tuple[Mirrors, Array]:
    """At these positions in metres: what is inside the pattern, and its unwrapped phase."""
    turn = rotation(-pattern.angle).astype(x.dtype)
    u, v = transform(turn, x - pattern.x, y - pattern.y)
    phase = np.zeros_like(u)
    if pattern.period:
        phase += 2 * np.pi / pattern.period * u
    if pattern.charge:
        phase += pattern.charge * np.arctan2(v, u)
    if pattern.focal_length:
        phase -= np.pi / (wavelength * pattern.focal_length) * (u * u + v * v)
    inside = _shape(pattern, u, v)
    if pattern.size:
        inside &= u * u + v * v < (pattern.size / 2) ** 2
    return ~inside if pattern.invert else inside, phase


def _shape(pattern: TestPattern, u: Array, v: Array) -> Mirrors:
    width = pattern.width or 0.0
    match pattern.kind:
        case "slit" | "double-slit":
            inside = np.abs(np.abs(u) - (pattern.separation or 0.0) / 2) < width / 2
        case "cross":
            inside = np.minimum(np.abs(u), np.abs(v)) < width / 2
        case "checker":
            inside = (np.floor(u / width) + np.floor(v / width)) % 2 == 0
        case _:
            inside = np.full(u.shape, pattern.kind != "all-off")
    return np.asarray(inside)
