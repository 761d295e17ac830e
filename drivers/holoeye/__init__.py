"""Holoeye panels through the maker's SLM Display SDK, 3.x or 4.x."""

from .config import HoloeyeConfig
from .driver import Holoeye

__all__ = ["Holoeye", "HoloeyeConfig"]
