"""Which image, and which controller, each pattern and mirror goes to."""

from collections.abc import Sequence

from labctl.devices import Pattern

from .encoder import PLANES

_WIDEST_FOR_ONE_CONTROLLER = 1920
Part = tuple[Sequence[Pattern], tuple[int, int]]


def is_dual(shape: tuple[int, int]) -> bool:
    return shape[1] > _WIDEST_FOR_ONE_CONTROLLER


def groups(patterns: Sequence[Pattern]) -> list[Sequence[Pattern]]:
    """Pattern k goes to image k // 24, at bit position k % 24."""
    return [patterns[start : start + PLANES] for start in range(0, len(patterns), PLANES)]


def halves(patterns: Sequence[Pattern], shape: tuple[int, int]) -> list[Part]:
    """The patterns and the image shape for each controller, from left to right."""
    if not is_dual(shape):
        return [(patterns, shape)]
    half = shape[1] // 2
    cuts = [(p, max(half - p.left, 0)) for p in patterns]
    left = [Pattern(p.mirrors[:, :cut], p.top, p.left) for p, cut in cuts]
    right = [Pattern(p.mirrors[:, cut:], p.top, p.left + cut - half) for p, cut in cuts]
    return [(left, (shape[0], half)), (right, (shape[0], half))]
