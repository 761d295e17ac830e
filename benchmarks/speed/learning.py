"""One training step, forward and backward, for each image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchoptics
from measuring import faster, memory, peak_megabytes, seconds

import labctl
from labctl.optics.modes import azimuth, laguerre_gauss
from labctl.optics.propagation import centres
from labctl.protocols import LIBRARY

SIDE, PEER_BATCH = 256, 8
OAM_SIDE, OAM_PITCH, OAM_ORDERS = 96, 3.2e-3 / 96, range(9, -10, -2)


def our_step(bench: Path, recipe: dict) -> float:
    """From the steps of a real training, so its data handling and optimiser count too."""
    import time

    ticks, batch = [], 250
    data = {"name": "mnist-sample", "split": "train"}
    labctl.train(
        recipe | {"dataset": data, "batch": batch, "epochs": 5},
        bench=bench,
        progress=lambda *_: ticks.append(time.perf_counter()),
    )
    return float(np.median(np.diff(ticks))) / batch


def step(phases: list[torch.Tensor], forward, images: int, side: int = SIDE) -> float:
    """`forward` gives a picture that is cut into regions, or ten powers."""
    optimiser = torch.optim.Adam(phases)

    def once() -> None:
        powers = forward(torch.rand(images, side, side))
        if powers.ndim == 3:
            powers = powers.reshape(images, 16, -1).sum(-1)[:, :10]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            powers / powers.mean(), torch.arange(images) % 10
        ).backward()
        optimiser.step()

    return seconds(once, 3) / images


def hundred_maps(phase: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    lit = torch.polar(images[:, None].expand(-1, 100, -1, -1), 3 * torch.rand(1, 100, SIDE, SIDE))
    field = torch.fft.ifft2(torch.fft.fft2(lit) * torch.exp(1j * phase))
    return (field.real**2 + field.imag**2).mean(1)


def with_torchoptics(phases: list[torch.Tensor], gaps: int, images: torch.Tensor) -> torch.Tensor:
    """One unpadded angular-spectrum step for each gap, which is the least that it can do."""
    field = torchoptics.Field(images.to(torch.complex64), 532e-9, spacing=20e-6)
    for n in range(gaps):
        field = field.propagate_to_z(0.15 * (n + 1), propagation_method="ASM", asm_pad=0)
        if n < len(phases):
            field = field.modulate(torch.exp(1j * phases[n]))
    return field.intensity()


def oam_with_torchoptics(images: int) -> float:
    """The link's kernel and two layers on our grid, with the modes to read made beforehand too.

    The layers are finite, so each gap is padded, but only so far that no light wraps round.
    """
    x = centres(OAM_SIDE, OAM_PITCH)
    twists = np.exp(1j * azimuth(x, x)[..., None] * OAM_ORDERS)
    modes = np.array([laguerre_gauss(order, 0, x, x, 0.6e-3).ravel() for order in OAM_ORDERS])
    twists, modes = (torch.tensor(a, dtype=torch.complex64) for a in (twists, modes.T))
    weights = torch.rand(10, dtype=torch.complex64, requires_grad=True)
    phases = [torch.rand(OAM_SIDE, OAM_SIDE, requires_grad=True) for _ in range(2)]

    def forward(shown: torch.Tensor) -> torch.Tensor:
        field = torchoptics.Field(shown * (twists @ weights), 632.8e-9, spacing=OAM_PITCH)
        for phase, z, pad in zip(phases, (0.05, 0.2), (8, 24), strict=True):
            field = field.propagate_to_z(z, propagation_method="ASM_FRESNEL", asm_pad=pad)
            field = field.modulate(torch.exp(1j * phase))
        return (field.data.flatten(1) @ modes).abs().square()

    return step([weights, *phases], forward, images, OAM_SIDE)


def trainable(count: int) -> list[torch.Tensor]:
    return [torch.rand(SIDE, SIDE, requires_grad=True) for _ in range(count)]


def rows(scratch: Path) -> Iterator[str]:
    torchoptics.set_default_dtype(torch.float32)
    afnn, phases = LIBRARY / "benches" / "afnn.yaml", trainable(1)
    theirs = step(phases, partial(hundred_maps, phases[0]), 2)
    yield faster(
        "Training, partially coherent, an image",
        our_step(afnn, {"incoherence": 0.49}),
        "100 maps in torch",
        theirs,
        2000,
    )
    theirs = step(phases, partial(with_torchoptics, phases, 2), PEER_BATCH)
    yield faster("Training, coherent, an image", our_step(afnn, {}), "torchoptics", theirs, 20)
    yield faster(
        "Training, OAM, an image",
        our_step(LIBRARY / "benches" / "oam.yaml", {"network": "oam"}),
        "torchoptics",
        min(map(oam_with_torchoptics, (8, 32, 250))),
        20,
    )
    yield memory(
        "`labctl train`",
        peak_megabytes(
            "train",
            "--bench",
            afnn,
            "--out",
            scratch / "m.npz",
            "--set=incoherence=0.49",
            "--set=epochs=0.3",
        ),
        4000,
    )
