"""One training step, forward and backward, for each image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchoptics
from measuring import faster, memory, peak_megabytes, seconds

import labctl
from labctl.protocols import LIBRARY

SIDE, PEER_BATCH = 256, 8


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


def step(phases: list[torch.Tensor], forward, images: int) -> float:
    optimiser = torch.optim.Adam(phases)

    def once() -> None:
        powers = forward(torch.rand(images, SIDE, SIDE)).reshape(images, 16, -1).sum(-1)[:, :10]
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


def trainable(count: int) -> list[torch.Tensor]:
    return [torch.rand(SIDE, SIDE, requires_grad=True) for _ in range(count)]


def rows(scratch: Path) -> Iterator[str]:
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
    yield memory(
        "`labctl train`",
        peak_megabytes(
            "train", "--out", scratch / "m.npz", "--set=incoherence=0.49", "--set=epochs=0.3"
        ),
        4000,
    )
