"""Real pyglet windows, read back from the X server."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from programs import needs_program
from slm_rig import display_rig, eventually, noise, pixels_of

from labctl.devices.slm import cell_grid
from labctl.errors import DeviceError
from labctl.testing.slm import check_slm


@pytest.fixture(scope="module")
def rig():
    with display_rig() as parts, parts[0]:
        yield parts


def on_screen(emulator, world):
    emulator.sync()
    return world.frames[-1]


def x_command(emulator, *command):
    environment = os.environ | {"DISPLAY": emulator.overrides["x_display"]}
    return subprocess.run(command, env=environment, check=True, capture_output=True, timeout=20)


def test_contract(rig):
    check_slm(rig[0])


def test_five_panels_at_once_show_exact_pixels_the_right_way_up():
    panels = [
        {"pixels": (1920, 1200)},
        {"pixels": (1272, 1024), "signal": (1280, 1024)},
        {"pixels": (333, 77), "window": "borderless"},
        {"pixels": (250, 100), "signal": (256, 128)},
        {"pixels": (64, 256)},
    ]
    with ExitStack() as stack:
        rigs = [stack.enter_context(display_rig(**panel)) for panel in panels]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda rig: rig[0].open(), rigs))
        frames = [noise(*slm.config.shape, seed=n) for n, (slm, _, _) in enumerate(rigs)]
        for (slm, _, _), frame in zip(rigs, frames, strict=True):
            assert len(np.unique(frame)) == 256
            slm.show(frame)
        for (_, emulator, world), frame in zip(rigs, frames, strict=True):
            assert np.array_equal(on_screen(emulator, world), frame)
        for slm, emulator, world in rigs:
            for cell in (2, 5, 7, 31, 200):
                maps = noise(1, *cell_grid(slm.config, cell))
                slm.preload(maps, cell)
                slm.start_cycle(0.02)
                wanted = pixels_of(maps[0], cell, slm.config.shape)
                assert np.array_equal(on_screen(emulator, world), wanted)


def test_one_changed_pixel_and_a_strided_view_arrive(rig):
    slm, emulator, world = rig
    frame = noise(96, 64).T[::-1]
    for _ in range(2):
        frame[63, 95] ^= 1
        slm.show(frame)
        assert np.array_equal(on_screen(emulator, world), frame)


def test_the_log_agrees_with_the_screen_and_no_frame_is_torn(rig):
    slm, emulator, world = rig
    maps = noise(25, 13, 20, seed=3)
    whole = {pixels_of(cells, 5, world.shape).tobytes(): n for n, cells in enumerate(maps)}
    slm.preload(maps, 5)
    slm.show(noise(64, 96, seed=4))
    emulator.sync()
    first = len(world.frames)
    slm.start_cycle(0.02)
    eventually(lambda: whole.get(world.frames[-1].tobytes()) == 24)
    shown = slm.stop_cycle()
    logged = dict(zip(shown.index, shown.time, strict=True))
    seen = [whole[frame.tobytes()] for frame in world.frames[first:]]
    assert seen == sorted(set(seen)) and len(seen) > 12
    assert set(world.cells[first:]) == {5}
    # Each is logged after it reached the server, and before the next did.
    assert all(at <= logged[n] + 1e-3 for n, at in zip(seen, world.times[first:], strict=True))
    assert all(logged[n] < at + 0.01 for n, at in zip(seen, world.times[first + 1 :], strict=False))


def test_stopping_holds_the_map_although_the_next_is_drawn_and_the_memory_reused(rig):
    slm, emulator, world = rig
    maps = noise(3, 16, 24, seed=5)
    slm.preload(maps, 4)
    slm.start_cycle(5.0)
    slm.stop_cycle()
    slm.preload(noise(3, 16, 24, seed=6), 4)
    assert "can tear" in slm.diagnose()["warning"]  # This draws the held frame again.
    assert np.array_equal(on_screen(emulator, world), pixels_of(maps[0], 4, world.shape))


def test_the_display_process_has_real_time_priority_where_that_is_granted(rig):
    granted = subprocess.run([needs_program("chrt"), "-r", "1", "true"]).returncode == 0
    priority = os.sched_getparam(rig[0]._link.process.pid).sched_priority
    assert priority == (1 if granted else 0)


def test_the_screen_saver_is_held_off(rig):
    slm, emulator, _ = rig
    x_command(emulator, needs_program("xset"), "s", "noblank", "s", "1")
    time.sleep(1.3)
    x_command(emulator, "xset", "s", "off")
    slm.verify()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("xset s noblank s activate s reset", "screen lock"),
        ("xrandr --newmode other 1 64 65 66 67 48 49 50 51;xrandr --addmode screen other", "plug"),
    ],
)
def test_a_lock_or_a_change_of_screens_stops_the_run_even_once_it_is_over(command, message):
    with display_rig() as (slm, emulator, _), slm:
        slm.verify()
        for line in command.split(";"):
            program, *arguments = line.split()
            x_command(emulator, needs_program(program), *arguments)
        for call in (slm.verify, lambda: slm.show(noise(64, 96))):
            with pytest.raises(DeviceError, match=message) as caught:
                call()
            assert not caught.value.transient


@pytest.mark.parametrize(
    ("forced", "message"),
    [
        ({"screen": "HDMI-1"}, "no screen has.*Found: connector screen.*96x64"),
        ({"vsync": True}, "do not wait for the panel's refresh.*vsync: false"),
    ],
)
def test_opening_refuses(forced, message):
    with display_rig(forced=forced) as (slm, _, _), pytest.raises(DeviceError, match=message) as e:
        slm.open()
    assert not e.value.transient


@pytest.mark.parametrize(("fault", "message"), [("dead-display", "ended"), ("timeout", "answer")])
def test_reconnecting_after_a_fault_restores_the_frame(fault, message):
    frame = noise(64, 96)
    with display_rig({"fault": fault}) as (slm, emulator, world), slm:
        patient = slm.config
        slm.config = patient.model_copy(update={"timeout": 0.5})
        with pytest.raises(DeviceError, match=message) as caught:
            slm.show(frame)
            emulator.sync()
            slm.verify()
        assert caught.value.transient
        slm.config = patient
        slm.reconnect()
        assert np.array_equal(on_screen(emulator, world), frame)


def attach_edid(display_name, edid):
    """Give the first output of an X server the property that a monitor would."""
    x11, xrandr = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libXrandr.so.2")
    word = ctypes.c_ulong
    x11.XOpenDisplay.restype = ctypes.c_void_p
    xrandr.XRRGetScreenResources.restype = ctypes.POINTER(ctypes.POINTER(word))
    display = ctypes.c_void_p(x11.XOpenDisplay(display_name.encode()))
    outputs = xrandr.XRRGetScreenResources(display, word(x11.XDefaultRootWindow(display)))[5]
    name, integers = word(x11.XInternAtom(display, b"EDID", False)), word(19)
    xrandr.XRRChangeOutputProperty(display, word(outputs[0]), name, integers, 8, 0, edid, len(edid))
    x11.XCloseDisplay(display)


def test_a_panel_is_found_by_the_serial_in_its_edid():
    edid = b"\0\xff\xff\xff\xff\xff\xff\0\0\0\0\0\x39\x30".ljust(72, b"\0")
    edid = (edid + b"\0\0\0\xfc\0HE PLUTO-2.1\n").ljust(128, b"\0")
    with display_rig(forced={"screen": "12345"}) as (slm, emulator, _):
        attach_edid(emulator.overrides["x_display"], edid)
        slm.open()
        assert (slm.identity["model"], slm.identity["serial"]) == ("HE PLUTO-2.1", "12345")


def test_dropped_maps_are_missing_from_the_log():
    maps = noise(40, 16, 24)
    with display_rig({"fault": "dropped-maps"}) as (slm, _, world), slm:
        slm.preload(maps, 4)
        slm.start_cycle(0.02)
        eventually(lambda: world.frames and np.array_equal(world.frames[-1][::4, ::4], maps[-1]))
        shown = slm.stop_cycle()
    assert shown.index[-1] == 39 and len(shown.index) < 30
    assert np.diff(shown.time).max() > 0.3


OWNER = """
import time
from slm_rig import display_rig
print("imported", flush=True)
with display_rig() as (slm, emulator, world), slm:
    try:
        print("open", flush=True)
        time.sleep(60)
    except KeyboardInterrupt:
        slm.verify()
        print("alive", flush=True)
        time.sleep(60)
"""


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_bytes().split()]
    return children + [later for child in children for later in descendants(child)]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"Z"
    except OSError:
        return True


def test_helpers_survive_ctrl_c_but_not_their_owner(tmp_path):
    needs_program("Xvfb")
    script = tmp_path / "owner.py"
    script.write_text(OWNER, encoding="utf-8")
    (tmp_path / "pyglet.py").write_text("raise SystemExit", encoding="utf-8")
    with subprocess.Popen(
        [sys.executable, script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as owner:
        try:
            assert [owner.stdout.readline() for _ in range(2)] == [b"imported\n", b"open\n"]
            helpers = descendants(owner.pid)
            os.killpg(owner.pid, signal.SIGINT)
            assert owner.stdout.readline() == b"alive\n"
        finally:
            owner.kill()
    assert len(helpers) == 3  # The display process, Xvfb and the shell that minds it.
    eventually(lambda: all(map(has_ended, helpers)))
