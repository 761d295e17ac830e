import os
import pickle
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from slm_rig import SIZE, Recorder, eventually, noise, pixels_of, plan

from labctl.clock import WallClock
from labctl.devices import Surroundings
from labctl.drivers.holoeye import Holoeye, HoloeyeConfig, install
from labctl.drivers.holoeye.cycle import Cycle
from labctl.drivers.holoeye.sdk import SdkError
from labctl.errors import DeviceError, InputError
from labctl.simulators.emulators.holoeye import HoloeyeEmulator, vendor
from labctl.testing.slm import check_slm

both = pytest.mark.parametrize("version", ["3", "4.1"])


class Proxy:
    """Lets through only what could reach another process."""

    def __init__(self, emulator):
        self._emulator = emulator

    def __getattr__(self, name):
        assert not name.startswith("_")
        method = getattr(self._emulator, name)
        return lambda *args: pickle.loads(pickle.dumps(method(*pickle.loads(pickle.dumps(args)))))


def config(**settings):
    usual = {"driver": "holoeye", "pixels": SIZE, "pitch": "8 um", "settle": "0 s"}
    return HoloeyeConfig(**usual | settings)


def driver(module=None, **settings):
    return Holoeye("slm", config(**settings), Surroundings(WallClock(), 532e-9, vendor=module))


@contextmanager
def rig(*faults, bench=None, **settings):
    world = Recorder(SIZE[::-1])
    with (
        closing(HoloeyeEmulator("slm", config(**settings), world, plan(*faults))) as emulator,
        closing(driver(vendor(Proxy(emulator)), **settings | (bench or {}))) as slm,
    ):
        yield slm, emulator, world


@both
def test_contract(version):
    with rig(version=version) as (slm, emulator, _), slm:
        check_slm(slm)
        assert emulator.live_handles() == 1


def test_the_contract_catches_a_cycle_that_runs_fast(monkeypatch):
    start = Holoeye._start_cycle
    monkeypatch.setattr(Holoeye, "_start_cycle", lambda self, interval: start(self, interval / 2))
    with rig() as (slm, _, _), slm, pytest.raises(AssertionError, match="before its deadline"):
        check_slm(slm)


@both
def test_views_are_shown_unscrambled(version):
    with rig(version=version) as (slm, _, world), slm:
        for frame in (noise(96, 64).T, noise(64, 96)[::-1], noise(64, 192)[:, ::2]):
            presented = slm.show(frame)
            assert np.array_equal(world.frames[-1], frame)
            assert world.times[-1] <= presented


def test_the_stand_in_scrambles_views_and_centres_small_frames_in_silence():
    with rig(version="3") as (slm, _, world):
        sdk = slm.surroundings.vendor.SLMInstance()
        sdk.open()
        base = noise(96, 64)
        handles = [sdk.loadData(data)[1] for data in (base.T, np.full((2, 2), 9, np.uint8))]
        assert [sdk.showDatahandle(handle) for handle in handles] == [0, 0]
        eventually(lambda: len(world.frames) == 2)
        assert np.array_equal(world.frames[0], base.reshape(64, 96))
        assert world.frames[1].sum() == world.frames[1][31:33, 47:49].sum() == 36


@both
@pytest.mark.parametrize("refresh", ["50 Hz", "59.94 Hz", "60 Hz"])
def test_the_log_is_what_the_panel_showed(version, refresh):
    maps = noise(12, 13, 20)
    with rig(version=version, refresh=refresh) as (slm, emulator, world), slm:
        slm.preload(maps, 5)
        slm.start_cycle(0.02)
        time.sleep(0.15)
        shown = slm.stop_cycle()
        slm.preload(maps[:2], 5)
        emulator.sync()
        wanted = [pixels_of(maps[n], 5, world.shape) for n in shown.index]
        assert len(wanted) > 1 and np.array_equal(world.frames, wanted)
        assert np.diff(shown.time) == pytest.approx(np.diff(world.times), abs=1e-6)
        assert shown.time[0] >= world.times[0] - 1e-6
        assert emulator.live_handles() == 3


def test_durations_follow_the_deadlines_and_make_up_for_lateness():
    durations = {}
    sdk = SimpleNamespace(show=durations.__setitem__)
    cycle = Cycle(sdk, range(7), 0.02, 60, WallClock())
    for index in range(7):
        cycle.queue(index)
    assert list(durations.values()) == [1, 1, 2, 1, 1, 1, 1]
    durations.clear()
    for index in (1, 2, 3):
        cycle.queue(index, earliest=3)
    assert durations == {2: 1, 3: 1}


@both
@pytest.mark.parametrize(
    ("fault", "message"),
    [("dead-display", r": ConnectionFailed \(error 28"), ("timeout", "within")],
)
def test_reconnecting_after_a_fault_restores_the_frame(version, fault, message):
    frame = noise(64, 96)
    with rig({"fault": fault}, version=version, timeout="0.2 s") as (slm, _, world), slm:
        with pytest.raises(DeviceError, match=message) as caught:
            slm.show(frame)
        assert caught.value.transient
        slm.reconnect()
        assert np.array_equal(world.frames[-1], frame)


