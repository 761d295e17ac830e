"""The step that finds abnormal images from their spectra of OAM."""

import numpy as np

from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError, MeasurementError
from labctl.networks import anomalies
from labctl.networks.readout import order_members, target_spectra
from labctl.reports.accuracy import wilson

from .layout import ShowImages, lay_out, plan_showing
from .oam import decoder_of, order_powers
from .oam_charts import anomaly_charts
from .showing import Showing


class FindAnomalies(ShowImages):
    """Reads each image's orders and clusters them. Classes that the masks lack are abnormal.

    The labels serve only to score the clusters afterwards.
    """


def _plan(args: FindAnomalies, outlook: Outlook) -> Plan:
    info, _ = decoder_of(outlook.masks)
    layout = lay_out(args, outlook)
    if not anomalies.FEWEST <= len(layout.data) <= anomalies.MOST:
        raise InputError(
            f"clustering takes {anomalies.FEWEST} to {anomalies.MOST:,} images, not "
            f"{len(layout.data):,}. Change `count`"
        )
    shown = {layout.data.classes[n] for n in layout.data.labels.tolist()}
    if missing := [name for name in info.classes if name not in shown]:
        raise InputError(
            f"clustering needs images of every normal class, and there are none of {missing[0]!r}"
        )
    return plan_showing(layout, outlook)


def _run(args: FindAnomalies, session: Session) -> Result:
    info, decoder = decoder_of(session.outlook.masks)
    points = Showing(lay_out(args, session.outlook), session).collect()
    trusted = np.array([not flags for flags in points.flags])
    if trusted.sum() < anomalies.FEWEST:
        raise MeasurementError("too many frames were saturated or dark. Change `exposure`")
    clusters = anomalies.find_anomalies(
        order_powers(points, decoder)[trusted], target_spectra(decoder, info.regions)
    )
    index = {name: n for n, name in enumerate(info.classes)}
    truth = np.array([index.get(label, anomalies.ABNORMAL) for label in points.labels])
    abnormal = truth == anomalies.ABNORMAL
    # A flagged frame counts as wrong either way: as missed, or as a false alarm.
    read = np.where(abnormal, 0, anomalies.ABNORMAL)
    read[trusted] = clusters.classes
    alarms = read == anomalies.ABNORMAL
    session.note(
        "clusters",
        {
            "normal": info.classes,
            "components": clusters.components.round(4),
            "labels": points.labels[trusted].tolist(),
            "read": clusters.classes,
        },
    )
    return {
        **_rate("found", alarms[abnormal].tolist()),
        **_rate("false_alarms", alarms[~abnormal].tolist()),
        **_rate("accuracy", (read == truth).tolist()),
        "count": len(points),
        "abnormal": int(abnormal.sum()),
        "flagged": int((~trusted).sum()),
        "alarms": [extra["image"] for extra, on in zip(points.extras, alarms, strict=True) if on],
        "orders": order_members(decoder)[0],
    }


def _rate(name: str, hits: list[bool]) -> Result:
    if not hits:
        return {}
    return {name: sum(hits) / len(hits), f"{name}_interval": wilson(sum(hits), len(hits))}


find_anomalies = Step(FindAnomalies, _plan, _run, reports=True, charts=anomaly_charts)
