import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from programs import needs_program
from small_bench import MASKS, command, dry_run, write_bench, write_protocol

import labctl
from labctl.simulators.devices import SimulatedShutter
from labctl.system import enter_pressed

LIT = ("--dry-run", "--show", "input=spot", "--power", "10mW")
BIN = 22e-6


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Unmodulated light would pull the centroid towards the axis.
    panel = {"pixels": [400, 400], "zero_order": 0}
    devices = dict.fromkeys(("diffuser", "fourier"), panel)
    return write_bench(tmp_path, devices=devices | {"camera": {"pixels": [640, 480]}})


@pytest.fixture
def shutter(monkeypatch):
    """Each request to the shutter, with its time."""
    asked, original = [], SimulatedShutter._set_passing

    def note(self, passing):
        asked.append((passing, self.clock.now()))
        original(self, passing)

    monkeypatch.setattr(SimulatedShutter, "_set_passing", note)
    return asked


def test_show_keeps_the_beam_blocked_unless_given_a_power(shutter):
    assert command("show", "input=spot", "--for", "5s", "--dry-run").exit_code == 0
    assert not any(passing for passing, _ in shutter)
    shutter.clear()
    command("show", "input=spot", "--for", "5s", "--power", "1mW", "--dry-run")
    (opened,) = (time for passing, time in shutter if passing)
    assert shutter[-1] == (False, pytest.approx(opened + 5, abs=0.2))


def test_exported_frames_show_again_as_they_were():
    frames = labctl.show({"input": "cross"}, masks=MASKS, seconds=0, export="out", dry_run=True)
    files = {role: f"image,file=out/{role}.png" for role in ("input", "fourier")}
    for role, frame in labctl.show(files, seconds=0, dry_run=True).items():
        assert frame.any()
        np.testing.assert_array_equal(frame, frames[role])
    with pytest.raises(labctl.InputError, match="exists"):
        labctl.show({"input": "spot"}, seconds=0, export="out", dry_run=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show", "nothing to show"),
        ("show input=all-on --power 10mW", "irradiance limit"),
        ("show input=spot --power 1W", "over the limit"),
        ("show input=spot --power 2", "has no unit"),
        ("show fourier=grating --power 1mW", "input=spot"),
        ("snap --exposure 1h", "the camera exposes for"),
        ("snap --out frame.jpg", ".tif or .png"),
        ("snap --for 1s", "needs --live"),
    ],
)
def test_bad_requests_touch_nothing(shutter, arguments, message):
    result = command(*arguments.split(), "--dry-run")
    assert (result.exit_code, shutter) == (2, [])
    assert message in result.stderr


def test_a_pattern_over_the_limit_changes_nothing_while_the_beam_is_open():
    with labctl.open_bench(dry_run=True) as rig:
        before = labctl.show_patterns(rig, {"input": "spot", "fourier": "vortex"})
        rig.beam.set_power(0.01)
        with rig.light():
            with pytest.raises(labctl.LimitError):
                labctl.show_patterns(rig, {"input": "all-on", "fourier": "blank"})
            assert rig.beam.is_open
            np.testing.assert_array_equal(rig.dmd("input").showing.mirrors, before["input"])
            np.testing.assert_array_equal(rig.slm("fourier").showing, before["fourier"])


def test_snap_finds_an_exposure_and_sees_a_grating_move_the_spot():
    plain, moved = (
        json.loads(command("snap", *LIT, "--json", *more).stdout)
        for more in ([], ["--show", "fourier=grating,period=160um", "--out", "moved.png"])
    )
    assert 0.3 < plain["figures"]["fill"] < 0.75
    shift = np.subtract(moved["figures"]["centroid"], plain["figures"]["centroid"])
    assert abs(shift) == pytest.approx((532e-9 * 0.15 / 160e-6 / BIN, 0), abs=0.2)
    with tifffile.TiffFile("snap-simulated-1.tif") as tiff, Image.open("moved.png") as png:
        saved = (
            (plain, tiff.asarray(), tiff.pages[0].description),
            (moved, np.asarray(png), png.info["Description"]),
        )
    for printed, pixels, description in saved:
        assert (pixels.dtype, pixels.sum()) == (np.uint16, printed["figures"]["sum"])
        assert json.loads(description)["simulated"] is True


