"""Small benches for the safety tests."""

from pathlib import Path

from labctl.bench.backend import Backend, Request
from labctl.bench.config import bench_from
from labctl.files.document import Document

CAMERA = {"driver": "basler", "serial": "0", "pixels": [64, 64], "pitch": "5e-6 m"}


def request_for(devices, light_path=(), limit=0.02, irradiance=None):
    data = {
        "name": "test bench",
        "wavelength": "532e-9 m",
        "beam_radius": "4e-3 m",
        "devices": {**{role: d for role, d in devices.items() if d}, "camera": CAMERA},
        "limits": {"power": f"{limit} W", "irradiance": irradiance or {}},
        "light_path": [*light_path, {"device": "camera"}],
    }
    document = Document("bench.yaml", Path(), data)
    return Request(bench_from(document), document)


class Attached(Backend):
    """Real drivers, on emulators that the test has started."""

    level = "emulate"


def shutter_bench(address):
    shutter = {"driver": "sc10", "address": address, "backend": "@py", "timeout": "0.5 s"}
    laser = {"driver": "manual-laser", "power": "0.05 W"}
    return Attached(request_for({"laser": laser, "shutter": shutter}))


def laser_bench(address, shutter=None):
    port = {"backend": "@py", "timeout": "0.5 s"}
    devices = {
        "laser": {"driver": "cobolt", "address": address, "power": "0.05 W", **port},
        "shutter": shutter and {"driver": "sc10", "address": shutter, **port},
    }
    return Attached(request_for(devices))


def agree(prompt):
    return ""
