"""A narrow OAM bench, on which training and dry runs take a moment."""

import json

import labctl
from labctl.protocols import LIBRARY

OAM = LIBRARY / "benches" / "oam.yaml"
SAMPLE = {"name": "mnist-sample", "classes": [0, 1, 7]}
RECIPE = {
    "network": "oam",
    "dataset": SAMPLE,
    "orders": [-2, 1, 3],
    "epochs": 6,
    "batch": 100,
    "held_out": "20 %",
    "efficiency": 0.1,
    "purity": 0.2,
}
_LAYER = {"diameter": "1.6 mm", "shape": "square"}
_DECODER = {"diameter": "1.8 mm"}


def write_oam_bench(folder, *, layers=2, sorter=False, mirrors=True, density=4):
    """With `sorter`, a second decoder panel stands in the focus of a first lens."""
    bench = labctl.load_bench(OAM).dump() | {"setups": {}, "simulation": {"samples": 192}}
    devices = bench["devices"]
    layer, _ = devices.pop("layer1"), devices.pop("layer2")
    mirror, relay = [{"mirror": "x"}] * mirrors, {"relay": {"magnification": -1}}
    path = [{"iris": _LAYER}, {"device": "input"}, *mirror, relay]
    path += [{"device": "kernel"}, *mirror, relay, {"distance": "5 cm"}]
    for n in range(1, layers + 1):
        devices[f"layer{n}"] = layer | {"screen": f"DP-{n + 1}"}
        path += [{"iris": _LAYER}, {"device": f"layer{n}"}, *mirror, {"distance": "10 cm"}]
    pitch = "12.5 um" if sorter else "6 um"
    for n, role in enumerate(["decoder", "corrector"][: 1 + sorter]):
        devices[role] = devices["decoder"] | {"screen": f"HDMI-{n + 2}", "pitch": pitch}
        lens = {"lens": {"focal_length": "100 mm" if sorter and not n else "250 mm"}}
        path += [{"iris": _DECODER}, {"device": role}, *mirror, lens]
    for device in devices.values():
        if device["driver"] == "display":
            device["pixels"] = [320, 320]
    bench["light_path"] = [*path, {"filter": {"density": density}}, {"device": "camera"}]
    file = folder / "bench.yaml"
    file.write_text(json.dumps(bench), encoding="utf-8")
    return file


def run_steps(bench, *steps):
    protocol = bench.with_name("protocol.yaml")
    protocol.write_text(json.dumps({"steps": steps}), encoding="utf-8")
    return labctl.run(protocol, bench=bench, dry_run=True, out=bench.parent / "runs")
