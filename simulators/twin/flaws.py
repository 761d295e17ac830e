"""Everything in which a simulated bench may differ from its bench file. All default to none."""

from typing import Annotated

from pydantic import Field

from labctl.files.model import Model
from labctl.units import Angle, Delay, Length, Offset, Share

Ratio = Annotated[float, Field(gt=0.2, lt=5)]
Rate = Annotated[float, Field(ge=0)]


class Placed(Model):
    offset: tuple[Offset, Offset] = (0.0, 0.0)
    """Where the middle of the device lies, from the optical axis."""
    rotation: Angle = 0.0
    """About the optical axis."""
    flip: tuple[bool, bool] = (False, False)
    """Whether its x and y run the other way."""
    scale: Ratio = 1.0
    """Its size as the light sees it."""


class Surface(Placed):
    curvature: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The wavefront's xx, yy and xy curvature, in 1/m."""
    ripple: Angle = 0.0
    """A smooth random phase error, rms."""
    ripple_size: Length = 1e-3
    """The width of its bumps."""


class SLMFlaws(Surface):
    span: Ratio = 1.0
    """The phase at the nominal 2π level, as a multiple of 2π."""
    bow: Annotated[float, Field(gt=-0.5, lt=0.5)] = 0.0
    """How far the grey-to-phase curve bows away from a straight line."""
    wiggle: Annotated[float, Field(gt=-0.5, lt=0.5)] = 0.0
    """How far it bends into an S."""
    zero_order: Share | None = None
    """The true unmodulated share."""
    zero_order_phase: Angle = 0.0
    """The phase of that light."""
    extinction: Share = 0.0
    """The share that an amplitude panel passes at its darkest."""
    crosstalk: Annotated[float, Field(ge=0, le=2)] = 0.0
    """The rms blur of the phase between neighbours, in pixels."""
    settling: Delay = 0.0
    """The time constant of the liquid crystal."""
    latency: Delay = 0.0
    """From presentation until the panel starts to follow."""
    flicker: Angle = 0.0
    """The rms phase flicker at the top grey level."""


class DMDFlaws(Surface):
    foreshortening: Ratio = 1.0
    """The scale along the diagonal across the hinge."""
    keystone: tuple[float, float] = (0.0, 0.0)
    """The change of scale along x and y, in 1/m."""
    leakage: Share = 0.0
    """The share of light that off mirrors scatter into the path."""


class CameraFlaws(Placed):
    defocus: Offset = 0.0
    """How far the sensor lies behind its plane."""
    room_light: Rate = 0.0
    """Electrons a second in each raw pixel."""
    dark_current: Rate = 0.0
    """Electrons a second in each raw pixel."""
    hot_pixels: Share = 0.0
    """The share of pixels with a dark current of up to 30 % of the full well a second."""
    gain_spread: Share = 0.0
    """The rms difference in response between pixels."""
    fringes: Share = 0.0
    """How far interference in the cover glass and filters makes the response swing either way."""
    fringe_period: Length = 3e-3
    """The spacing of those fringes."""
    bayer_leak: Share = 0.15
    """What pixels of the other colours get, on a colour sensor."""


class BeamFlaws(Model):
    offset: tuple[Offset, Offset] = (0.0, 0.0)
    """Where its centre lies."""
    radius: Ratio = 1.0
    """Its radius, as a multiple of the nominal one."""
    dust: Rate = 0.0
    """Grains in each square millimetre, each with its rings."""
    dust_size: Length = 30e-6
    """The radius of a typical grain."""
    etalon: Share = 0.0
    """The amplitude of a second reflection, which makes fringes."""
    etalon_period: Length = 0.5e-3
    """The spacing of those fringes."""
    roughness: Angle = 0.0
    """A fine random phase from all surfaces, rms, with a grain of 50 µm."""
    speckle: Share = 0.0
    """The share of the light that reaches the camera as coherent stray speckle."""
    focal_length: Ratio = 1.0
    """The first lens's focal length as a multiple of the nominal one. The next errs by half."""
    aberration: Angle = 0.0
    """The phase error that a lens leaves in the plane behind it, rms."""


class PowerFlaws(Model):
    laser: Ratio = 1.0
    """The laser's output, as a multiple of its setting."""
    plate_offset: Angle = 0.0
    """How far the brightest angle lies from the nominal one."""
    backlash: Angle = 0.0
    """The play between the mount and the plate."""


class Drift(Model):
    """Each value swings by this much, over hours, like the temperature of a room."""

    power: Share = 0.0
    """The laser's output."""
    pointing: Angle = 0.0
    """The direction of the beam."""
    camera: Offset = 0.0
    """The position of the camera."""
    etalon: Angle = 0.0
    """The phase of the fringes."""


class Flaws(Model):
    seed: Annotated[int, Field(ge=0)] = 0
    """Decides the shapes of ripples, dust, speckle and drift."""
    slms: dict[str, SLMFlaws] = Field(default_factory=dict)
    dmds: dict[str, DMDFlaws] = Field(default_factory=dict)
    cameras: dict[str, CameraFlaws] = Field(default_factory=dict)
    beam: BeamFlaws = BeamFlaws()
    power: PowerFlaws = PowerFlaws()
    drift: Drift = Drift()
