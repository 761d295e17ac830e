import os
import threading
import warnings
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from labctl import DeviceError, InputError, registry
from labctl.clock import WallClock
from labctl.devices import Roi, Surroundings
from labctl.testing import check_device

if find_spec("slmsuite") is None and not os.environ.get("CI"):
    pytest.skip("needs `pip install --no-deps slmsuite tqdm`", allow_module_level=True)

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "cupy is not installed")
    from slmsuite.hardware.cameras.simulated import SimulatedCamera
    from slmsuite.hardware.slms.simulated import SimulatedSLM

SIZE = (128, 112)


def adapter(kind, stand_in, **keys):
    """`stand_in` takes the place of a vendor's class. Without it the real module is loaded."""
    driver = registry.load("drivers", f"slmsuite-{kind}")
    entry = {"driver": "", "model": "vendor.Model", "pixels": SIZE, "pitch": "8 um", **keys}
    vendor = stand_in and SimpleNamespace(Model=stand_in)
    return driver(kind, driver.Config(**entry), Surroundings(WallClock(), 532e-9, vendor=vendor))


def slm(stand_in=SimulatedSLM, bits=8, **keys):
    options = {"resolution": list(SIZE), "bitdepth": bits}
    return adapter("slm", stand_in, options=options, settle="1 ms", **keys)


def camera(panel=None, **keys):
    class FarField(SimulatedCamera):
        def __init__(self, **options):
            super().__init__(panel or SimulatedSLM(SIZE), gain=10, **options)

    keys["options"] = {"bitdepth": 12, **keys.get("options", {})}
    return adapter("camera", FarField, **keys)


@pytest.mark.parametrize("make", [slm, camera])
def test_both_keep_their_contracts(make):
    with make() as device:
        check_device(device)


@pytest.mark.parametrize("bits", [8, 10])
def test_a_grating_moves_the_spot_in_slmsuites_own_optics(bits):
    grating = np.tile(np.arange(128) * 32 % 256, (112, 1)).astype(np.uint8)
    with slm(bits=bits) as panel, camera(panel.hardware, options={"averaging": 4}) as sensor:
        panel.show(grating)
        np.testing.assert_array_equal(panel.hardware.display, grating.astype(int) << bits - 8)
        sensor.configure(0.01, Roi(8, 16, 112, 64))
        pixels = sensor.capture().pixels
        single = sensor.hardware.get_image(averaging=1).max()
    row, column = np.unravel_index(pixels.argmax(), pixels.shape)
    assert (row + 16, abs(column + 8 - 64)) == (56, 128 // 8)
    assert 0 < pixels.max() == single < 4095


def test_a_buffered_frame_is_never_returned():
    class Buffered(SimulatedCamera):
        flush = SimulatedCamera.__mro__[1].flush
        scene = 0

        def __init__(self):
            self.queue = [0, 0]
            super().__init__(SimulatedSLM(SIZE), bitdepth=12)

        def _get_image_hw(self, timeout_s=0):
            self.queue.append(self.scene)
            return np.full(SIZE[::-1], self.queue.pop(0), np.uint16)

    with adapter("camera", Buffered) as device:
        device.configure(0.001)
        device.hardware.scene = 7
        assert (device.capture().pixels == 7).all()


@pytest.mark.parametrize("model", ["os", "os.path.join", "..x.Y", "simulated.SimulatedSLM"])
def test_a_bench_file_names_no_other_module(model):
    with pytest.raises(ValidationError):
        slm(model=model)


@pytest.mark.parametrize(
    ("device", "message"),
    [
        (lambda: slm(None, model="slm.SLM"), "is no SLM"),
        (lambda: slm(None, model="slm.np"), "is no SLM"),
        (lambda: slm(None, model="os.system"), "No module named"),
        (lambda: slm(SimulatedCamera), "is no SLM"),
        (lambda: slm(pixels=(64, 64)), r"pixels: \[128, 112\]"),
        (lambda: camera(bits=8), "bits: 12"),
        (lambda: camera(options={"colour": 1}), "colour"),
    ],
)
def test_what_does_not_match_is_a_fault_on_opening(device, message):
    with pytest.raises(DeviceError, match=message):
        device().open()


def test_an_exposure_is_never_clipped():
    device = camera(options={"exposure_bounds_s": [0.01, 1]})
    with device, pytest.raises(InputError, match="10 ms to 1 s"):
        device.configure(0.001)


def test_a_call_that_hangs_times_out():
    release = threading.Event()
    with slm(timeout="0.3 s") as device:
        device.hardware._set_phase_hw = lambda display: release.wait(10)
        with pytest.raises(DeviceError, match="did not return"):
            device.show(np.zeros(SIZE[::-1], np.uint8))
        release.set()
