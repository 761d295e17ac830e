"""The OAM network's figures that no dry run gives: its model on all of MNIST, and the fork grating.

python benchmarks/oam.py                    the shipped masks
python benchmarks/oam.py --case no-kernel   trains that case as the shipped masks were
"""

import argparse
import json
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np

import labctl
from labctl.bench.config import Bench
from labctl.datasets import Dataset, load_dataset
from labctl.networks import training
from labctl.networks.making import ready_masks
from labctl.networks.masks import Masks
from labctl.networks.oam_decoders import channel_shares
from labctl.networks.oam_geometry import read_receiver
from labctl.networks.oam_training import output_spectra
from labctl.networks.readout import class_scores
from labctl.optics.modes import diffraction_loss, oam_spectrum, spectrum_distance
from labctl.optics.oam_plates import uniformity
from labctl.protocols.remake_masks import trainings

CASES = {"five-layers": (5, "complex"), "ten-layers": (10, "complex"), "no-kernel": (5, "none")}
ORDERS = list(range(-20, 21))


def shipped(protocol: str, **parameters: object) -> tuple[Bench, Masks]:
    ((bench, recipe),) = trainings(protocol, **parameters).values()
    return bench, ready_masks(bench, recipe)


def with_layers(bench: Bench, count: int) -> Bench:
    """The five-layer bench with its last layer, and the gap before it, repeated."""
    content = bench.dump()
    path, devices = content["light_path"], content["devices"]
    at = path.index({"device": "layer5"})
    for n in range(count, 5, -1):
        devices[f"layer{n}"] = devices["layer5"] | {"screen": f"DP-{n + 1}"}
        path[at + 1 : at + 1] = [*path[at - 3 : at], {"device": f"layer{n}"}]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "bench.yaml"
        file.write_text(json.dumps(content), encoding="utf-8")
        return labctl.load_bench(file)


def accuracy(bench: Bench, masks: Masks, test: Dataset) -> str:
    powers = training.predict(bench, masks, test.images)
    right = class_scores(powers, masks.info.regions).argmax(1) == test.labels
    light = powers.sum(1).mean()
    return f"{right.mean():.2%} of {len(test):,}, with {light:.3%} of the light in the regions"


def mean_distance(spectra: list) -> float:
    return float(np.mean([spectrum_distance(*pair) for pair in combinations(spectra, 2)]))


def describe_shipped() -> None:
    for protocol in ("oam-encode", "oam-link", "oam-display"):
        bench, masks = shipped(protocol)
        source = masks.info.training["recipe"]["dataset"]
        test = load_dataset({"name": source["name"], "classes": source["classes"]})
        print(f"{protocol}: {accuracy(bench, masks, test)}")
        orders = sorted({channel.order for channel in masks.info.decoder.channels})
        inputs = (test.images[:100] / 255).astype(np.float32)
        share = output_spectra(bench, masks, inputs, orders).sum(1).mean()
        print(f"  {share:.0%} of the last layer's light is in its orders, over all radial modes")

    hardened = accuracy(*shipped("oam-encode", harden=True), load_dataset("mnist"))
    print(f"oam-encode, hardened: {hardened}")

    _, masks = shipped("oam-encode")
    test = load_dataset({"name": "mnist", "count": 100})
    digits = [np.kron(test.images[test.labels == n][0], np.ones((2, 2))) for n in range(10)]
    # The kernel's panel sees the input upside down.
    kernel = masks.amplitudes["input"] * np.exp(1j * masks.phases["kernel"][::-1])
    before, after = (
        mean_distance([oam_spectrum(digit * factor, ORDERS) for digit in digits])
        for factor in (1, kernel)
    )
    print(f"Distance between ten digits' spectra: {before:.3f}, and {after:.3f} after the kernel")

    bench, masks = shipped("oam-anomaly")
    design = masks.info.decoder, masks.info.regions
    shares = channel_shares(read_receiver(bench, "decoder"), design)
    print(f"Fork grating: uniformity {uniformity(shares):.4f}, efficiency {shares.sum():.3f}")
    losses = (
        f"LG{order},{radial} {diffraction_loss(order, radial, 1, 3):.1%}"
        for order in range(3)
        for radial in range(2)
    )
    print("Power lost at a layer three waists wide:", ", ".join(losses))


def compare(cases: list[str], epochs: float | None) -> None:
    ((five, recipe),) = trainings("oam-encode").values()
    test = load_dataset("mnist")
    for name in cases:
        layers, kernel = CASES[name]
        bench, began = with_layers(five, layers), time.process_time()
        change = {"epochs": epochs or recipe.epochs, "kernel": kernel}
        masks = training.train(bench, recipe.model_copy(update=change))
        seconds = time.process_time() - began
        print(f"{name}: {accuracy(bench, masks, test)}, after {seconds:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--epochs", type=float, help="train for this long instead")
    parser.add_argument("--case", action="append", choices=CASES, help="may be given several times")
    options = parser.parse_args()
    if options.case or options.epochs:
        compare(options.case or list(CASES), options.epochs)
    else:
        describe_shipped()
