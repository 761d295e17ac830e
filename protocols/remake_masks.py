"""Trains the masks that the shipped protocols ask for, so that they need no training.

python -m labctl.protocols.remake_masks [--all] [PROTOCOL ...]
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from typing import Any

from labctl.bench.config import Bench
from labctl.engine.calls import Call
from labctl.engine.job import make_job
from labctl.networks import training
from labctl.networks.mask_file import save_masks
from labctl.networks.recipe import AnyRecipe

from . import LIBRARY
from .upload import UploadMasks

Trainings = dict[str, tuple[Bench, AnyRecipe]]
PREFIX = "trained-"
VARIANTS: dict[str, list[dict[str, Any]]] = {"oam-encode": [{"harden": True}]}
"""Parameters whose masks are shipped beside the defaults'."""


def trainings(protocol: str, **parameters: Any) -> Trainings:
    """What a protocol trains, by the name of the file in which it is shipped."""
    job = make_job(LIBRARY / f"{protocol}.yaml", None, "dry-run", None, parameters)
    bench, found = job.backend.bench, {}

    def note(call: Call) -> Mapping[str, Any]:
        if call.name == "upload_masks" and call.arguments.get("train") is not None:
            recipe = call.document.validate(UploadMasks, call.arguments, call.at).train
            assert recipe is not None
            recipe = recipe.decided(calibrated=False)
            found[f"{PREFIX}{training.cache_key(bench, recipe)[:12]}.npz"] = bench, recipe
        return {}

    job.protocol.play(job.parameters, note)
    return found


def shipped_trainings(protocols: Sequence[str]) -> Trainings:
    return {
        file: what
        for name in protocols
        for parameters in [{}, *VARIANTS.get(name, [])]
        for file, what in trainings(name, **parameters).items()
    }


def remake(protocols: Sequence[str], *, again: bool) -> None:
    """Without names, serves every protocol and removes the masks that none of them asks for."""
    folder = LIBRARY / "masks"
    names = protocols or sorted(path.stem for path in LIBRARY.glob("*.yaml"))
    wanted = shipped_trainings(names)
    for file, (bench, recipe) in wanted.items():
        if again or not (folder / file).exists():
            began, cpu = time.perf_counter(), time.process_time()
            save_masks(training.train(bench, recipe), folder / file, compress=True)
            seconds = f"{time.perf_counter() - began:.0f} s ({time.process_time() - cpu:.0f} s CPU)"
            print(file, seconds, recipe.model_dump(mode="json", exclude_unset=True), flush=True)
    for path in () if protocols else folder.glob(f"{PREFIX}*.npz"):
        if path.name not in wanted:
            path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*", metavar="PROTOCOL")
    parser.add_argument("--all", action="store_true", help="also train those that are there")
    options = parser.parse_args()
    remake(options.protocols, again=options.all)
