"""How calibration routines are written, ordered and run. The routines themselves are plug-ins."""

from labctl.routines.routine import DAY, Check, Cost, Fit, Routine
from labctl.routines.taker import Taker

__all__ = ["DAY", "Check", "Cost", "Fit", "Routine", "Taker"]
