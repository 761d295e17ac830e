"""An SLM that is connected as a monitor."""

from .config import DisplayConfig
from .driver import DisplaySLM

__all__ = ["DisplayConfig", "DisplaySLM"]
