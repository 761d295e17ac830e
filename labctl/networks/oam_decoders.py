"""Lays out the decoders that read orders of OAM, and draws their plates."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.networks.fourier_geometry import metres
from labctl.networks.masks import Channel, Decoder, Region
from labctl.networks.oam_geometry import Receiver
from labctl.optics.oam_plates import (
    Term,
    balance,
    corrector_phase,
    plate_phase,
    term_powers,
    unwrapper_phase,
)
from labctl.optics.propagation import centres

# Lengths on the camera are in spots, λf/D.
_REGION = 0.3
"""So narrow that a region takes in little but the one mode at its centre."""
_APART = 16
"""Clear of the ring of light that a wrong order makes round the next spot."""
_DOTS_APART = 11
_DESIGN_SAMPLES = 320

Design = tuple[Decoder, tuple[Region, ...]]
Labelled = Sequence[tuple[str, int]]
"""Each order to read, after the class that it votes for."""


def spiral_plates(receiver: Receiver, orders: Labelled, curvature: float, rings: int = 1) -> Design:
    """One plate for each order. Each ring of equal area has its own spot, and is a radial mode."""
    spots = [
        (label, _APART * (ring - (rings - 1) / 2), _APART, order, plate, ring)
        for (plate, (label, order)), ring in product(enumerate(orders), range(rings))
    ]
    channels = [{"order": order, "plate": plate, "ring": ring} for *_, order, plate, ring in spots]
    return _design(receiver, "spiral", curvature, [spot[:3] for spot in spots], channels)


def fork_grating(receiver: Receiver, orders: Labelled, curvature: float) -> Design:
    """All orders in one frame, on corners of an odd polygon, where no ghost of 3 terms falls."""
    corners = len(orders) | 1
    radius = max(1.0, 0.5 / math.sin(math.pi / max(corners, 3))) * _APART
    places = radius * np.exp(2j * np.pi * (np.arange(len(orders)) / corners + 0.25))
    spots = [(label, z.real, z.imag) for (label, _), z in zip(orders, places, strict=True)]
    channels = [{"order": order} for _, order in orders]
    return _balanced(receiver, _design(receiver, "fork", curvature, spots, channels))


def hologram(
    receiver: Receiver, orders: Labelled, curvature: float, pictures: Sequence[Sequence[str]]
) -> Design:
    """A picture of dots for each order, side by side. Other orders turn its dots into dim rings."""
    widths = [max(map(len, picture)) + 1 for picture in pictures]
    spots, channels = [], []
    for n, ((label, order), picture) in enumerate(zip(orders, pictures, strict=True)):
        left = sum(widths[:n]) - (sum(widths) - 2) / 2
        # Half a step keeps every dot off the axis, where the unmodulated light falls.
        top = 0.5 - len(picture) // 2
        for row, line in enumerate(picture):
            for column in (column for column, mark in enumerate(line) if mark == "#"):
                spots.append((label, _DOTS_APART * (left + column), _DOTS_APART * (top + row)))
                channels.append({"order": order})
    return _balanced(receiver, _design(receiver, "hologram", curvature, spots, channels))


def mode_sorter(receiver: Receiver, orders: Labelled, curvature: float, modes: int = 1) -> Design:
    """Two panels send each order to a stripe, along which `modes` spots are read."""
    _require_panels(receiver, "sorter")
    corrector = receiver.panels[1]
    # One turn fills the corrector's iris, so neighbouring orders lie one spot apart.
    turned = np.sign(corrector.gap.focal[1] * receiver.camera.focal[1])
    steps = 2 * (np.arange(modes) - (modes - 1) / 2)
    spots = [(label, step, turned * order) for (label, order), step in product(orders, steps)]
    channels = [{"order": order} for (_, order), _ in product(orders, steps)]
    return _design(receiver, "sorter", curvature, spots, channels)


def plates(
    receiver: Receiver, design: Design, offset: tuple[float, float] = (0.0, 0.0)
) -> list[dict[str, Array]]:
    """For each exposure, the phase of each decoder panel on its `plate_grid`.

    An `offset` moves the plate's centre off the beam. Its lens stays, so the spots do not move.
    """
    decoder, first = design[0], receiver.panels[0]
    _require_panels(receiver, decoder.kind)
    grid, wavelength = first.plate_grid, receiver.wavelength
    x, y = grid - offset[0], grid - offset[1]
    lens = -np.pi * decoder.curvature / wavelength * (grid[None, :] ** 2 + grid[:, None] ** 2)
    if decoder.kind == "sorter":
        second = receiver.panels[1]
        fx, fy = second.gap.focal
        shape = second.iris.diameter / math.tau, first.iris.diameter / 5, wavelength * abs(fx)
        u, v = np.sign(fx) * second.plate_grid, np.sign(fy) * second.plate_grid
        unwrapper, corrector = unwrapper_phase(x, y, *shape), corrector_phase(u, v, *shape)
        return [{first.role: unwrapper + lens, second.role: corrector % math.tau}]
    pairs = list(zip(_terms(receiver, design), decoder.channels, strict=True))
    return [
        {first.role: plate_phase([term for term, c in pairs if c.plate == plate], x, y) + lens}
        for plate in range(decoder.plates)
    ]


def channel_shares(receiver: Receiver, design: Design) -> Array:
    """The share of the light on a fork grating or hologram that goes the way of each spot."""
    panel, terms = receiver.panels[0], _terms(receiver, design)
    x = panel.plate_grid
    return term_powers(plate_phase(terms, x, x), terms, x, panel.opening(x))


def _terms(receiver: Receiver, design: Design) -> list[Term]:
    decoder, regions = design
    rings = decoder.rings
    edges = [*(receiver.panels[0].iris.diameter / 2 * np.sqrt(np.arange(rings) / rings)), math.inf]
    return [
        Term(
            c.order,
            receiver.frequency(r.x, r.y),
            complex(*c.weight),
            (edges[c.ring], edges[c.ring + 1]),
        )
        for c, r in zip(decoder.channels, regions, strict=True)
    ]


def _require_panels(receiver: Receiver, kind: str) -> None:
    if len(receiver.panels) != (needed := 2 if kind == "sorter" else 1):
        raise InputError(
            f"a {kind} decoder takes {needed} of the panels before the camera, and from "
            f"{receiver.panels[0].role!r} on this bench has {len(receiver.panels)}"
        )


def _design(
    receiver: Receiver,
    kind: str,
    curvature: float,
    spots: Sequence[tuple[str, Any, Any]],
    channels: Sequence[dict[str, int]],
) -> Design:
    _require_panels(receiver, kind)
    spot, width = receiver.spot, metres(_REGION * receiver.spot)
    regions = tuple(
        Region.model_validate(
            {"label": label, "width": width}
            | {"x": metres(float(x * spot)), "y": metres(float(y * spot))}
        )
        for label, x, y in spots
    )
    finest = max(abs(f) for r in regions for f in receiver.frequency(r.x, r.y))
    if 4 * finest * receiver.panels[-1].plate_pitch > 1:
        raise InputError(f"{len(regions)} spots need a finer grating than the decoder can show")
    fields = {"kind": kind, "role": receiver.panels[0].role, "curvature": curvature}
    return Decoder.model_validate(fields | {"channels": channels}), regions


def _balanced(receiver: Receiver, design: Design) -> Design:
    """With weights that give every order the same light, shared evenly among its spots."""
    (decoder, regions), panel = design, receiver.panels[0]
    orders = [channel.order for channel in decoder.channels]
    x = centres(_DESIGN_SAMPLES, panel.iris.diameter / _DESIGN_SAMPLES)
    shares = np.array([1 / orders.count(order) for order in orders])
    channels = tuple(
        Channel(order=term.order, weight=(term.weight.real, term.weight.imag))
        for term in balance(_terms(receiver, design), x, panel.opening(x), shares)
    )
    return decoder.model_copy(update={"channels": channels}), regions
