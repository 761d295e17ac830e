import logging
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from dmd_rig import Remote
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from labctl.clock import WallClock
from labctl.devices import Roi, Surroundings
from labctl.drivers.basler import Basler, driver, nodes
from labctl.drivers.basler.geometry import Axis
from labctl.errors import DeviceError
from labctl.simulators.emulators.basler import BaslerEmulator, Quirks, vendor
from labctl.simulators.faults import KINDS, Fault, FaultPlan
from labctl.testing.camera import check_camera

ROI = Roi(10, 6, 22, 14)
GIGE = {"transport": "gige", "address": "192.0.2.1"}


class Scene:
    """Noise that changes whenever a test says so, seen as it was when the exposure began."""

    def __init__(self, bits):
        self._bits, self._history, self.exposures = bits, [], []
        self.change()

    def change(self):
        random = np.random.default_rng(len(self._history))
        self.pixels = random.integers(2**self._bits - 1, size=(46, 72), dtype=np.uint16)
        self._history.append((time.perf_counter(), self.pixels))

    def within(self, roi, pixels=None):
        pixels = self.pixels if pixels is None else pixels
        return pixels[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width]

    def expose(self, start, end, roi):
        assert time.perf_counter() >= end
        self.exposures.append((start, end, roi))
        return self.within(roi, [pixels for at, pixels in self._history if at <= start][-1])


def config_of(**settings):
    usual = {"pixels": (72, 46), "pitch": "5.5 um", "timeout": "50 ms"}
    return Basler.Config(driver="basler", **usual | settings)


@contextmanager
def camera_rig(quirks=None, faults=(), actual=None, wavelength=532e-9, **settings):
    """The driver is not yet open. `actual` is how the camera differs from the bench file."""
    config = config_of(**settings | (actual or {}))
    scene = Scene(config.bits)
    emulator = BaslerEmulator("camera", config, scene, FaultPlan(faults), quirks)
    remote = Remote(emulator)
    surroundings = Surroundings(WallClock(), wavelength, vendor=vendor(remote))
    camera = Basler("camera", config_of(**settings), surroundings)
    try:
        yield SimpleNamespace(camera=camera, emulator=emulator, scene=scene, remote=remote)
    finally:
        camera.close()
        emulator.close()


def sees_the_present(rig):
    rig.scene.change()
    return np.array_equal(rig.camera.capture().pixels, rig.scene.within(rig.camera.roi))


@pytest.mark.parametrize(
    ("settings", "early"),
    [
        ({"global_shutter": True}, True),
        ({}, False),
        ({"global_shutter": True, "trigger": "Line1"}, False),
    ],
)
def test_work_overlaps_the_readout_only_where_the_exposure_is_surely_over(settings, early):
    with camera_rig(**settings) as rig:
        rig.camera.open()
        rig.camera.configure(0.02, ROI)
        calls = []
        rig.camera.capture(lambda: calls.append((time.perf_counter(), rig.emulator._block)))
    ((called, frames_received),), (_, end, _) = calls, rig.scene.exposures[-1]
    assert called > end
    assert frames_received == (0 if early else 1)


@pytest.mark.parametrize("settings", [{}, {"global_shutter": True}, {"trigger": "Line1"}])
def test_work_for_the_exposure_is_done_once_and_before_that_for_the_readout(settings):
    with camera_rig(**settings) as rig:
        rig.camera.open()
        rig.camera.configure(0.002, ROI)
        calls = []
        rig.camera.capture(lambda: calls.append("readout"), lambda: calls.append("exposure"))
        rig.camera.capture()
    assert calls == ["exposure", "readout"]


def test_a_failure_during_the_readout_leaves_no_frame_behind():
    with camera_rig(global_shutter=True) as rig:
        rig.camera.open()
        rig.camera.configure(0.002, ROI)
        with pytest.raises(ZeroDivisionError):
            rig.camera.capture(lambda: 1 / 0)
        assert sees_the_present(rig)


@pytest.mark.parametrize("sfnc", [1, 2])
@pytest.mark.parametrize("settings", [{}, {"bayer": "BG", "binning": 2}, {"trigger": "Line1"}])
def test_contract(sfnc, settings):
    with camera_rig(Quirks(sfnc=sfnc), **settings) as rig, rig.camera:
        check_camera(rig.camera)


