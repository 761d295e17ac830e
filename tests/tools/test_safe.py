from pathlib import Path

import pytest
from instrument_rig import make_device
from small_bench import command
from wired_bench import save, wired_fixture  # noqa: F401

import labctl
from labctl.errors import Interrupted


def leave_on(bench):
    """As another program might have."""
    with make_device(**bench["devices"]["laser"]) as laser:
        laser.set_emitting(True)
    with make_device(**bench["devices"]["shutter"]) as shutter:
        shutter.set_passing(True)


@pytest.mark.parametrize(
    ("wrong", "done"),
    [("camera", "shutter is closed"), ("laser", "shutter is closed"), ("shutter", "laser is off")],
)
def test_it_blocks_despite_mistakes_in_the_bench_file(wired, wrong, done):
    bench, light = wired(["laser", "shutter"])
    leave_on(bench)
    assert light.is_out
    bench["devices"][wrong]["misspelt"] = 1
    save(bench | {"limits": "none", "light_path": 3})
    result = command("safe")
    assert result.exit_code == 0 and done in result.stdout
    assert not light.is_out


def test_an_unconfirmed_block_is_exit_code_3(wired):
    bench, light = wired(["laser", "shutter"], [("shutter", "stuck-open")])
    leave_on(bench)
    result = command("safe", "--json")
    assert result.exit_code == 3 and '"blocked": false' in result.stdout
    assert not light.laser[-1]
    Path("bench.yaml").write_text("a: [", encoding="utf-8")
    result = command("safe")
    assert result.exit_code == 3 and "MAY BE ON" in result.stderr


def test_a_held_beam_outlasts_its_lease_and_is_cut_from_any_folder(wired, monkeypatch):
    monkeypatch.setattr("labctl.safety.guarded.GRACE", 0.5)
    _, light = wired(["laser", "shutter"])
    seen = []

    def watch(_):
        seen.append(light.is_out)
        if len(seen) == 15:
            Path("bench.yaml").unlink()
            assert command("safe").exit_code == 0
            seen.append(light.is_out)
        return True

    with pytest.raises(Interrupted, match="labctl safe"):
        labctl.snap(power=0.01, exposure=0.1, live=watch, seconds=20)
    assert seen == [True] * 15 + [False]
