"""How long the driver's work takes, counted in USB reports. A reply counts as one."""

import math
from collections.abc import Sequence

from labctl.devices import Pattern

from .config import DLPC900Config
from .encoder import PLANES, estimate_size
from .layout import groups, halves
from .protocol import CHUNK, REPORT

_EXCHANGE = 2
_SELECT = 3 + 2 * _EXCHANGE
_VERIFY = 2 * _EXCHANGE
_SAMPLED_GROUPS = 4
_SAMPLED_MIRRORS = 50_000_000


def seconds(config: DLPC900Config, patterns: Sequence[Pattern]) -> tuple[float, float]:
    if not patterns:
        load, step = 0.0, 0.0
    elif config.stepping == "upload":
        start = 1 + _EXCHANGE
        load, step = _EXCHANGE, _upload(config, [[p] for p in patterns]) / len(patterns) + start
    else:
        load, step = _upload(config, groups(patterns), batches=1), _SELECT
    return load / config.report_rate, (step + _VERIFY) / config.report_rate + config.settle


def _upload(
    config: DLPC900Config, images: Sequence[Sequence[Pattern]], batches: int | None = None
) -> float:
    """Reports to send these images and their table entries, by default each as its own batch."""
    # A short last image would make a poor sample of the others.
    short = len(images) > 1 and len(images[-1]) < len(images[0])
    full = images[:-1] if short else images
    mirrors = max(sum(p.mirrors.size for p in image) for image in full)
    wanted = min(_SAMPLED_GROUPS * PLANES // len(full[0]), _SAMPLED_MIRRORS // max(mirrors, 1), 12)
    sample = full[:: math.ceil(len(full) / max(wanted, 1))]
    mean = sum(_image(config, image) for image in sample) / len(sample)
    last = _image(config, images[-1]) if short and wanted > 1 else mean * short
    commands = 3 * (batches or len(images)) + sum(map(len, images))
    return mean * len(full) + last + commands * _EXCHANGE


def _image(config: DLPC900Config, patterns: Sequence[Pattern]) -> float:
    total = 0.0
    for part, shape in halves(patterns, config.shape):
        size = estimate_size(part, shape)
        whole, rest = divmod(size, CHUNK)
        total += 2 * _EXCHANGE + 8 * whole + (rest and math.ceil((rest + 8) / REPORT))
    return total
