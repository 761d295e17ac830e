"""What the operator can do to an open bench while aligning. Only its one thread calls these."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from labctl.alignment.regions import Patch, outlines, patches, region_powers
from labctl.alignment.showing import show_patterns
from labctl.bench.rig import Rig
from labctl.console.pages import Page
from labctl.console.pictures import pack_frame, thumbnail
from labctl.devices import Roi
from labctl.devices.slm import PanelConfig
from labctl.errors import InputError
from labctl.measure.spot import histogram, measure_spot
from labctl.networks.masks import Masks
from labctl.optics.geometry import transform
from labctl.optics.patterns import KEYS, Kind, TestPattern, as_pattern
from labctl.routines.api import save_centre
from labctl.units import show

LONGEST_EXPOSURE = 2.0
"""The beam of a page that has gone is blocked between two frames, so frames must be short."""


@dataclass
class Choices:
    """Kept when the bench is given up, so that aligning goes on where it stopped."""

    exposure: float | None = None
    roi: Roi | None = None
    masks: tuple[str, Masks] | None = None
    patterns: dict[str, TestPattern] = field(default_factory=dict)


class Hands:
    def __init__(self, rig: Rig, choices: Choices) -> None:
        self.rig, self.choices = rig, choices
        self.opener: Page | None = None
        """The page that opened the beam."""
        self.thumbnails: dict[str, bytes] = {}
        self._panels = [str(element.device) for element in rig.bench.path()[:-1] if element.device]
        self._patches: list[Patch] | None = None
        config = rig.camera.config
        usual = min(max(0.01, config.min_exposure), config.max_exposure)
        self._configure(choices.exposure or usual, choices.roi)
        self.use_masks(choices.masks)
        self._dark = float(np.median(rig.camera.capture().pixels))

    def set_exposure(self, exposure: float) -> None:
        if exposure > LONGEST_EXPOSURE:
            raise InputError(
                f"the live view exposes for {show(LONGEST_EXPOSURE, 's')} at most. "
                "Use `labctl snap` for more"
            )
        self._configure(exposure, self.choices.roi)

    def set_roi(self, roi: Roi | None) -> None:
        self._configure(self.choices.exposure or 0.0, roi)

    def _configure(self, exposure: float, roi: Roi | None) -> None:
        self.rig.camera.configure(exposure, roi)
        self.choices.exposure, self.choices.roi = exposure, roi
        self._patches = None

    def open_beam(self, page: Page) -> None:
        if self.rig.beam.setting is None:
            raise InputError("set the power before opening the beam")
        self.opener = page
        self.rig.beam.open()

    def use_masks(self, named: tuple[str, Masks] | None) -> None:
        """Panels without a test pattern show these masks, and their regions are drawn."""
        rig, masks = self.rig, named[1] if named else None
        corners, labels = np.empty((0, 4, 2)), []
        if masks and (regions := masks.info.regions):
            corners = outlines(rig.alignment, rig.setup, regions, masks.info.carrier)
            labels = [region.label for region in regions]
        rig.use_masks(masks)
        self._outlines, self._labels, self._patches = corners, labels, None
        self.choices.masks = named
        self._show(self.choices.patterns, self._panels)

    def show(self, role: str, pattern: TestPattern | None) -> None:
        """None takes the test pattern down."""
        if role not in self._panels:
            raise InputError(f"{role!r} is not a panel in the light path")
        patterns = {r: p for r, p in (self.choices.patterns | {role: pattern}).items() if p}
        self._show(patterns, [role])

    def change_kind(self, role: str, kind: Kind | None) -> None:
        """The new pattern stands where the last one was nudged to."""
        last = self.choices.patterns.get(role)
        place = {"x", "y"} & set(KEYS[kind]) if kind else set()
        kept = last.model_dump(mode="json", include=place) if last else {}
        self.show(role, as_pattern({"kind": kind, **kept}, role) if kind else None)

    def nudge(self, role: str, x: int, y: int, angle: int) -> None:
        """By whole pixels of the panel, and tenths of a degree."""
        pattern, pitch = self._placed(role), self.rig.bench.device(role, PanelConfig).pitch
        moved = {
            "x": round(pattern.x + x * pitch, 12),
            "y": round(pattern.y + y * pitch, 12),
            "angle": round(pattern.angle + angle / 10, 9),
        }
        self.show(role, pattern.model_copy(update=moved))

    def save_centre(self, role: str) -> str:
        """The pattern stays where it is on the panel, which is from now on the optical axis."""
        rig, pattern = self.rig, self._placed(role)
        column, row = map(float, transform(rig.alignment.placement(role), pattern.x, pattern.y))
        saved = save_centre(rig, role, column, row)
        self.choices.patterns[role] = pattern.model_copy(update={"x": 0.0, "y": 0.0})
        self.use_masks(self.choices.masks)
        return f"Saved {saved.name}, version {saved.version}: column {column:.1f}, row {row:.1f}"

    def look(self) -> bytes:
        """Take a frame, and pack it with its figures."""
        frame = self.rig.camera.capture()
        self.rig.verify()
        spot = measure_spot(frame.pixels, frame.full_scale)
        if not self.rig.beam.is_open:
            self._dark = spot.background
        # Where light fills the frame, its median is not the dark level.
        dark = min(spot.background, self._dark)
        if self._patches is None:
            self._patches = patches(self._outlines, frame.roi, frame.binning)
        areas = np.array([patch.weights.sum() for patch in self._patches])
        powers = region_powers(frame.pixels, self._patches) - dark * areas
        return pack_frame(
            frame,
            spot,
            self._outlines,
            self._labels,
            dark=dark,
            powers=powers.tolist(),
            histogram=histogram(frame.pixels, frame.full_scale).tolist(),
        )

    def describe(self) -> dict[str, Any]:
        rig, choices, setting = self.rig, self.choices, self.rig.beam.setting
        return {
            "open": rig.beam.is_open,
            "exposure": show(rig.camera.exposure or 0.0, "s"),
            "roi": choices.roi and asdict(choices.roi),
            "power": setting and show(setting.watts, "W"),
            "masks": choices.masks and choices.masks[0],
            "panels": [self._describe_panel(role) for role in self._panels],
        }

    def _placed(self, role: str) -> TestPattern:
        pattern = self.choices.patterns.get(role)
        if pattern is None or "x" not in KEYS[pattern.kind]:
            raise InputError(f"{role!r} shows no test pattern that can be moved")
        return pattern

    def _describe_panel(self, role: str) -> dict[str, Any]:
        bench, masks, pattern = self.rig.bench, self.rig.masks, self.choices.patterns.get(role)
        masked = masks is not None and role in masks.phases | masks.amplitudes
        keys = {"kind", *KEYS[pattern.kind]} if pattern else set()
        return {
            "role": role,
            "kind": bench.driver(role).kind,
            "shows": pattern.kind if pattern else "mask" if masked else "blank",
            "pattern": pattern and pattern.model_dump(mode="json", include=keys),
            "picture": hash(self.thumbnails[role]) % 2**32,
        }

    def _show(self, patterns: dict[str, TestPattern], changed: list[str]) -> None:
        rig = self.rig
        # A DMD would keep its last pattern, so it is blanked by name.
        blanks = {role: "blank" for role in rig.bench.roles("dmd") if role in self._panels}
        frames = show_patterns(rig, {**blanks, **patterns})
        self.choices.patterns = patterns
        for role in changed:
            shown = frames[role] if role in frames else rig.resting_levels(role)
            self.thumbnails[role] = thumbnail(shown)
