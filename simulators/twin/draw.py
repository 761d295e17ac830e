"""Draws a plausible set of flaws for a bench from a seed."""

from typing import Any

import numpy as np

from labctl.bench.config import Bench
from labctl.devices import CameraConfig, DMDConfig, SLMConfig

from .flaws import BeamFlaws, CameraFlaws, DMDFlaws, Drift, Flaws, PowerFlaws, SLMFlaws
from .textures import generator

Rng = np.random.Generator


def draw_flaws(bench: Bench, seed: int) -> Flaws:
    slms, dmds, cameras = {}, {}, {}
    for role, config in bench.devices.items():
        rng = generator(seed, f"draw {role}")
        if isinstance(config, SLMConfig):
            slms[role] = _slm(rng, config)
        elif isinstance(config, DMDConfig):
            dmds[role] = _dmd(rng)
        elif isinstance(config, CameraConfig):
            cameras[role] = _camera(rng)
    rng = generator(seed, "draw")
    beam = BeamFlaws.model_construct(
        offset=_within(rng, 0.1 * bench.beam_radius, 2),
        radius=rng.uniform(0.9, 1.1),
        dust=rng.uniform(0.3, 0.8),
        dust_size=40e-6,
        etalon=rng.uniform(0.04, 0.08),
        etalon_period=rng.uniform(0.2e-3, 0.8e-3),
        roughness=_radians(rng, 0.08, 0.15),
        speckle=rng.uniform(0.01, 0.03),
        focal_length=rng.uniform(0.99, 1.01),
        aberration=_radians(rng, 0.3, 0.5),
    )
    power = PowerFlaws.model_construct(
        laser=rng.uniform(0.9, 1.05),
        plate_offset=rng.uniform(-4, 4),
        backlash=rng.uniform(0.02, 0.1),
    )
    drift = Drift.model_construct(
        power=rng.uniform(0.01, 0.03),
        pointing=_radians(rng, 10e-6, 25e-6),
        camera=rng.uniform(5e-6, 15e-6),
        etalon=_radians(rng, 1.5, 3),
    )
    return Flaws.model_construct(
        seed=seed, slms=slms, dmds=dmds, cameras=cameras, beam=beam, power=power, drift=drift
    )


def _slm(rng: Rng, config: SLMConfig) -> SLMFlaws:
    return SLMFlaws.model_construct(
        **_placed(rng, offset=0.15e-3, degrees=0.5),
        curvature=_within(rng, 0.06, 3),
        ripple=_radians(rng, 0.1, 0.2),
        ripple_size=3e-3,
        span=rng.uniform(0.9, 1.15),
        bow=rng.uniform(-0.25, 0.25),
        wiggle=rng.uniform(-0.2, 0.2),
        zero_order=rng.uniform(0.02, 0.05),
        zero_order_phase=rng.uniform(-180, 180),
        extinction=rng.uniform(0.002, 0.005),
        crosstalk=rng.uniform(0.2, 0.35),
        # The bench file's settling time is taken to be an honest, if tight, figure.
        settling=min(rng.uniform(3e-3, 8e-3), config.settle / 4),
        latency=min(rng.uniform(0.3, 1) / config.refresh, config.settle / 2),
        flicker=_radians(rng, 0.05, 0.15),
    )


def _dmd(rng: Rng) -> DMDFlaws:
    return DMDFlaws.model_construct(
        **_placed(rng, offset=0.2e-3, degrees=1.0),
        curvature=_within(rng, 0.2, 3),
        ripple=_radians(rng, 0.5, 0.8),
        ripple_size=1e-3,
        # From square on, to seen at the full 24 degrees by which the mirrors turn the light.
        foreshortening=float(np.cos(np.radians(rng.uniform(0, 24)))),
        keystone=_within(rng, 1.5, 2),
        leakage=rng.uniform(3e-4, 1e-3),
    )


def _camera(rng: Rng) -> CameraFlaws:
    return CameraFlaws.model_construct(
        **_placed(rng, offset=0.4e-3, degrees=1.5),
        defocus=rng.uniform(-1.5e-3, 1.5e-3),
        room_light=rng.uniform(20, 100),
        dark_current=rng.uniform(50, 150),
        hot_pixels=1e-4,
        gain_spread=0.01,
        # One uncoated window gives 8 %, and a filter before it as much again.
        fringes=rng.uniform(0.08, 0.16),
        fringe_period=rng.uniform(2e-3, 6e-3),
    )


def _placed(rng: Rng, offset: float, degrees: float) -> dict[str, Any]:
    return {
        "offset": _within(rng, offset, 2),
        "rotation": rng.uniform(-degrees, degrees),
        "flip": tuple((rng.random(2) < 0.5).tolist()),
        "scale": rng.uniform(0.997, 1.003),
    }


def _within(rng: Rng, size: float, count: int) -> Any:
    return tuple(rng.uniform(-size, size, count).tolist())


def _radians(rng: Rng, low: float, high: float) -> float:
    return float(np.degrees(rng.uniform(low, high)))
