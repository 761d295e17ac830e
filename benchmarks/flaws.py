"""What each of the twin's flaws costs alone, for nominal masks in coherent light.

Devices are registered from the twin's hidden truth, so no routine's error is in the figures.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.record import Calibration
from labctl.engine import launch
from labctl.engine.job import make_job
from labctl.networks.making import ready_masks
from labctl.networks.recipe import FourierRecipe
from labctl.networks.training import cached
from labctl.simulators.twin.flaws import Flaws

PLACED = ["offset", "rotation", "flip", "scale"]
GROUPS = {
    "offsets, rotation, flips and scale": {"slms": PLACED, "dmds": PLACED, "cameras": PLACED},
    "DMD foreshortening and keystone": {"dmds": ["foreshortening", "keystone"]},
    "DMD curvature and ripple": {"dmds": ["curvature", "ripple", "ripple_size"]},
    "SLM curvature and ripple": {"slms": ["curvature", "ripple", "ripple_size"]},
    "lens aberration": {"beam": ["aberration"]},
    "focal length and defocus": {"beam": ["focal_length"], "cameras": ["defocus"]},
    "grey-to-phase curve": {"slms": ["span", "bow", "wiggle"]},
    "unmodulated light": {"slms": ["zero_order", "zero_order_phase"]},
    "pixel crosstalk": {"slms": ["crosstalk"]},
    "settling, latency and flicker": {"slms": ["settling", "latency", "flicker"]},
    "beam offset and width": {"beam": ["offset", "radius"]},
    "dust": {"beam": ["dust", "dust_size"]},
    "etalon fringes": {"beam": ["etalon", "etalon_period"]},
    "roughness": {"beam": ["roughness"]},
    "stray speckle": {"beam": ["speckle"]},
    "DMD leakage": {"dmds": ["leakage"]},
    "camera and room light": {
        "cameras": ["room_light", "dark_current", "hot_pixels", "gain_spread"]
    },
    "fringes of the camera's window": {"cameras": ["fringes", "fringe_period"]},
    "laser, plate and backlash": {"power": ["laser", "plate_offset", "backlash"]},
    "those that no calibration models": {
        "beam": ["speckle"],
        "dmds": ["leakage"],
        "slms": ["flicker"],
        "cameras": ["gain_spread", "fringes", "fringe_period"],
        "drift": ["power", "pointing", "camera", "etalon"],
    },
}


def only(flaws: Flaws, group: dict[str, list[str]]) -> Flaws:
    whole, kept = flaws.model_dump(mode="json"), {"seed": flaws.seed}
    for part, keys in group.items():
        if part in ("slms", "dmds", "cameras"):
            kept[part] = {role: {k: own[k] for k in keys} for role, own in whole[part].items()}
        else:
            kept[part] = {key: whole[part][key] for key in keys}
    return Flaws.model_validate(kept)


def accuracy(seed: int, group: dict[str, list[str]] | None, images: int, folder: Path) -> float:
    """With `group` None, all flaws together."""
    settings = {"images": images, "incoherence": 0, "masks": str(folder / "coherent.npz")}
    job = make_job("afnn-classify", None, "dry-run", seed, settings)
    backend = job.backend
    if group is not None:
        flaws = only(backend.settings.flaws, group)
        backend.settings = backend.settings.model_copy(update={"flaws": flaws})
    twin = backend.settings.twin(backend.request)
    devices = {**twin.panels, **twin.dmds, "camera": twin.sensor}
    facts = {f"placement/{role}": device.to_pixels for role, device in devices.items()}
    truth = Calibration("truth", "", None, backend.bench.wavelength, {}, "", True, facts=facts)
    job = replace(job, alignment=Alignment(backend.bench, [truth]))
    with tempfile.TemporaryDirectory() as out:
        return launch.start(job, Path(out), None).results[0]["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--only", default="", help="the rows whose name holds this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bench, recipe = (
            make_job("afnn-classify", None, "dry-run", None, {}).backend.bench,
            FourierRecipe(),
        )
        labctl.save_masks(
            ready_masks(bench, recipe) or cached(bench, recipe), folder / "coherent.npz"
        )
        print(f"none: {accuracy(0, {}, options.images, folder):.1%}", flush=True)
        for name, group in {"all together": None, **GROUPS}.items():
            if options.only not in name:
                continue
            scores = [accuracy(seed, group, options.images, folder) for seed in options.seeds]
            each = ", ".join(f"{score:.1%}" for score in scores)
            print(f"{name}: median {statistics.median(scores):.1%} ({each})", flush=True)


if __name__ == "__main__":
    main()
