"""A laser and a wave plate that the operator works by hand, on request."""

from labctl.devices import Laser, Mount
from labctl.errors import InputError
from labctl.units import parse, show


class ManualLaser(Laser):
    """Hazard: no program can switch it off. Until the operator has been asked, it counts as on."""

    manual = True
    _emitting: bool | None = None
    _wanted: float | None = None
    _dialled: float | None = None

    def _open(self) -> dict[str, str]:
        return {"model": "laser worked by hand", "serial": "unknown"}

    def _close(self) -> None:
        pass

    def _set_emitting(self, emitting: bool) -> None:
        if emitting == self._emitting:
            return
        watts = self.config.power if self._wanted is None else self._wanted
        self._emitting = None  # An interrupted request may or may not have been carried out.
        if emitting:
            self.surroundings.ask(f"Switch the laser ({self.role}) on, at {show(watts, 'W')}")
            self._dialled = watts
        else:
            self.surroundings.ask(f"Switch the laser ({self.role}) off")
        self._emitting = emitting

    def _is_emitting(self) -> bool:
        return self._emitting is not False

    def _set_output(self, watts: float) -> None:
        # Unless it is known to be on, the request to switch it on will name the power.
        if self._emitting and watts != self._dialled:
            self._dialled = None
            self.surroundings.ask(f"Set the laser ({self.role}) to {show(watts, 'W')}")
            self._dialled = watts
        self._wanted = watts

    def diagnose(self) -> dict[str, str]:
        return {"warning": "labctl cannot switch this laser off. Only a shutter can block it"}


class ManualPlate(Mount):
    """Angles are those on the mount's own scale, to a tenth of a degree."""

    manual = True
    _degrees: float | None = None

    def _open(self) -> dict[str, str]:
        return {"model": "wave plate turned by hand", "serial": "unknown"}

    def _close(self) -> None:
        pass

    def _home(self) -> None:
        """The scale is the reference, so there is nothing to find."""

    def _move_to(self, degrees: float) -> None:
        degrees = round(degrees, 1)
        if degrees != self._degrees:
            self._degrees = None
            self.surroundings.ask(
                f"Turn the wave plate ({self.role}) to {degrees % 360:.1f} degrees, the short way"
            )
            self._degrees = degrees

    def _angle(self) -> float:
        if self._degrees is None:
            answer = self.surroundings.ask(
                f"Type the angle on the scale of the wave plate ({self.role}), in degrees"
            )
            try:
                self._degrees = parse(f"{answer} deg", "deg", "45")
            except ValueError:
                raise InputError(
                    f"{self.role}: {answer!r} is not an angle. Type a number such as 22.5"
                ) from None
        return self._degrees
