"""Newport SMC100 and CONEX-CC controllers, with a rotation stage.

Set commands have no reply, so success is judged by the state and position that follow. Nothing
here enters configuration (`PW`), which wears out the controller's flash.
"""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from labctl.clock import poll
from labctl.devices import Mount, MountConfig
from labctl.errors import DeviceError
from labctl.units import Angle

from .visa import NUMBER, TEXT, Dialect, Link, TryAgain, VisaConfig

BAUD = {"smc100": 57600, "conex-cc": 921600}
STATES = {
    "not referenced": range(0x0A, 0x12),
    "in configuration": (0x14,),
    "moving": (0x1E, 0x1F, 0x28),
    "ready": range(0x32, 0x39),
    "disabled": range(0x3C, 0x40),
    "jogging or tracking": (0x46, 0x47),
}
FAULT_BITS = (
    "negative end of travel",
    "positive end of travel",
    "peak current limit",
    "RMS current limit",
    "short circuit",
    "following error",
    "homing timeout",
    "wrong stage",
    "low supply voltage",
    "output power exceeded",
)
ERRORS = {"C": "bad parameter", "D": "command not allowed", "G": "target beyond the stage's limits"}


class SMC100Config(MountConfig, VisaConfig):
    model: Literal["smc100", "conex-cc"] = "smc100"
    """Which controller it is. They differ in baud rate."""
    bus_address: Annotated[int, Field(ge=1, le=31)] = 1
    """The controller's address in its chain."""
    tolerance: Annotated[Angle, Field(gt=0)] = 0.02
    """How far from its target a move may end."""


class SMC100(Mount):
    Config = SMC100Config
    config: SMC100Config

    def _open(self) -> dict[str, str]:
        bus = self._bus = self.config.bus_address
        landmarks = {f"{bus}VE": f"{bus}VE({TEXT})", f"{bus}VA?": f"{bus}VA({NUMBER})"}
        name = f"{self.config.model.upper()} at bus address {bus}"
        self._link = Link(self, Dialect(name, "\r\n", "\r\n", landmarks, BAUD[self.config.model]))
        self._faults: set[str] = set()
        replies = self._link.open()
        self._speed = float(replies[f"{bus}VA?"][1])
        if self._speed <= 0:
            raise self.fault("has a speed of zero. Set one with Newport's software")
        return {"model": replies[f"{bus}VE"][1].strip(), "serial": "unknown"}

    def _close(self) -> None:
        self._link.close()

    def _home(self) -> None:
        self._link.retrying(self._find_reference)
        self._move_to(0.0)

    def _move_to(self, degrees: float) -> None:
        self._link.retrying(lambda: self._turn(degrees))

    def _angle(self) -> float:
        return float(self._query("TP", NUMBER))

    def diagnose(self) -> dict[str, str]:
        angle, state = self.angle(), self._state()
        report = {"angle": f"{angle:.3f} deg", "state": state, "speed": f"{self._speed:g} deg/s"}
        if self._faults or state not in ("ready", "not referenced"):
            report["warning"] = f"The controller is {self._describe(state)}"
        elif abs(self._speed / self.config.speed - 1) > 0.1:
            report["warning"] = f"Set `speed: {self._speed:g} deg/s` for true time estimates"
        return report

    def _find_reference(self) -> None:
        # A controller that has its reference refuses to look for it again.
        if self._wait(720) == "not referenced":
            self._link.tell(f"{self._bus}OR")
            if (state := self._wait(720)) != "ready":
                raise TryAgain(f"did not home, and is {self._describe(state)}", transient=False)

    def _turn(self, degrees: float) -> None:
        if (state := self._wait(360)) != "ready":
            remedy = "Home it first" if state == "not referenced" else "Switch it off and on"
            raise self.fault(f"cannot move, because it is {self._describe(state)}. {remedy}")
        travel = abs(degrees - self._angle())
        self._link.tell(f"{self._bus}PA{degrees:.5f}")
        state, reached = self._wait(travel), self._angle()
        if state != "ready" or abs(reached - degrees) > self.config.tolerance:
            cause = f"stopped at {reached:.3f} deg, not {degrees:.3f} deg, and is "
            if state != "ready":
                raise self.fault(cause + self._describe(state))
            raise TryAgain(cause + self._describe(state), transient=False)

    def _wait(self, travel: float) -> str:
        """The state in which the stage comes to rest. It is stopped if the wait ends otherwise."""
        allowed = 2 * travel / min(self._speed, self.config.speed) + self.config.timeout
        try:
            if not poll(self.clock, lambda: self._state() != "moving", allowed):
                raise self.fault(f"still moved after {allowed:.1f} s. Check the stage and `speed`")
        except BaseException:
            with suppress(DeviceError, TryAgain):
                self._link.tell(f"{self._bus}ST")
            raise
        return self._state()

    def _state(self) -> str:
        status = self._query("TS", "[0-9A-F]{6}")
        bits, code = int(status[:4], 16), int(status[4:], 16)
        # Reading may clear the fault bits, so they are kept until they have been reported.
        self._faults.update(name for n, name in enumerate(FAULT_BITS) if bits >> n & 1)
        return next((name for name, codes in STATES.items() if code in codes), f"in state {code:X}")

    def _describe(self, state: str) -> str:
        notes, self._faults = sorted(self._faults), set()
        if (letter := self._query("TE", "[@A-Z]")) != "@":
            notes.append(f"last error: {ERRORS.get(letter, letter)}")
        return f"{state} ({', '.join(notes)})" if notes else state

    def _query(self, letters: str, form: str) -> str:
        return self._link.ask(f"{self._bus}{letters}", f"{self._bus}{letters}({form})")[1]
