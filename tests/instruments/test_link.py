import itertools
import logging
import os
import select
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from instrument_rig import SHORT, eventually, make_device
from pydantic import ValidationError
from pyvisa import VisaIOError
from pyvisa.constants import StatusCode

from labctl.drivers.visa_advice import explain_failure
from labctl.errors import DeviceError
from labctl.simulators.faults import Fault, FaultPlan

LINK_FAULTS = ["timeout", "late-reply", "garbled-reply", "error"]


def turn(unit):
    assert unit.device.move_to(45) == unit.emulator.rotor.degrees == 45


def read(unit):
    assert unit.device.read() == 0.002


def light(unit):
    unit.device.set_emitting(True)
    assert unit.emulator.is_emitting() and unit.world.laser[-1] == 0.05


def unblock(unit):
    try:
        unit.device.set_passing(True)
    except DeviceError as error:
        assert error.transient and unit.world.shutter == [False]
        unit.device.set_passing(True)
    assert unit.world.shutter == [False, True]


# Each operation, with the number of commands that it sends at the least.
OPERATIONS = {
    "cobolt": (light, 10),
    "ell14": (turn, 2),
    "obis": (light, 6),
    "pm100": (read, 1),
    "sc10": (unblock, 4),
    "smc100": (turn, 8),
}


@pytest.mark.parametrize("driver", OPERATIONS)
def test_any_fault_at_any_command_gives_the_right_result(rig, driver, caplog):
    operate, commands = OPERATIONS[driver]
    switches = {"referenced": True} if driver == "smc100" else {}

    def trial(case):
        unit = rig(driver, {"timeout": "200 ms"}, **switches)
        unit.inject(*case)
        operate(unit)

    # The trials mostly wait for timeouts, so they overlap.
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(trial, itertools.product(LINK_FAULTS, range(commands))))
    logged = [r.getMessage() for r in caplog.records if r.name == "labctl.retry"]
    assert len(logged) >= len(LINK_FAULTS)
    assert all(line.startswith("unit: ") for line in logged)


@pytest.mark.parametrize("times", [1, 2])
def test_late_reply_is_never_taken_for_the_next_answer(rig, times):
    unit = rig("pm100", {"timeout": SHORT})
    readings = []
    unit.world.meter_power = lambda at: readings.append(len(readings) / 1000) or readings[-1]
    unit.inject("late-reply", times=times)
    answers = []
    for _ in range(5):
        try:
            answers.append((unit.device.read(), readings[-1]))
        except DeviceError as error:
            assert error.transient
    assert answers and all(got == latest > 0 for got, latest in answers)


def test_late_reply_to_a_landmark_does_not_pass_for_the_next_landmarks(rig):
    unit = rig("pm100", {"timeout": SHORT})
    plan = [("timeout", 1), ("late-reply", 2)]
    unit.emulator.faults = FaultPlan([Fault(device="unit", fault=f, times=n) for f, n in plan])
    with suppress(DeviceError):
        unit.device.read()
    for watts in (0.01, 0.02, 0.03):
        unit.world.meter_power = lambda at, watts=watts: watts
        assert unit.device.read() == watts
        time.sleep(0.03)


def test_late_reply_to_the_ports_last_user_is_dropped(rig):
    unit = rig("cobolt", {"timeout": SHORT}, opened=False)
    unit.inject("late-reply")
    unit.raw((b"@cobas?\rsn?\rf?\r", b""))
    unit.emulator.head.switch(True)
    unit.device.open()
    assert unit.device.is_emitting()


def test_retries_are_bounded_and_reconnecting_recovers(rig):
    unit = rig("pm100", {"timeout": SHORT})
    unit.emulator.transcript.clear()
    unit.inject("timeout", times=3)
    with pytest.raises(DeviceError, match=r"did not answer.*tried 3 times") as caught:
        unit.device.read()
    eventually(lambda: len(unit.emulator.transcript) == 3)
    assert caught.value.transient
    unit.device.reconnect()
    assert unit.device.read() == 0.002


def test_every_wait_is_announced_and_traffic_is_logged(rig, caplog):
    unit = rig("pm100", {"averaging": "60 ms"})
    announced = []
    unit.device.clock.on_expect = announced.append
    with caplog.at_level(logging.DEBUG, "labctl.wire.unit"):
        unit.device.read()
    assert announced[-1] == pytest.approx(2.06)
    assert caplog.messages == [r"sent 'MEAS:POW?\n'", r"received '2.000000E-03\n'"]


