import json
from pathlib import Path

import pytest
from small_bench import command, write_bench
from wired_bench import DarkCamera, wired_fixture  # noqa: F401

import labctl


def contracts(diagnosis):
    return {role: finding.contract for role, finding in diagnosis.devices.items()}


def test_every_simulated_device_keeps_its_contract(tmp_path):
    small = {"pixels": [160, 120]}
    devices = dict.fromkeys(("diffuser", "fourier", "camera"), small)
    bench = write_bench(tmp_path, devices=devices)
    diagnosis = labctl.doctor(bench, contracts=True, dry_run=True, out=tmp_path)
    assert list(contracts(diagnosis).values()) == ["passed"] * 8
    assert "SIMULATED" in diagnosis.text()


def test_a_sound_bench_is_examined_in_the_dark_and_leaves_a_folder(wired):
    _, light = wired()
    result = command("doctor", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["simulated"]) == (0, False)
    assert all(device["reached"] and not device["faults"] for device in report["devices"].values())
    assert report["devices"]["shutter"]["details"]["blade"] == "closed"
    assert not any(light.shutter) and not any(light.laser)
    files = {file.name: file.read_text("utf-8") for file in Path(report["folder"]).iterdir()}
    assert files["bench.yaml"] == Path("bench.yaml").read_text("utf-8")
    assert "pyvisa" in files["versions.txt"].lower() and "SC10" in files["report.txt"]
    assert any("id?" in text for name, text in files.items() if name.startswith("wire-shutter"))


def test_one_fault_hides_no_other(wired, monkeypatch):
    wired(faults=[("shutter", "error"), ("meter", "error")])
    monkeypatch.setattr(DarkCamera, "_capture", lambda _: 1 / 0)
    result = command("doctor", "--json")
    report = json.loads(result.stdout)
    faults = {role: " ".join(device["faults"]) for role, device in report["devices"].items()}
    assert result.exit_code == 3
    assert [role for role in faults if faults[role]] == ["meter", "shutter", "camera"]
    assert "it is now off" in faults["shutter"] and "ZeroDivisionError" in faults["camera"]
    assert "Traceback" in (Path(report["folder"]) / "labctl.log").read_text("utf-8")


def test_contracts_let_no_light_out_at_any_moment(wired):
    _, light = wired()
    assert set(contracts(labctl.doctor(contracts=True)).values()) == {"passed"}
    assert any(light.shutter) and any(light.laser)
    assert not (light.escaped or light.shutter[-1] or light.laser[-1])


def test_with_no_shutter_the_laser_stays_off(wired):
    _, light = wired(["laser", "plate"])
    found = contracts(labctl.doctor(contracts=True))
    assert found["plate"] == "passed" and "no shutter" in found["laser"]
    assert not any(light.laser)


@pytest.mark.parametrize(
    ("fault", "skipped"), [(("shutter", "stuck-open"), "laser"), (("laser", "error"), "shutter")]
)
def test_neither_barrier_is_tested_unless_the_other_holds(wired, fault, skipped):
    _, light = wired(["laser", "shutter"], [fault])
    diagnosis = labctl.doctor(contracts=True)
    assert contracts(diagnosis)[skipped].startswith("skipped")
    assert diagnosis.faulty == [fault[0]]
    assert not any(getattr(light, skipped))
