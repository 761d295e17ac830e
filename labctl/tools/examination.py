"""Examines one device after another, and notes every failure instead of stopping at it.

No guardian runs here, so that the shutter's and the laser's own drivers are what is tested. The
shutter is only ever opened with the laser confirmed off, and the laser only switched on behind a
shutter confirmed closed. So a kill at any moment leaves the beam blocked.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labctl.alignment.alignment import Alignment
from labctl.alignment.panels import blank_levels
from labctl.bench.backend import Backend
from labctl.devices import SLM, Camera, Device
from labctl.errors import DeviceError, LabctlError
from labctl.measure.spot import measure_spot
from labctl.safety import blocking
from labctl.safety.channel import Post, answer_time
from labctl.safety.signals import shielded
from labctl.testing import check_device
from labctl.tools.findings import Finding

log = logging.getLogger("labctl.doctor")
_EXPOSURE = 0.005


class Examination:
    def __init__(self, backend: Backend, alignment: Alignment, ask: Callable[[str], str]) -> None:
        self._backend, self._alignment, bench = backend, alignment, backend.bench
        self._devices = {role: backend.device(role, ask) for role in bench.devices}
        self._laser = self._devices[str(bench.role("laser"))]
        self._shutter = self._devices.get(bench.role("shutter") or "")
        self.findings = {role: Finding(role, c.driver) for role, c in bench.devices.items()}

    def examine(self) -> None:
        blocked = self._block()
        for role, device in self._devices.items():
            finding = self.findings[role]
            # The one device that can have failed already has been tried three times.
            if finding.faults and not finding.reached:
                continue
            with self._noting(device), self._connected(device):
                finding.details.update(device.diagnose())
                if warning := finding.details.pop("warning", None):
                    finding.warnings.append(warning)
                self._try_out(device, blocked)
                self._alignment.check_identity(role, device.identity.get("serial", ""))

    def check_contracts(self) -> None:
        """Leaves the shutter closed, the laser off and the plate at its darkest."""
        laser, shutter = self._laser, self._shutter
        off = self._confirm_blocking(laser)
        closed = shutter is not None and self._confirm_blocking(shutter)
        for device in self._devices.values():
            if device not in (laser, shutter):
                harmless = device.kind in ("camera", "meter")
                self._contract(device, harmless or off or closed, "the beam may be on")
        if shutter is None:
            self._contract(laser, False, "with no shutter it would let light out")
            return
        self._contract(shutter, off, "the laser is not confirmed off")
        trusted = not self.findings[shutter.role].faults and self._confirm_blocking(shutter)
        self._contract(laser, trusted, "the shutter cannot be trusted to block its light")

    def _block(self) -> bool:
        blocker, backend = self._shutter or self._laser, self._backend
        if blocker.manual:
            return False
        with shielded(), self._noting(blocker):
            try:
                if backend.guarded:
                    post = Post.of(backend.bench.name, backend.level)
                    post.tell("relieve", blocker.role, answer_time(blocker.config))
                blocking.block(blocker)
            except Exception as error:
                laser = self._laser if self._shutter else None
                raise blocking.last_resort(blocker.role, error, laser) from error
            finally:
                self.findings[blocker.role].reached = bool(blocker.identity)
                blocking.release(blocker)
                blocking.release(self._laser)
            return True
        return False

    def _confirm_blocking(self, device: Device) -> bool:
        if self.findings[device.role].reached:
            with self._noting(device), self._connected(device):
                blocking.block(device)
                return True
        return False

    def _try_out(self, device: Device, blocked: bool) -> None:
        """A device may answer and still be unable to do its job."""
        if isinstance(device, Camera):
            config = device.config
            device.configure(min(max(_EXPOSURE, config.min_exposure), config.max_exposure))
            frame = device.capture()
            spot = measure_spot(frame.pixels, frame.full_scale)
            self.findings[device.role].details["frame"] = (
                f"median {spot.background:g}, {spot.describe()}"
            )
        elif isinstance(device, SLM) and blocked:
            device.show(blank_levels(self._alignment, device.role), settle=False)
            device.verify()

    def _contract(self, device: Device, safe: bool, otherwise: str) -> None:
        finding = self.findings[device.role]
        if device.manual:
            finding.contract = "skipped: it is worked by hand"
        elif not (finding.reached and safe):
            finding.contract = f"skipped: {otherwise if finding.reached else 'not reached'}"
        else:
            finding.contract = "failed"
            with self._noting(device), self._connected(device):
                check_device(device)
                finding.contract = "passed"

    @contextmanager
    def _connected(self, device: Device) -> Iterator[None]:
        """Ports are held only briefly, so that `labctl safe` finds them free."""
        device.open()
        finding = self.findings[device.role]
        finding.reached, finding.identity = True, device.identity
        try:
            yield
        finally:
            with shielded(), self._noting(device):
                device.close()

    @contextmanager
    def _noting(self, device: Device) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.debug("%s failed", device.role, exc_info=True)
            cause = error.cause if isinstance(error, DeviceError) else str(error)
            if not isinstance(error, LabctlError | AssertionError):
                cause = f"its driver failed with {error!r}. Please report this"
            if cause not in (faults := self.findings[device.role].faults):
                faults.append(cause)
