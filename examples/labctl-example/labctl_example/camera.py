"""A camera driver. `Camera` checks arguments, bins and reconnects; this talks to the vendor."""

from labctl.arrays import Counts
from labctl.devices import Camera, CameraConfig, Roi

from . import pretend_sdk as sdk


class ExampleConfig(CameraConfig):
    serial: str
    """The number on the camera's label."""


class ExampleCamera(Camera):
    Config = ExampleConfig
    config: ExampleConfig
    _handle: sdk.Handle | None = None

    def _open(self) -> dict[str, str]:
        serial = self.config.serial
        try:
            self._handle = sdk.Handle(serial)
        except sdk.SdkError as error:
            raise self.fault(f"cannot open {serial} ({error}). Check cable and `serial`") from error
        if self.config.pixels != (sdk.WIDTH, sdk.HEIGHT):
            raise self.fault(f"has another size. Write `pixels: [{sdk.WIDTH}, {sdk.HEIGHT}]`")
        return {"model": "pretend camera", "serial": serial}

    def _close(self) -> None:
        if self._handle is not None:
            self._handle.close()
            self._handle = None

    def _configure(self, exposure: float, roi: Roi) -> float:
        assert self._handle is not None
        self._handle.microseconds = round(exposure * 1e6)
        return self._handle.microseconds / 1e6

    def _capture(self) -> tuple[Counts, float]:
        assert self._handle is not None
        start, roi = self.clock.now(), self.roi
        self.wire.debug("grab")
        try:
            image = self._handle.grab(self.config.timeout)
        except sdk.SdkError as error:
            # labctl reconnects after a transient fault, and takes the frame again.
            raise self.fault(f"sent no frame ({error})", transient=True) from error
        return image[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width], start
