"""Places all panels of a chain and its camera finely, and measures the wavefront of each plane."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.alignment.fields import Field
from labctl.arrays import Array
from labctl.bench.config import MAIN_SETUP, Bench
from labctl.optics.geometry import affine, centred_pixels
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker
from labctl.routines.chain import chain_of, find_chain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .screens import Speckles

_FRAMES_FOR_EACH_PANEL = 8
_STEPS_FOR_EACH_PANEL = 70
_FRESH = 8
_MOST_MISFIT = 0.25
_LIGHT = "chain/light"
_UNOBSERVABLE = (
    "piston; which of two conjugate panels an error lies in; the last panel's tilt and defocus "
    "from the camera's position; and all outside the irises, whose centres are taken as the axis"
)


class ChainModel(Routine["Speckles"]):
    """Where each panel and the camera lie to a few micrometres, and each plane's phase error."""

    probe = "smooth random phase on all panels at once, with tilts that later panels undo"
    capture_range = (
        "after `centring`: panels within 2 degrees and 2 % in scale, and about a wave of error "
        "at the edge of each iris"
    )
    needs = ("centring", "phase-table")
    fresh_for = DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        return [MAIN_SETUP] if find_chain(bench) else []

    def cost(self, bench: Bench, target: str) -> Cost:
        panels = len(chain_of(bench).roles)
        frames = 2 * (panels * _FRAMES_FOR_EACH_PANEL + _FRESH)
        return Cost(frames, 0.3 * frames, computing=3 + 0.3 * panels**2)

    def acquire(self, taker: Taker, target: str) -> "Speckles":
        from .screens import take_speckles

        chain = chain_of(taker.bench)
        ramp = np.linspace(0.4, 1.2, _FRAMES_FOR_EACH_PANEL * len(chain.roles))
        return take_speckles(taker, chain, ramp.clip(max=1) * _strength(len(chain.roles)))

    def fit(self, data: "Speckles", alignment: Alignment, target: str) -> Fit:
        from .model import corrector, solve

        chain = chain_of(alignment.bench)
        found = solve(data, chain, alignment, _STEPS_FOR_EACH_PANEL * max(len(chain.roles), 4))
        facts, figures = {_LIGHT: found.light}, dict[str, Any](misfit=found.misfit)
        for role, move in found.moves.items():
            facts[f"placement/{role}"] = alignment.placement(role) @ move
            figures[f"{role}: micrometres moved"] = 1e6 * move[:2, 2]
            figures[f"{role}: degrees turned"] = np.degrees(move[1, 0] - move[0, 1]) / 2
        for n, (plane, error) in enumerate(zip(chain.planes, found.errors, strict=True)):
            if (role := corrector(chain, n) or "") in plane.panels:
                flat = error.values - error.values.mean()
                to_panel = facts[f"placement/{role}"] @ affine(*plane.panels[role])
                facts[f"errors/{role}"] = flat
                facts[f"wavefront/{role}"] = _on_panel(
                    Field(flat, error.pitch), to_panel, chain.slm(role).pixels
                )
                figures[f"{role}: waves rms"] = float(flat.std() / (2 * np.pi))
        return Fit(facts, figures | {"unobservable": _UNOBSERVABLE})

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        from .model import Optics
        from .screens import take_speckles

        chain = chain_of(taker.bench)
        fresh = take_speckles(taker, chain, np.full(_FRESH, _strength(len(chain.roles))))
        optics = Optics(fresh, chain, taker.alignment)
        misfit = optics.misfit(optics.known(taker.alignment.facts[_LIGHT]))
        advice = (
            "Either the wrong panel is driven, as when two `screen`s are swapped, or a distance "
            "or iris in `light_path` is wrong, or a mount has moved since `centring`"
        )
        return [Check("the misfit of fresh speckle", misfit, _MOST_MISFIT, "", advice)]

    def plot(self, figure: "Figure", data: "Speckles", fit: Fit) -> None:
        pictures = {"light": np.abs(fit.facts[_LIGHT])} | {
            f"{name.partition('/')[2]} (rad)": fact
            for name, fact in fit.facts.items()
            if name.startswith("errors/")
        }
        for n, (title, values) in enumerate(pictures.items()):
            axes, reach = figure.add_subplot(1, len(pictures), n + 1), np.abs(values).max()
            image = axes.imshow(
                values, "RdBu_r" if n else "gray", vmin=-reach * bool(n), vmax=reach
            )
            axes.set(title=title, xticks=[], yticks=[])
            figure.colorbar(image, ax=axes, location="bottom")


def _strength(panels: int) -> float:
    """More panels need weaker screens, or together they would scatter the light out of view."""
    return min(1.0, (5 / panels) ** 0.5)


def _on_panel(error: Field, to_panel: Array, pixels: tuple[int, int]) -> Array:
    import cv2

    to_field = centred_pixels(error.values.shape, error.pitch) @ np.linalg.inv(to_panel)
    frame = cv2.warpAffine(
        error.values.astype(np.float32),
        to_field[:2],
        pixels,
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(np.round(frame * 512) / np.float32(512))
