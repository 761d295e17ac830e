"""One exposure, with its random maps, and the checks that every frame goes through."""

from collections.abc import Sequence

import numpy as np

from labctl.arrays import Counts, Levels
from labctl.bench.rig import Rig
from labctl.clock import sleep_until
from labctl.devices import CameraConfig, Presentations, Roi
from labctl.devices.camera import Work
from labctl.measure.random_phase import LEEWAY, Cycle
from labctl.store.layout import Point

Key = Sequence[int]


class Shooter:
    """Takes frames with the camera as it is configured."""

    def __init__(self, rig: Rig, cycle: Cycle | None = None) -> None:
        self.rig, self.cycle = rig, cycle
        self._last: Counts | None = None
        self._ahead: tuple[Key, float] | None = None
        """The key of a cycle that was started early, and when its exposure is due."""

    def take(
        self,
        key: Key = (0,),
        then: Work | None = None,
        next_key: Key | None = None,
        during: Work | None = None,
    ) -> Point:
        """`key` seeds the maps. The flags say whether the frame is `stale` or had `few-maps`.

        `during` may read a device in the exposure.
        `then` may change the bench. It is called when the exposure is over and has been verified.
        The maps of `next_key` start as this exposure ends, and settle during all that follows.
        """
        rig, cycle, maps, flags = self.rig, self.cycle, None, []
        shown: Presentations | None = None

        coming: Levels | None = None

        def prepare() -> None:
            nonlocal coming
            if cycle and next_key is not None:
                coming = cycle.maps(rig.alignment, next_key)
            if during:
                during()

        def finish() -> None:
            nonlocal shown
            if cycle:
                shown = rig.slm(cycle.role).stop_cycle()
                if next_key is not None and coming is not None:
                    self._ahead = next_key, self._start(cycle, coming)
            rig.verify()
            if then:
                then()

        if cycle:
            sleep_until(rig.clock, self._due(cycle, key))
        frame = rig.camera.capture(finish, prepare)
        if cycle and shown is not None:
            if cycle.is_short(shown, frame.start, frame.end):
                flags.append("few-maps")
            exposed = shown.dwell(frame.start, frame.end) > 1e-9
            maps = Presentations(shown.index[exposed], shown.time[exposed])
        if self._is_repeat(frame.pixels, frame.full_scale):
            flags.append("stale")
        self._last = frame.pixels
        return Point(frame, flags=tuple(flags), maps=maps)

    def _start(self, cycle: Cycle, maps: Levels) -> float:
        slm = self.rig.slm(cycle.role)
        slm.preload(maps, cycle.cell)
        return slm.start_cycle(cycle.interval) + cycle.lead

    def _due(self, cycle: Cycle, key: Key) -> float:
        """When the exposure can begin. A cycle that has been running for too long starts afresh."""
        ahead, self._ahead, clock = self._ahead, None, self.rig.clock
        # A dry run's frame must not depend on what came before it, or a resumed run would differ.
        leeway = 1e-9 if clock.repeatable else LEEWAY
        cycling = self.rig.slm(cycle.role).showing is None
        if ahead and cycling and ahead[0] == key and clock.now() <= ahead[1] + leeway:
            return ahead[1]
        return self._start(cycle, cycle.maps(self.rig.alignment, key))

    def _is_repeat(self, pixels: Counts, full_scale: int) -> bool:
        """Noise never repeats, unless it is clipped away at either end of the range."""
        last = self._last
        if last is None or not (
            np.array_equal(last[0], pixels[0]) and np.array_equal(last, pixels)
        ):
            return False
        live = pixels[(pixels > 0) & (pixels < full_scale)]
        return bool(live.size >= 64 and np.ptp(live) > 1)


def shot_seconds(camera: CameraConfig, roi: Roi, exposure: float, cycle: Cycle | None) -> float:
    return exposure + roi.height * camera.row_time + (cycle.seconds() if cycle else 0.0)


def frame_bytes(roi: Roi, binning: int) -> int:
    """The disk space of one point, its row included."""
    return 2 * roi.width * roi.height // binning**2 + 1024
