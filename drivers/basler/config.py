"""The bench file's entry for a Basler camera."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from labctl.devices import CameraConfig


class BaslerConfig(CameraConfig):
    serial: str | None = None
    """The serial number. Needed when several cameras are plugged in."""
    transport: Literal["usb", "gige"] = "usb"
    """The only one of pylon's transport layers that is loaded."""
    address: IPv4Address | None = None
    """The IP address of a GigE camera. The network is never searched."""
    trigger: Literal["software", "Line1", "Line2", "Line3", "Line4"] = "software"
    """What starts an exposure: a command, or the next edge on this input line."""
    trigger_edge: Literal["rising", "falling"] = "rising"
    """The edge that counts on an input line."""
    black_level_step: Annotated[float, Field(gt=0)] | None = None
    """Counts added by one unit of the camera's black level, if not as usual for its node names."""

    @model_validator(mode="after")
    def _addressed(self) -> Self:
        if (self.transport == "gige") != (self.address is not None):
            raise ValueError("`transport: gige` and the camera's IP `address` go together")
        return self
