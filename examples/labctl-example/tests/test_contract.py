from pathlib import Path

import labctl
from labctl.clock import WallClock
from labctl.devices import Surroundings
from labctl.testing import check_device


def test_the_camera_keeps_its_contract():
    bench = labctl.load_bench(Path(__file__).parents[1] / "bench.yaml")
    driver, config = bench.driver("camera"), bench.devices["camera"]
    with driver("camera", config, Surroundings(WallClock(), bench.wavelength)) as camera:
        check_device(camera)
