"""The console's live view in Chromium, and what open pages do to the map timing of a run.

    python benchmarks/console.py [--seconds 10] [--images 20] [--rounds 3] [--only live|timing]

Needs Chromium on PATH, Playwright, and for the timing Xvfb.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from websockets.sync.client import connect

import labctl
from labctl.devices import Roi

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from console_rig import CHROMIUM_FLAGS, chromium, running_console, wait_for

EXPOSURE = 0.005
CASES = (
    ("whole sensor, beam blocked", None, False),
    ("whole sensor, beam open", None, True),
    ("512 × 512 pixels, beam open", Roi(768, 768, 512, 512), True),
)
# Counts the frames that reach the screen: one that is replaced before a repaint does not.
COUNT_FRAMES = """async (seconds) => {
    const put = CanvasRenderingContext2D.prototype.putImageData;
    let [shown, isNew] = [0, false];
    CanvasRenderingContext2D.prototype.putImageData = function (...all) {
        isNew = true;
        put.apply(this, all);
    };
    const began = performance.now();
    while (performance.now() - began < 1000 * seconds) {
        await new Promise(requestAnimationFrame);
        [shown, isNew] = [shown + isNew, false];
    }
    CanvasRenderingContext2D.prototype.putImageData = put;
    return 1000 * shown / (performance.now() - began);
}"""


@contextmanager
def bare_page(address, profile):
    """Gives a function that evaluates JavaScript in a page of a Chromium without Playwright.

    Playwright has every WebSocket message copied to itself, which costs more than drawing a frame.
    """
    flags = ["--headless", "--no-sandbox", "--window-size=1440,900", "--remote-debugging-port=0"]
    command = ["chromium", *CHROMIUM_FLAGS, *flags, f"--user-data-dir={profile}", address]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
        try:
            file = profile / "DevToolsActivePort"
            port = wait_for(lambda: file.exists() and file.read_text("ascii").split())[0]

            def pages():
                with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/json") as reply:
                    return [tab for tab in json.load(reply) if "SIMULATED" in tab["title"]]

            with connect(wait_for(pages)[0]["webSocketDebuggerUrl"], proxy=None) as link:

                def evaluate(expression):
                    asked = {"expression": expression, "awaitPromise": True}
                    link.send(json.dumps({"id": 1, "method": "Runtime.evaluate", "params": asked}))
                    return json.loads(link.recv())["result"]["result"].get("value")

                yield evaluate
        finally:
            browser.terminate()


def camera_rates(folder, seconds):
    """What the simulated camera gives with no console: the slower of its timing and computing."""
    rates = []
    with labctl.open_bench(folder / "bench.yaml", dry_run=True) as rig:
        labctl.show_patterns(rig, {"input": "spot"})
        rig.beam.set_power(5e-3)
        for _, roi, lit in CASES:
            rig.camera.configure(EXPOSURE, roi)
            (rig.beam.open if lit else rig.beam.block)()
            rig.camera.capture()
            frames, began, on_bench = 0, time.perf_counter(), rig.clock.now()
            while (spent := time.perf_counter() - began) < seconds / 4:
                rig.camera.capture()
                frames += 1
            rates.append(frames / max(spent, rig.clock.now() - on_bench))
    return rates


def live_view(folder, seconds):
    print(f"Live view of the simulated bench, {EXPOSURE * 1e3:g} ms exposures, frames a second")
    print(f"{'':30}{'camera alone':>14}{'on the page':>14}")
    alone = camera_rates(folder, seconds)
    with (
        running_console(folder, "--dry-run") as console,
        bare_page(console.address, folder.parent / "profile") as evaluate,
    ):
        console.post("align/start")
        wait_for(lambda: evaluate("!document.getElementById('controls').disabled"))
        console.post("align/kind", role="input", kind="spot")
        console.post("align/power", power="5 mW")
        console.post("align/exposure", exposure=f"{EXPOSURE} s")
        is_open = "document.getElementById('beam').dataset.state === 'open'"
        for (name, roi, lit), camera in zip(CASES, alone, strict=True):
            console.post("align/roi", roi=roi and vars(roi))
            if lit and not evaluate(is_open):
                evaluate("document.getElementById('shutter').click()")
                wait_for(lambda: evaluate(is_open))
            time.sleep(1)
            print(f"{name:30}{camera:14.1f}{evaluate(f'({COUNT_FRAMES})({seconds})'):14.1f}")


def timed_run(folder, images):
    """The times between maps in a run from a terminal, and how many frames were retaken."""
    run = [sys.executable, "-m", "labctl", "run", "classify.yaml", "--emulate"]
    done = subprocess.run([*run, f"--set=images={images}"], cwd=folder, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace"))
    stored = labctl.open_run(labctl.find_runs(folder / "runs")[-1])
    gaps = np.concatenate([np.diff(maps.time) for maps in stored.points.maps])
    return gaps, sum(event.kind == "retake" for event in stored.events)


def map_timing(folder, images, rounds):
    found = {0: [], 2: []}
    with running_console(folder, "--emulate") as console, chromium() as browser:
        # The two take turns, so that a change in the computer's load meets both.
        for count in [*found] * rounds:
            pages = [browser.new_page() for _ in range(count)]
            for page in pages:
                page.goto(console.address + "#run")
            found[count].append(timed_run(folder, images))
            for page in pages:
                page.wait_for_selector(f"[data-part=points]:text-is('{images}')")
                page.close()
    print("Times between maps in an emulated run, in ms. With no vsync in Xvfb, on time is 20")
    print("pages   changes    mean  spread  longest  over 42 ms  retakes")
    for count, runs in found.items():
        gaps = 1e3 * np.concatenate([gaps for gaps, _ in runs])
        print(
            f"{count:5}{len(gaps):10}{gaps.mean():8.2f}{gaps.std():8.2f}{gaps.max():9.1f}"
            f"{(gaps > 42).sum():12}{sum(retakes for _, retakes in runs):9}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--images", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=("live", "timing"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "lab")
        os.environ["LABCTL_HOME"] = str(Path(scratch, "home"))
        labctl.init(folder)
        if options.only != "timing":
            live_view(folder, options.seconds)
        if options.only != "live":
            map_timing(folder, options.images, options.rounds)


if __name__ == "__main__":
    main()
