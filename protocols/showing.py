"""The loop of all steps that show images and read regions."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from labctl.alignment.regions import patches
from labctl.alignment.sensor import known_sensor
from labctl.devices import Frame
from labctl.engine.session import Session
from labctl.errors import MeasurementError
from labctl.measure.brightness import TARGET, Brightness, find_setting, usable_powers
from labctl.measure.feeder import Feeder
from labctl.measure.plates import (
    Plates,
    PlateShooter,
    plate_levels,
    stacked_outlines,
)
from labctl.measure.reading import Reader
from labctl.measure.shots import Shooter
from labctl.networks.masks import Decoder
from labctl.reports.pictures import PICTURE, picture_text
from labctl.store.layout import Point
from labctl.store.points import Points

from .drift import Watch
from .layout import Layout

_METER_EVERY = 20.0


class Showing:
    """Gets the bench ready for a layout, and takes a point for each image."""

    _reader: Reader

    def __init__(self, layout: Layout, session: Session) -> None:
        self.layout, self.session, self.rig = layout, session, session.rig
        self._shooter = Shooter(self.rig, layout.cycle)
        self._probes = Feeder(self.rig, layout.encoding, layout.probes)
        self._metered = -np.inf
        self._watch = Watch(layout.watched, session)

    def collect(
        self, judge: Callable[[Point], Point] = lambda point: point, *, keep_images: bool = False
    ) -> Points:
        """`judge` completes each point, say with a prediction. Misread ones keep their image."""
        layout, session, data = self.layout, self.session, self.layout.data
        if session.stored == len(data):
            return session.points
        self._prepare()
        feeder = Feeder(self.rig, layout.encoding, data.images)

        def take(n: int) -> Point:
            feeder.show(n)
            extra: dict[str, Any] = {"image": int(data.indices[n])}
            shot = self._shooter.take(
                session.key(n),
                then=partial(feeder.show_if_loaded, n + 1),
                next_key=session.key(n + 1) if n + 1 < len(data) else None,
                during=partial(self._meter, extra),
            )
            point = self._reader.read(shot)
            if self._watch.shift.any():
                extra["shift"] = self._watch.shift.tolist()
            if self._watch.walk.any():
                extra["walk"] = self._watch.walk.tolist()
            point = judge(replace(point, label=data.classes[data.labels[n]], extra=extra))
            if point.prediction in (None, point.label) and not keep_images:
                return point
            return replace(point, extra=point.extra | {PICTURE: picture_text(data.images[n])})

        while session.stored < len(data):
            if self._watch.is_due:
                self._follow_drift()
            feeder.show(session.stored)
            with self.rig.light():
                session.collect(len(data), take, self._accept, until=lambda: self._watch.is_due)
        return session.points

    def _follow_drift(self) -> None:
        layout, rig = self.layout, self.rig
        walk = self._watch.walk
        self._watch.look()
        rig.beam.block()
        if layout.info.decoder and (self._watch.walk != walk).any():
            self._shooter = PlateShooter(rig, self._plates(layout.info.decoder))
        rig.display(skip=self._skipped)
        rig.camera.configure(layout.args.exposure, layout.roi)
        self._reader = self._reader_for(self._reader.background)

    def _plates(self, decoder: Decoder) -> Plates:
        design = decoder, self.layout.info.regions
        return plate_levels(self._watch.alignment, design, self.layout.offset)

    def _reader_for(self, dark: Frame) -> Reader:
        regions = patches(self._corners + self._watch.shift, dark.roi, dark.binning)
        return Reader(regions, dark, known_sensor(self.rig.alignment, self.rig.camera.role))

    def _prepare(self) -> None:
        layout, session, rig = self.layout, self.session, self.rig
        corners, blocked = layout.outlines, Shooter(rig)
        skipped = [layout.encoding.role, *([layout.cycle.role] if layout.cycle else [])]
        if decoder := layout.info.decoder:
            plates = self._plates(decoder)
            self._shooter, blocked = PlateShooter(rig, plates), PlateShooter(rig, plates)
            corners = stacked_outlines(corners, decoder, layout.roi)
            skipped += plates[0]
        session.note("outlines", corners)
        session.note("regions", [region.model_dump(mode="json") for region in layout.info.regions])
        session.note("maps", layout.cycle and layout.cycle.recipe())
        session.begin("background")
        rig.display(skip=skipped)
        rig.camera.configure(layout.args.exposure, layout.roi)
        background = blocked.take()
        self._corners, self._skipped = corners, skipped
        self._reader = self._reader_for(background.frame)
        self._reader.check_background()
        session.note("sensor", asdict(self._reader.sensor))
        session.keep("background", background)
        power = session.remember("power", self._check_power if layout.power else self._find_power)
        if not layout.power:
            session.begin("setting the power")
            rig.beam.set_power(power["watts"], power["angle"])

    def _probe(self, n: int) -> Brightness:
        self._probes.show(n)
        with self.rig.light():
            point = self._reader.read(self._shooter.take(self.session.key(f"probe {n}")))
        return Brightness(self._reader.fill(point.frame.pixels), "dark" in point.flags)

    def _check_power(self) -> dict[str, Any]:
        power = self.layout.power or 0.0
        try:
            find_setting(lambda _: self._probe(0), power, (power, power), "W", target=0.5)
        except MeasurementError as error:
            error.add_note("Without `set_power` before it, this step would choose its own power.")
            raise
        return {"watts": power, "angle": None}

    def _find_power(self) -> dict[str, Any]:
        def measure(watts: float) -> Brightness:
            self._probes.show(0)
            self.rig.beam.set_power(watts)
            return self._probe(0)

        low, high = usable_powers(self.rig.bench, self.layout.most_power)
        watts, first = find_setting(measure, (low * high) ** 0.5, (low, high), "W")
        fill = max([first.fill, *(self._probe(n).fill for n in range(1, len(self.layout.probes)))])
        setting = self.rig.beam.set_power(min(max(watts * TARGET / fill, low), high))
        return {"watts": setting.watts, "angle": setting.angle}

    def _accept(self, point: Point) -> None:
        """A dark frame counts against the network only if the bench still has light."""
        if "dark" in point.flags:
            self._probes.show(0)
            if "dark" in self._reader.read(self._shooter.take(self.session.key("probe 0"))).flags:
                raise MeasurementError(
                    "light no longer reaches the camera. Check the laser, shutter and beam path"
                )

    def _meter(self, extra: dict[str, Any]) -> None:
        if self.rig.clock.now() - self._metered >= _METER_EVERY:
            self._metered = self.rig.clock.now()
            extra["power"] = self.rig.beam.measure()
