"""Where a reference spot lies on the camera, now and when the bench was registered."""

from dataclasses import dataclass

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.regions import roi_around
from labctl.arrays import Array
from labctl.devices import Roi
from labctl.routines.beacon import beacon, centroid, finest_binning
from labctl.routines.chain import chain_of, find_chain
from labctl.routines.knife_edge import KnifeEdge, blanks, view_of
from labctl.routines.taker import Taker

SIDE = 50e-6
"""Small, or fringes that drift across the square would seem to move it."""
REACH = 0.3e-3
"""How far from its old place the spot is looked for."""


@dataclass(frozen=True)
class Reference:
    at: Array
    """The raw column and row."""
    radius: float
    """In raw pixels."""
    dose: float
    """The joules that lit it well."""
    beam: Array | None = None
    """On a chain of panels, the column and row of the last one that halve the light."""

    @property
    def placed_by(self) -> str:
        """The routine that registers such a bench."""
        return "registration" if self.beam is None else "chain-model"

    def fact(self) -> Array:
        return np.array(
            [*self.at, self.radius, self.dose, *(() if self.beam is None else self.beam)]
        )

    @classmethod
    def of(cls, fact: Array) -> "Reference":
        return cls(fact[:2], float(fact[2]), float(fact[3]), fact[4:] if len(fact) > 4 else None)


def reference_of(alignment: Alignment, setup: str) -> Reference | None:
    """None also where the bench has been registered again since, as the spot may have moved."""
    name = f"reference/{setup}"
    versions = {result.name: result.version for result in alignment.calibrations}
    for result in alignment.calibrations:
        if name in result.facts and result.built_on.items() <= versions.items():
            return Reference.of(result.facts[name])
    return None


def show_reference(taker: Taker) -> None:
    chain = find_chain(taker.bench)
    taker.show(blanks(taker, chain) if chain else beacon(taker.bench, taker.rig.setup, SIDE))


def locate(taker: Taker, roi: Roi, dose: float, *, keep_power: bool = False) -> tuple[Array, Array]:
    """The raw column and row of the spot that is shown, and its frame."""
    config = taker.rig.camera.config
    if not taker.watts:
        taker.set_power(taker.power_bounds()[1])
    frame = taker.expose(
        roi,
        finest_binning(config),
        shortest=config.min_exposure if keep_power else 1 / 60,
        first=dose / taker.watts,
        longest=2.0,
        keep_power=keep_power,
    )
    taker.require_inside(frame)
    return centroid(taker, frame), frame


def measure_shift(taker: Taker, reference: Reference, *, keep_power: bool = False) -> Array:
    """Raw pixels by which the image has moved on the camera."""
    config = taker.rig.camera.config
    reach = reference.radius + REACH / config.pitch
    roi = roi_around(reference.at + np.array([[-reach], [reach]]), config, finest_binning(config))
    show_reference(taker)
    return np.asarray(locate(taker, roi, reference.dose, keep_power=keep_power)[0] - reference.at)


def find_beam(taker: Taker, spot: Array, start: Array) -> Array:
    """The column and row of a chain's last panel that halve the light, once the spot is located."""
    chain = chain_of(taker.bench)
    # Half of the beam makes a spot of about a quarter of the height.
    exposure = min(2 * (taker.rig.camera.exposure or 0.0), chain.camera.max_exposure)
    taker.configure(exposure, view_of(chain, spot))
    edge = KnifeEdge(taker, chain, chain.roles[-1])
    edge.require_dimming(taker.take(may_saturate=True))
    return edge.centre(start)
