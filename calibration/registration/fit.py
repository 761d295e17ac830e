"""From what the camera saw to the placement of every device.

The planes take their axes and scale from the pixels of the Fourier panel, so that a mask is never
resampled, and their origin and handedness from the DMD, so that images are upright in its middle.
The lenses are then exactly those of the bench file, and their errors are part of the placements.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labctl.arrays import Array
from labctl.errors import MeasurementError
from labctl.optics.geometry import affine, mapped
from labctl.routines import Fit
from labctl.units import show

from ..four_f import FourF
from .spots import Sightings, fit_map, rms

MOST_TURN = 8.0
"""Degrees between the DMD and the Fourier panel."""
MOST_SCALE = 0.2
_UNOBSERVABLE = (
    "which devices are flipped, turned or moved: only how they lie to each other. A tilted lens or "
    "panel counts as a moved camera, and an error of focal length as one of scale"
)


@dataclass(frozen=True)
class Survey:
    mirrors: Sightings
    steering: Array
    """Raw pixels that the image moves for one cycle a pixel of the Fourier panel, as a matrix."""
    focus: Array
    diffuser: Sightings | None


def fit_placements(survey: Survey, parts: FourF) -> Fit:
    geometry, camera = parts.geometry, parts.bench.camera()
    from_mirrors = fit_map(survey.mirrors, parts.dmd, keystone=True)
    middle = (np.array(parts.mirrors.pixels) - 1) / 2
    on_camera = np.eye(3)
    reach = geometry.wavelength * np.array(geometry.second_focal) / geometry.mask_pitch
    on_camera[:2, :2], on_camera[:2, 2] = survey.steering / reach, mapped(from_mirrors, middle)
    to_mirrors = np.linalg.inv(from_mirrors) @ on_camera @ affine(*parts.image_scale)
    turned = affine(*np.where(np.diag(_slopes(to_mirrors)) < 0, -1, 1))
    on_camera, to_mirrors = on_camera @ turned, to_mirrors @ turned / to_mirrors[2, 2]
    # Half-way between pixels, so that a mask of even size lies on whole pixels.
    centre = np.floor(survey.focus) + 0.5
    facts = {
        camera: on_camera,
        parts.dmd: to_mirrors,
        parts.fourier: affine(*np.diag(turned)[:2] / geometry.mask_pitch, *centre),
    }
    figures: dict[str, Any] = {
        "dots": len(survey.mirrors.shown),
        "residual_pixels": rms(survey.mirrors.errors(from_mirrors)),
        "focus_pixel": survey.focus.tolist(),
    }
    if survey.diffuser is not None and parts.diffuser:
        scale = parts.diffuser_scale * parts.image_scale
        seen = fit_map(survey.diffuser, parts.diffuser, keystone=False)
        facts[parts.diffuser] = np.linalg.inv(seen) @ on_camera @ affine(*scale)
    for role, placement in facts.items():
        figures[role] = _describe(placement, parts.bench.devices[role].pitch)  # type: ignore[attr-defined]
    _require_range(parts, figures, centre)
    figures |= _beam(survey.mirrors, to_mirrors, parts) | {"unobservable": _UNOBSERVABLE}
    return Fit({f"placement/{role}": value for role, value in facts.items()}, figures)


def _slopes(placement: Array) -> Array:
    """The linear part of a map at the origin."""
    matrix = placement / placement[2, 2]
    return np.asarray(matrix[:2, :2] - np.outer(matrix[:2, 2], matrix[2, :2]))


def _describe(placement: Array, pitch: float) -> dict[str, Any]:
    slopes = _slopes(placement) * pitch
    signs = np.where(np.diag(slopes) < 0, -1, 1)
    (a, b), (c, d) = slopes * signs
    return {
        "axis_pixel": mapped(placement, np.zeros(2)).tolist(),
        "flipped": (signs < 0).tolist(),
        "degrees": float(np.degrees(np.arctan2(c - b, a + d))),
        "scales": (1 / np.linalg.svd(slopes, compute_uv=False)).tolist(),
    }


def _require_range(parts: FourF, figures: dict[str, Any], centre: Array) -> None:
    if abs(turn := figures[parts.dmd]["degrees"]) > MOST_TURN:
        raise MeasurementError(
            f"{parts.dmd!r} and {parts.fourier!r} are turned by {abs(turn):.0f} degrees to each "
            f"other. Turn the mount of one of them until it is under {MOST_TURN:g}"
        )
    for role in (parts.bench.camera(), parts.dmd, *filter(None, [parts.diffuser])):
        scale = max(figures[role]["scales"], key=lambda value: abs(value - 1))
        if abs(scale - 1) > MOST_SCALE:
            raise MeasurementError(
                f"the pixels of {role!r} seem {scale:.2f} times as large as the bench file says. "
                "Check the `pitch` of every device, the focal lengths and the wavelength"
            )
    size, pitch = np.array(parts.geometry.panel), parts.geometry.mask_pitch
    if np.minimum(centre, size - centre).min() < 0.6 * parts.pupil / pitch:
        x, y = (show(float(v), "m") for v in (centre - size / 2) * pitch)
        raise MeasurementError(
            f"the focus lies too near the edge of {parts.fourier!r}. Move its mount by {x} along "
            f"its rows and {y} along its columns"
        )


def _beam(dots: Sightings, to_mirrors: Array, parts: FourF) -> dict[str, Any]:
    """The Gaussian that fits the light of the dots."""
    points = mapped(np.linalg.inv(to_mirrors), dots.shown) * 1e3
    terms = np.c_[np.ones(len(points)), points, (points**2).sum(1)]
    _, *slope, bend = np.linalg.lstsq(terms, np.log(dots.power), rcond=None)[0]
    if -bend * terms[:, 3].max() < 0.1:
        return {"beam": "too even over the dots to have a centre"}
    centre, radius = np.array(slope) / (-2e3 * bend), float(1e-3 * np.sqrt(-2 / bend))
    if np.hypot(*centre) > 0.7 * radius:
        x, y = (show(float(value), "m") for value in centre)
        raise MeasurementError(
            f"the beam's centre lies {x} along the rows and {y} along the columns from the middle "
            f"of {parts.dmd!r}. Steer it there with the last mirror mount before the panels"
        )
    return {"beam_centre": centre.tolist(), "beam_radius": radius}
