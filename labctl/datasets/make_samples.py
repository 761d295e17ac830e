"""Remakes the bundled samples: python -m labctl.datasets.make_samples [--mnist DIR] ..."""

import argparse
from pathlib import Path

import numpy as np

from labctl.datasets import DatasetSpec, load_dataset
from labctl.datasets.catalogue import SAMPLES
from labctl.datasets.loading import SAMPLE_FOLDER
from labctl.files.binary import write_whole
from labctl.files.npz import npz_bytes


def make_sample(name: str, folder: Path | None, out: Path) -> None:
    arrays = {}
    for split, count in SAMPLES[f"{name}-sample"].items():
        spec = DatasetSpec(name=name, folder=folder, split=split, count=count)
        data = load_dataset(spec, for_training=True)
        arrays[f"{split}_images"] = data.images
        arrays[f"{split}_labels"] = data.labels.astype(np.uint8)
        arrays["classes"] = np.array(data.classes)
    write_whole(out / f"{name}-sample.npz", npz_bytes(arrays, compress=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Remake the samples that come with labctl.")
    parser.add_argument("--mnist", type=Path, help="a local copy, in place of a download")
    parser.add_argument("--fashion-mnist", type=Path, help="a local copy, in place of a download")
    parser.add_argument("--out", type=Path, default=SAMPLE_FOLDER)
    options = parser.parse_args()
    make_sample("mnist", options.mnist, options.out)
    make_sample("fashion-mnist", options.fashion_mnist, options.out)


if __name__ == "__main__":
    main()
