"""Random maps under a wavefront correction, against the twin's panel stepped through time."""

import numpy as np
import pytest
from hidden_truth import phasor_moments
from small_bench import write_bench

import labctl
from labctl.alignment.alignment import Alignment
from labctl.alignment.record import Calibration
from labctl.alignment.response import Response
from labctl.alignment.scatter import Scatter
from labctl.measure.random_phase import RandomPhase, plan_cycle
from labctl.simulators.twin.flaws import SLMFlaws
from labctl.simulators.twin.panel import Panel

FLAWS = {"settling": "6 ms", "zero_order": 0.04, "zero_order_phase": "120 deg", "bow": 0.2}
CELLS = 64


@pytest.fixture
def bench(tmp_path):
    return labctl.load_bench(write_bench(tmp_path, devices={"diffuser": {"pixels": [320, 5]}}))


def known(bench, facts):
    return Alignment(
        bench, [Calibration("made up", "", None, bench.wavelength, {}, "", True, facts=facts)]
    )


def cell_incoherences(alignment, panel, depth):
    cycle = plan_cycle(alignment, RandomPhase(depth=depth), 40)
    mean, power = phasor_moments(panel, cycle, cycle.maps(alignment, [3]))
    return 1 - np.abs(mean) ** 2 / power


@pytest.mark.parametrize("depth", [0.2, 0.55])
def test_every_cell_gets_the_incoherence_of_an_uncorrected_one(bench, depth):
    panel = Panel(bench.devices["diffuser"], SLMFlaws.model_validate(FLAWS))
    whole_turn = np.tile(np.arange(CELLS).repeat(5) * 2 * np.pi / CELLS, (5, 1))
    tilt = {"wavefront/diffuser": whole_turn}
    response = Response(panel.phases, 0.2 * np.exp(2j * np.pi / 3), 0.0).facts("diffuser")
    response["time-constant/diffuser"] = np.array(6e-3)
    flat = cell_incoherences(known(bench, response), panel, depth).mean()
    even = cell_incoherences(known(bench, response | tilt), panel, depth)
    assert even.mean() == pytest.approx(flat, abs=0.008)
    assert even.std() < 0.02
    assert cell_incoherences(known(bench, tilt), panel, depth).std() > 0.1, "one depth would not do"


def test_a_flawless_panel_follows_the_closed_form(bench):
    scatter, depths = Scatter(Alignment(bench), "diffuser", 0.02), np.linspace(0, 1, 9)
    middles = np.linspace(-7, 7, 9)
    mean, power = scatter.moments(middles, depths)
    np.testing.assert_allclose(mean, np.sinc(depths) * np.exp(1j * middles), atol=0.013)
    np.testing.assert_allclose(power, 1)
    np.testing.assert_allclose(np.sinc(scatter.depths(middles, 0.49)) ** 2, 0.51, atol=1e-3)
