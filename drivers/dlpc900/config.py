"""The bench file's entry for a DLPC900 board."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from labctl.devices import DMDConfig
from labctl.units import Duration, Frequency

MODELS = {1: ("DLP6500", (1920, 1080)), 2: ("DLP9000", (2560, 1600))}
"""Name and size, by the type that the controller reports."""
SHORTEST_EXPOSURE = 105e-6
LONGEST_EXPOSURE = 16.777215


class DLPC900Config(DMDConfig):
    path: str | None = None
    """The board's HID path. Needed only when several boards are plugged in."""
    stepping: Literal["reorder", "upload"] = "reorder"
    """`reorder` picks from a stored batch. `upload` sends each pattern, for firmware before 5."""
    dwell: Annotated[Duration, Field(ge=SHORTEST_EXPOSURE, le=1)] = 0.001
    """A held pattern is repeated with this period and no dark time."""
    report_rate: Frequency = 1000.0
    """USB reports a second, for time estimates. Each carries 63 bytes, so 1 kHz is 63 kB/s."""

    @field_validator("pixels")
    @classmethod
    def _known_size(cls, pixels: tuple[int, int]) -> tuple[int, int]:
        if pixels not in [size for _, size in MODELS.values()]:
            sizes = " or ".join(f"{list(size)} for a {name}" for name, size in MODELS.values())
            raise ValueError(f"must be {sizes}")
        return pixels
