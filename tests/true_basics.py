"""What a simulated bench hides from the camera, power, settling and coherence routines."""

import numpy as np

from labctl.devices.slm import swap_frames
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.simulators.twin.panel import Panel

_MAPS = 600
_SAMPLES = 12
"""In each interval."""


def true_incoherence(twin, alignment, depth, role="diffuser", half=1.4e-3):
    """The variance of the phasors that the panel gives in the middle of the beam, as a share."""
    config = twin.bench.devices[role]
    maps = RandomPhase(depth=depth, role=role)
    if (cycle := plan_cycle(alignment, maps, _MAPS * maps.interval)) is None:
        return 0.0
    panel = Panel(config, twin.panels[role].flaws)
    reach = np.linspace(-half, half, 12) / config.pitch
    columns, rows = (
        ((middle + reach) // cycle.cell).astype(int) for middle in panel.to_pixels[:2, 2]
    )
    levels = cycle.maps(alignment, [7])[:, rows][:, :, columns]
    target = panel.phases[levels].reshape(len(levels), -1)
    # The liquid crystal, stepped through time apart from the twin's own code.
    starts = swap_frames(len(levels) + 1, cycle.interval, config.refresh) / config.refresh
    tau, now, phasors, weights = panel.flaws.settling or 1e-9, target[0], [], []
    for goal, dwell in zip(target, np.diff(starts), strict=True):
        ages = dwell * (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
        phasors.append(panel.respond((goal + (now - goal) * np.exp(-ages / tau)).astype("f4")))
        weights += [dwell] * _SAMPLES
        now = goal + (now - goal) * np.exp(-dwell / tau)
    phasors = np.concatenate(phasors)
    mean, power = (np.average(v, 0, weights) for v in (phasors, np.abs(phasors) ** 2))
    return float(1 - (np.abs(mean) ** 2).sum() / power.sum())


def power_error(rig, watts=(2e-3, 6e-3, 17e-3)):
    """The largest relative error of the power that the measured curve predicts."""
    curve, source, errors = rig.beam.malus, rig.backend.twin.source, []
    for wanted in watts:
        rig.beam.sweep_plate([curve.angle(wanted)])
        errors.append(abs(source.before_shutter(rig.clock.now()) / wanted - 1))
    return max(errors)
