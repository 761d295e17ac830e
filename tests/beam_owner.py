"""A program that owns a bench and holds its beam open, for the tests to end in various ways."""

import sys
import time

from beam_benches import agree, laser_bench, shutter_bench

from labctl.errors import Interrupted, LabctlError
from labctl.safety.beam import Beam
from labctl.safety.ownership import own_bench
from labctl.safety.signals import interruptible


def hold(beam, clock):
    beam.start()
    try:
        beam.set_power(1e-3)
        beam.open()
        print("open", flush=True)
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            clock.sleep(0.05)
            beam.verify()
    finally:
        print("closing", flush=True)
        beam.close()
        print("closed", flush=True)


if __name__ == "__main__":
    shutter, *laser = sys.argv[1:]
    backend = laser_bench(laser[0], shutter) if laser else shutter_bench(shutter)
    try:
        with interruptible(), own_bench(backend.bench, backend.level):
            hold(Beam(backend, agree), backend.clock)
    except (Interrupted, LabctlError) as error:
        print(error)
        sys.exit(error.exit_code)
