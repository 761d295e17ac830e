"""A panel's grey-to-phase table, from the power in the orders of two-level gratings.

Each pixel passes √(1-z) exp(iφ) + √z exp(iθ), where φ is the table, blurred between neighbours, and
z is the share of unmodulated light. The table is a smooth spline, which carries it through the
phases at which one grating's power is flat. Powers cannot tell its sign, so it rises with grey.
"""

from dataclasses import dataclass

import numpy as np

from labctl.alignment.response import Response
from labctl.arrays import Array

_PIECES_PER_TURN = 6
_STIFFNESS = 0.004
_SPANS = np.geomspace(0.4, 2.5, 25)
"""The multiples of the nominal span from which the fit may start."""


@dataclass(frozen=True)
class Readings:
    """One entry for each power. All are in the same unit, whichever that is."""

    levels: Array
    """The two grey levels of the grating, which are the same for an even frame."""
    period: Array
    """An even number of pixels."""
    order: Array
    """0, or 1 for the mean of the first orders."""
    power: Array
    leaky: bool = False
    """Whether an unknown share of the other orders gets into order 0."""


def predict(readings: Readings, response: Response) -> Array:
    """The powers of a panel, with the scale and the losses that fit the readings best."""
    phases = response.phases[readings.levels]
    own, leaks = np.zeros(len(phases)), []
    for period in np.unique(readings.period):
        rows = readings.period == period
        field = response.grating(readings.levels[rows], period)
        count = field.shape[1]
        orders = np.abs(np.fft.fft(field) / count * np.sinc(np.fft.fftfreq(count))) ** 2
        own[rows] = np.where(readings.order[rows], (orders[:, 1] + orders[:, -1]) / 2, orders[:, 0])
        if readings.leaky:
            leaks.append(np.zeros(len(phases)))
            leaks[-1][rows] = orders[:, 1:].sum(1)
    # Flicker and absorption take a little more of the light at higher levels.
    losses = own * (phases**2).mean(1)
    # Each order falls on its own part of the sensor, whose response may differ.
    places = readings.order * readings.period
    terms = np.stack(
        [*(own * (places == place) for place in np.unique(places)), losses, *leaks], -1
    )
    return np.asarray(terms @ np.linalg.lstsq(terms, readings.power, rcond=None)[0])


def phase_error(readings: Readings, response: Response) -> float:
    """The rms error in the gratings' steps of phase that would explain the powers' misfit."""
    misfit = readings.power - predict(readings, response)
    # The power of an order goes with the square of the sine or cosine of half of the step.
    swings = [
        np.ptp(readings.power[readings.order == order]) for order in np.unique(readings.order)
    ]
    slopes = np.choose(readings.order, swings, mode="clip") / 8**0.5
    return float(np.sqrt(np.mean((misfit / np.maximum(slopes, 1e-12)) ** 2)))


def fit_response(readings: Readings, two_pi_level: float, unmodulated: complex = 0.0) -> Response:
    """`unmodulated` is a first guess of that light's amplitude."""
    from scipy.interpolate import BSpline
    from scipy.optimize import least_squares

    pieces = round(_PIECES_PER_TURN * 256 / two_pi_level)
    knots = np.arange(-3, pieces + 4) * (255 / pieces)
    basis = BSpline.design_matrix(np.arange(256.0), knots, 3, extrapolate=True).toarray()
    nominal = 2 * np.pi * knots[2:-2] / two_pi_level
    blurs = bool((np.diff(readings.levels) != 0).any())

    def response(values: Array) -> Response:
        phases = basis @ values[3:]
        light = complex(values[0], values[1])
        light /= max(abs(light) / 0.999, 1)
        return Response(phases - phases[0], light, abs(values[2]) * blurs)

    def misfit(values: Array) -> Array:
        errors = (predict(readings, response(values)) - readings.power) / readings.power.max()
        return np.hstack([errors, _STIFFNESS * np.diff(values[3:], 3), values[4]])

    starts = [np.r_[unmodulated.real, unmodulated.imag, 0.2, span * nominal] for span in _SPANS]
    starts.sort(key=lambda values: float(np.sum(misfit(values) ** 2)))
    fits = [least_squares(misfit, start, max_nfev=40, ftol=1e-5) for start in starts[:3]]
    return response(min(fits, key=lambda found: found.cost).x)
