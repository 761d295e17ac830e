"""Finds how the DMD, the SLMs and the camera of a 4f bench lie to each other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.bench.light_path import imaging_scale
from labctl.optics.geometry import affine, mapped
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker

from ..four_f import FourF, find_four_f, four_f
from .fit import MOST_SCALE, MOST_TURN, Survey, fit_placements
from .marks import DiffuserMarks, MirrorMarks
from .spots import fit_map, rms
from .steering import Steering

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOVED = "A mount has moved, or is loose. Run `labctl calibrate registration`"


class Registration(Routine[Survey]):
    """Where the DMD, the SLMs and the camera lie, which way round, and where the beam is."""

    probe = "dots on the DMD, gratings on the Fourier SLM, and striped squares on the diffuser"
    capture_range = (
        "any flips, and any turn of the camera; the middle of the DMD imaged in the middle half of "
        f"the sensor; DMD and Fourier SLM within {MOST_TURN:g} degrees; scales within "
        f"{MOST_SCALE:.0%}; the middles of diffuser and DMD within 8 % of the field"
    )
    fresh_for = DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        return [MAIN_SETUP] if find_four_f(bench) else []

    def cost(self, bench: Bench, target: str) -> Cost:
        return Cost(frames=100, seconds=32, computing=1)

    def acquire(self, taker: Taker, target: str) -> Survey:
        parts = four_f(taker.bench)
        marks = MirrorMarks(taker, parts)
        rough = marks.rough_map()
        axis = mapped(rough, (np.array(parts.mirrors.pixels) - 1) / 2)
        steering = Steering(taker, parts)
        orders = steering.orders()
        focus = steering.focus(orders)
        mirrors, diffuser = marks.lattice(rough, axis), None
        if parts.diffuser:
            imaged = fit_map(mirrors, parts.dmd, keystone=True)
            diffuser = DiffuserMarks(taker, parts, focus, imaged).lattices(axis)
        return Survey(mirrors, _matrix(orders, steering.period), focus, diffuser)

    def fit(self, data: Survey, alignment: Alignment, target: str) -> Fit:
        return fit_placements(data, four_f(alignment.bench))

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        parts, alignment = four_f(taker.bench), taker.alignment
        camera, geometry = parts.bench.camera(), parts.geometry
        axis, centre = alignment.axis(camera), alignment.axis(parts.fourier)
        # Detail finer than this changes nothing in the regions.
        limit = parts.in_pixels(parts.resolution) / 5

        imaged = panel_to_camera(parts, alignment, parts.dmd)
        dots = MirrorMarks(taker, parts).lattice(imaged, axis, fresh=True)
        checks = [Check("the error of fresh dots", rms(dots.errors(imaged)), limit, "px", _MOVED)]

        steering = Steering(taker, parts)
        orders = steering.orders()
        lever = geometry.wavelength * np.array(geometry.second_focal)
        expected = alignment.placement(camera)[:2, :2] * lever
        expected = expected @ alignment.placement(parts.fourier)[:2, :2]
        missed = np.abs(_matrix(orders, steering.period) - expected).max() / steering.period
        checks.append(Check("the error of steered light", float(missed), 2 * limit, "px", _MOVED))
        moved = float(np.abs(steering.focus(orders, centre) - centre).max())
        checks.append(Check("the focus's distance from its pixel", moved, 1.5, "px", _MOVED))

        if parts.diffuser:
            dark = DiffuserMarks(taker, parts, centre, imaged)
            imaged = panel_to_camera(parts, alignment, parts.diffuser)
            error = rms(dark.lattice(imaged, axis, fresh=True).errors(imaged))
            checks.append(
                Check("the error of marks on the diffuser", error, 3 * limit, "px", _MOVED)
            )
        return checks

    def plot(self, figure: "Figure", data: Survey, fit: Fit) -> None:
        kinds = [("DMD", data.mirrors, True), ("diffuser", data.diffuser, False)]
        for n, (name, marks, keystone) in enumerate(kinds[: 1 if data.diffuser is None else 2]):
            assert marks is not None
            axes = figure.add_subplot(1, 2, n + 1, aspect="equal")
            errors = marks.errors(fit_map(marks, name, keystone=keystone))
            axes.scatter(marks.seen[:, 0], marks.seen[:, 1], c=marks.power, s=12, cmap="viridis")
            axes.quiver(*marks.seen.T, *errors.T, angles="xy", width=0.004)
            axes.set(xlabel="camera column", ylabel="camera row")
            axes.set_title(f"{name}: residuals, {rms(errors):.2f} px rms", fontsize="medium")
            axes.invert_yaxis()


def _matrix(orders: Array, period: int) -> Array:
    return np.asarray((orders[:, 0] - orders[:, 1]).T / 2 * period)


def panel_to_camera(parts: FourF, alignment: Alignment, role: str) -> Array:
    """From the pixels of a panel that the camera images to the camera's raw pixels."""
    camera = parts.bench.camera()
    scale = affine(*imaging_scale(parts.bench.between(role, camera)))
    return np.asarray(
        alignment.placement(camera) @ scale @ np.linalg.inv(alignment.placement(role))
    )
