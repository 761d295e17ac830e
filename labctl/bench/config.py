"""The bench file: devices, limits and the nominal light path."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from labctl import registry
from labctl.bench.light_path import LightPath, Setup, position
from labctl.devices import CameraConfig, Device, DeviceConfig
from labctl.devices.camera import full_scale
from labctl.errors import InputError
from labctl.files.document import Document, read_document
from labctl.files.model import Model
from labctl.files.yaml import Location
from labctl.units import Irradiance, Length, Power

C = TypeVar("C", bound=DeviceConfig)
MAIN_SETUP = "main"
POWER_KINDS = ("laser", "mount", "meter", "shutter")


class Limits(Model):
    power: Power
    """The most power that may enter the light path."""
    irradiance: dict[str, Irradiance] = Field(default_factory=dict)
    """The highest peak irradiance on a panel, by role."""


class BenchFile(Model):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    """Calibrations and the ownership of the bench go by this name."""
    wavelength: Annotated[Length, Field(ge=1e-7, le=2e-5)]
    """The laser's wavelength."""
    beam_radius: Length
    """The 1/e² intensity radius of the beam as it enters the light path."""
    devices: Annotated[dict[str, dict[str, Any]], Field(max_length=64)]
    """Each device by its role, with its `driver` and that driver's settings."""
    limits: Limits
    """Bounds that every protocol, script and calibration is held to."""
    light_path: Annotated[LightPath, Field(min_length=1, max_length=100)]
    """The planes and propagations from the power stage to the camera."""
    setups: dict[str, Setup] = Field(default_factory=dict)
    """Other arrangements, by name."""
    simulation: dict[str, Any] | None = None
    """Flaws and faults for simulated runs. Only the simulators see it."""


@dataclass(frozen=True)
class Bench:
    """The bench as steps and routines know it, which is without its `simulation` section."""

    name: str
    wavelength: float
    beam_radius: float
    devices: dict[str, DeviceConfig]
    limits: Limits
    setups: dict[str, Setup]
    """Every arrangement, `main` included."""
    file: str

    def driver(self, role: str) -> type[Device]:
        driver: type[Device] = registry.load("drivers", self.devices[role].driver)
        return driver

    def roles(self, kind: str) -> list[str]:
        return [role for role in self.devices if self.driver(role).kind == kind]

    def role(self, kind: str) -> str | None:
        """The role of the one laser, mount, meter or shutter, if the bench has it."""
        return next(iter(self.roles(kind)), None)

    def device(self, role: str, kind: type[C]) -> C:
        """The settings of a role that must be of a certain kind."""
        if role not in self.devices:
            raise InputError(
                f"the bench ({self.file}) has no role {role!r}. "
                + registry.suggest(role, self.devices)
            )
        config = self.devices[role]
        if not isinstance(config, kind):
            wanted = kind.__name__.removesuffix("Config")
            raise InputError(
                f"the role {role!r} is a {self.driver(role).kind}; this needs: {wanted}"
            )
        return config

    def path(self, setup: str = MAIN_SETUP) -> LightPath:
        if setup not in self.setups:
            raise InputError(
                f"the bench ({self.file}) has no set-up {setup!r}. "
                + registry.suggest(setup, self.setups)
            )
        return self.setups[setup].light_path

    def between(self, first: str, second: str, setup: str = MAIN_SETUP) -> LightPath:
        """The elements that light passes from one device to another."""
        path = self.path(setup)
        start, end = position(path, first), position(path, second)
        if start is None or end is None or start >= end:
            raise InputError(
                f"the light path of {self.file} does not lead from {first!r} to {second!r}"
            )
        return path[start + 1 : end]

    def camera(self, setup: str = MAIN_SETUP) -> str:
        """The role of the camera in which the light path ends."""
        return str(self.path(setup)[-1].device)

    def dump(self) -> dict[str, Any]:
        """The bench with every default filled in, in the form of a bench file."""
        setups = {n: s.model_dump(mode="json", exclude_none=True) for n, s in self.setups.items()}
        return {
            "name": self.name,
            "wavelength": f"{self.wavelength!r} m",
            "beam_radius": f"{self.beam_radius!r} m",
            "devices": {role: c.model_dump(mode="json") for role, c in self.devices.items()},
            "limits": self.limits.model_dump(mode="json"),
            "light_path": setups.pop(MAIN_SETUP)["light_path"],
            "setups": setups,
        }


def load_bench(path: Path | str) -> Bench:
    return bench_from(read_document(Path(path)))


def bench_from(document: Document) -> Bench:
    file = document.validate(BenchFile, document.data)
    if MAIN_SETUP in file.setups:
        raise document.error(("setups", MAIN_SETUP), "`main` is the name of the usual light path")
    main = Setup(
        instruction="Put the bench back in its usual arrangement", light_path=file.light_path
    )
    devices = {role: device_config(document, role, entry) for role, entry in file.devices.items()}
    setups = {MAIN_SETUP: main, **file.setups}
    bench = Bench(
        file.name, file.wavelength, file.beam_radius, devices, file.limits, setups, document.name
    )
    _check_devices(document, bench)
    for name in setups:
        at = ("light_path",) if name == MAIN_SETUP else ("setups", name, "light_path")
        _check_path(document, bench, bench.path(name), at)
    return bench


def device_config(document: Document, role: str, entry: dict[str, Any]) -> DeviceConfig:
    if "driver" not in entry:
        raise document.error(("devices", role), f"{role}: the key 'driver' is missing")
    with document.blame("devices", role, "driver"):
        driver: type[Device] = registry.load("drivers", str(entry["driver"]))
    return document.validate(driver.Config, entry, ("devices", role))


def _check_devices(document: Document, bench: Bench) -> None:
    for kind in POWER_KINDS:
        if len(roles := bench.roles(kind)) > 1:
            raise document.error(("devices", roles[1]), f"a bench has at most one {kind}")
    if bench.role("laser") is None:
        raise document.error(
            ("devices",), "no laser. Use the driver `manual-laser` for one without a port"
        )
    for role in bench.roles("camera"):
        camera = bench.device(role, CameraConfig)
        with document.blame("devices", role, "binning"):
            full_scale(camera, bench.wavelength, camera.binning)
    for role in bench.limits.irradiance:
        if role not in bench.roles("slm") + bench.roles("dmd"):
            raise document.error(("limits", "irradiance", role), f"{role!r} is not an SLM or DMD")


def _check_path(document: Document, bench: Bench, path: LightPath, at: Location) -> None:
    panels = bench.roles("slm") + bench.roles("dmd")
    if path[-1].device not in bench.roles("camera"):
        raise document.error((*at, len(path) - 1), "a light path ends with a camera's `device`")
    for n, element in enumerate(path[:-1]):
        if element.device is None:
            continue
        if element.device not in panels:
            hint = registry.suggest(element.device, panels)
            raise document.error((*at, n), f"{element.device!r} is not an SLM or DMD. {hint}")
        if position(path, element.device) != n:
            raise document.error((*at, n), f"{element.device!r} is in the light path twice")
