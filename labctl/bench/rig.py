"""A bench with its devices open. Steps, calibration routines and notebooks all work through it."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.panels import blank_levels, mask_levels
from labctl.arrays import Levels
from labctl.bench.backend import Backend
from labctl.bench.config import POWER_KINDS
from labctl.devices import DMD, SLM, Camera, Device, DeviceConfig, Laser
from labctl.errors import DeviceError, InputError
from labctl.networks.masks import Masks
from labctl.safety.beam import Beam, Malus
from labctl.safety.ownership import own_bench
from labctl.safety.signals import interruptible, shielded

D = TypeVar("D", bound=Device)
Ask = Callable[[str], str]


class Rig:
    def __init__(self, backend: Backend, alignment: Alignment, ask: Ask) -> None:
        self.backend, self.bench, self.clock = backend, backend.bench, backend.clock
        self.answer = ask
        """How the operator is reached."""
        self.beam = Beam(backend, self.ask)
        self.masks: Masks | None = None
        self.on_open: Callable[[Device], None] | None = None
        """Told of each device as it opens, and may refuse it."""
        self._devices: dict[str, Device] = {}
        self._closing = ExitStack()
        self._started = False
        self.align(alignment)

    @property
    def simulated(self) -> bool:
        return self.backend.level != "real"

    @property
    def setup(self) -> str:
        return self.beam.setup

    @property
    def devices(self) -> dict[str, Device]:
        """Those that have been opened."""
        return {**self.beam.devices, **self._devices}

    @property
    def camera(self) -> Camera:
        return self.device(self.bench.camera(self.setup), Camera)

    def ask(self, prompt: str) -> str:
        return self.answer(prompt)

    def slm(self, role: str) -> SLM:
        return self.device(role, SLM)

    def dmd(self, role: str) -> DMD:
        return self.device(role, DMD)

    def device(self, role: str, kind: type[D]) -> D:
        """The device of a role, which is opened when it is first asked for."""
        self.bench.device(role, getattr(kind, "Config", DeviceConfig))
        if self.bench.driver(role).kind in POWER_KINDS:
            raise InputError(
                f"{role!r} is part of the power stage. Use `beam`, which keeps the limits"
            )
        if role not in self._devices:
            self._open(self.backend.device(role, self.ask))
        device = self._devices[role]
        assert isinstance(device, kind)
        return device

    def open_all(self, roles: Iterable[str]) -> None:
        """Open several devices, and report every one that fails."""
        faults = []
        for role in roles:
            try:
                if role not in self.devices:
                    self.device(role, Device)
            except DeviceError as fault:
                faults.append(fault)
        if faults:
            cause = "\n".join([faults[0].cause, *map(str, faults[1:])])
            raise DeviceError(faults[0].role, cause, transient=all(f.transient for f in faults))

    def align(self, alignment: Alignment) -> None:
        """Use these calibrations from now on."""
        for role, device in self.devices.items():
            alignment.check_identity(role, device.identity.get("serial", ""))
        self.alignment = alignment
        malus = alignment.facts.get("malus")
        self.beam.malus = None if malus is None else Malus(*malus.tolist())
        self.use_masks(self.masks)

    def use_masks(self, masks: Masks | None) -> None:
        """Have `display` show these masks."""
        self._resting = {} if masks is None else mask_levels(self.alignment, masks)
        self.masks = masks

    def display(
        self, frames: Mapping[str, Levels] | None = None, *, skip: Container[str] = ()
    ) -> None:
        """Give every SLM in the path its frame, else its mask, else a blank, and let it settle."""
        frames = frames or {}
        slms = self.bench.roles("slm")
        lit = [
            e.device
            for e in self.bench.path(self.setup)
            if e.device in slms and e.device not in skip
        ]
        ready = self.clock.now()
        for role in dict.fromkeys([*map(str, lit), *frames]):
            slm = self.slm(role)
            levels = frames[role] if role in frames else self.resting_levels(role)
            if slm.showing is None or not np.array_equal(slm.showing, levels):
                ready = max(ready, slm.show(levels, settle=False) + self.alignment.settle(role))
        self.clock.sleep(ready - self.clock.now())

    def resting_levels(self, role: str) -> Levels:
        """An SLM's mask, or without one its blank frame."""
        if role not in self._resting:
            self._resting[role] = blank_levels(self.alignment, role)
        return self._resting[role]

    def arrange(self, setup: str) -> None:
        """Block the beam and have the operator change to another set-up."""
        self.bench.path(setup)
        if setup != self.setup:
            self.beam.block()
            self.ask(self.bench.setups[setup].instruction)
            self.backend.arrange(setup)
            self.beam.setup = setup

    @contextmanager
    def light(self) -> Iterator[None]:
        """Let the beam through, and block it again however the block ends."""
        try:
            self.beam.open()
            yield
        finally:
            with shielded():
                self.beam.block()

    @contextmanager
    def dark(self) -> Iterator[None]:
        """Block the beam for a while. It opens again only if it was open and all went well."""
        was_open = self.beam.is_open
        if was_open:
            self.beam.block()
        yield
        if was_open:
            self.beam.open()

    def verify(self) -> None:
        """Raise if the beam or a display may have failed during the last exposure."""
        self.beam.verify()
        for device in self.devices.values():
            if isinstance(device, SLM | DMD):
                device.verify()
            elif isinstance(device, Laser) and self.beam.is_open and not device.is_emitting():
                raise device.fault("has stopped emitting. Check its interlock and key")

    def recover(self, role: str) -> None:
        """Reconnect a device after a transient fault, with the beam blocked."""
        if not self._started:
            return
        if role in self.beam.devices:
            self.beam.recover(role)
        else:
            self.beam.block()
            if role in self._devices:
                self._devices[role].reconnect()

    def start(self) -> None:
        self.beam.start()
        self._started = True
        for device in self.beam.devices.values():
            self._admit(device)

    def close(self) -> None:
        """Block the beam first. One device that fails to close keeps no other open."""
        with shielded(), self._closing:
            self.beam.close()

    def _open(self, device: Device) -> None:
        device.open()
        self._closing.callback(device.close)
        self._admit(device)
        self._devices[device.role] = device
        if isinstance(device, DMD):
            self.beam.watch(device)

    def _admit(self, device: Device) -> None:
        self.alignment.check_identity(device.role, device.identity.get("serial", ""))
        if self.on_open is not None:
            self.on_open(device)


@contextmanager
def claim(backend: Backend, alignment: Alignment, ask: Ask) -> Iterator[Rig]:
    """Own the bench, with a rig that is yet to `start`. Every way out blocks the beam."""
    with interruptible(), own_bench(backend.bench, backend.level):
        rig = Rig(backend, alignment, ask)
        try:
            backend.start()
            yield rig
        finally:
            with shielded():
                try:
                    rig.close()
                finally:
                    backend.stop()
