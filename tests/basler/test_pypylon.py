"""The driver on real pypylon, with Basler's camera emulator in the place of the USB layer."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from labctl.clock import WallClock
from labctl.devices import Roi, Surroundings
from labctl.drivers.basler import Basler
from labctl.errors import DeviceError
from labctl.testing.camera import check_camera


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "2")
    if os.environ.get("CI"):
        from pypylon import pylon
    else:
        pylon = pytest.importorskip("pypylon.pylon")
    real = pylon.TlFactory.GetInstance()
    factory = SimpleNamespace(
        CreateTl=lambda name: real.CreateTl({pylon.BaslerUsbDeviceClass: "BaslerCamEmu"}[name]),
        ReleaseTl=real.ReleaseTl,
    )
    vendor = SimpleNamespace(**vars(pylon))
    vendor.TlFactory = SimpleNamespace(GetInstance=lambda: factory)
    config = Basler.Config(
        driver="basler",
        serial="0815-0001",
        pixels=(4096, 4096),
        pitch="5.5 um",
        bayer="BG",
        binning=2,
        timeout="20 s",
    )
    with Basler("camera", config, Surroundings(WallClock(), 633e-9, vendor=vendor)) as device:
        yield device


def test_contract(camera):
    assert camera.identity["serial"] == "0815-0001"
    check_camera(camera)
    assert camera.diagnose()["pixel format"] == "BayerBG12"


def test_twelve_bit_mosaic_arrives_raw_and_right_aligned(camera, tmp_path):
    mosaic = np.random.default_rng(0).integers(4095, size=(32, 48), dtype=np.uint16)
    Image.fromarray(mosaic << 4).save(tmp_path / "mosaic.png")
    camera.configure(0.002, Roi(4, 2, 20, 10))
    camera._camera.ImageFileMode.Value = "On"
    camera._camera.ImageFilename.Value = str(tmp_path / "mosaic.png")
    assert np.array_equal(camera.capture().pixels, mosaic[3:12:2, 5:24:2])


@pytest.mark.parametrize(
    ("command", "cause"), [("ForceFailedBuffer", "frame failed"), ("FirePnPCallback", "unplugged")]
)
def test_faults_are_transient_and_a_reconnection_cures_them(camera, command, cause):
    camera.configure(0.002, Roi(0, 0, 64, 32))
    camera.capture()
    getattr(camera._camera, command).Execute()
    with pytest.raises(DeviceError, match=cause) as caught:
        for _ in range(500):  # pylon learns of a removal in another thread.
            camera.capture()
    assert caught.value.transient
    camera.reconnect()
    assert camera.capture().pixels.shape == (16, 32)
