"""Holds patterns and masks up, with or without light."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from labctl.alignment.alignment import Alignment
from labctl.alignment.panels import mask_levels
from labctl.alignment.showing import dmd_patterns, pattern_frames, show_frames
from labctl.arrays import Array
from labctl.bench.backend import Backend
from labctl.bench.config import MAIN_SETUP
from labctl.bench.light_path import position
from labctl.bench.rig import Rig, claim
from labctl.engine.job import choose_backend, current_alignment
from labctl.engine.operator import operator_for
from labctl.errors import InputError
from labctl.folders import readable_name
from labctl.networks.mask_file import load_masks
from labctl.optics.patterns import TestPattern
from labctl.safety.limits import check_irradiance, check_power
from labctl.tools.pictures import check_new_picture, save_picture

Patterns = Mapping[str, TestPattern | str]
_NAP = 0.1


@dataclass(frozen=True)
class Scene:
    """What the panels are to show and the power on them, checked before any device is touched."""

    backend: Backend
    alignment: Alignment
    frames: dict[str, Array]
    power: float | None
    setup: str

    @contextmanager
    def staged(self) -> Iterator[Rig]:
        """The bench with everything in place, and the beam still blocked."""
        with claim(self.backend, self.alignment, operator_for(self.backend.level)) as rig:
            rig.start()
            rig.arrange(self.setup)
            if self.frames or self.power is not None:
                show_frames(rig, self.frames)
            if self.power is not None:
                rig.beam.set_power(self.power)
            yield rig

    @contextmanager
    def lit(self, rig: Rig) -> Iterator[None]:
        with nullcontext() if self.power is None else rig.light():
            yield


def make_scene(
    backend: Backend, patterns: Patterns, masks: str | Path | None, power: float | None, setup: str
) -> Scene:
    bench, alignment = backend.bench, current_alignment(backend)
    path = bench.path(setup)
    frames: dict[str, Array] = {}
    if masks is not None:
        frames.update(mask_levels(alignment, load_masks(Path(masks))))
    frames.update(pattern_frames(alignment, patterns))
    if power is not None:
        check_power(bench, power)
        for role in bench.roles("dmd"):
            if role not in frames and position(path, role) is not None:
                raise InputError(
                    f"the DMD {role!r} passes no light without a pattern. Give it one, such as "
                    f"{role}=spot, or {role}=blank to keep it dark"
                )
        check_irradiance(bench, setup, dmd_patterns(frames), power)
    return Scene(backend, alignment, frames, power, setup)


def show(
    patterns: Patterns | None = None,
    *,
    masks: str | Path | None = None,
    power: float | None = None,
    seconds: float | None = None,
    until: Callable[[], bool] = bool,
    export: str | Path | None = None,
    setup: str = MAIN_SETUP,
    bench: str | Path | None = None,
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
) -> dict[str, Array]:
    """Hold patterns up for `seconds`, or `until` that returns true, and return their frames.

    The beam stays blocked unless a `power` in watts is given. A pattern takes the place of its
    role's mask. `export` is a folder that gets each frame as ROLE.png.
    """
    if not patterns and masks is None:
        raise InputError("there is nothing to show. Give ROLE=PATTERN, such as fourier=grating")
    backend = choose_backend(bench, dry_run, emulate, flaws)
    scene = make_scene(backend, patterns or {}, masks, power, setup)
    if export is not None:
        _export(scene, Path(export))
    with scene.staged() as rig, scene.lit(rig):
        end = rig.clock.now() + (math.inf if seconds is None else seconds)
        while not until() and (left := end - rig.clock.now()) > 1e-9:
            # Each nap renews the guardian's lease.
            rig.clock.sleep(min(left, _NAP))
            rig.verify()
            if dry_run and seconds is None:
                time.sleep(_NAP)  # The virtual clock did not wait, and the operator is real.
    return scene.frames


def _export(scene: Scene, folder: Path) -> None:
    files = {role: folder / f"{readable_name(role)}.png" for role in scene.frames}
    for file in files.values():
        check_new_picture(file)
    about = {"bench": scene.backend.bench.name, "simulated": scene.backend.level != "real"}
    for role, file in files.items():
        save_picture(file, scene.frames[role], {**about, "role": role})
