"""Sends Laguerre-Gauss modes from the panel before a decoder, and reads them through its plates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labctl.alignment.panels import blank_levels, place_block
from labctl.alignment.regions import outlines, patches, region_powers, roi_around
from labctl.alignment.response import Response
from labctl.arrays import Array, Levels
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.errors import InputError
from labctl.measure.plates import plate_levels
from labctl.networks.oam_decoders import Design, spiral_plates
from labctl.networks.oam_geometry import Receiver, read_receiver
from labctl.optics.geometry import transform
from labctl.optics.modes import laguerre_gauss
from labctl.optics.propagation import centres
from labctl.routines import Taker
from labctl.routines.chain import Chain, find_chain

from .spot import require_as_centred

_WAIST = 3 / 16
"""Of the sending panel's iris, so that the ring of order 9 fits."""
_ASIDE = 64
"""Widths of a spot by which the stripes throw light aside: further than a decoder steers back."""
_SAMPLES = 256


@dataclass(frozen=True)
class Link:
    chain: Chain
    sender: str
    receiver: Receiver

    @property
    def waist(self) -> float:
        return _WAIST * self.chain.width(self.sender)

    @property
    def curvature(self) -> float:
        return self.receiver.curvature(self.waist)

    def spiral_plates(self, orders: Sequence[int]) -> Design:
        return spiral_plates(self.receiver, labelled(orders), self.curvature)


def labelled(orders: Sequence[int]) -> list[tuple[str, int]]:
    return [(f"l = {order}", order) for order in orders]


def find_link(bench: Bench) -> Link | None:
    chain = find_chain(bench)
    if chain is None or len(chain.planes) < 2 or len(chain.roles) < 2:
        return None
    sender, decoder = chain.roles[-2:]
    try:
        receiver = read_receiver(bench, decoder)
    except InputError:
        return None
    return Link(chain, sender, receiver) if chain.slm(sender).mode == "phase" else None


def decoders(bench: Bench) -> list[str]:
    return link.chain.roles[-1:] if (link := find_link(bench)) else []


class Sender:
    """Every mode has the same power, and its order has the sign that it has at the decoder."""

    def __init__(self, taker: Taker, orders: Sequence[int]) -> None:
        link = find_link(taker.bench)
        assert link is not None
        require_as_centred(taker, link.chain, link.chain.roles[-2:])
        self.taker, self.link = taker, link
        self._modes = dict(zip(orders, _mode_levels(taker, link, orders), strict=True))
        self._plates: Sequence[dict[str, Levels]] = ()

    def use(self, design: Design, order: int, plate: int = 0) -> None:
        """Take this decoder, and expose for the mode that gives its brightest spot."""
        taker, camera = self.taker, self.taker.rig.camera
        self._plates = plate_levels(taker.alignment, design)
        corners = outlines(taker.alignment, MAIN_SETUP, design[1])
        spare = 2 * self.link.receiver.spot / camera.config.pitch
        roi = roi_around(np.array([corners - spare, corners + spare]), camera.config)
        taker.show({self.link.sender: self._modes[order], **self._plates[plate]})
        taker.expose(roi, fill=0.3)
        self.regions = patches(corners, camera.roi, camera.binning)

    def frame(self, order: int, plate: int = 0) -> Array:
        self.taker.show({self.link.sender: self._modes[order], **self._plates[plate]})
        return self.taker.take()

    def powers(self, frame: Array) -> Array:
        """Counts in each region for a joule of the laser's light."""
        joules = self.taker.watts * (self.taker.rig.camera.exposure or 0)
        return region_powers(frame, self.regions) / joules


def _mode_levels(taker: Taker, link: Link, orders: Sequence[int]) -> list[Levels]:
    """Stripes of two grey levels make any field in their order 0, unmodulated light included."""
    from scipy.spatial import KDTree

    alignment, role, width = taker.alignment, link.sender, link.chain.width(link.sender)
    response, stripe = Response.of(alignment, role), _stripe(link)
    pairs = 2 * np.transpose(np.triu_indices(128))
    made = response.grating(pairs, 2 * stripe).mean(1)
    nearest = KDTree(np.c_[made.real, made.imag])
    window, _ = place_block(alignment, role, np.zeros((1, 1)), width, is_phase=False)
    rows, columns = np.mgrid[window]
    x, y = transform(np.linalg.inv(alignment.placement(role)), columns, rows)
    correction = alignment.correction(role)
    flat = 1.0 if correction is None else np.exp(1j * correction[window])
    peak = 0.95 * (response.modulated - abs(response.unmodulated))
    scale = peak * link.waist * math.sqrt(math.pi / 2)
    sign, frames = math.prod(link.receiver.panels[0].gap.flips), []
    for order in orders:
        radii = centres(2 * _SAMPLES, width / _SAMPLES)[_SAMPLES:]
        profile = np.abs(laguerre_gauss(order, 0, radii, np.zeros(1), link.waist))[0]
        twist = np.exp(1j * sign * order * np.arctan2(y, x))
        wanted = scale * np.interp(np.hypot(x, y), radii, profile) * twist * flat
        chosen = nearest.query(np.stack([wanted.real, wanted.imag], -1))[1]
        frames.append(blank_levels(alignment, role))
        frames[-1][window] = pairs[chosen, columns // stripe % 2]
    return frames


def _stripe(link: Link) -> int:
    period = float(abs(link.chain.lever(link.sender)[0])) / (_ASIDE * link.receiver.spot)
    return max(round(period / link.chain.slm(link.sender).pitch / 2), 1)
