"""The drift watch: between points, looks whether the image still lies where it was registered."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.bench.rig import Rig
from labctl.engine.session import Session
from labctl.errors import MeasurementError
from labctl.files.model import Model
from labctl.routines import Taker
from labctl.routines.chain import chain_of
from labctl.routines.drift import find_beam, measure_shift, reference_of
from labctl.units import Duration, Length

LOOK_SECONDS = 3.0
"""About what one look takes, without loading the DMD again."""


class Drift(Model):
    every: Duration = 300.0
    """The bench time between two looks at the reference spot."""
    tolerance: Length = 5e-6
    """How far the image may be from the regions before they are moved after it."""
    limit: Length = 100e-6
    """How far it may be from where it was registered before the run stops."""
    beam_tolerance: Length = 25e-6
    """How far the beam may be from the middle of an OAM decoder's plates before they follow it."""
    beam_limit: Length = 500e-6
    """How far it may walk on the decoder before the run stops."""


@dataclass
class _Known:
    alignment: Alignment
    setup: str
    time: float = -np.inf
    shift: Array = field(default_factory=lambda: np.zeros(2))
    walk: Array = field(default_factory=lambda: np.zeros(2))


_KNOWN: WeakKeyDictionary[Rig, _Known] = WeakKeyDictionary()
"""Shared by the steps of one sitting. A resumed run has a new rig, and so looks at once."""


class Watch:
    def __init__(self, drift: Drift | None, session: Session) -> None:
        self.drift, self.session, self.rig = drift or Drift(), session, session.rig
        alignment, setup = self.rig.alignment, self.rig.setup
        self.reference = None if drift is None else reference_of(alignment, setup)
        known = _KNOWN.get(self.rig)
        if known is None or known.alignment is not alignment or known.setup != setup:
            known = _KNOWN[self.rig] = _Known(alignment, setup)
        self._known = known

    @property
    def shift(self) -> Array:
        """Raw pixels by which the regions are to be moved."""
        return np.zeros(2) if self.reference is None else self._known.shift

    @property
    def walk(self) -> Array:
        """Pixels by which the plates of a decoder are to be moved."""
        return np.zeros(2) if self.reference is None else self._known.walk

    @property
    def alignment(self) -> Alignment:
        """That of the rig, with the decoder centred on the beam as it was last seen."""
        known = self.rig.alignment
        return known.moved(chain_of(known.bench).roles[-1], self.walk) if self.walk.any() else known

    @property
    def is_due(self) -> bool:
        waited = self.rig.clock.now() - self._known.time
        return self.reference is not None and waited >= self.drift.every

    def look(self) -> None:
        """Leaves the panels, the camera's settings and the shutter changed, but not the power."""
        assert self.reference is not None
        session, pitch = self.session, self.rig.camera.config.pitch
        taker = Taker(self.rig, f"drift {session.key(session.stored)}", session.checkpoint)
        setting, least = self.rig.beam.setting, self.rig.camera.config.min_exposure
        # A chain's reference is the whole beam, which can be far brighter than any image.
        dims = self.reference.beam is not None and self.reference.dose < 4 * least * taker.watts
        try:
            shift = measure_shift(taker, self.reference, keep_power=not dims)
            beam = self.reference.beam
            if beam is not None:
                beam = find_beam(taker, self.reference.at + shift, beam + self.walk) - beam
        except MeasurementError as error:
            raise MeasurementError(
                f"the drift watch has lost its reference spot: {error}"
            ) from None
        if dims and setting is not None:
            self.rig.beam.block()
            self.rig.beam.set_power(setting.watts, setting.angle)
        x, y = 1e6 * pitch * shift
        text = f"the image lies {x:+.1f} µm across and {y:+.1f} µm down from its registered place"
        if np.linalg.norm(shift) * pitch > self.drift.limit:
            raise MeasurementError(
                f"{text}, which is beyond `drift.limit`. Move the camera back and resume, or run "
                f"`labctl calibrate --force {self.reference.placed_by}` and start a new run"
            )
        if np.linalg.norm(shift - self.shift) * pitch > self.drift.tolerance:
            self._known.shift, text = shift, f"{text}, and the regions follow it"
        if beam is not None:
            text += f". {self._follow_beam(beam)}"
        self._known.time = self.rig.clock.now()
        session.event("drift", text)

    def _follow_beam(self, walk: Array) -> str:
        chain = chain_of(self.rig.bench)
        role = chain.roles[-1]
        pitch = chain.slm(role).pitch
        x, y = 1e6 * pitch * walk
        text = f"The beam has walked {x:+.0f} µm across and {y:+.0f} µm down on {role!r}"
        if np.linalg.norm(walk) * pitch > self.drift.beam_limit:
            raise MeasurementError(
                f"{text}, which is beyond `drift.beam_limit`. Steer it back and resume, or run "
                "`labctl calibrate --force centring` and start a new run"
            )
        if np.linalg.norm(walk - self.walk) * pitch > self.drift.beam_tolerance:
            self._known.walk, text = walk, f"{text}, and the plates follow it"
        return text
