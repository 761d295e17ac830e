"""Cameras. One trigger gives one frame, exposed wholly after the call began."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from labctl.arrays import Counts, Mirrors
from labctl.clock import sleep_until
from labctl.devices.base import Device, Surroundings
from labctl.devices.slm import PanelConfig
from labctl.errors import InputError
from labctl.units import Delay, Duration, Share, show

TRIGGER_MARGIN = 1e-3
"""From a trigger's acceptance until its exposure has surely begun."""


Work = Callable[[], None]


class CameraConfig(PanelConfig):
    bits: Annotated[int, Field(ge=8, le=16)] = 12
    """Bits in a raw pixel."""
    bayer: Literal["BG", "GB", "GR", "RG"] | None = None
    """The colours of the first two pixels of a colour sensor."""
    binning: Annotated[int, Field(ge=1, le=16)] = 1
    """Squares of this many raw pixels are summed into one. Even for a colour sensor."""
    min_exposure: Duration = 50e-6
    """The shortest exposure."""
    max_exposure: Duration = 10.0
    """The longest exposure."""
    row_time: Delay = 10.8e-6
    """The time to read out and transfer one row."""
    global_shutter: bool = False
    """Whether all rows end their exposure together. The next image then goes up during readout."""
    full_well: Annotated[float, Field(gt=0)] = 10_000
    """Electrons at which a raw pixel saturates."""
    read_noise: Annotated[float, Field(ge=0)] = 13
    """Electrons rms."""
    quantum_efficiency: Share = 0.5
    """Electrons for each photon, at the bench's wavelength."""
    black_level: Annotated[int, Field(ge=0)] = 32
    """Counts that a raw pixel gives in the dark, so that its noise is not cut off at zero."""


