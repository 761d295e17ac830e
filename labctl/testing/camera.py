"""The contract of a camera."""

from functools import partial

import numpy as np

from labctl.devices import Camera, Roi
from labctl.devices.camera import whole_sensor
from labctl.errors import InputError
from labctl.testing.expect import refuses, require


def check_camera(device: Camera) -> None:
    """Exercise an open camera. It needs no light, and changes exposure and region."""
    require(device.is_open, "the camera must be open")
    require({"model", "serial"} <= device.identity.keys(), "its identity lacks model or serial")
    config, size = device.config, device.config.binning
    short, long = np.clip([0.002, 0.008], config.min_exposure, config.max_exposure).tolist()
    whole = whole_sensor(device.config, size)
    corner = Roi(whole.width - size, whole.height - size, size, size)
    # Odd numbers of bins, which few sensors can read as they are.
    odd = Roi(size, 3 * size, 7 * size, 5 * size)
    for exposure, roi in ((short, whole), (short, corner), (long, odd)):
        device.configure(exposure, roi)
        _check_frame(device, exposure, roi)
    _check_frame(device, long, odd)

    bad_settings = {
        "too long an exposure": (2 * config.max_exposure, odd),
        "too short an exposure": (config.min_exposure / 2, odd),
        "a region beyond the sensor": (short, Roi(whole.width, 0, 2 * size, size)),
        "an empty region": (short, Roi(0, 0, 0, size)),
    }
    for name, settings in bad_settings.items():
        refuses(InputError, partial(device.configure, *settings), f"{name} was accepted")
    _check_frame(device, long, odd)
    device.reconnect()
    _check_frame(device, long, odd)


def _check_frame(device: Camera, exposure: float, roi: Roi) -> None:
    asked = device.clock.now()
    frame = device.capture()
    returned, pixels = device.clock.now(), frame.pixels
    shape = (roi.height // frame.binning, roi.width // frame.binning)
    require(frame.roi == roi, f"asked for {roi} and got {frame.roi}")
    require(pixels.shape == shape, f"a frame of {roi} has shape {pixels.shape}, not {shape}")
    require(pixels.dtype == np.uint16, f"pixels are {pixels.dtype}, not uint16")
    require(pixels.max() <= frame.full_scale, "a pixel is beyond full scale")
    require(frame.start >= asked, "the exposure began before the frame was asked for")
    require(frame.end <= returned + 1e-6, "the frame came before its exposure can have ended")
    taken = frame.end - frame.start
    require(abs(taken / exposure - 1) < 0.05, f"asked for {exposure:g} s and got {taken:g} s")
