"""The differentiable bench, and its fit to frames of speckle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import Field, Fields, correction_at
from labctl.alignment.response import Response
from labctl.arrays import Array
from labctl.networks.fourier_operator import as_tensor
from labctl.networks.real_panel import RealPanel
from labctl.optics.propagation import lens_matrix

from ..four_f import FourF
from .probes import Speckles, low_pass

_FLOOR = 0.05
"""Added to intensities before their root is taken, so that noise in the dark counts little."""
_BATCH = 6


class Optics:
    """From the fields of both planes to the frames."""

    def __init__(self, data: Speckles, parts: FourF, alignment: Alignment) -> None:
        grids, geometry = data.grids, parts.geometry
        panel = RealPanel(Response.of(alignment, parts.fourier), len(grids.pixels))
        x, y = grids.pixels[None, :], grids.pixels[:, None]
        undone = as_tensor(np.exp(-1j * correction_at(alignment, parts.fourier, x, y)))
        coarser = as_tensor(low_pass(grids.pupil, grids.pixels).astype(complex))
        shown = [coarser @ (panel(as_tensor(r)) * undone) @ coarser.T for r in data.retardances]
        self.screens = torch.stack(shown).repeat_interleave(data.frames.shape[1], 0)
        self.inputs, self.frames = as_tensor(data.inputs), as_tensor(data.frames).flatten(0, 1)
        steps = (grids.light[1] - grids.light[0]) * (grids.pupil[1] - grids.pupil[0]) / parts.lever
        self.first, self.second = (
            [
                as_tensor(lens_matrix(after, before, geometry.wavelength, sign * f) * scale)
                for f in geometry.first_focal
            ]
            for after, before, sign, scale in (
                (grids.pupil, grids.light, 1, steps),
                (grids.camera, grids.pupil, -1, 1.0),
            )
        )

    def intensities(self, fields: tuple[Tensor, Tensor], chosen: Tensor | slice) -> Tensor:
        """Transposing on the way makes every product one large matrix product."""
        light, pupil = fields
        field = ((self.inputs[chosen] * light) @ self.first[0].T).mT @ self.first[1].T
        field = field * (self.screens[chosen] * pupil).mT
        field = (field @ self.second[1].T).mT @ self.second[0].T
        return torch.view_as_real(field).square().sum(-1)

    def predict(self, light: Array, pupil: Array) -> Array:
        """The frames, with the gain and the even glow that fit them best."""
        modelled = self.intensities((as_tensor(light), as_tensor(pupil)), slice(None)).numpy()
        gain, glow = np.polyfit(modelled.ravel()[::7], self.frames.numpy().ravel()[::7], 1)
        return np.asarray(gain * modelled + glow)

    def misfit(self, light: Array, pupil: Array) -> float:
        """The rms error of the frames, as a share of their own contrast."""
        frames = self.frames.numpy()
        return float((self.predict(light, pupil) - frames).std() / frames.std())


class Bumps(nn.Module):
    """A real field that is the sum of cubic splines. Coarse ones make its smooth part converge."""

    def __init__(self, positions: Array, scales: Sequence[tuple[float, float]]) -> None:
        """Each scale is a spacing of knots, and how far one step may move them."""
        from scipy.interpolate import BSpline

        super().__init__()
        self.bases, self.rates = [], [rate for _, rate in scales]
        for spacing, _ in scales:
            count = int(np.ceil(positions[-1] / spacing + 1e-6))
            knots = spacing * np.arange(-count - 3, count + 4)
            self.bases.append(as_tensor(BSpline.design_matrix(positions, knots, 3).toarray()))
        self.weights = nn.ParameterList(torch.zeros(b.shape[1], b.shape[1]) for b in self.bases)

    def forward(self) -> Tensor:
        parts = zip(self.bases, self.weights, self.rates, strict=True)
        return torch.stack([rate * basis @ w @ basis.T for basis, w, rate in parts]).sum(0)


class Unknowns(nn.Module):
    def __init__(self, data: Speckles, parts: FourF) -> None:
        super().__init__()
        light, pupil, fine, wide = data.grids.light, data.grids.pupil, parts.resolution, parts.pupil
        self.light_phase = Bumps(light, [(16 * fine, 0.25), (5 * fine, 0.06), (1.1 * fine, 0.03)])
        self.light_level = Bumps(light, [(16 * fine, 0.02), (5 * fine, 0.02), (1.1 * fine, 0.03)])
        self.pupil_phase = Bumps(pupil, [(wide / 3, 0.12), (wide / 10, 0.03)])
        self.pupil_level = Bumps(pupil, [(wide / 4, 0.02)])
        self.glow = nn.Parameter(torch.zeros(()))
        self.iris = nn.Parameter(torch.zeros(3))
        self._iris = min(parts.geometry.irises, key=lambda iris: iris.diameter, default=None)
        self._step = float(pupil[1] - pupil[0])
        self._positions = as_tensor(pupil / self._step)

    def opening(self) -> Tensor | float:
        if self._iris is None:
            return 1.0
        x, y, wider = 0.3 * self.iris
        across, down = (self._positions - x)[None, :], (self._positions - y)[:, None]
        is_round = self._iris.shape == "round"
        reach = torch.hypot(across, down) if is_round else torch.maximum(across.abs(), down.abs())
        return torch.sigmoid(4 * (self._iris.diameter / 2 / self._step + wider - reach))

    def forward(self) -> tuple[Tensor, Tensor]:
        light = torch.polar(self.light_level().exp(), self.light_phase())
        # Vanishing values would be denormal in single precision, which is slow.
        passed = self.pupil_level().exp() * self.opening() + 1e-6
        return light, torch.polar(passed, self.pupil_phase())


@dataclass(frozen=True)
class Solution:
    fields: Fields
    light_phase: Array
    pupil_phase: Array
    """Unwrapped, as the fields cannot hold them."""
    misfit: float


def solve(data: Speckles, parts: FourF, alignment: Alignment, steps: int) -> Solution:
    optics, unknowns = Optics(data, parts, alignment), Unknowns(data, parts)
    with torch.no_grad():
        gain = optics.frames.mean() / optics.intensities(unknowns(), slice(None)).mean()
    roots = (optics.frames.clamp_min(0) + _FLOOR).sqrt()
    optimiser = torch.optim.Adam(unknowns.parameters(), betas=(0.85, 0.99), eps=1e-9)
    fine = [*unknowns.light_phase.weights[-1:], *unknowns.light_level.weights[-1:]]
    rng = np.random.default_rng(0)
    order = np.concatenate(
        [rng.permutation(len(roots)) for _ in range(steps * _BATCH // len(roots) + 1)]
    )
    for step, chosen in enumerate(torch.split(torch.from_numpy(order), _BATCH)[:steps]):
        optimiser.param_groups[0]["lr"] = min((step + 1) / 5, 1, 1.6 * (1 - step / steps))
        optimiser.zero_grad()
        glow = _FLOOR * (1 + 0.05 * unknowns.glow).clamp_min(0.1)
        modelled = (gain * optics.intensities(unknowns(), chosen) + glow).sqrt()
        loss = nn.functional.smooth_l1_loss(modelled, roots[chosen], beta=0.2)
        # This keeps the finest splines from following noise where there is little light.
        torch.autograd.backward(loss + 1e-5 * sum(w.square().mean() for w in fine))
        optimiser.step()
    with torch.no_grad():
        light, pupil = (field.numpy() for field in unknowns())
        phases = unknowns.light_phase().numpy(), unknowns.pupil_phase().numpy()
    grids = data.grids
    fields = Fields(
        Field(light, float(grids.light[1] - grids.light[0])),
        Field(pupil, float(grids.pupil[1] - grids.pupil[0])),
        data.lit,
    )
    return Solution(fields, *phases, optics.misfit(light, pupil))
