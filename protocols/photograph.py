"""The step that takes a picture of the light that each image makes."""

from dataclasses import replace

from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.networks.fourier_geometry import metres
from labctl.networks.masks import Region
from labctl.units import Length

from .layout import Layout, ShowImages, lay_out, plan_showing
from .oam_charts import photograph_charts
from .showing import Showing


class Photograph(ShowImages):
    """Shows each image and keeps its frame, for reports. It reads no class."""

    width: Length | None = None
    """Of a square about the axis, with no decoder. By default the masks' regions and decoder."""
    margin: Length | None = None
    """Kept round that square or those regions."""


def _layout(args: Photograph, outlook: Outlook) -> Layout:
    if args.width and outlook.masks:
        square = {"label": "picture", "x": "0 m", "y": "0 m", "width": metres(args.width)}
        view = {"regions": (Region.model_validate(square),), "decoder": None, "carrier": (0, 0)}
        outlook = replace(outlook, masks=outlook.masks.model_copy(update=view))
    return replace(lay_out(args, outlook), margin=args.margin or 0.0)


def _plan(args: Photograph, outlook: Outlook) -> Plan:
    return plan_showing(_layout(args, outlook), outlook)


def _run(args: Photograph, session: Session) -> Result:
    points = Showing(_layout(args, session.outlook), session).collect(keep_images=True)
    return {"count": len(points), "flagged": sum(map(bool, points.flags))}


photograph = Step(Photograph, _plan, _run, charts=photograph_charts)