def test_port_has_one_user_at_a_time_and_keeps_its_state(rig):
    unit = rig("sc10")
    unit.device.set_passing(True)
    second = make_device("sc10", **unit.emulator.overrides)
    with pytest.raises(DeviceError, match=r"found but is not accessible.*other program"):
        second.open()
    unit.device.close()
    for _ in range(10):
        with second:
            assert second.is_passing()


def test_nobody_listening_is_not_found():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"TCPIP0::127.0.0.1::{reserved.getsockname()[1]}::SOCKET"
        with pytest.raises(DeviceError, match="was not found"):
            make_device("sc10", address=address).open()


def test_missing_serial_port_is_not_found(tmp_path):
    with pytest.raises(DeviceError, match="was not found"):
        make_device("sc10", address=f"ASRL{tmp_path / 'absent'}::INSTR").open()


def test_unplugging_is_a_transient_fault(rig):
    unit = rig("cobolt", {"timeout": SHORT})
    unit.emulator.close()
    with pytest.raises(DeviceError, match="lost the connection") as caught:
        unit.device.is_emitting()
    assert caught.value.transient


def test_another_instrument_at_the_address_is_named_and_left_alone(rig):
    laser = rig("cobolt", opened=False)
    with pytest.raises(DeviceError, match="is the SC10"):
        make_device("sc10", timeout="30 ms", **laser.emulator.overrides).open()
    assert set(laser.emulator.transcript) <= {"id?"}


def test_unknown_backend_says_what_to_do(rig):
    address = rig("sc10", opened=False).emulator.overrides["address"]
    with pytest.raises(DeviceError, match="Install the library that `backend` names"):
        make_device("sc10", address=address, backend="@absent").open()


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (ValueError("Please install PyUSB to use this resource type."), "pip install pyusb"),
        (ValueError("No device found."), "was not found.*Driver Switcher.*udev"),
        (VisaIOError(StatusCode.error_resource_not_found), "was not found.*Driver Switcher"),
        (VisaIOError(StatusCode.error_resource_busy), "found but is not accessible"),
        (ValueError("The device has no langid"), r"found but is not accessible.*\?\?\?"),
        (OSError(13, "Access denied (insufficient permissions)"), "not accessible.*udev"),
    ],
)
def test_usb_failures_get_their_own_advice(monkeypatch, error, advice):
    backends = []

    def manager(backend):
        backends.append(backend)
        raise error

    monkeypatch.setattr("pyvisa.ResourceManager", manager)
    with pytest.raises(DeviceError, match=advice):
        make_device("pm100", address="USB0::0x1313::0x8078::P0000000::INSTR").open()
    assert backends == [""]


def test_windows_port_in_use_is_not_reported_as_missing():
    error = OSError("could not open port 'COM3': PermissionError(13, 'Zugriff verweigert')")
    assert "found but is not accessible" in explain_failure(error, "ASRL3::INSTR", False)[0]


def test_bare_port_name_is_refused_with_the_right_form():
    with pytest.raises(ValidationError, match="Write COM3 as ASRL3::INSTR"):
        make_device("sc10", address="COM3")


def test_importing_the_drivers_leaves_pyvisa_unloaded():
    modules = "cobolt, ell14, manual, obis, pm100, sc10, smc100"
    code = f"import sys; from labctl.drivers import {modules}; sys.exit('pyvisa' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux pseudo-terminals")
@pytest.mark.parametrize(
    ("driver", "keys", "baud"),
    [
        ("sc10", {"baud": 9600}, 9600),
        ("sc10", {"baud": 115200}, 115200),
        ("ell14", {}, 9600),
        ("smc100", {}, 57600),
        ("smc100", {"model": "conex-cc"}, 921600),
        ("cobolt", {}, 115200),
        ("obis", {}, 115200),
    ],
)
def test_serial_port_is_driven_at_the_instruments_baud_rate(rig, driver, keys, baud):
    import termios

    emulator = rig(driver, keys, opened=False).emulator
    cable, terminal = os.openpty()
    rates, done = set(), threading.Event()

    def carry(port):
        while not done.is_set():
            ready = select.select([cable, port], [], [], 0.01)[0]
            if cable in ready:
                rates.add(termios.tcgetattr(terminal)[5])
                port.sendall(os.read(cable, 4096))
            if port in ready:
                os.write(cable, port.recv(4096))

    with socket.create_connection(("127.0.0.1", emulator.port)) as port:
        bridge = threading.Thread(target=carry, args=(port,))
        bridge.start()
        try:
            with make_device(driver, address=f"ASRL{os.ttyname(terminal)}::INSTR", **keys) as unit:
                assert unit.diagnose()
        finally:
            done.set()
            bridge.join()
            os.close(cable)
            os.close(terminal)
    assert rates == {getattr(termios, f"B{baud}")}
