"""The bench's limits on power and irradiance, as pure functions of the bench file."""

import math
from collections.abc import Mapping

import numpy as np

from labctl.bench.config import Bench
from labctl.bench.light_path import LightPath, position, ray_matrix
from labctl.devices import DMDConfig, LaserConfig, MountConfig, Pattern, SLMConfig
from labctl.errors import LimitError
from labctl.units import show

Patterns = Mapping[str, Pattern | None]


def power_range(bench: Bench) -> tuple[float, float]:
    """The lowest and highest watts that the power stage can deliver within the bench's limit."""
    output = bench.device(str(bench.role("laser")), LaserConfig).power
    plate = bench.role("mount")
    lowest = output * bench.device(plate, MountConfig).extinction if plate else 0.0
    return lowest, min(output, bench.limits.power)


def check_power(bench: Bench, watts: float) -> None:
    lowest, highest = power_range(bench)
    asked = show(watts, "W")
    if not watts > 0:
        raise LimitError(f"a power must be above zero, not {asked}. For darkness, block the beam")
    if watts > bench.limits.power:
        raise LimitError(
            f"{asked} is over the limit of {show(bench.limits.power, 'W')} "
            f"(limits.power in {bench.file})"
        )
    if watts > highest:
        raise LimitError(f"{asked} is more than the laser's {show(highest, 'W')}")
    if watts < lowest * (1 - 1e-9):
        raise LimitError(
            f"the wave plate cannot pass less than {show(lowest, 'W')}, so {asked} is out of "
            "reach. Lower the laser's `power`, or insert a filter"
        )


def power_limit(bench: Bench, setup: str, patterns: Patterns) -> float:
    """The most power that keeps every panel within its irradiance limit, up to `limits.power`.

    A pattern of None has all mirrors off. A DMD that is left out may show anything.
    """
    path, limit = bench.path(setup), bench.limits.power
    for role, allowed in bench.limits.irradiance.items():
        index = position(path, role)
        if index is not None and (peak := _peak_per_watt(bench, path[:index], patterns)) > 0:
            limit = min(limit, allowed / peak)
    return limit


def check_irradiance(bench: Bench, setup: str, patterns: Patterns, watts: float) -> None:
    limit = power_limit(bench, setup, patterns)
    if watts > limit:
        raise LimitError(
            f"with this pattern, {show(watts, 'W')} could pass the irradiance limit on "
            f"{' or '.join(bench.limits.irradiance)} (limits.irradiance in {bench.file}). "
            f"Use at most {show(limit, 'W')}, or light fewer mirrors"
        )


def _peak_per_watt(bench: Bench, path: LightPath, patterns: Patterns) -> float:
    """A bound on the irradiance at the end of `path`, for each watt that enters it."""
    share = 1.0
    for element in path:
        if element.filter:
            share *= 10**-element.filter.density
        elif element.device:
            if element.device in patterns and patterns[element.device] is None:
                return 0.0
            panel = bench.devices[element.device]
            assert isinstance(panel, SLMConfig | DMDConfig)
            share *= panel.efficiency
    reach = bench.wavelength * ray_matrix(path)[1]
    if not _focuses(path) or reach == 0:
        return share * 2 / (math.pi * _radius(bench, path) ** 2)
    # No phase can do better than to bring all of |E| to one point in step.
    peak = 2 * math.pi * (bench.beam_radius / reach) ** 2
    for n, element in enumerate(path):
        pattern = patterns.get(element.device) if element.device else None
        if pattern is None or _focuses(path[:n]):
            continue
        if reach := bench.wavelength * ray_matrix(path[n:])[1]:
            dmd = bench.device(str(element.device), DMDConfig)
            peak = min(peak, (_lit_amplitude(dmd, pattern, _radius(bench, path[:n])) / reach) ** 2)
    return share * peak


def _focuses(path: LightPath) -> bool:
    return sum(element.lens is not None for element in path) % 2 == 1


def _radius(bench: Bench, path: LightPath) -> float:
    a, b, _, _ = ray_matrix(path)
    return math.hypot(a * bench.beam_radius, b * bench.wavelength / (math.pi * bench.beam_radius))


def _lit_amplitude(dmd: DMDConfig, pattern: Pattern, radius: float) -> float:
    """The integral of |E| over the lit mirrors, for a centred Gaussian beam of one watt."""
    down, across = (
        np.exp(-(((np.arange(span.start, span.stop) - (side - 1) / 2) * dmd.pitch / radius) ** 2))
        for span, side in zip(pattern.window, dmd.shape, strict=True)
    )
    lit = down @ np.einsum("ij,j->i", pattern.mirrors, across)
    return float(lit) * dmd.pitch**2 * math.sqrt(2 / math.pi) / radius
