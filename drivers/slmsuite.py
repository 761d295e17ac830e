"""Any camera or SLM of slmsuite as a labctl device. Written against slmsuite 0.5."""

import inspect
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from multiprocessing.pool import ApplyResult, ThreadPool
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from labctl.arrays import Counts, Levels
from labctl.clock import sleep_until
from labctl.devices import SLM, Camera, CameraConfig, Device, Presentations, Roi, SLMConfig
from labctl.devices.slm import expand_cells, swap_frames
from labctl.errors import InputError, LabctlError
from labctl.files.model import Model
from labctl.units import show

T = TypeVar("T")
_FLUSHED_FRAMES = 2


def _hardware_class(name: str) -> str:
    module, _, class_name = name.partition(".")
    if not (module.isidentifier() and class_name.isidentifier()) or module.startswith("_"):
        raise ValueError("write one of slmsuite's modules and its class, such as thorlabs.ThorCam")
    if module.lower() in ("simulated", "template"):
        raise ValueError(f"{name} is no instrument, and would pass for one. Use --dry-run")
    return name


class _Choice(Model):
    model: Annotated[str, AfterValidator(_hardware_class)]
    """A module of slmsuite's cameras or SLMs and its class, such as `thorlabs.ThorCam`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for that class, as slmsuite documents them."""


class SlmsuiteCameraConfig(CameraConfig, _Choice):
    flush: bool = True
    """Discard buffered frames before each one. Turn off only if the class triggers every frame."""


class SlmsuiteSLMConfig(SLMConfig, _Choice):
    pass


class _Adapter(Device):
    """One thread makes every call. That gives each a timeout, and suits SDKs tied to a thread."""

    _base: ClassVar[tuple[str, str, str]]
    """The package, module and name of slmsuite's base class."""
    _worker: ThreadPool | None = None
    hardware: Any = None
    """slmsuite's own object, while the device is open."""

    def connect(self) -> Any:
        """Override this for a class whose arguments cannot be written in a bench file."""
        package, base_module, base_name = self._base
        module_name, _, name = self.config.model.partition(".")
        try:
            base = getattr(import_module(f"{package}.{base_module}"), base_name)
        except ImportError as error:
            install = 'pip install --no-deps "slmsuite==0.5.*" tqdm'
            raise self.fault(f"needs slmsuite ({error}). Run `{install}`") from error
        module = self.surroundings.vendor or import_module(f"{package}.{module_name}")
        found = getattr(module, name, None)
        if not (isinstance(found, type) and issubclass(found, base)) or inspect.isabstract(found):
            raise self.fault(f"{self.config.model} is no {base_name} of {package}. Correct `model`")
        return found(**self.config.options)

    def _open(self) -> dict[str, str]:
        self._worker = ThreadPool(1)
        self.hardware = self._call(self.connect, self.open_timeout, transient=False)
        self._call(self._prepare, transient=False)
        rows, columns = self.hardware.shape
        if (columns, rows) != self.config.pixels:
            raise self.fault(
                f"is not the size in the bench file. Write `pixels: [{columns}, {rows}]`"
            )
        # slmsuite has no serial numbers as such, but names a device by one where it can.
        return {"model": f"slmsuite {self.config.model}", "serial": str(self.hardware.name)}

    def _prepare(self) -> None:
        pass

    def _close(self) -> None:
        try:
            if self.hardware is not None:
                self._call(self.hardware.close)
        finally:
            if self._worker is not None:
                self._worker.terminate()
            self.hardware = self._worker = None

    def _call(self, work: Callable[[], T], seconds: float = 0.0, *, transient: bool = True) -> T:
        return self._await(self._start(work), seconds, transient=transient)

    def _start(self, work: Callable[[], T]) -> "ApplyResult[T]":
        assert self._worker is not None
        return self._worker.apply_async(work)

    def _await(self, job: "ApplyResult[T]", seconds: float = 0.0, *, transient: bool = True) -> T:
        limit = seconds + self.config.timeout
        self.clock.expect(limit)
        job.wait(limit)
        if not job.ready():
            raise self.fault(f"slmsuite did not return within {limit:g} s", transient=True)
        try:
            return job.get()
        except LabctlError:
            raise
        except Exception as error:
            raise self.fault(f"slmsuite failed with {error!r}", transient=transient) from error