def test_a_renderer_that_dies_is_noticed_in_a_cycle_and_by_verify():
    with rig({"fault": "dead-display", "after": 1}) as (slm, emulator, _), slm:
        slm.preload(noise(5, 64, 96))
        slm.start_cycle(0.02)
        eventually(lambda: emulator.live_handles() == 0)
        for call in (slm.stop_cycle, slm.verify):
            with pytest.raises(DeviceError, match="ConnectionFailed"):
                call()


def test_a_stalled_renderer_shows_in_the_log():
    with rig({"fault": "dropped-maps"}) as (slm, _, world), slm:
        slm.preload(noise(4, 64, 96))
        slm.start_cycle(0.1)
        eventually(lambda: len(world.frames) > 1)
        assert np.diff(slm.stop_cycle().time).max() > 0.3


@pytest.mark.parametrize(
    ("version", "bench", "message"),
    [
        ("3", {"pixels": (100, 64)}, r"pixels: \[96, 64\]"),
        ("4", {"pitch": "6.4 um"}, "pitch: 8 um"),
        ("4", {"refresh": "50 Hz"}, "Write `refresh: 60.00 Hz`"),
        ("4", {"serial": "0002"}, "serial:0002: NoSLMConnected.*cable"),
        ("3", {"serial": "0001"}, "SDK 3 drives one panel"),
        ("4.1", {"version": "4.0"}, "AssertionError: LibraryVersionMismatch"),
    ],
)
def test_opening_refuses(version, bench, message):
    with rig(version=version, bench=bench) as (slm, _, _):
        with pytest.raises(DeviceError, match=message) as caught:
            slm.open()
        assert not caught.value.transient


@both
def test_a_second_panel_is_not_guessed_and_leaves_the_first_open(version):
    with rig(version=version) as (slm, _, _), slm:
        with pytest.raises(DeviceError, match="`serial`"):
            driver(slm.surroundings.vendor, version=version).open()
        slm.show(noise(64, 96))


def test_the_sdks_limits_are_reported():
    with rig() as (slm, emulator, _), slm:
        slm.preload(noise(2, 64, 96))
        with pytest.raises(InputError, match=r"below 4\.25 s"):
            slm.start_cycle(5.0)
        emulator.video_memory = 3 * 64 * 96
        slm.preload(noise(3, 64, 96))
        with pytest.raises(DeviceError, match=r"OutOfVideoMemory.*fewer maps"):
            slm.preload(noise(4, 64, 96))
        with pytest.raises(InputError, match="preload maps"):
            slm.start_cycle(0.02)


VARIABLES = {
    "HEDS_2_PYTHON_MODULES": "two",
    "HEDS_3_PYTHON": "native",
    "HEDS_3_2_PYTHON_MODULES": "three",
    "HEDS_4_0_PYTHON": "four",
    "HEDS_4_10_PYTHON": "newest",
    "HEDS_4_2_PYTHON": "newer",
}


@pytest.mark.parametrize(("version", "folder"), [(None, "newest"), (4.0, "four"), (3, "three")])
def test_variables_are_matched_by_pattern(version, folder):
    assert install.find(config(version=version), VARIABLES).folder == Path(folder)


def test_an_old_or_missing_sdk_is_named():
    assert install.find(config(), {"HEDS_PYTHON_MODULES": "old"}).version == (3, 0)
    with pytest.raises(SdkError, match=r"installed: 2\.0"):
        install.find(config(), {"HEDS_2_PYTHON_MODULES": "two"})
    with pytest.raises(DeviceError, match="version 2"):
        driver(SimpleNamespace(SLMDisplay=object)).open()


@pytest.fixture
def sdk_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", {})
    folder = tmp_path / "SLM Display SDK (Python) v4.1.0"
    for name in ("api/python", "examples"):
        (folder / name).mkdir(parents=True)
    yield folder
    sys.modules.pop("HEDS", None)


def test_the_sdk_is_looked_for_only_on_opening(sdk_folder):
    slm = driver()
    with pytest.raises(DeviceError, match="installed: none"):
        slm.open()
    with pytest.raises(DeviceError, match="is not the SDK's folder"):
        driver(sdk=sdk_folder.parent).open()


@pytest.mark.parametrize("source", ["assert False", "raise SystemExit(1)", "raise RuntimeError"])
def test_a_broken_install_is_a_device_error(sdk_folder, source):
    (sdk_folder / "examples" / "HEDS.py").write_text(source, encoding="utf-8")
    with pytest.raises(DeviceError, match=r"cannot import HEDS of SDK 4\.1"):
        driver(sdk=sdk_folder).open()


def test_a_configured_folder_is_imported_with_its_variable_set(sdk_folder, monkeypatch):
    source = "import os\nos.environ['HEDS_4_1_PYTHON']\nfrom stand_in import SDK, SLM"
    (sdk_folder / "examples" / "HEDS.py").write_text(source, encoding="utf-8")
    with rig(version="4.1") as (unused, _, _):
        monkeypatch.setitem(sys.modules, "stand_in", unused.surroundings.vendor)
        with driver(sdk=sdk_folder) as slm:
            assert slm.identity["sdk"] == "4.1"
