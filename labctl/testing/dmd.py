"""The contract of a DMD."""

from functools import partial

import numpy as np

from labctl.devices import DMD, Pattern
from labctl.errors import InputError
from labctl.testing.expect import refuses, require


def check_dmd(device: DMD) -> None:
    """Exercise an open DMD. This moves mirrors and replaces the batch, so block the beam."""
    require(device.is_open, "the DMD must be open")
    require({"model", "serial"} <= device.identity.keys(), "its identity lacks model or serial")
    height, width = device.config.shape
    block = np.ones((min(height, 8), min(width, 8)), bool)
    bottom, right = height - block.shape[0], width - block.shape[1]
    # More than 24, which is as many as some controllers pack into one image.
    patterns = [Pattern(block, bottom * n // 25, right * n // 25) for n in range(26)]

    load, step = device.seconds(device.config, patterns)
    require(load >= 0 and step >= device.config.settle, "a step's estimate must include settling")
    device.load(patterns)
    require(device.showing is None, "a pattern counts as shown straight after loading")
    for index in (0, 1, 25, 7, 7, 0):
        asked = device.clock.now()
        shown = device.show(index)
        waited = device.clock.now() - shown
        require(shown >= asked, f"pattern {index} is said to be up before it was asked for")
        require(waited >= device.config.settle - 1e-6, "`show` returned before the mirrors settled")
        require(device.showing is patterns[index], f"pattern {index} is not the one showing")
        device.verify()
    device.clock.sleep(0.05)
    device.verify()

    bad_batches = {
        "an empty batch": [],
        "too large a batch": [patterns[0]] * (device.capacity + 1),
        "a pattern beyond the edge": [Pattern(block, bottom + 1, right)],
        "a grey pattern": [Pattern(block.astype(np.uint8))],
    }
    for name, batch in bad_batches.items():
        refuses(InputError, partial(device.load, batch), f"{name} was accepted")
    refuses(InputError, lambda: device.show(26), "a pattern beyond the batch was shown")
    require(device.showing is patterns[0], "a refused request changed the pattern")

    device.show(25)
    device.reconnect()
    require(device.showing is patterns[25], "reconnecting lost the pattern")
    device.verify()
    device.load([Pattern(~block)])
    device.show(0)
    device.verify()
