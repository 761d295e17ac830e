"""The bench file's keys for an SLM that is connected as a monitor."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from labctl.devices.slm import Side, SLMConfig


class DisplayConfig(SLMConfig):
    screen: Annotated[str, Field(min_length=1, max_length=300)]
    """The panel's monitor name, EDID serial number or connector."""
    signal: tuple[Side, Side] | None = None
    """Width and height of the video signal, where larger than the panel, which is its top left."""
    vsync: bool = True
    """Whether swaps must wait for the panel's refresh. Without that, maps can tear."""
    window: Literal["fullscreen", "borderless"] = "fullscreen"
    """`borderless` is for desktops that put fullscreen windows on the wrong screen."""
    allow_primary: bool = False
    """Whether the panel may be the primary screen, which is normally the operator's monitor."""
    x_display: str | None = None
    """The X display that has the panel, such as `:1`, if it is not the session's own."""

    @property
    def signal_size(self) -> tuple[int, int]:
        return self.signal or self.pixels

    @model_validator(mode="after")
    def _signal_holds_panel(self) -> Self:
        if any(signal < side for signal, side in zip(self.signal_size, self.pixels, strict=True)):
            raise ValueError("`signal` must be at least as wide and as high as `pixels`")
        return self
