"""How well the display driver holds a 20 ms cycle under Xvfb while a camera and the disk are busy.

Xvfb has no vsync, so this measures the scheduling and says nothing about a real panel.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from contextlib import closing

import numpy as np

from labctl.clock import WallClock
from labctl.devices import Surroundings
from labctl.devices.slm import cell_grid
from labctl.drivers.display import DisplayConfig, DisplaySLM
from labctl.simulators.emulators.display import DisplayEmulator
from labctl.simulators.faults import FaultPlan

INTERVAL = 0.02
CELL = 5
SIZES = {"1024x768": (1024, 768), "1920x1200": (1920, 1200)}
CAMERA_RATE = 10


class Witness:
    """Takes the twin's place, and notes which maps the X server showed whole."""

    def __init__(self, maps):
        self.maps = maps
        self.numbers = {cells[0].tobytes(): n for n, cells in enumerate(maps)}
        self.seen, self.wrong = set(), 0

    def set_levels(self, role, levels, at, cell=1):
        number = self.numbers.get(levels[0].tobytes())
        if number is not None and cell == CELL and np.array_equal(levels, self.maps[number]):
            self.seen.add(number)
        else:
            self.wrong += 1


def record_frames(stop):
    """A camera's work: bin a 4-megapixel frame, then append it to a file and sync."""
    raw = np.random.default_rng(0).integers(0, 4096, (2048, 2040), np.uint16)
    with tempfile.TemporaryFile() as file:
        while not stop.wait(1 / CAMERA_RATE):
            rows = raw.reshape(512, 4, 2040).sum(1, np.uint16)
            file.write(sum(rows[:, n::4] for n in range(4)).tobytes())
            file.flush()
            os.fsync(file.fileno())


def measure(pixels, count):
    config = DisplayConfig(driver="display", screen="screen", pixels=pixels, pitch="8 um")
    maps = np.random.default_rng(0).integers(0, 256, (count, *cell_grid(config, CELL)), np.uint8)
    witness = Witness(maps)
    with closing(DisplayEmulator("slm", config, witness, FaultPlan())) as emulator:
        config = config.model_copy(update=emulator.overrides)
        with DisplaySLM("slm", config, Surroundings(WallClock(), 532e-9)) as slm:
            slm.preload(maps, CELL)
            started = slm.start_cycle(INTERVAL)
            time.sleep(count * INTERVAL + 0.5)
            shown = slm.stop_cycle()
            emulator.sync()
            lost, wrong = count - len(witness.seen), witness.wrong
    # The first map defines the deadlines, so it says nothing about them.
    latency = (shown.time - started - shown.index * INTERVAL)[1:] * 1000
    median, tenth = np.median(latency), max(len(latency) // 10, 1)
    drift = np.median(latency[-tenth:]) - np.median(latency[:tenth])
    punctual = np.sum(np.abs(latency - median) <= 1) / (count - 1)
    print(
        f"{pixels[0]}x{pixels[1]}, {count} maps\n"
        f"  drift, last tenth against first: {drift:+.3f} ms\n"
        f"  maps not read back from the X server: {lost}"
        f" ({count - len(shown.index)} left out by the driver); other frames read back: {wrong}\n"
        f"  latency: median {median:.2f} ms, worst {latency.max():.2f} ms\n"
        f"  completed within 1 ms of deadline plus median latency: {punctual:.2%} (goal 99 %)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=int, default=15_000, help="maps in the cycle, at each size")
    parser.add_argument("--size", action="append", choices=SIZES, help="both by default")
    options = parser.parse_args()
    count = options.maps
    if not 2 <= count <= 20_000:
        parser.error("--maps takes 2 to 20000")
    spawn = multiprocessing.get_context("spawn")
    stop = spawn.Event()
    camera = spawn.Process(target=record_frames, args=(stop,), daemon=True)
    camera.start()
    try:
        for size in options.size or SIZES:
            measure(SIZES[size], count)
    finally:
        stop.set()
        camera.join(10)


if __name__ == "__main__":
    main()
