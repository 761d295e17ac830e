"""How far calibrations are from what a simulated Fourier bench hides."""

import numpy as np

from labctl.alignment.fields import Fields
from labctl.calibration.four_f import four_f
from labctl.calibration.registration import panel_to_camera
from labctl.devices.slm import swap_frames
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.optics.geometry import affine, mapped
from labctl.optics.propagation import centres
from labctl.simulators.twin.grids import Grid
from labctl.simulators.twin.panel import Panel

_MAPS = 600
_SAMPLES = 12
"""In each interval."""


def _without_plane(phase, x, y):
    """What is left of a phase without its piston and tilt, and that tilt."""
    terms = np.stack([np.ones_like(x), x, y], -1)
    plane = np.linalg.lstsq(terms, phase, rcond=None)[0]
    return phase - terms @ plane, plane[1:]


def _true_phase(twin, plane, half, pitch, round_=False):
    """Points of a plane, and the phase that all its fixed parts together give there."""
    grid = Grid.covering((-half, half), (-half, half), pitch)
    wrapped = np.angle(twin.optics._make_fixed(plane, grid, 0.0))
    # Unwrapping starts in the middle, where an iris is open.
    middle = grid.columns // 2
    phase = np.unwrap(wrapped, axis=1)
    phase += (np.unwrap(wrapped[:, middle]) - phase[:, middle])[:, None]
    points = np.stack(np.meshgrid(grid.x, grid.y), -1)
    kept = np.hypot(*points.T) < (half - pitch if round_ else np.inf)
    return points[kept], phase[kept]


def registration_errors(twin, alignment, half=(3.5e-3, 2.45e-3), role="input"):
    """Raw camera pixels from the DMD or diffuser to the camera, over an area: rms and the largest.

    The truth includes the shift that the mean tilt of the pupil gives to every image.
    """
    parts = four_f(twin.bench)
    points, phase = _true_phase(twin, 1, parts.pupil / 2, parts.pupil / 64, round_=True)
    lever = twin.bench.wavelength * twin.optics.rays(1, 2)[0][1]
    shift = _without_plane(phase, *points.T)[1] * lever / (2 * np.pi)
    scale = twin.optics.rays(0, 2)[0][0]
    pixels = (twin.dmds | twin.panels)[role].to_pixels @ affine(*_scale(twin, 0, role))
    true = twin.sensor.to_pixels @ affine(scale, scale, *shift) @ np.linalg.inv(pixels)
    area = np.stack(np.meshgrid(*(centres(15, side / 7) for side in half)), -1)
    shown = mapped(alignment.placement(role), area)
    found = mapped(panel_to_camera(parts, alignment, role), shown)
    errors = np.linalg.norm(found - mapped(true, shown), axis=-1)
    return float(np.sqrt(np.mean(errors**2))), float(errors.max())


def table_error(twin, alignment, role):
    """Radians rms over all grey levels, both tables counted from level 0."""
    errors = alignment.phases(role) - twin.panels[role].phases
    return float(np.sqrt(np.mean((errors - errors[0]) ** 2)))


def wavefront_error(twin, alignment, role, half):
    """Waves rms, without piston and tilt, between a panel's fact and all of its plane."""
    from scipy.ndimage import map_coordinates

    plane = int(role == four_f(twin.bench).fourier)
    points, phase = _true_phase(twin, plane, half * (1 if plane else 1.3), half / 100, bool(plane))
    if not plane:
        # The lit area is a square of mirrors in the middle of the DMD, wherever that lies.
        (dmd,) = twin.dmds.values()
        mirrors = mapped(dmd.to_pixels @ affine(*_scale(twin, 0, four_f(twin.bench).dmd)), points)
        reach = np.abs(mirrors - (np.array(dmd.config.pixels) - 1) / 2).max(1)
        lit = reach < Fields.of(alignment.facts, "corrected").lit / 2
        points, phase = points[lit], phase[lit]
    else:
        # A camera out of focus cannot be told from a lens in the pupil, and needs the same cure.
        a, b, _, _ = twin.optics.rays(1, 2)[0]
        phase = phase + np.pi * a * (points**2).sum(-1) / (twin.bench.wavelength * b)
    pixels = mapped(twin.panels[role].to_pixels @ affine(*_scale(twin, plane, role)), points)
    found = map_coordinates(alignment.facts[f"wavefront/{role}"], pixels.T[::-1], order=1)
    return float(_without_plane(found - phase, *points.T)[0].std() / (2 * np.pi))


def _scale(twin, plane, role):
    return next(la.scale for la in twin.optics.planes[plane].layers if la.element.device == role)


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
    mean, power = phasor_moments(panel, cycle, levels)
    return float(1 - (np.abs(mean) ** 2).sum() / power.sum())


def phasor_moments(panel, cycle, levels):
    """The mean phasor and the mean power of each cell, over these maps."""
    target = panel.phases[levels].reshape(len(levels), -1)
    # The liquid crystal, stepped through time apart from the twin's own code.
    starts = swap_frames(len(levels) + 1, cycle.interval, cycle.refresh) / cycle.refresh
    tau, now, phasors, weights = panel.flaws.settling or 1e-9, target[0], [], []
    for goal, dwell in zip(target, np.diff(starts), strict=True):
        ages = dwell * (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
        phasors.append(panel.respond((goal + (now - goal) * np.exp(-ages / tau)).astype("f4")))
        weights += [dwell] * _SAMPLES
        now = goal + (now - goal) * np.exp(-dwell / tau)
    phasors = np.concatenate(phasors)
    return tuple(np.average(v, 0, weights) for v in (phasors, np.abs(phasors) ** 2))


def power_error(rig, watts=(2e-3, 6e-3, 17e-3)):
    """The largest relative error of the power that the measured curve predicts."""
    curve, source, errors = rig.beam.malus, rig.backend.twin.source, []
    for wanted in watts:
        rig.beam.sweep_plate([curve.angle(wanted)])
        errors.append(abs(source.before_shutter(rig.clock.now()) / wanted - 1))
    return max(errors)
