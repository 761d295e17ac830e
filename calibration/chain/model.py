"""The differentiable chain, and its fit to frames of speckle. Importing this loads torch."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import Field, correction_at
from labctl.alignment.response import Response
from labctl.arrays import Array
from labctl.bench.light_path import flips, ray_matrix
from labctl.networks.fourier_operator import as_tensor
from labctl.networks.oam_geometry import Gap
from labctl.optics.propagation import centres, gaussian_beam, opening
from labctl.routines.chain import Chain

from ..wavefront.model import Bumps
from .screens import SEEN, Speckles

SAMPLES = 64
"""Across each plane, and across the part of the camera that is compared."""
_FLOOR = 0.1
"""Added to intensities, of mean 1, before their root is taken. Noise in the dark counts little."""
_BATCH = 6


@dataclass(frozen=True)
class State:
    """What may differ from the bench as it is known."""

    moves: dict[str, Tensor]
    """For each panel and the camera, 2 × 3, from true positions to those that were believed."""
    light: Tensor
    """The field that enters the first plane."""
    errors: list[Tensor]
    """The phase error of each plane."""


class Optics:
    def __init__(self, data: Speckles, chain: Chain, alignment: Alignment) -> None:
        self.data, self.chain, self.camera = data, chain, chain.bench.camera()
        grids = [plane_grid(chain, n) for n in range(len(chain.planes))]
        grids.append(centres(SAMPLES, 2 * SEEN * chain.spot(chain.roles[-1]) / SAMPLES))
        self.grids = [as_tensor(grid) for grid in grids]
        self.gaps, self.irises, self.responses = [], [], {}
        for plane, grid, after in zip(chain.planes, grids, grids[1:], strict=False):
            finest = 0.0 if after is grids[-1] else after[1] - after[0]
            gap = Gap(ray_matrix(plane.onward), flips(plane.onward))
            down, across = gap.matrices(after, after, grid, chain.bench.wavelength, finest)
            self.gaps.append((as_tensor(down), as_tensor(across.T.copy())))
            pitch = grid[1] - grid[0]
            stops = [opening(iris, s * grid, s * grid, s * pitch) for iris, s in plane.irises]
            self.irises.append(as_tensor(np.prod(stops, 0)))
            for role, (sx, sy) in plane.panels.items():
                response = Response.of(alignment, role)
                # A correction reaches only the light that is modulated.
                missed = correction_at(alignment, role, sx * grid[None, :], sy * grid[:, None])
                unmodulated = as_tensor(response.unmodulated * np.exp(-1j * missed))
                self.responses[role] = response.modulated, unmodulated
        self.frames = as_tensor(data.frames)[:, None]
        rows, columns = data.frames.shape[1:]
        to_unit = np.array([[2 / columns, 0, 1 / columns - 1], [0, 2 / rows, 1 / rows - 1]])
        self._to_frame = as_tensor(to_unit @ data.to_frame @ alignment.placement(self.camera))

    def modelled(self, state: State, chosen: Tensor | slice) -> Tensor:
        field = state.light
        for n, plane in enumerate(self.chain.planes):
            field = field * torch.polar(self.irises[n], state.errors[n])
            for role, (sx, sy) in plane.panels.items():
                u, v = sx * self.grids[n], sy * self.grids[n]
                phase = self.data.screens[role].phase(chosen, state.moves[role], u, v)
                modulated, unmodulated = self.responses[role]
                field = field * (modulated * torch.complex(phase.cos(), phase.sin()) + unmodulated)
            field = self.gaps[n][0] @ (field @ self.gaps[n][1])
        return _of_mean_one(field.real.square() + field.imag.square())

    def measured(self, state: State, chosen: Tensor | slice) -> Tensor:
        grid, frames = self.grids[-1], self.frames[chosen]
        points = torch.stack(torch.meshgrid(grid, grid, indexing="xy"), -1)
        for matrix in (state.moves[self.camera], self._to_frame):
            points = points @ matrix[:, :2].T + matrix[:, 2]
        seen = nn.functional.grid_sample(
            frames.transpose(0, 1), points[None], padding_mode="border", align_corners=False
        )
        return _of_mean_one(seen[0])

    def misfit(self, state: State) -> float:
        """The rms error of the frames, as a share of their own contrast."""
        with torch.no_grad():
            modelled, measured = (f(state, slice(None)) for f in (self.modelled, self.measured))
        shares = (modelled - measured).var((1, 2)) / measured.var((1, 2))
        return float(shares.mean().sqrt())

    def known(self, light: Array) -> State:
        """The state of a bench that is just as it is known."""
        moves = dict.fromkeys([*self.chain.roles, self.camera], torch.eye(2, 3))
        return State(moves, as_tensor(light), [torch.zeros(SAMPLES, SAMPLES)] * len(self.gaps))


class Unknowns(nn.Module):
    """Each is scaled so that a step of one is a bold step for it."""

    def __init__(self, chain: Chain) -> None:
        super().__init__()
        self.chain, unit = chain, centres(SAMPLES, 2 / SAMPLES)
        self.moves = nn.Parameter(torch.zeros(len(chain.roles) + 1, 2, 3))
        # The beam's centre is not the irises', so all panels have far to go together.
        self.together = nn.Parameter(torch.zeros(2))
        self.bows = nn.Parameter(torch.zeros(len(chain.planes), 5))
        self.ripples = nn.ModuleList(Bumps(unit, [(0.5, 0.012)]) for _ in chain.planes)
        self.level = Bumps(unit, [(1.0, 0.015), (0.125, 0.006)])
        self.grain = Bumps(unit, [(0.125, 0.006)])
        x, y = np.meshgrid(unit, unit)
        self._terms = as_tensor(np.stack([x, y, x * x, y * y, x * y], -1))
        grid = plane_grid(chain, 0)
        radius = chain.bench.beam_radius * abs(chain.from_start(chain.roles[0])[0])
        self._beam = as_tensor(gaussian_beam(grid, grid, radius) * radius)
        shifts = [chain.width(role) / 800 for role in chain.roles]
        rates = [[[6e-4, 6e-4, shift]] for shift in shifts]
        rates.append([[1.5e-3, 1.5e-3, chain.spot(chain.roles[-1]) / 30]])
        self._rates = as_tensor(np.array(rates))
        along = [chain.from_start(role) * min(shifts) for role in chain.roles]
        self._along = as_tensor(np.array([*along, (0, 0)])[:, :, None] * (0, 0, 1))
        # A plane with no phase panel could not be corrected, so its error is sought in the others.
        self._free = [corrector(chain, n) is not None for n in range(len(chain.planes))]

    def forward(self) -> State:
        moves = torch.eye(2, 3) + self.moves * self._rates + self._along * self.together[:, None]
        errors = [
            (0.06 * self._terms @ bow + ripple()) * free
            for bow, ripple, free in zip(self.bows, self.ripples, self._free, strict=True)
        ]
        light = torch.polar(self._beam * self.level().exp(), self.grain())
        roles = [*self.chain.roles, self.chain.bench.camera()]
        return State(dict(zip(roles, moves, strict=True)), light, errors)

    def roughness(self) -> Tensor:
        bumps = (module for module in self.modules() if isinstance(module, Bumps))
        return torch.stack([w.square().mean() for bump in bumps for w in bump.weights]).sum()


@dataclass(frozen=True)
class Solution:
    moves: dict[str, Array]
    light: Array
    errors: list[Field]
    misfit: float


def solve(data: Speckles, chain: Chain, alignment: Alignment, steps: int) -> Solution:
    optics, unknowns = Optics(data, chain, alignment), Unknowns(chain)
    optimiser = torch.optim.Adam(unknowns.parameters(), betas=(0.85, 0.99), eps=1e-9)
    rng, count = np.random.default_rng(0), len(data.frames)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = min((step + 1) / 5, 1, 2 * (1 - step / steps))
        # Weak screens come first, as they lead to the right minimum from further away.
        usable = min(max(math.ceil(count * (0.25 + 2 * step / steps)), _BATCH), count)
        chosen = torch.from_numpy(rng.choice(usable, _BATCH, replace=False))
        optimiser.zero_grad()
        state = unknowns()
        modelled, measured = (
            (f(state, chosen).clamp_min(0) + _FLOOR).sqrt()
            for f in (optics.modelled, optics.measured)
        )
        loss = nn.functional.smooth_l1_loss(modelled, measured, beta=0.2)
        torch.autograd.backward(loss + 1e-6 * unknowns.roughness())
        optimiser.step()
    with torch.no_grad():
        state = unknowns()
    pitches = (float(grid[1] - grid[0]) for grid in optics.grids)
    return Solution(
        {role: np.vstack([move.numpy(), [0, 0, 1]]) for role, move in state.moves.items()},
        state.light.numpy(),
        [Field(e.numpy(), pitch) for e, pitch in zip(state.errors, pitches, strict=False)],
        optics.misfit(state),
    )


def plane_grid(chain: Chain, n: int) -> Array:
    return centres(SAMPLES, chain.planes[n].width / SAMPLES)


def corrector(chain: Chain, n: int) -> str | None:
    """The panel that takes out a plane's phase error."""
    return next((r for r in chain.planes[n].panels if chain.slm(r).mode == "phase"), None)


def _of_mean_one(frames: Tensor) -> Tensor:
    return frames / frames.mean((1, 2), keepdim=True)