def test_snap_never_overwrites_and_keeps_a_dark_frame(shutter):
    Path("snap-simulated-1.tif").write_bytes(b"mine")
    assert "no spot" in command("snap", "--dry-run").stdout
    assert not any(passing for passing, _ in shutter)
    assert command("snap", "--dry-run", "--out", "snap-simulated-1.tif").exit_code == 2
    assert Path("snap-simulated-1.tif").read_bytes() == b"mine"
    assert Path("snap-simulated-2.tif").exists()
    assert "no light" in labctl.snap({"input": "blank"}, power=0.001, dry_run=True).advice


def test_live_prints_figures_where_there_is_no_display(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyglet", None)
    result = command("snap", *LIT, "--live", "--exposure", "100ms", "--for", "0.25s")
    assert result.exit_code == 0 and "No window" in result.stderr
    assert result.stderr.count("centroid") == 4
    assert not list(Path().glob("*.tif"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reads the console itself")
def test_only_enter_counts_as_enter(monkeypatch):
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, os.fdopen(writer, "wb", 0) as keys:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert not enter_pressed()
        keys.write(b"\n")
        assert enter_pressed()
        keys.close()
        assert not enter_pressed()


WINDOW = """
import labctl, pyglet
from labctl.tools.viewer import Viewer
patterns = {"input": "spot,size=0.4mm,x=0.8mm,y=0.5mm"}
shot = labctl.snap(patterns, power=0.015, exposure=5, dry_run=True)
viewer = Viewer()
viewer._window.flip = lambda: None
assert viewer.draw(shot)
pyglet.image.get_buffer_manager().get_color_buffer().save("window.png")
shot.save("frame.tif")
viewer._window.dispatch_event("on_key_press", pyglet.window.key.ESCAPE, 0)
assert not viewer.draw(shot)
viewer.close()
"""


def test_the_window_shows_the_frame_the_right_way_up():
    run = [needs_program("xvfb-run"), "-a", "-s", "-screen 0 1024x900x24", sys.executable]
    subprocess.run([*run, "-c", WINDOW], check=True, timeout=120)
    with Image.open("window.png") as image:
        red = (np.asarray(image)[..., :3] == (255, 40, 40)).all(-1)
    frame = tifffile.imread("frame.tif")
    # 160 × 120 pixels fill the width of 800, and rest on the bar of 40 below the height of 840.
    expected = (np.argwhere(frame == frame.max()).mean(0) + 0.5) * 5 + (200, 0)
    assert np.argwhere(red).mean(0) == pytest.approx(expected, abs=2)


def test_capture_shows_patterns_for_its_own_step_only(tmp_path):
    protocol = """
    steps:
      - set_power: {power: 10 mW}
      - capture: {exposure: 50 ms, show: {input: {kind: spot, size: 1 mm}, fourier: blank}}
      - capture: {exposure: 50 ms}
    """
    lit, after = dry_run(write_protocol(tmp_path, protocol)).results
    assert lit["peak"] > 10 * after["peak"]
    too_bright = write_protocol(tmp_path, protocol.replace("1 mm", "3 mm"))
    with pytest.raises(labctl.LimitError, match="line 3"):
        labctl.check(too_bright, dry_run=True)


def test_the_commands_in_the_manual_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyglet", None)
    page = (Path(__file__).parents[2] / "docs" / "drivers.md").read_text("utf-8")
    lines = [line.split()[1:] for line in page.splitlines() if line.startswith("labctl ")]
    assert [command(*line, "--dry-run").exit_code for line in lines] == [0] * 4
