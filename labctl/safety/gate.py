"""Whether light passes: the blocking device, and what is known about its state."""

from collections.abc import Callable

from labctl.devices import Device
from labctl.errors import DeviceError, Interrupted
from labctl.safety import blocking
from labctl.safety.guarded import Guardian
from labctl.safety.signals import shielded


class Gate:
    def __init__(self, blocker: Device, laser: Device | None, guardian: Guardian | None) -> None:
        self.blocker, self._laser, self._guardian = blocker, laser, guardian
        self.passing = False
        self._blocked = False
        """Confirmed. After a fault, neither this nor `passing` holds."""
        self.on_change: Callable[[bool], None] = lambda may_pass: None

    def start(self) -> None:
        if self._guardian is not None:
            self._guardian.start()
        self.block()

    def release(self) -> None:
        blocking.release(self.blocker)
        if self._guardian is not None:
            self._guardian.stop()

    def let(self, passing: bool) -> None:
        """Open or block, unless that is known to be so already."""
        if passing and not self.passing:
            self.on_change(True)
            self._blocked = False
            try:
                blocking.set_passing(self.blocker, True)
            except BaseException:
                self.block()
                raise
            self.passing = True
        elif not passing and not self._blocked:
            self.block()

    def block(self) -> None:
        """Block and confirm afresh, since a front panel can open a shutter too."""
        if self._blocked and self.blocker.manual:
            return
        with shielded():
            self.passing = self._blocked = False
            try:
                blocking.block(self.blocker)
            except Exception as error:
                raise blocking.last_resort(self.blocker.role, error, self._laser) from error
            self._blocked = True
            self.on_change(False)

    def reconnect(self) -> None:
        self.passing = self._blocked = False
        try:
            self.blocker.reconnect()
        finally:
            self.block()

    def verify(self) -> None:
        if self._guardian is not None:
            try:
                self._guardian.call("verify")
                self.report_cut()
            except (DeviceError, Interrupted):
                self.passing = False
                raise

    def report_cut(self) -> None:
        """Raise if the guardian's last answer said that it had blocked the beam by itself."""
        if self._guardian is not None:
            self._guardian.report_cut()
