"""One exposure, with its random maps, and the checks that every frame goes through."""

from collections.abc import Callable, Sequence

import numpy as np

from labctl.arrays import Counts
from labctl.bench.rig import Rig
from labctl.clock import sleep_until
from labctl.devices import CameraConfig, Presentations, Roi
from labctl.measure.random_phase import Cycle
from labctl.store.layout import Point


class Shooter:
    """Takes frames with the camera as it is configured."""

    def __init__(self, rig: Rig, cycle: Cycle | None = None) -> None:
        self.rig, self.cycle = rig, cycle
        self._last: Counts | None = None

    def take(self, key: Sequence[int] = (0,), then: Callable[[], None] | None = None) -> Point:
        """`key` seeds the maps. The flags say whether the frame is `stale` or had `few-maps`.

        `then` may change the bench. It is called when the exposure is over and has been verified.
        """
        rig, cycle, maps, flags = self.rig, self.cycle, None, []
        shown: Presentations | None = None

        def finish() -> None:
            nonlocal shown
            shown = rig.slm(cycle.role).stop_cycle() if cycle else None
            rig.verify()
            if then:
                then()

        if cycle:
            slm = rig.slm(cycle.role)
            slm.preload(cycle.maps(rig.alignment, key), cycle.cell)
            sleep_until(rig.clock, slm.start_cycle(cycle.interval) + cycle.lead)
        frame = rig.camera.capture(finish)
        if cycle and shown is not None:
            if cycle.is_short(shown, frame.start, frame.end):
                flags.append("few-maps")
            during = shown.dwell(frame.start, frame.end) > 1e-9
            maps = Presentations(shown.index[during], shown.time[during])
        if self._is_repeat(frame.pixels, frame.full_scale):
            flags.append("stale")
        self._last = frame.pixels
        return Point(frame, flags=tuple(flags), maps=maps)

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