@dataclass(frozen=True)
class Roi:
    """A rectangle of raw sensor pixels."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Frame:
    pixels: Counts
    """Binned pixels. One that holds any saturated raw pixel reads `full_scale`."""
    start: float
    end: float
    roi: Roi
    binning: int
    full_scale: int


def useful_sites(config: CameraConfig, wavelength: float, binning: int) -> Mirrors:
    """Which raw pixels of one bin have the laser's colour."""
    if config.bayer is None:
        return np.ones((binning, binning), bool)
    if binning % 2:
        raise InputError(f"a colour sensor needs an even binning, not {binning}")
    colour = "B" if wavelength < 490e-9 else "G" if wavelength < 580e-9 else "R"
    mosaic = {"BG": "BGGR", "GB": "GBRG", "GR": "GRBG", "RG": "RGGB"}[config.bayer]
    cell = np.array([site == colour for site in mosaic]).reshape(2, 2)
    return np.tile(cell, (binning // 2, binning // 2))


def full_scale(config: CameraConfig, wavelength: float, binning: int) -> int:
    """The largest value of a binned pixel."""
    largest = int(useful_sites(config, wavelength, binning).sum()) * ((1 << config.bits) - 1)
    if largest > 65535:
        raise InputError(f"a binning of {binning} overflows 16 bits on this camera. Lower it")
    return largest


def bin_pixels(raw: Counts, sites: Mirrors, bits: int) -> Counts:
    """Sum the useful sites of each bin, keeping saturation visible."""
    size, top = len(sites), (1 << bits) - 1
    if size == 1:
        return raw
    planes = [raw[row::size, column::size] for row, column in np.argwhere(sites)]
    total, peak = planes[0].copy(), planes[0].copy()
    for plane in planes[1:]:
        total += plane
        np.maximum(peak, plane, out=peak)
    total[peak >= top] = top * len(planes)
    return total


class Camera(Device):
    kind = "camera"
    Config: ClassVar[type[CameraConfig]] = CameraConfig
    config: CameraConfig

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self.exposure: float | None = None
        self.binning: int = config.binning
        self.roi = whole_sensor(config, self.binning)
        self._during: Work | None = None
        self._meanwhile: Work | None = None

    def configure(
        self, exposure: float, roi: Roi | None = None, binning: int | None = None
    ) -> None:
        """Set up later frames. `exposure` afterwards holds the value that the camera took."""
        config = self.config
        binning = binning or config.binning
        roi = roi or whole_sensor(config, binning)
        check_exposure(config, exposure)
        check_roi(config, self.surroundings.wavelength, roi, binning)
        self._begin()
        self.exposure = self._configure(exposure, roi)
        self.roi, self.binning = roi, binning

    def capture(self, meanwhile: Work | None = None, during: Work | None = None) -> Frame:
        """`meanwhile` is called once the exposure is over, if possible during the readout.

        `during` is called before it, if possible in the exposure, so it must not change the light.
        """
        if self.exposure is None:
            raise InputError(f"{self.role}: configure the camera before capturing")
        self._begin(self.exposure + self.roi.height * self.config.row_time)
        self._during, self._meanwhile = during, meanwhile
        pixels, start = self._capture_binned()
        self._call_during()
        self._call_meanwhile()
        top = full_scale(self.config, self.surroundings.wavelength, self.binning)
        return Frame(pixels, start, start + self.exposure, self.roi, self.binning, top)

    def _triggered(self) -> None:
        """A driver may call this when the camera has accepted a trigger. It may raise anything."""
        end = self.clock.now() + (self.exposure or 0.0) + TRIGGER_MARGIN
        self._call_during()
        if self._meanwhile and self.config.global_shutter:
            sleep_until(self.clock, end)
            self._call_meanwhile()
            self._begin(self.roi.height * self.config.row_time)

    def _call_during(self) -> None:
        work, self._during = self._during, None
        if work:
            work()

    def _call_meanwhile(self) -> None:
        work, self._meanwhile = self._meanwhile, None
        if work:
            work()

    def _capture_binned(self) -> tuple[Counts, float]:
        raw, start = self._capture()
        if raw.shape != (self.roi.height, self.roi.width):
            raise self.fault(f"sent a frame of shape {raw.shape} for {self.roi}", transient=True)
        if int(raw.max()) >> self.config.bits:
            raise self.fault(f"sent values beyond {self.config.bits} bits. Check its pixel format")
        sites = useful_sites(self.config, self.surroundings.wavelength, self.binning)
        return bin_pixels(raw, sites, self.config.bits), start

    def _restore(self) -> None:
        if self.exposure is not None:
            self.configure(self.exposure, self.roi, self.binning)

    @abstractmethod
    def _configure(self, exposure: float, roi: Roi) -> float:
        """Return the exposure as read back. Where the sensor's steps are coarser, crop later."""

    @abstractmethod
    def _capture(self) -> tuple[Counts, float]:
        """Trigger. Return the raw, right-aligned pixels of the ROI and when exposure began."""


def check_exposure(config: CameraConfig, exposure: float) -> None:
    if not config.min_exposure <= exposure <= config.max_exposure:
        raise InputError(
            f"the camera exposes for {show(config.min_exposure, 's')} to "
            f"{show(config.max_exposure, 's')}, not {show(exposure, 's')}"
        )


def whole_sensor(config: CameraConfig, binning: int) -> Roi:
    """As much of the sensor as whole bins cover."""
    width, height = config.pixels
    return Roi(0, 0, width - width % binning, height - height % binning)


def check_roi(config: CameraConfig, wavelength: float, roi: Roi, binning: int) -> None:
    full_scale(config, wavelength, binning)
    inside = roi.left + roi.width <= config.pixels[0] and roi.top + roi.height <= config.pixels[1]
    if not inside or min(roi.left, roi.top) < 0 or min(roi.width, roi.height) < 1:
        raise InputError(f"{roi} does not lie on a sensor of {config.pixels}")
    if any(value % binning for value in (roi.left, roi.top, roi.width, roi.height)):
        raise InputError(f"{roi} is not made of whole bins of {binning} pixels")
