"""The next image's maps start while a frame is read out, and the frames are none the different."""

import numpy as np
import pytest
from small_bench import MASKS

import labctl
from labctl.datasets import load_dataset
from labctl.devices import Roi
from labctl.measure.feeder import Feeder
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.measure.shots import Shooter

DMD_STEP = 0.012


def second_point(next_key, delay):
    """The second of two frames, and the time from the first's end to its start."""
    with labctl.open_bench("afnn", dry_run=True) as rig:
        masks = labctl.load_masks(MASKS)
        rig.use_masks(masks)
        rig.display()
        Feeder(rig, masks.info.input, load_dataset({"name": "mnist", "count": 1}).images).show(0)
        rig.beam.set_power(10e-3)
        rig.camera.configure(0.1, Roi(368, 564, 1300, 916))
        shooter = Shooter(rig, plan_cycle(rig.alignment, RandomPhase(depth=1), 0.1))
        with rig.light():
            first = shooter.take((1,), lambda: rig.clock.sleep(DMD_STEP), next_key)
            rig.clock.sleep(delay)
            rig.backend.mark(0, 1, 0)
            second = shooter.take((2,))
    return second, second.frame.start - first.frame.end - delay


@pytest.fixture(scope="module")
def plain():
    return second_point(None, 0)


@pytest.mark.parametrize(("next_key", "delay"), [((2,), 0), ((2,), 0.04), ((2,), 5), ((3,), 0)])
def test_starting_maps_early_changes_no_frame(plain, next_key, delay):
    point, _ = second_point(next_key, delay)
    assert point.flags == ()
    assert np.array_equal(point.maps.index, plain[0].maps.index)
    assert np.array_equal(point.frame.pixels, plain[0].frame.pixels)


def test_maps_settle_during_the_readout(plain):
    settle, refresh = 0.02, 1 / 60
    assert settle <= second_point((2,), 0)[1] <= 0.001 + refresh + settle + 1e-6 < plain[1]
