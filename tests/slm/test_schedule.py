import math
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from slm_rig import display_config

from labctl.clock import VirtualClock
from labctl.drivers.display import process
from labctl.drivers.display.link import SharedLevels
from labctl.drivers.display.schedule import Schedule, measured_refresh, probe_delays

RATES = [50, 59.94, 60]


def complete(issued, refresh):
    """When a swap takes effect on a panel that refreshes at whole multiples of its period."""
    return issued if refresh is None else (math.floor(issued * refresh + 1e-6) + 1) / refresh


def play(count, interval, refresh, *, believed=None, stalls=None, jitter=0.0):
    """The maps shown and their true times, with 2 ms to draw each and late time stamps."""
    random = np.random.default_rng(1)
    times, shown = [complete(100.0, refresh)], [0]
    stamp = times[0]
    schedule = Schedule(count, interval, believed or refresh, stamp)
    while swap := schedule.after(shown[-1], stamp):
        issued = max(swap.at, stamp + 0.002) + (stalls or {}).get(swap.index, 0)
        times.append(complete(issued, refresh))
        shown.append(swap.index)
        stamp = times[-1] + random.uniform(0, jitter)
    return np.array(shown), np.array(times) - times[0]


@pytest.mark.parametrize("refresh", RATES)
def test_every_map_lands_on_the_refresh_nearest_to_its_deadline(refresh):
    shown, times = play(15_000, 0.02, refresh, jitter=0.003)
    assert np.array_equal(shown, np.arange(15_000))
    assert np.abs(times - shown * 0.02).max() <= 0.5 / refresh + 1e-9


def test_20_ms_at_60_hz_holds_every_fifth_map_for_two_refreshes():
    _, times = play(11, 0.02, 60)
    assert np.round(np.diff(times) * 60).tolist() == [1, 1, 2, 1, 1] * 2


@pytest.mark.parametrize("refresh", [*RATES, None])
@given(stalls=st.dictionaries(st.integers(1, 60), st.floats(0, 0.2), max_size=5))
def test_late_maps_leave_no_drift(refresh, stalls):
    shown, times = play(100, 0.02, refresh, stalls=stalls)
    _, undisturbed = play(100, 0.02, refresh)
    assert np.all(np.diff(shown) > 0)
    assert np.all(times >= undisturbed[shown] - 1e-9)
    assert shown[-10:].tolist() == list(range(90, 100))
    assert times[-10:] == pytest.approx(undisturbed[-10:], abs=1e-9)


def test_a_stall_costs_only_the_maps_whose_turn_passed():
    shown, _ = play(20, 0.02, None, stalls={5: 0.07})
    assert sorted(set(range(20)) - set(shown)) == [6, 7]


def test_an_error_in_the_measured_refresh_does_not_add_up():
    shown, times = play(15_000, 0.02, 59.94, believed=60)
    assert np.abs(times - shown * 0.02).max() <= 1.01 / 59.94
    assert len(shown) == 15_000


def test_without_vsync_deadlines_are_at_the_interval_itself():
    _, times = play(1000, 0.02, None)
    assert times == pytest.approx(np.arange(1000) * 0.02)


def probe(refresh, drawing, stalls=()):
    random, times = np.random.default_rng(2), [100.0]
    for n, delay in enumerate(probe_delays(60)):
        issued = times[-1] + delay + drawing + 0.03 * (n in stalls)
        times.append(complete(issued, refresh) + random.uniform(0, 0.0003))
    return measured_refresh(times[1:], 60)


@pytest.mark.parametrize("refresh", [*RATES, 30, 75, 120])
def test_the_refresh_is_measured_despite_missed_frames(refresh):
    assert probe(refresh, 0.001, stalls=(7, 30)) == pytest.approx(refresh, rel=3e-4)


@pytest.mark.parametrize("drawing", [0.0, 0.002, 0.0125, 1 / 60, 0.04])
def test_steady_drawing_is_not_taken_for_vsync(drawing):
    assert probe(None, drawing) is None


@pytest.mark.parametrize("refresh", RATES)
def test_the_display_process_measures_a_panel_and_cycles_on_its_refresh(refresh, monkeypatch):
    clock, drawn, shown = VirtualClock(100.0), [], []

    def swap():
        clock.sleep(complete(clock.now(), refresh) - clock.now())
        shown.append((drawn[-1], clock.now()))
        return clock.now()

    def draw(cells, cell):
        clock.sleep(0.002)
        drawn.append(cells[0, 0])

    def sleep(seconds):
        clock.sleep(max(seconds, 1e-6))

    window = SimpleNamespace(draw=draw, swap=swap, pump=lambda: None, check=lambda: None)
    monkeypatch.setattr(process, "PanelWindow", lambda config: window)
    monkeypatch.setattr(process, "time", SimpleNamespace(perf_counter=clock.now, sleep=sleep))
    panel = process.Panel(display_config())
    assert panel.measure() == pytest.approx(refresh)
    shown.clear()
    with closing(SharedLevels()) as memory:
        started = panel.start(memory.put(np.arange(54, dtype=np.uint8).reshape(-1, 1, 1)), 96, 0.02)
        panel.await_request(SimpleNamespace(empty=lambda: True, get=lambda timeout: {}))
    assert panel.stop() == shown
    index, times = np.transpose(shown)
    assert index.tolist() == list(range(54))
    assert np.abs(times - started - index * 0.02).max() <= 0.5 / refresh
