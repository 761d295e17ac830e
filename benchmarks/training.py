"""Trains on all of MNIST and scores the 10,000 test images with the paper's ideal model.

That model has grey input and a mask that is the whole aperture, with no zero order, pixel envelope
or beam profile.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from labctl.datasets import load_dataset
from labctl.networks.fourier_geometry import FourierGeometry
from labctl.networks.readout import class_scores
from labctl.networks.recipe import FourierRecipe
from labctl.networks.training import predict_for, train_for

IDEAL = FourierGeometry(
    wavelength=532e-9,
    first_focal=(0.15, 0.15),
    second_focal=(0.15, 0.15),
    input_pitch=7.56e-6,
    mask_pitch=8e-6,
    panel=(256, 256),
    sensor=(11.2e-3, 11.2e-3),
    envelope=False,
)
COMMON = {
    "encoding": "grey",
    "held_out": 0,
    "efficiency": 0,
    "noise": 0,
    "jitter": "0 m",
    "rate": 0.15,
    "batch": 500,
}
CASES = {
    "coherent": (0.975, {"region": "907.2 um", "epochs": 14, "distortion": 0.02}),
    "incoherent": (0.92, {"incoherence": 1, "region": "75.6 um", "epochs": 40, "batch": 1000}),
    "differential": (
        0.985,
        {"differential": True, "region": "756 um", "epochs": 44, "distortion": 0.07, "noise": 0.03},
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with MNIST, in place of a download")
    parser.add_argument("--case", action="append", choices=CASES, help="all by default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    train, test = (
        load_dataset({"name": "mnist", "folder": options.data, "split": split}, for_training=True)
        for split in ("train", "test")
    )
    missed = False
    for name in options.case or CASES:
        goal, settings = CASES[name]
        recipe = FourierRecipe(**COMMON | settings, seed=options.seed)
        wall, processor = time.perf_counter(), time.process_time()
        masks = train_for(IDEAL, recipe, train, recipe.cell)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        powers = predict_for(IDEAL, masks, test.images, recipe.incoherence, recipe.cell)
        accuracy = np.mean(class_scores(powers, masks.info.regions).argmax(1) == test.labels)
        missed |= accuracy < goal
        print(
            f"{name:12} {accuracy:.2%} of {len(test):,} (goal {goal:.1%}), "
            f"{powers.sum(1).mean():.1%} of the light in the regions, "
            f"trained in {wall:.0f} s ({processor:.0f} s of processor time)",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