def test_the_contract_notices_a_stale_frame(monkeypatch):
    capture = Basler._capture
    monkeypatch.setattr(Basler, "_capture", lambda self: (capture(self)[0], 0.0))
    with camera_rig() as rig, rig.camera, pytest.raises(AssertionError, match="began before"):
        check_camera(rig.camera)


@pytest.mark.parametrize(
    "settings", [{}, {"bits": 8}, GIGE, GIGE | {"bits": 8}, {"trigger": "Line3"}], ids=str
)
def test_each_frame_is_the_latest_scene_untouched(settings):
    with camera_rig(**settings) as rig, rig.camera:
        rig.camera.configure(np.float32(0.001), Roi(*np.array([10, 6, 22, 14])))
        for _ in range(4):
            assert sees_the_present(rig)
            time.sleep(0.004)
        assert len(rig.scene.exposures) == 4
        assert rig.scene.exposures[0][2] == Roi(8, 6, 24, 14)


@pytest.mark.parametrize("sfnc", [1, 2])
@pytest.mark.parametrize(
    ("wavelength", "sites"), [(633e-9, [(1, 1)]), (532e-9, [(0, 1), (1, 0)]), (450e-9, [(0, 0)])]
)
def test_a_mosaic_is_reduced_to_the_lasers_colour(sfnc, wavelength, sites):
    quirks = Quirks(sfnc=sfnc, offset_steps=(3, 1))
    with camera_rig(quirks, wavelength=wavelength, bayer="BG", binning=2) as rig, rig.camera:
        rig.camera.configure(0.001, ROI)
        raw = rig.scene.within(ROI)
        wanted = sum(raw[row::2, column::2] for row, column in sites)
        assert np.array_equal(rig.camera.capture().pixels, wanted)


@pytest.mark.parametrize("forgotten", ["Gamma", "LUTEnable", "ReverseX"])
def test_the_emulator_shows_processing_that_is_left_on(monkeypatch, forgotten):
    monkeypatch.delitem(nodes._NEUTRAL, forgotten)
    with camera_rig() as rig, rig.camera:
        rig.camera.configure(0.001, ROI)
        assert not sees_the_present(rig)


@given(st.data(), *[st.integers(1, 16)] * 3, st.integers(0, 20))
def test_a_cover_is_legal_and_holds_the_request(data, smallest, size_step, offset_step, steps):
    largest = smallest + steps * size_step
    start = data.draw(st.integers(0, largest - 1))
    size = data.draw(st.integers(1, largest - start))
    offset, length = Axis(smallest, largest, size_step, offset_step).cover(start, size)
    assert 0 <= offset <= start < start + size <= offset + length <= largest
    assert offset % offset_step == offset % 2 == 0
    assert length in range(smallest, largest + 1, size_step)


@pytest.mark.parametrize(
    ("rig_settings", "message"),
    [
        ({"actual": {"bayer": "GR"}}, "Write `bayer: GR`"),
        ({"actual": {"bayer": "BG"}, "bayer": "RG"}, "Write `bayer: BG`"),
        ({"actual": {"bayer": None}, "bayer": "RG"}, "Remove `bayer`"),
        ({"actual": {"pixels": (80, 46)}}, r"Write `pixels: \[80, 46\]`"),
        ({"actual": {"bits": 10}}, "Write `bits: 8` or `bits: 10`"),
        ({"actual": {"serial": "7"}, "serial": "8"}, "a camera that is there: 7"),
        ({"actual": {"serial": "7"}, "serial": "8", **GIGE}, "has serial 7"),
        ({"actual": {"address": "192.0.2.2"}, **GIGE}, "cannot be opened"),
        ({"actual": GIGE}, "no Basler camera is on the USB bus"),
        ({"black_level": 300}, "at most 255"),
        ({"trigger": "Line2"}, "Line1, Line3, Line4"),
        ({"quirks": Quirks(stuck=("Gamma",))}, "Gamma stays at 0.7"),
    ],
)
def test_a_mismatch_is_refused_with_what_to_write(rig_settings, message):
    with camera_rig(**rig_settings) as rig, pytest.raises(DeviceError, match=message):
        rig.camera.open()


def test_gige_needs_an_address():
    with pytest.raises(ValidationError, match="go together"):
        config_of(transport="gige")


