"""What the trainer's model predicts for a step, to set beside what the bench does."""

import numpy as np

from labctl.engine.session import Session
from labctl.errors import InputError
from labctl.networks import training
from labctl.networks.fourier_geometry import cell_magnification, read_geometry
from labctl.networks.readout import class_scores
from labctl.optics.coherence import incoherence_of

from .layout import Layout


def check_modelled(layout: Layout) -> None:
    bench, info, source = layout.alignment.bench, layout.info, layout.encoding.role
    if info.decoder and "recipe" in info.training:
        return
    try:
        if len(info.pitch) != 1:
            raise InputError("there is a model only of a Fourier network, which has one mask")
        ((role, pitch),) = info.pitch.items()
        if not np.isclose(read_geometry(bench, source, role).mask_pitch, pitch, 1e-3, 0):
            raise InputError(f"the mask's pixels are not those of {role!r}")
        if layout.cycle:
            cell_magnification(bench, layout.cycle.role, source)
    except InputError as error:
        raise InputError(f"{error}. Or leave out `model`") from None


def model_figures(layout: Layout, session: Session) -> dict[str, float]:
    """For the incoherence that was asked for, averaged over endless maps, on a perfect bench."""
    data, light, masks = layout.data, layout.args.random_phase, session.rig.masks
    assert masks is not None
    incoherence = (light.incoherence or incoherence_of(light.depth or 0)) if light else 0.0
    powers = training.predict(
        session.rig.bench,
        masks,
        data.images,
        incoherence,
        cell=light.cell if light else None,
        diffuser=light.role if light else None,
    )
    read = np.array(masks.info.classes)[class_scores(powers, masks.info.regions).argmax(1)]
    return {"model_accuracy": float(np.mean(read == np.array(data.classes)[data.labels]))}
