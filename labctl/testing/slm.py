"""What every SLM must do. It shows random patterns, so block the beam first."""

import numpy as np

from labctl.clock import sleep_until
from labctl.devices import SLM
from labctl.devices.slm import cell_grid
from labctl.errors import DeviceError, InputError
from labctl.testing.expect import refuses, require

_CELL = 7
_MAPS = 6
_REFRESHES_A_MAP = 4


def check_slm(device: SLM) -> None:
    """Exercise an open SLM, and leave it open and black. What the panel emits is not checked."""
    require({"model", "serial"} <= device.identity.keys(), "the identity needs model and serial")
    random = np.random.default_rng(0)
    frame = random.integers(0, 256, device.config.shape, np.uint8)
    maps = random.integers(0, 256, (_MAPS, *cell_grid(device.config, _CELL)), np.uint8)
    interval = _REFRESHES_A_MAP / device.config.refresh

    refuses(InputError, lambda: device.show(frame[1:]), "a frame of another size was taken")
    refuses(InputError, lambda: device.show(frame / 255), "a frame of floats was taken")
    refuses(InputError, lambda: device.start_cycle(interval), "a cycle started with no maps")

    before = device.clock.now()
    presented = device.show(frame)
    require(before <= presented, "a frame was presented before it was given")
    settled = device.clock.now() - presented
    require(settled >= device.config.settle - 1e-6, "show returned before the panel had settled")
    device.verify()

    device.preload(maps, _CELL)
    refuses(InputError, lambda: device.start_cycle(interval / 8), "maps may outrun the refresh")
    _check_whole_cycle(device, interval)
    device.preload(maps, _CELL)
    _check_early_stop(device)

    device.show(frame, settle=False)
    device.close()
    refuses(DeviceError, lambda: device.show(frame), "a closed panel took a frame")
    device.reconnect()
    require(np.array_equal(device.showing, frame), "reconnecting lost the frame")  # type: ignore[arg-type]
    device.verify()
    device.show(np.zeros_like(frame), settle=False)


def _check_whole_cycle(device: SLM, interval: float) -> None:
    before = device.clock.now()
    started = device.start_cycle(interval)
    require(
        before <= started <= device.clock.now(), "the cycle's start is not on the bench's clock"
    )
    sleep_until(device.clock, started + (_MAPS + 3) * interval)
    shown = device.stop_cycle()
    index = shown.index.tolist()
    require(len(index) == len(shown.time), "each presentation needs one time")
    require(index[:1] == [0] and index[-1] == _MAPS - 1, f"a cycle of {_MAPS} maps showed {index}")
    require(all(np.diff(index) > 0), f"maps were repeated or out of order: {index}")
    require(2 * len(index) >= _MAPS, f"most maps were dropped: only {index} were shown")
    require(all(np.diff(shown.time) > 0), "presentation times do not rise")
    require(before <= shown.time[0] <= started + 1e-6, "the first map was logged at another time")
    require(shown.time[-1] <= device.clock.now(), "a presentation lies in the future")
    lateness = shown.time - shown.time[0] - shown.index * interval
    require(lateness.min() > -0.6 / device.config.refresh, "a map came before its deadline")
    device.verify()


def _check_early_stop(device: SLM) -> None:
    device.start_cycle(0.25)
    shown = device.stop_cycle()
    require(shown.index[-1] < _MAPS - 1, "a cycle that was stopped at once ran to its end")
    refuses(InputError, device.stop_cycle, "a cycle was stopped twice")