def test_exposure_is_read_back_and_held_to_the_cameras_range():
    quirks, actual = Quirks(exposure_step=35), {"max_exposure": "10 s"}
    with camera_rig(quirks, actual=actual, max_exposure="20 s") as rig, rig.camera:
        rig.camera.configure(0.001)
        frame = rig.camera.capture()
        ((start, end, _),) = rig.scene.exposures
        assert frame.end - frame.start == pytest.approx(end - start) == pytest.approx(1015e-6)
        with pytest.raises(DeviceError, match="`max_exposure: 10 s`"):
            rig.camera.configure(15)


def test_a_camera_has_one_owner_at_a_time():
    with camera_rig() as rig:
        second = Basler("other", rig.camera.config, rig.camera.surroundings)
        with rig.camera:
            rig.camera.configure(0.001)
            with pytest.raises(DeviceError, match=r"another application.*pylon Viewer"):
                second.open()
            assert sees_the_present(rig)
        with second:
            assert second.is_open


@pytest.mark.parametrize("trigger", ["software", "Line1"])
@pytest.mark.parametrize("kind", KINDS["camera"])
def test_every_lost_frame_is_reported_and_a_reconnection_restores_the_settings(kind, trigger):
    fault = Fault(device="camera", fault=kind, after=1, times=2)
    with camera_rig(faults=[fault], trigger=trigger) as rig, rig.camera:
        rig.camera.configure(0.001, ROI)
        assert sees_the_present(rig)
        for _ in range(2):
            cause = {"failed-buffer": "frame failed", "unplugged": "unplugged"}.get(
                kind, "no frame"
            )
            with pytest.raises(DeviceError, match=cause) as caught:
                rig.camera.capture()
            assert caught.value.transient
            rig.camera.reconnect()
        assert sees_the_present(rig)


@pytest.mark.parametrize("kind", ["late-reply", "failed-buffer"])
def test_a_lost_frame_is_not_taken_for_the_next_even_without_reconnecting(kind):
    with camera_rig(faults=[Fault(device="camera", fault=kind)]) as rig, rig.camera:
        rig.camera.configure(0.001, ROI)
        with pytest.raises(DeviceError):
            rig.camera.capture()
        time.sleep(0.02)
        assert sees_the_present(rig)


def test_a_frame_that_nobody_asked_for_is_refused():
    with camera_rig() as rig, rig.camera:
        rig.camera.configure(0.001, ROI)
        rig.camera.capture()
        rig.emulator.call("trigger")
        time.sleep(0.005)
        with pytest.raises(DeviceError, match="not asked for"):
            rig.camera.capture()
        assert sees_the_present(rig)


def test_no_frame_is_taken_after_settings_failed_half_way():
    with camera_rig(Quirks(stuck=("OffsetY",))) as rig, rig.camera:
        rig.camera.configure(0.001, Roi(0, 0, 8, 8))
        with pytest.raises(DeviceError, match="OffsetY"):
            rig.camera.configure(0.001, Roi(8, 8, 8, 8))
        with pytest.raises(DeviceError, match="incomplete"):
            rig.camera.capture()


def test_a_dead_trigger_line_is_named():
    with camera_rig(Quirks(line_period=float("inf")), trigger="Line1") as rig, rig.camera:
        rig.camera.configure(0.001)
        with pytest.raises(DeviceError, match="edges reach Line1"):
            rig.camera.capture()


def test_readout_takes_its_time_and_traffic_is_logged(caplog):
    with camera_rig(row_time="1 ms") as rig, rig.camera, caplog.at_level(logging.DEBUG, "labctl"):
        rig.camera.configure(0.002, ROI)
        frame = rig.camera.capture()
        assert time.perf_counter() - frame.start >= 0.002 + 0.014
    assert "ExposureTime = 2000.0" in caplog.text


@pytest.mark.parametrize(("limit", "warns"), [(16, True), (1000, False), (0, False)])
def test_diagnosis_checks_the_kernels_usb_memory(tmp_path, monkeypatch, limit, warns):
    monkeypatch.setattr(driver, "USBFS_LIMIT", tmp_path / "usbfs_memory_mb")
    driver.USBFS_LIMIT.write_text(f"{limit}\n", encoding="ascii")
    with camera_rig(pixels=(2040, 2046)) as rig, rig.camera:
        found = rig.camera.diagnose()
    assert found["usbfs_memory_mb"] == str(limit)
    assert ("warning" in found) == warns
