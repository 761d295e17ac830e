"""One trigger, one raw frame. A free-running camera would hand over frames from its own queue."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from labctl.arrays import Counts
from labctl.devices import Camera, Roi, Surroundings
from labctl.units import show

from .config import BaslerConfig
from .geometry import Axis
from .nodes import Nodes

USBFS_LIMIT = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
_LAYERS = {"usb": "BaslerUsb", "gige": "BaslerGigE"}
_AXES = (("OffsetX", "Width"), ("OffsetY", "Height"))
_BUFFERS = 2


class Basler(Camera):
    Config = BaslerConfig
    config: BaslerConfig
    _nodes: Nodes

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self._pylon: Any = surroundings.vendor
        self._layer: Any = None
        self._camera: Any = None
        self._axes: list[Axis] = []
        self._window: Roi | None = None

    def diagnose(self) -> dict[str, str]:
        self._begin()
        with self._errors():
            found = {"pixel format": str(self._nodes.get("PixelFormat"))}
            if (temperature := self._nodes.find("DeviceTemperature", "TemperatureAbs")) is not None:
                found["temperature"] = f"{self._nodes.get(temperature):.1f} °C"
        if self.config.transport == "usb" and USBFS_LIMIT.exists():
            limit = int(USBFS_LIMIT.read_text(encoding="ascii"))
            found["usbfs_memory_mb"] = str(limit)
            # Zero means no limit. The memory is shared with every other USB device.
            if 0 < limit * 2**20 < 2 * _BUFFERS * 2 * math.prod(self.config.pixels):
                found["warning"] = (
                    f"the kernel allows USB transfers only {limit} MB, so frames may be lost. "
                    f"As root, write 1000 to {USBFS_LIMIT}"
                )
        return found

    def _open(self) -> dict[str, str]:
        if self._pylon is None:
            try:
                from pypylon import pylon
            except ImportError as error:
                raise self.fault("needs pypylon. Run `pip install pypylon`") from error
            self._pylon = pylon
        with self._errors(
            "cannot be opened",
            "Close the pylon Viewer and any other program that uses it. "
            "On Linux, a USB camera needs Basler's udev rules",
        ):
            self._connect()
            info = self._camera.GetDeviceInfo()
            identity = {"model": info.GetModelName(), "serial": info.GetSerialNumber()}
        if self.config.serial not in (None, identity["serial"]):
            raise self.fault(f"the camera at {self.config.address} has serial {identity['serial']}")
        with self._errors("cannot be set up"):
            nodes = self._nodes = Nodes(self, self._pylon, self._camera)
            nodes.neutralise()
            # Only now, because mirroring changes the colour order and binning the size.
            self._set_format()
            self._read_axes()
            self._set_black_level()
            config = self.config
            nodes.set_trigger(config.trigger.capitalize(), f"{config.trigger_edge.title()}Edge")
            self._camera.MaxNumBuffer.Value = _BUFFERS
            return identity | {"firmware": str(nodes.get("DeviceFirmwareVersion") or "unknown")}

    def _close(self) -> None:
        camera, layer = self._camera, self._layer
        self._camera = self._layer = self._window = None
        if camera is not None:
            # This also stops and closes it, and is the only way to be rid of an unplugged one.
            with suppress(self._pylon.GenericException):
                camera.DestroyDevice()
        if layer is not None:
            self._pylon.TlFactory.GetInstance().ReleaseTl(layer)

    def _connect(self) -> None:
        # Asking the factory for devices would search the network. One layer alone does not.
        layer = self._layer = self._pylon.TlFactory.GetInstance().CreateTl(
            _LAYERS[self.config.transport]
        )
        if layer is None:
            raise self.fault(f"pylon has no {self.config.transport} support. Reinstall pypylon")
        if self.config.address is None:
            info = self._choose(layer.EnumerateDevices())
        else:
            info = layer.CreateDeviceInfo()
            info.SetIpAddress(str(self.config.address))
        self._camera = self._pylon.InstantCamera(layer.CreateDevice(info))
        self._camera.Open()

    def _choose(self, infos: Any) -> Any:
        cameras = {info.GetSerialNumber(): info for info in infos}
        serial = self.config.serial
        if serial is None and len(cameras) == 1:
            (serial,) = cameras
        if serial in cameras:
            return cameras[serial]
        if not cameras:
            raise self.fault("no Basler camera is on the USB bus. Check its cable", transient=True)
        raise self.fault(
            f"check its cable, or set `serial` to a camera that is there: {', '.join(cameras)}",
            transient=serial is not None,
        )

    def _set_format(self) -> None:
        offered, bayer = self._nodes["PixelFormat"].Symbolics, self.config.bayer
        # A colour camera offers Mono8 too, but computes it from the mosaic.
        orders = [name[5:7] for name in offered if name.startswith("Bayer")]
        if orders and bayer not in orders:
            raise self.fault(f"this is a colour camera. Write `bayer: {orders[0]}`")
        if bayer and not orders:
            raise self.fault("this is a monochrome camera. Remove `bayer` from its entry")
        family = f"Bayer{bayer}" if bayer else "Mono"
        formats = {
            bits: name
            for bits in range(8, 17)
            for packing in ("Packed", "p", "")
            if (name := f"{family}{bits}{packing}") in offered
        }
        if self.config.bits not in formats:
            choices = " or ".join(f"`bits: {bits}`" for bits in formats)
            raise self.fault(f"it has no {self.config.bits}-bit raw format. Write {choices}")
        self._nodes.set("PixelFormat", formats[self.config.bits])

    def _read_axes(self) -> None:
        nodes, self._axes = self._nodes, []
        for offset, size in _AXES:
            nodes.set(offset, 0)
            node = nodes[size]
            self._axes.append(Axis(node.Min, node.Max, node.Inc, nodes[offset].Inc))
        pixels = [axis.largest for axis in self._axes]
        if tuple(pixels) != self.config.pixels:
            raise self.fault(f"its sensor is of another size. Write `pixels: {pixels}`")

    def _set_black_level(self) -> None:
        config, name = self.config, self._nodes.need("BlackLevel", "BlackLevelRaw")
        # BlackLevel is in counts of the pixel format, BlackLevelRaw mostly in 12-bit counts.
        raw = name == "BlackLevelRaw"
        step = config.black_level_step or (2.0 ** (config.bits - 12) if raw else 1.0)
        wanted = config.black_level / step
        if wanted > (most := self._nodes[name].Max):
            raise self.fault(f"write a `black_level` of at most {math.floor(most * step)}")
        taken = self._nodes.put(name, round(wanted) if raw else wanted) * step
        if abs(taken - config.black_level) > 0.5:
            raise self.fault(f"its black level has coarser steps. Write `black_level: {taken:.0f}`")

    def _configure(self, exposure: float, roi: Roi) -> float:
        nodes = self._nodes
        spans = (roi.left, roi.width), (roi.top, roi.height)
        covers = [axis.cover(*span) for axis, span in zip(self._axes, spans, strict=True)]
        with self._errors("cannot be configured"):
            name = nodes.need("ExposureTime", "ExposureTimeAbs")
            least, most = nodes[name].Min / 1e6, nodes[name].Max / 1e6
            if not least <= exposure <= most:
                raise self.fault(
                    f"it cannot expose for {show(exposure, 's')}. Write `min_exposure: "
                    f"{show(least, 's')}` and `max_exposure: {show(most, 's')}`"
                )
            self._window = None
            self._camera.StopGrabbing()
            for (offset, size), (start, length) in zip(_AXES, covers, strict=True):
                nodes.set(offset, 0)
                nodes.set(size, int(length))
                nodes.set(offset, int(start))
            taken = float(nodes.put(name, round(float(exposure) * 1e6, 3))) / 1e6
        (left, width), (top, height) = covers
        self._window = Roi(left, top, width, height)
        return taken

    def _capture(self) -> tuple[Counts, float]:
        window, roi = self._window, self.roi
        if window is None:
            raise self.fault("its settings are incomplete after a failure", transient=True)
        with self._errors("lost a frame"):
            keep_stream = False
            try:
                pixels, start = self._grab(
                    (self.exposure or 0) + window.height * self.config.row_time
                )
                keep_stream = self.config.trigger == "software"
            finally:
                # Stopping discards a frame that comes late, and edges that come between captures.
                if not keep_stream:
                    with suppress(self._pylon.GenericException):
                        self._camera.StopGrabbing()
        if pixels.shape != (window.height, window.width):
            raise self.fault(f"sent a frame of shape {pixels.shape} for {window}", transient=True)
        pixels = pixels[roi.top - window.top :, roi.left - window.left :]
        return np.ascontiguousarray(pixels[: roi.height, : roi.width], np.uint16), start

    def _grab(self, duration: float) -> tuple[Counts, float]:
        camera, pylon, timeout = self._camera, self._pylon, self.config.timeout
        start = self.clock.now()
        if not camera.IsGrabbing():
            camera.StartGrabbing(pylon.GrabStrategy_OneByOne)
        elif self._retrieve(0) is not None:
            raise self.fault("sent a frame that was not asked for", transient=True)
        if self.config.trigger == "software":
            # The camera ignores a trigger that comes too soon.
            camera.WaitForFrameTriggerReady(
                math.ceil(timeout * 1000), pylon.TimeoutHandling_ThrowException
            )
            self.clock.expect(duration + timeout)
            self.wire.debug("trigger")
            start = self.clock.now()
            camera.ExecuteSoftwareTrigger()
            self._triggered()
        pixels = self._retrieve(duration + timeout)
        if pixels is None:
            cause = f"no frame came within {show(duration + timeout, 's')}"
            if self.config.trigger != "software":
                cause += f". Check that edges reach {self.config.trigger}"
            raise self.fault(cause, transient=True)
        if self.config.trigger != "software":
            start = max(start, self.clock.now() - duration)
        return pixels, start

    def _retrieve(self, timeout: float) -> Counts | None:
        milliseconds = math.ceil(timeout * 1000)
        result = self._camera.RetrieveResult(milliseconds, self._pylon.TimeoutHandling_Return)
        try:
            # An unplugged camera still claims to be open and grabbing.
            if self._camera.IsCameraDeviceRemoved():
                raise self.fault("was unplugged. Check its cable", transient=True)
            if not result.IsValid():
                return None
            self.wire.debug("block %d, error code %#x", result.GetBlockID(), result.GetErrorCode())
            # A failed buffer may have error code 0 and an image of the right size.
            if not result.GrabSucceeded():
                raise self.fault(
                    f"a frame failed with code {result.GetErrorCode():#x} "
                    f"({result.GetErrorDescription() or 'no description'}). If this recurs, "
                    "try another cable or port, and run `labctl doctor`",
                    transient=True,
                )
            pixels: Counts = result.GetArray()
            return pixels
        finally:
            result.Release()

    @contextmanager
    def _errors(self, what: str = "does not answer", advice: str = "") -> Iterator[None]:
        try:
            yield
        except self._pylon.GenericException as error:
            self.wire.debug("%s: %s", type(error).__name__, error)
            if self._camera is not None and self._camera.IsCameraDeviceRemoved():
                what, advice = "was unplugged", "Check its cable"
            cause = f"{what} ({error}). {advice}".removesuffix(". ")
            raise self.fault(cause, transient=True) from error
