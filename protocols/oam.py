"""Steps that read spectra of OAM through a decoder."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from labctl.arrays import Array
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError
from labctl.networks.masks import Decoder, MaskInfo, Order
from labctl.networks.oam_decoders import spiral_plates
from labctl.networks.oam_geometry import read_receiver
from labctl.networks.readout import order_members, votes
from labctl.store.points import Points
from labctl.units import Offset, show

from .classify import check_classes, measure_accuracy
from .layout import Layout, ShowImages, lay_out, plan_showing
from .oam_charts import offset_charts, spectrum_charts
from .showing import Showing


def decoder_of(info: MaskInfo | None) -> tuple[MaskInfo, Decoder]:
    if info is None or info.decoder is None:
        raise InputError(
            "this step needs the masks of an OAM network. Put `upload_masks` with "
            "`train: {network: oam}` before it"
        )
    return info, info.decoder


def order_powers(points: Points, decoder: Decoder) -> Array:
    """Points × orders, in counts. Noise cannot make a power negative."""
    return np.asarray((points.powers @ order_members(decoder)[1]).clip(1e-9))


class OamSpectrum(ShowImages):
    """Shows each image, and reads any orders with spiral plates in place of the masks' decoder."""

    orders: Annotated[tuple[Order, ...], Field(min_length=2, max_length=64)]
    """The orders to read. Each takes one exposure."""

    @field_validator("orders")
    @classmethod
    def _distinct(cls, orders: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(orders)) < len(orders):
            raise ValueError("an order is listed twice")
        return orders


def _spectrum_layout(args: OamSpectrum, outlook: Outlook) -> Layout:
    info, own = decoder_of(outlook.masks)
    decoder, regions = spiral_plates(
        read_receiver(outlook.bench, own.role),
        [(f"l = {order}", order) for order in args.orders],
        own.curvature,
        own.rings,
    )
    masks = info.model_copy(update={"decoder": decoder, "regions": regions})
    return lay_out(args, replace(outlook, masks=masks))


def _spectrum(args: OamSpectrum, session: Session) -> Result:
    layout = _spectrum_layout(args, session.outlook)
    points = Showing(layout, session).collect(keep_images=True)
    powers = order_powers(points, decoder_of(layout.info)[1])
    return {
        "orders": sorted(args.orders),
        "labels": points.labels.tolist(),
        "spectra": (powers / powers.sum(1, keepdims=True)).round(5).tolist(),
        "flagged": sum(map(bool, points.flags)),
    }


class Eavesdrop(ShowImages):
    """Classifies as a receiver would whose decoder is off the beam's axis."""

    offset: Offset
    """How far the decoder's plates are moved along x."""


def _offset_layout(args: Eavesdrop, outlook: Outlook) -> Layout:
    _, decoder = decoder_of(outlook.masks)
    reach = read_receiver(outlook.bench, decoder.role).panels[0].iris.diameter / 2
    if abs(args.offset) > reach:
        raise InputError(
            f"an `offset` of {show(args.offset, 'm')} is outside the decoder's iris, which ends "
            f"{show(reach, 'm')} from the axis"
        )
    layout = replace(lay_out(args, outlook), offset=(args.offset, 0.0))
    check_classes(layout)
    return layout


def _eavesdrop(args: Eavesdrop, session: Session) -> Result:
    layout = _offset_layout(args, session.outlook)
    figures, points, info = measure_accuracy(layout, session), session.points, layout.info
    by_class = (points.powers @ votes(info.regions)[0]).clip(1e-9)
    target = by_class[np.arange(len(points)), [info.classes.index(c) for c in points.labels]]
    watts = session.run.notes(session.step)["power"]["watts"]
    return figures | {
        # Each offset finds its own power, so only counts for each joule can be compared.
        "target_counts_per_joule": float(target.mean() / (watts * args.exposure)),
        "target_share": float(np.mean(target / by_class.sum(1))),
        "offset": args.offset,
        "watts": watts,
    }


def _plan_spectrum(args: OamSpectrum, outlook: Outlook) -> Plan:
    return plan_showing(_spectrum_layout(args, outlook), outlook)


def _plan_offset(args: Eavesdrop, outlook: Outlook) -> Plan:
    return plan_showing(_offset_layout(args, outlook), outlook)


oam_spectrum = Step(OamSpectrum, _plan_spectrum, _spectrum, charts=spectrum_charts)
eavesdrop = Step(Eavesdrop, _plan_offset, _eavesdrop, reports=True, charts=offset_charts)
