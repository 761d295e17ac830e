"""Real processes and the real SC10 driver, against an emulator that outlives them."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from multiprocessing import AuthenticationError

import beam_owner
import pytest
from beam_benches import agree, laser_bench, shutter_bench
from power_optics import Optics

from labctl.clock import WallClock, poll
from labctl.errors import DeviceError, InputError, Interrupted
from labctl.safety.beam import Beam
from labctl.safety.channel import Post, connect
from labctl.safety.make_safe import make_safe
from labctl.safety.ownership import own_bench
from labctl.simulators.emulators.cobolt import CoboltEmulator
from labctl.simulators.emulators.sc10 import SC10Emulator
from labctl.simulators.faults import Fault, FaultPlan

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def eventually(condition):
    return poll(WallClock(), condition, 20)


def post():
    return Post.of("test bench", "emulate")


def guardian_pid():
    return json.loads(post().stem.with_suffix(".json").read_bytes())["pid"]


@pytest.fixture
def shutter():
    """Starts open, as an unclean end may leave it."""
    config = shutter_bench("ASRL1::INSTR").bench.devices["shutter"]
    with closing(SC10Emulator("shutter", config, Optics(), FaultPlan(), enabled=True)) as emulator:
        yield emulator
        assert eventually(lambda: not post().is_manned()), "a guardian was left behind"


@pytest.fixture
def backend(shutter):
    return shutter_bench(shutter.overrides["address"])


@pytest.fixture
def beam(shutter, backend):
    with closing(Beam(backend, agree)) as beam:
        beam.start()
        assert not shutter.is_passing()
        beam.set_power(1e-3)
        yield beam


@pytest.fixture
def laser():
    config = laser_bench("ASRL1::INSTR").bench.devices["laser"]
    with closing(CoboltEmulator("laser", config, Optics(), FaultPlan())) as emulator:
        yield emulator


@pytest.fixture
def owner(shutter, request):
    parts = [request.getfixturevalue(n) for n in ("shutter", "laser") if n in request.fixturenames]
    command = [sys.executable, beam_owner.__file__, *(part.overrides["address"] for part in parts)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            assert process.stdout.readline() == "open\n"
            assert shutter.is_passing()
            yield process
        finally:
            process.kill()


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_and_a_second_during_clean_up_end_with_a_closed_shutter(shutter, owner, name):
    os.killpg(owner.pid, getattr(signal, name))  # A terminal signals the whole group.
    assert owner.stdout.readline() == "closing\n"
    os.killpg(owner.pid, signal.SIGINT)
    assert owner.stdout.readline() == "closed\n"
    assert not shutter.is_passing()
    assert owner.stdout.readline() == f"stopped by {name}\n"
    assert owner.wait(20) == 130


@posix
def test_a_killed_owner_loses_the_beam_and_the_bench(shutter, backend, owner):
    holder = rf"in use by .*process {owner.pid}, since .*beam_owner"
    with pytest.raises(InputError, match=holder), own_bench(backend.bench, "emulate"):
        pass
    with own_bench(backend.bench, "real"), own_bench(backend.bench, "dry-run"):
        pass
    with pytest.raises(DeviceError, match="held by another labctl"):
        Beam(backend, agree).start()
    assert shutter.is_passing()
    os.killpg(owner.pid, signal.SIGKILL)
    assert eventually(lambda: not shutter.is_passing())
    owner.wait(20)
    with own_bench(backend.bench, "emulate"):
        pass


@posix
def test_a_shutter_that_jams_after_a_kill_makes_the_guardian_try_the_laser(shutter, laser, owner):
    assert laser.head.on
    shutter.faults = FaultPlan([Fault(device="shutter", fault="stuck-open", times="always")])
    owner.kill()
    assert eventually(lambda: not laser.head.on)
    shutter.faults = FaultPlan()
    assert eventually(lambda: "THE BEAM MAY BE ON" in post().log.read_text(encoding="utf-8"))


def test_without_a_shutter_the_guardian_holds_the_laser_and_an_error_ends_with_it_off(laser):
    with (
        pytest.raises(ZeroDivisionError),
        closing(Beam(laser_bench(laser.overrides["address"]), agree)) as beam,
    ):
        beam.start()
        beam.set_power(3e-3)
        assert not laser.head.on
        beam.open()
        assert laser.head.output() == 3e-3
        raise ZeroDivisionError
    assert not laser.head.on
    assert not post().is_manned()


@posix
def test_a_frozen_owner_loses_the_beam_and_learns_of_it(shutter, owner):
    owner.send_signal(signal.SIGSTOP)
    assert eventually(lambda: not shutter.is_passing())
    owner.send_signal(signal.SIGCONT)
    assert owner.wait(20) == 3
    assert "silent for too long" in owner.stdout.read()


def test_a_lease_lasts_as_long_as_announced_and_its_end_is_never_missed(shutter, backend, beam):
    beam.open()
    backend.clock.sleep(1.7)
    beam.verify()
    assert eventually(lambda: not shutter.is_passing())
    backend.clock.expect(60)  # Too late.
    for call in (beam.verify, beam.measure):
        with pytest.raises(DeviceError, match="silent for too long") as caught:
            call()
        assert caught.value.transient
    beam.open()
    beam.verify()
    assert shutter.is_passing()
    beam.close()
    assert not shutter.is_passing()


def test_safe_reaches_the_guardian_and_the_beam_stays_blocked(shutter, backend, beam, monkeypatch):
    monkeypatch.setattr(backend, "start", lambda: pytest.fail("the backend was started"))
    beam.open()
    backend.clock.expect(60)
    with pytest.raises(AuthenticationError):
        connect(post().address()[0], b"another key")
    if sys.platform != "win32":
        assert post().stem.with_suffix(".json").stat().st_mode & 0o077 == 0
    assert shutter.is_passing()
    assert "will stop" in make_safe(backend, agree)
    assert not shutter.is_passing()
    for call in (beam.block, beam.verify, beam.open):
        with pytest.raises(Interrupted, match="labctl safe"):
            call()
    beam.recover("shutter")
    with pytest.raises(Interrupted):
        beam.open()
    assert not shutter.is_passing()


def test_safe_opens_the_port_if_there_is_no_guardian(shutter, backend):
    assert make_safe(backend, agree) == "The beam is blocked: shutter is closed"
    assert not shutter.is_passing()


@posix
def test_the_owner_blocks_by_itself_when_its_guardian_is_killed(shutter, backend, beam):
    beam.open()
    backend.clock.expect(60)
    os.kill(guardian_pid(), signal.SIGKILL)
    assert eventually(lambda: not shutter.is_passing())
    for call in (beam.verify, beam.open):
        with pytest.raises(DeviceError, match="guardian process has died") as caught:
            call()
        assert not caught.value.transient
    assert not shutter.is_passing()


def test_faults_cross_from_the_guardian_and_a_jam_is_reported_loudly(shutter, backend, beam):
    assert "SC10" in beam.devices["shutter"].identity["model"]
    assert beam.devices["shutter"].diagnose() == {"blade": "closed"}
    shutter.interlock_tripped = True
    with pytest.raises(DeviceError, match="interlock is tripped"):
        beam.open()
    shutter.interlock_tripped = False
    beam.recover("shutter")
    beam.open()
    shutter.faults = FaultPlan([Fault(device="shutter", fault="stuck-open", times="always")])
    with pytest.raises(DeviceError, match="THE BEAM MAY BE ON"):
        beam.close()
    assert not beam.devices["laser"]._emitting
