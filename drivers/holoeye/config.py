"""The bench file's keys for a panel behind Holoeye's SLM Display SDK."""

from typing import Annotated

from pydantic import Field

from labctl.devices import SLMConfig
from labctl.files.model import FilePath

# These go into the SDK's `property:value;...` selection text, so they cannot hold its separators.
Word = Annotated[str, Field(pattern=r"^[^:;\x00-\x1f]{1,100}$")]


class HoloeyeConfig(SLMConfig):
    sdk: FilePath | None = None
    """The SDK's folder. Without it, the variables that its installer sets are followed."""
    version: Annotated[str, Field(pattern=r"^[34](\.\d{1,2})?$")] | None = None
    """Which SDK to use, such as `3` or `4.1`. Without it, the newest that is installed."""
    name: Word | None = None
    """The panel's name as SDK 4 lists it, such as `pluto`."""
    serial: Word | None = None
    """The panel's serial number as SDK 4 lists it."""
