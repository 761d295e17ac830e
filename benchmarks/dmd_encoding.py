"""Times the DLPC900 encoder on 24 planes, against one `np.packbits` pass over full frames.

Run as `python benchmarks/dmd_encoding.py`.
"""

import time
from importlib.resources import files

import numpy as np

from labctl.devices import Pattern
from labctl.drivers.dlpc900 import DLPC900
from labctl.drivers.dlpc900.encoder import encode
from labctl.networks.encoding import mirrors
from labctl.networks.masks import InputEncoding

SHAPE = (1080, 1920)


def best(work, repeats=5):
    """The least processor time, in milliseconds."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return 1000 * min(times)


def digits(count, encoding, block):
    with np.load(files("labctl.datasets") / "samples/mnist-sample.npz") as sample:
        images = sample["test_images"][-count:]
    shown = InputEncoding(pitch="75.6 um", encoding=encoding)
    top, left = ((side - 28 * block) // 2 for side in SHAPE)
    return [Pattern(mirrors(image, shown, block), top, left) for image in images]


def noise(block):
    shape = (24, SHAPE[0] // block, SHAPE[1] // block)
    planes = np.random.default_rng(1).integers(2, size=shape, dtype=bool)
    return [Pattern(plane.repeat(block, 0).repeat(block, 1)) for plane in planes]


def measure(patterns):
    group = patterns[:24]
    frames = np.stack([pattern.full(SHAPE) for pattern in group])
    config = DLPC900.Config(driver="dlpc900", pixels=SHAPE[::-1], pitch="7.56 um")
    batch = (patterns * 17)[:400]
    return {
        "encode ms": best(lambda: encode(group, SHAPE)),
        "packbits ms": best(lambda: np.packbits(frames)),
        "bytes": len(encode(group, SHAPE)),
        "estimate 400 ms": best(lambda: DLPC900.seconds(config, batch)),
    }


def main():
    inputs = {
        "dithered digits, blocks of 10": digits(400, "dithered", 10),
        "binary digits, blocks of 36": digits(24, "binary", 36),
        "the same as full frames": [Pattern(p.full(SHAPE)) for p in digits(24, "binary", 36)],
        "noise in blocks of 8": noise(8),
        "noise per mirror": noise(1),
    }
    for name, patterns in inputs.items():
        figures = ", ".join(f"{key} {value:,.1f}" for key, value in measure(patterns).items())
        print(f"{name}: {figures}")


if __name__ == "__main__":
    main()
