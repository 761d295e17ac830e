"""Light made partially coherent by random phase maps.

A map of depth δ has phases uniform over ±πδ about their mean, which gives the incoherence
μ = 1 - sinc²(δ).
"""

import numpy as np


def incoherence_of(depth: float) -> float:
    return float(1 - np.sinc(depth) ** 2)


def depth_for(incoherence: float) -> float:
    depths = np.linspace(0, 1, 4097)
    # The square root makes the curve straight near zero, where interpolation would be worst.
    return float(np.interp(np.sqrt(incoherence), np.sqrt(1 - np.sinc(depths) ** 2), depths))
