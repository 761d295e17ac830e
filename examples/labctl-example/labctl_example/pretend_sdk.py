"""Stands in for a camera vendor's library, so that the example runs anywhere. Frames are noise."""

import time

import numpy as np

WIDTH, HEIGHT = 320, 240


class SdkError(Exception):
    pass


class Handle:
    def __init__(self, serial: str) -> None:
        if serial != "A1":
            raise SdkError("no such camera")
        self.microseconds = 1000
        self._noise = np.random.default_rng(0)

    def grab(self, timeout: float) -> np.ndarray:
        time.sleep(self.microseconds / 1e6)
        return self._noise.poisson(32, (HEIGHT, WIDTH)).astype(np.uint16)

    def close(self) -> None:
        pass
