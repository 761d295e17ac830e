"""Commands from start to exit, and the same work through the API."""

import json
from collections.abc import Iterator
from pathlib import Path

from measuring import faster, memory, peak_megabytes, python, seconds

import labctl


def rows(scratch: Path) -> Iterator[str]:
    out = scratch / "runs"
    for images in (50, 500):
        options = ["--out", out, "--json", f"--set=images={images}", "--set=seed=77"]
        outcome = {}

        def demo(options=options, outcome=outcome):
            outcome.update(json.loads(python("-m", "labctl", "demo", *options)))

        ours = seconds(demo, 3)
        yield faster(
            f"`labctl demo`, {images} images", ours, "bench time", outcome["bench_seconds"], 40
        )
        ours = seconds(
            lambda images=images: labctl.run(
                "afnn-classify", dry_run=True, parameters={"images": images}, out=out
            ),
            2,
        )
        yield faster("`labctl.run` of the same", ours, "bench time", outcome["bench_seconds"], 40)
    yield memory("`labctl demo`", peak_megabytes("demo", "--out", out), 1500)

    peer = seconds(lambda: python("-c", "import bluesky, bluesky.plans, ophyd"))
    for arguments in (["--help"], ["runs", out], ["check", "afnn-classify", "--dry-run"]):
        ours = seconds(lambda arguments=arguments: python("-m", "labctl", *arguments))
        yield faster(f"`labctl {arguments[0]}`", ours, "importing bluesky and ophyd", peer, 1)
