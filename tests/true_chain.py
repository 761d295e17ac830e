"""How far calibrations are from what a simulated chain of panels hides."""

import numpy as np

from labctl.optics.geometry import affine, mapped, transform
from labctl.optics.propagation import centres
from labctl.routines.chain import chain_of
from labctl.simulators.twin.illumination import surface_phase


def mirroring(twin):
    """The mirror image of the bench that calibration sees, as its first panel defines x and y."""
    first = twin.panels[chain_of(twin.bench).roles[0]]
    return affine(*np.sign(np.diag(first.to_pixels)[:2]))


def placement_errors(twin, alignment):
    """For each panel, metres rms over its iris between where a mask goes and where it belongs."""
    chain, errors = chain_of(twin.bench), {}
    for role in chain.roles:
        side = centres(9, chain.width(role) / 9)
        points = np.stack(np.meshgrid(side, side), -1)
        true = mapped(twin.panels[role].to_pixels @ mirroring(twin), points)
        off = mapped(alignment.placement(role), points) - true
        errors[role] = float(np.sqrt((off**2).sum(-1).mean())) * chain.slm(role).pitch
    return errors


def coupled_phase_error(twin, alignment, role):
    """Radians rms between the phases that grey levels carry, weighted by the light they pass."""
    panel = twin.panels[role]
    true = panel.respond(panel.phases)
    ratio = alignment.amplitudes(role) * true.conj()
    return float(np.sqrt(np.average(np.angle(ratio / ratio.sum()) ** 2, weights=abs(true) ** 2)))


def wavefront_left(twin, alignment, n):
    """Positions in a plane, and the phase that its panels' errors and corrections leave there."""
    plane = chain_of(twin.bench).planes[n]
    side = centres(33, plane.width / 34)
    left = np.zeros((33, 33))
    for role, (sx, sy) in plane.panels.items():
        panel, x, y = twin.panels[role], sx * side, sy * side
        left += surface_phase(role, panel.flaws, twin.flaws.seed, twin.bench.wavelength, x, y)
        if (correction := alignment.correction(role)) is not None:
            columns, rows = np.rint(transform(panel.to_pixels, x[None, :], y[:, None])).astype(int)
            left += correction[rows, columns]
    return side, left
