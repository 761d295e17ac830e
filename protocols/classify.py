"""The step that measures a network's accuracy."""

from dataclasses import replace
from statistics import fmean

from labctl.devices.slm import effective_maps
from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError
from labctl.networks.readout import class_scores
from labctl.reports.accuracy import accuracy_figures
from labctl.reports.rows import rows_of
from labctl.store.layout import Point

from .layout import Layout, ShowImages, lay_out, plan_showing
from .modelled import check_modelled, model_figures
from .showing import Showing

_MAPS_FROM = 1000


class Classify(ShowImages):
    """Shows each image and takes the brightest region of its frame as the class.

    Unless `set_power` came before, it finds its own power.
    """

    model: bool = False
    """Also give `model_accuracy`: the trainer's prediction for the same masks, images and light."""


def check_classes(layout: Layout) -> None:
    known = layout.info.classes
    used = (layout.data.classes[n] for n in sorted(set(layout.data.labels.tolist())))
    if unknown := [name for name in used if name not in known]:
        raise InputError(
            f"the masks have no region for the class {unknown[0]!r}. "
            f"Their classes are: {', '.join(known)}"
        )


def measure_accuracy(layout: Layout, session: Session) -> Result:
    regions, classes = layout.info.regions, layout.info.classes

    def judge(point: Point) -> Point:
        return replace(point, prediction=classes[class_scores(point.powers, regions).argmax()])

    points = Showing(layout, session).collect(judge)
    return accuracy_figures(points.labels, points.predictions, points.flags, classes)


def _plan(args: Classify, outlook: Outlook) -> Plan:
    layout = lay_out(args, outlook)
    check_classes(layout)
    if args.model:
        check_modelled(layout)
    return plan_showing(layout, outlook)


def _run(args: Classify, session: Session) -> Result:
    layout = lay_out(args, session.outlook)
    modelled = (
        session.remember("model", lambda: model_figures(layout, session)) if args.model else {}
    )
    figures = measure_accuracy(layout, session)
    if layout.cycle:
        shown = [(row.maps, row.start, row.end) for row in rows_of(session.points[:_MAPS_FROM])]
        maps = fmean(effective_maps(m.dwell(*span)) for m, *span in shown if m)
        # The last digits depend on the clock's origin, which a resume moves.
        figures["maps"] = round(maps, 3)
    return {**figures, **modelled, "watts": session.run.notes(session.step)["power"]["watts"]}


classify = Step(Classify, _plan, _run, reports=True)