class SlmsuiteCamera(_Adapter, Camera):
    """Reads the whole sensor and crops, since each vendor rounds a window in its own way."""

    Config = SlmsuiteCameraConfig
    config: SlmsuiteCameraConfig
    _base = "slmsuite.hardware.cameras", "camera", "Camera"

    def _prepare(self) -> None:
        camera = self.hardware
        camera.set_binning(1)
        camera.set_woi(None)
        # A retry inside slmsuite would move the exposure away from its pattern unnoticed.
        camera.capture_attempts = 1
        if camera.bitdepth != self.config.bits:
            raise self.fault(
                f"has other pixels than the bench file. Write `bits: {camera.bitdepth}`"
            )

    def _configure(self, exposure: float, roi: Roi) -> float:
        low, high = self.hardware.exposure_bounds_s or (0, np.inf)
        if not low <= exposure <= high:  # slmsuite would clip it.
            raise InputError(
                f"{self.role}: exposes for {show(low, 's')} to {show(high, 's')}, not "
                f"{show(exposure, 's')}. Correct `min_exposure` and `max_exposure`"
            )
        return float(self._call(partial(self.hardware.set_exposure, exposure)))

    def _capture(self) -> tuple[Counts, float]:
        camera, roi, timeout = self.hardware, self.roi, self.config.timeout
        exposure = self.exposure or 0.0
        frame_time = exposure + self.config.shape[0] * self.config.row_time
        if self.config.flush:
            self._call(partial(camera.flush, timeout), _FLUSHED_FRAMES * frame_time)
        start = self.clock.now()
        image = self._call(partial(camera.get_image, timeout, hdr=False, averaging=1), frame_time)
        sleep_until(self.clock, start + exposure)
        pixels = image[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width]
        counts = pixels.astype(np.uint16)
        if image.shape != self.config.shape or not np.array_equal(counts, pixels):
            raise self.fault(f"sent {image.dtype} of shape {image.shape}, which are not raw counts")
        return counts, start


class SlmsuiteSLM(_Adapter, SLM):
    """Sends grey levels as integers, which slmsuite shows without a correction of its own."""

    Config = SlmsuiteSLMConfig
    config: SlmsuiteSLMConfig
    _base = "slmsuite.hardware.slms", "slm", "SLM"

    def diagnose(self) -> dict[str, str]:
        return {
            "bits": str(self.hardware.bitdepth),
            "warning": "slmsuite does not say when a frame reaches the panel, so the logged times "
            "are those at which its calls returned, and `refresh` is not checked",
        }

    def _prepare(self) -> None:
        self._stopping = threading.Event()

    def _close(self) -> None:
        if self._cycling:
            self._stopping.set()
        super()._close()

    def _send(self, levels: Levels) -> float:
        slm = self.hardware
        scaled = levels.astype(np.uint32) << slm.bitdepth >> 8
        slm.set_phase(scaled.astype(slm.dtype), settle=False)
        return self.clock.now()

    def _show(self, levels: Levels) -> float:
        return self._call(partial(self._send, levels))

    def _preload(self, maps: Levels, cell: int) -> None:
        self._maps, self._cell = maps, cell

    def _map(self, index: int) -> Levels:
        return expand_cells(self._maps[index], self._cell, self.config.shape)

    def _start_cycle(self, interval: float) -> float:
        self._stopping.clear()
        start = self._show(self._map(0))
        self._cycle = self._start(partial(self._run_cycle, start, interval))
        return start

    def _run_cycle(self, start: float, interval: float) -> Presentations:
        refresh, shown = self.config.refresh, {0: start}
        due = start + swap_frames(len(self._maps), interval, refresh) / refresh
        for index in range(1, len(due)):
            if index + 1 < len(due) and self.clock.now() >= due[index + 1]:
                continue  # Showing an overtaken map would make every later one late too.
            levels = self._map(index)
            if self._stopping.wait(max(due[index] - self.clock.now(), 0)):
                break
            shown[index] = self._send(levels)
        return Presentations(np.array(list(shown)), np.array(list(shown.values())))

    def _stop_cycle(self) -> Presentations:
        self._stopping.set()
        return self._await(self._cycle)
