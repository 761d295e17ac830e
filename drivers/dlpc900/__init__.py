"""Texas Instruments DLPC900 boards with a DLP6500 or DLP9000, over USB."""

from .driver import DLPC900

__all__ = ["DLPC900"]
