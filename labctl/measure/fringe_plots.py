"""Plots of the double slit, for the calibration and for reports."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from labctl.arrays import Array
from labctl.measure.double_slit import PHASES
from labctl.optics.coherence import incoherence_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_fringes(axes: "Axes", fringes: Mapping[float, Array]) -> None:
    """Two periods of the sinusoid through each depth's steps."""
    from matplotlib import colormaps

    fine = np.linspace(-2 * np.pi, 2 * np.pi, 200)
    for depth, steps in fringes.items():
        swing = 2 * np.mean(steps * np.exp(-1j * PHASES))
        curve = np.mean(steps) + (swing * np.exp(1j * fine)).real
        axes.plot(fine / np.pi, curve, color=colormaps["viridis"](0.9 * depth), label=f"{depth:g}")
    axes.set(xlabel="phase between the openings (π)", ylabel="power, coherent mean = 1")
    axes.set_ylim(bottom=0)
    axes.legend(title="depth", loc="upper left", bbox_to_anchor=(1, 1))


def draw_curve(axes: "Axes", points: Sequence[tuple[float, float, float]], label: str) -> None:
    """Points of depth, incoherence and error, beside the theory."""
    fine = np.linspace(0, 1, 101)
    axes.plot(fine, list(map(incoherence_of, fine)), "--", color="0.4", label="1 − sinc²")
    depths, values, errors = np.array(points).T
    axes.errorbar(depths, values, errors, fmt="o", markersize=3.5, color="C0", label=label)
    axes.set(xlabel="depth", ylabel="incoherence")
    axes.legend(loc="lower right")
