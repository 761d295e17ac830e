"""Fits a differentiable model of a 4f bench to frames of speckle. Two routines use it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import MODEL, Field, Fields
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.optics.geometry import affine, centred_pixels
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker

from ..four_f import FourF, find_four_f, four_f
from .probes import PATTERNS_PER_SCREEN, Speckles, take_speckles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .model import Solution

_FRESH_SCREENS = 2
_MOST_MISFIT = 0.3
_UNOBSERVABLE = (
    "piston; which of two conjugate planes an error lies in; the camera's defocus from the "
    "pupil's; the pupil's tilt from the camera's position; and all beyond the lit square and iris"
)


class _Speckle(Routine[Speckles]):
    probe = "random blocks on the DMD, through smooth random phase on the Fourier SLM"
    capture_range = "about a wave rms in each plane, and the focus within 5 % of the iris's centre"
    screens: ClassVar[int]
    steps: ClassVar[int]
    kept_as: ClassVar[str]
    """The name under which its fields are facts."""

    def targets(self, bench: Bench) -> Sequence[str]:
        return [MAIN_SETUP] if find_four_f(bench) else []

    def cost(self, bench: Bench, target: str) -> Cost:
        frames = (self.screens + _FRESH_SCREENS) * PATTERNS_PER_SCREEN + 16
        return Cost(frames, 0.4 * frames, computing=3 + 0.015 * self.steps)

    def acquire(self, taker: Taker, target: str) -> Speckles:
        return take_speckles(taker, four_f(taker.bench), self.screens)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        from .model import Optics

        parts, fields = four_f(taker.bench), Fields.of(taker.alignment.facts, self.kept_as)
        optics = Optics(take_speckles(taker, parts, _FRESH_SCREENS), parts, taker.alignment)
        misfit = optics.misfit(fields.light.values, fields.pupil.values)
        advice = (
            "Something moved or is far out of line. Check that the mounts are tight, centre the "
            "iris on the focus, focus the camera, and calibrate again from `registration`"
        )
        return [Check("the misfit of fresh speckle", misfit, _MOST_MISFIT, "", advice)]

    def plot(self, figure: "Figure", data: Speckles, fit: Fit) -> None:
        fields = Fields.of(fit.facts, self.kept_as)
        pictures = {
            "light on the DMD": np.abs(fields.light.values),
            "pupil": np.abs(fields.pupil.values),
        }
        for name, field in (("light", fields.light), ("pupil", fields.pupil)):
            phase = fit.facts.get(f"errors/{name}", np.angle(field.values / field.values.mean()))
            known = _known(fields, name, data)
            pictures[f"phase of the {name} (rad)"] = np.where(known, phase, np.nan)
        order = zip(figure.subplots(1, 4), pictures.items(), strict=True)
        for n, (axes, (title, values)) in enumerate(order):
            half = 1e3 * (fields.pupil if n % 2 else fields.light).positions[-1]
            colours = "gray" if n < 2 else "RdBu_r"
            image = axes.imshow(values, cmap=colours, extent=(-half, half, half, -half))
            axes.set(title=title, xlabel="mm")
            axes.grid(visible=False)
            figure.colorbar(image, ax=axes, location="bottom").ax.locator_params(nbins=3)


class Wavefront(_Speckle):
    """The phase errors of the DMD's plane and the Fourier plane, which the SLMs then take out."""

    needs = ("registration", "phase-table")
    screens, steps, kept_as = 16, 260, "corrected"

    def fit(self, data: Speckles, alignment: Alignment, target: str) -> Fit:
        from .model import solve

        parts = four_f(alignment.bench)
        found = solve(data, parts, alignment, self.steps)
        fields, facts, figures = found.fields, {}, _figures(found, data)
        for name, role, phase in (
            ("light", parts.diffuser, found.light_phase),
            ("pupil", parts.fourier, found.pupil_phase),
        ):
            field, known = getattr(fields, name), _known(fields, name, data)
            facts[f"errors/{name}"] = flat = _without_plane(phase, known)
            if role is None:
                figures["remark"] = "no SLM is imaged onto the DMD, so only the pupil is corrected"
                continue
            # Taking out the light's tilt centres the focus. The pupil's would move the image.
            error = flat if name == "pupil" else phase - phase[known].mean()
            facts[f"wavefront/{role}"] = _on_panel(
                replace(field, values=error), role, parts, alignment
            )
            fields = replace(
                fields, **{name: replace(field, values=field.values * np.exp(-1j * error))}
            )
        return Fit(facts | fields.facts(self.kept_as), figures)


class BenchModel(_Speckle):
    """The light and the pupil that the corrections leave, to which masks can be adapted."""

    needs = ("registration", "phase-table", "wavefront")
    fresh_for = DAY
    screens, steps, kept_as = 10, 150, MODEL

    def fit(self, data: Speckles, alignment: Alignment, target: str) -> Fit:
        from .model import solve

        found = solve(data, four_f(alignment.bench), alignment, self.steps)
        return Fit(found.fields.facts(), _figures(found, data))


def _figures(found: "Solution", data: Speckles) -> dict[str, Any]:
    figures: dict[str, Any] = {"misfit": found.misfit, "lit_mirrors": data.lit}
    for name, phase in (("light", found.light_phase), ("pupil", found.pupil_phase)):
        known = _known(found.fields, name, data)
        flat = _without_plane(phase, known)[known]
        figures[f"{name}_waves_rms"] = float(flat.std() / (2 * np.pi))
    return figures | {"unobservable": _UNOBSERVABLE}


def _known(fields: Fields, name: str, data: Speckles) -> Array:
    """Where a field had light."""
    if name == "light":
        return np.asarray(np.abs(data.inputs).mean(0) > 0.2)
    passed, positions = np.abs(fields.pupil.values), fields.pupil.positions
    probed = np.hypot(positions, positions[:, None]) < positions[-1]
    return np.asarray(probed & (passed > 0.3 * np.median(passed[probed])))


def _without_plane(phase: Array, known: Array) -> Array:
    terms = np.stack([np.ones(phase.shape), *np.indices(phase.shape)], -1)
    return np.asarray(phase - terms @ np.linalg.lstsq(terms[known], phase[known], rcond=None)[0])


def _on_panel(error: Field, role: str, parts: FourF, alignment: Alignment) -> Array:
    """A whole frame of a panel. Beyond the field its edge goes on, so that there is no step."""
    import cv2

    scale = affine(*parts.diffuser_scale) if role == parts.diffuser else np.eye(3)
    to_field = centred_pixels(error.values.shape, error.pitch) @ scale
    frame = cv2.warpAffine(
        error.values.astype(np.float32),
        (to_field @ np.linalg.inv(alignment.placement(role)))[:2],
        parts.slm(role).pixels,
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    # Steps far below a grey level's change nothing, and halve the size of the file.
    return np.asarray(np.round(frame * 512) / np.float32(512))
