"""The parts of the power stage. Only `labctl.safety.beam.Beam` should drive them."""

import math
from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from labctl.devices.base import Device, DeviceConfig
from labctl.errors import LimitError
from labctl.units import Angle, AngularSpeed, Delay, Power, Share, show


class MountConfig(DeviceConfig):
    brightest: Angle = 0.0
    """The angle at which the half-wave plate passes the most light."""
    extinction: Share = 0.001
    """The share that still passes 45 degrees from there."""
    speed: AngularSpeed = 20.0
    """How fast the mount turns, for timeouts and estimates."""


class Mount(Device):
    """Turns the half-wave plate in front of a polarising splitter. Angles are in degrees."""

    kind = "mount"
    Config: ClassVar[type[MountConfig]] = MountConfig
    config: MountConfig

    def home(self) -> None:
        """Find the reference mark. Hazard: the plate may pass through full power."""
        self._begin(720 / self.config.speed)
        self._home()

    def move_to(self, degrees: float) -> float:
        """Turn through the angles in between, and return the angle reached."""
        if not abs(degrees) <= 720:
            raise LimitError(f"{self.role}: cannot turn to {degrees:g} deg. Keep within 720 of 0")
        self._begin(360 / self.config.speed)
        self._move_to(degrees)
        return self.angle()

    def angle(self) -> float:
        self._begin()
        return self._angle()

    @abstractmethod
    def _home(self) -> None: ...

    @abstractmethod
    def _move_to(self, degrees: float) -> None:
        """Return once the mount has stopped there, and raise if it stopped elsewhere."""

    @abstractmethod
    def _angle(self) -> float: ...


class MeterConfig(DeviceConfig):
    position: Literal["before-shutter", "after-shutter", "by-hand"] = "before-shutter"
    """A pick-off before or after the shutter, or a head that the operator holds in the beam."""
    fraction: Annotated[Share, Field(gt=0)] = 1.0
    """The meter's reading divided by the power that enters the light path."""
    averaging: Delay = 0.03
    """How long one reading takes."""


class Meter(Device):
    kind = "meter"
    Config: ClassVar[type[MeterConfig]] = MeterConfig
    config: MeterConfig

    def read(self) -> float:
        """Watts on the sensor, measured after the call began. May be slightly negative."""
        self._begin(self.config.averaging)
        watts = self._read()
        if not math.isfinite(watts) or abs(watts) > 1e30:
            raise self.fault("is over range. Attenuate the light on its sensor")
        return watts

    @abstractmethod
    def _read(self) -> float: ...


class ShutterConfig(DeviceConfig):
    settle: Delay = 0.02
    """How long the blade takes to move."""


class Shutter(Device):
    """Opening the connection must never let light through."""

    kind = "shutter"
    Config: ClassVar[type[ShutterConfig]] = ShutterConfig
    config: ShutterConfig

    def set_passing(self, passing: bool) -> None:
        """Let the beam pass or block it, and confirm that the blade did so."""
        self._begin(self.config.settle)
        self._set_passing(passing)
        self.clock.sleep(self.config.settle)
        if self.is_passing() != passing:
            state = "open. Check its key and interlock" if passing else "close"
            raise self.fault(f"did not {state}")

    def is_passing(self) -> bool:
        self._begin()
        return self._is_passing()

    @abstractmethod
    def _set_passing(self, passing: bool) -> None: ...

    @abstractmethod
    def _is_passing(self) -> bool: ...


class LaserConfig(DeviceConfig):
    power: Annotated[Power, Field(gt=0)]
    """The laser's output in use. With no wave plate, the most that it may be set to."""
    warm_up: Delay = 10.0
    """The longest that it takes to emit after being switched on."""


class Laser(Device):
    """Opening the connection must never switch the laser on."""

    kind = "laser"
    Config: ClassVar[type[LaserConfig]] = LaserConfig
    config: LaserConfig

    def set_emitting(self, emitting: bool) -> None:
        """Switch on or off, and return once the laser has done so."""
        self._begin(self.config.warm_up if emitting else 0.0)
        self._set_emitting(emitting)

    def is_emitting(self) -> bool:
        self._begin()
        return self._is_emitting()

    def set_output(self, watts: float) -> None:
        if not 0 <= watts <= self.config.power:
            raise LimitError(
                f"{self.role}: {show(watts, 'W')} is outside 0 to {show(self.config.power, 'W')}"
            )
        self._begin()
        self._set_output(watts)

    @abstractmethod
    def _set_emitting(self, emitting: bool) -> None: ...

    @abstractmethod
    def _is_emitting(self) -> bool: ...

    @abstractmethod
    def _set_output(self, watts: float) -> None: ...
