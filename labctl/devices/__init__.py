"""The interface of each kind of device."""

from labctl.devices.base import Device, DeviceConfig, Surroundings
from labctl.devices.camera import Camera, CameraConfig, Frame, Roi
from labctl.devices.dmd import DMD, DMDConfig, Pattern
from labctl.devices.power import (
    Laser,
    LaserConfig,
    Meter,
    MeterConfig,
    Mount,
    MountConfig,
    Shutter,
    ShutterConfig,
)
from labctl.devices.slm import SLM, Presentations, SLMConfig

__all__ = [
    "DMD",
    "SLM",
    "Camera",
    "CameraConfig",
    "DMDConfig",
    "Device",
    "DeviceConfig",
    "Frame",
    "Laser",
    "LaserConfig",
    "Meter",
    "MeterConfig",
    "Mount",
    "MountConfig",
    "Pattern",
    "Presentations",
    "Roi",
    "SLMConfig",
    "Shutter",
    "ShutterConfig",
    "Surroundings",
]
