"""Exposures through the plates of an OAM decoder."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.grey import phase_levels
from labctl.alignment.panels import place
from labctl.arrays import Array, Levels
from labctl.bench.rig import Rig
from labctl.devices import Roi, SLMConfig
from labctl.devices.camera import Work
from labctl.measure.shots import Key, Shooter
from labctl.networks.masks import Decoder
from labctl.networks.oam_decoders import Design, plates
from labctl.networks.oam_geometry import read_receiver
from labctl.store.layout import Point

Plates = Sequence[dict[str, Levels]]
"""For each exposure, the frames of the decoder's panels."""


def plate_levels(
    alignment: Alignment, design: Design, offset: tuple[float, float] = (0.0, 0.0)
) -> Plates:
    receiver = read_receiver(alignment.bench, design[0].role)
    pitches = {panel.role: panel.plate_pitch for panel in receiver.panels}
    return [
        {
            role: phase_levels(
                alignment, role, place(alignment, role, phase, pitches[role], is_phase=True)
            )
            for role, phase in plate.items()
        }
        for plate in plates(receiver, design, offset)
    ]


def changing_seconds(alignment: Alignment, decoder: Decoder) -> float:
    """The time for each image that goes into changing plates."""
    refresh = alignment.bench.device(decoder.role, SLMConfig).refresh
    return decoder.plates * (alignment.settle(decoder.role) + 0.5 / refresh) * (decoder.plates > 1)


def stacked_roi(roi: Roi, exposures: int) -> Roi:
    return replace(roi, height=roi.height * exposures)


def stacked_outlines(outlines: Array, decoder: Decoder, roi: Roi) -> Array:
    """Each region moved down to the exposure in which it is read."""
    moves = [[(0, channel.plate * roi.height)] for channel in decoder.channels]
    return np.asarray(outlines + moves)


class PlateShooter(Shooter):
    """Takes one exposure with each plate. They make one frame, one below the other."""

    def __init__(self, rig: Rig, shown: Plates) -> None:
        super().__init__(rig)
        self._plates = shown

    def take(
        self,
        key: Key = (0,),
        then: Work | None = None,
        next_key: Key | None = None,
        during: Work | None = None,
    ) -> Point:
        points = []
        for plate in self._plates:
            self.rig.display(plate, skip=self.rig.bench.devices)
            is_last = plate is self._plates[-1]
            points.append(super().take(key, then, None, during) if is_last else super().take(key))
        first, last = points[0].frame, points[-1].frame
        pixels = np.concatenate([point.frame.pixels for point in points])
        frame = replace(first, pixels=pixels, end=last.end, roi=stacked_roi(first.roi, len(points)))
        flags = dict.fromkeys(flag for point in points for flag in point.flags)
        return Point(frame, flags=tuple(flags))
