"""Camera registration. Each contender runs on its own simulator, whose time is included."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import faster, seconds
from slmsuite.hardware.cameras.simulated import SimulatedCamera
from slmsuite.hardware.cameraslms import FourierSLM
from slmsuite.hardware.slms.simulated import SimulatedSLM

import labctl
from labctl.bench.rig import Rig
from labctl.calibration.four_f import four_f
from labctl.calibration.registration.marks import MirrorMarks
from labctl.calibration.registration.spots import fit_map
from labctl.optics.geometry import mapped
from labctl.protocols import LIBRARY
from labctl.routines import Taker

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from hidden_truth import registration_errors

DEGREES = 1.3


def with_slmsuite() -> tuple[float, float]:
    """Seconds, and the rms error in pixels over its array of spots."""
    slm = SimulatedSLM((1920, 1200), pitch_um=(8, 8), wav_um=0.532)
    slm.set_source_analytic(sim=True)
    slm.set_source_analytic()
    camera = SimulatedCamera(slm, resolution=(2040, 2048), pitch_um=(5.5, 5.5), bitdepth=12)
    camera.set_affine(f_eff=150e3, units="um", theta=np.radians(DEGREES))
    camera.autoexposure(set_fraction=0.5, verbose=False)
    camera.set_exposure(camera.get_exposure() * 100)  # The light is about to be 100 spots.
    pair = FourierSLM(camera, slm)
    taken = seconds(lambda: pair.fourier_calibrate(10, 60, verbose=False), 1)
    pixels = np.mgrid[500:1540:8j, 500:1540:8j].reshape(2, -1)
    found = pair.kxyslm_to_ijcam(np.linalg.solve(camera.M, pixels - np.reshape(camera.b, (2, 1))))
    return taken, float(np.sqrt(np.mean(np.sum((found - pixels) ** 2, 0))))


def map_one_panel(rig: Rig) -> None:
    """The part of `registration` that does the work of `fourier_calibrate`, exposure included."""
    parts = four_f(rig.bench)
    marks = MirrorMarks(Taker(rig, "benchmark"), parts)
    rough = marks.rough_map()
    dots = marks.lattice(rough, mapped(rough, np.divide(parts.mirrors.pixels, 2)))
    fit_map(dots, parts.dmd, keystone=True)


def rows(scratch: Path) -> Iterator[str]:
    moved = {"camera": {"rotation": f"{DEGREES} deg", "offset": ["0.2 mm", "-0.1 mm"]}}
    bench = labctl.load_bench(LIBRARY / "benches" / "afnn.yaml").dump()
    bench["simulation"] = {"flaws": {"cameras": moved}}
    (path := scratch / "bench.yaml").write_text(json.dumps(bench), encoding="utf-8")
    options = {"bench": path, "dry_run": True}
    theirs, their_error = with_slmsuite()
    peer = f"slmsuite ({their_error:.2g} px)"
    whole = seconds(lambda: labctl.calibrate("registration", force=True, **options), 3)
    with labctl.open_bench(**options) as rig:
        error = registration_errors(rig.backend.twin, rig.alignment)[0]
        ours = seconds(lambda: map_one_panel(rig), 3)
    yield faster(f"Registering one panel to the camera ({error:.2g} px)", ours, peer, theirs, 3)
    work = "The whole routine: three panels, verified and plotted"
    yield faster(work, whole, "slmsuite, one panel", theirs, 3)
