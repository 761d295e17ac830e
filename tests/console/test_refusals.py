"""What the console does not do, whoever asks."""

import json
import shutil

import pytest
from small_bench import command
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

OUTSIDE = "leads out of the working folder"


def link(path, target):
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this account cannot make links")


@pytest.mark.parametrize("path", ["", "main.js", "run/protocols", "records/runs"])
def test_nothing_is_served_without_the_token(console, path):
    assert console.request(console.root + path)[0] == 200
    for root in ("/", console.root[:-2] + "/", console.root[:-1] + "x/", "/%C3%A9/"):
        assert console.request(root + path)[0] == 403


def test_commands_need_the_token_the_host_and_the_origin(console):
    def status(root=console.root, body="{}", **headers):
        return console.request(root + "run/go-on", body, **headers)[0]

    assert status(origin=console.origin) == 200
    assert status("/", origin=console.origin) == 403
    assert status() == 403
    for origin in ("null", "http://other.invalid", "http://127.0.0.1:1", console.origin + "0"):
        assert status(origin=origin) == 403
    assert status(host="other.invalid", origin="http://other.invalid") == 403
    assert console.request(console.root, host="other.invalid")[0] == 403
    assert console.request(console.root, **{"sec-fetch-site": "cross-site"})[0] == 403
    assert console.request(console.root + "run/go-on")[0] == 405
    assert status(origin=console.origin, **{"content-length": "1000000"}) == 403
    for body in ("", "[", "[]", '{"a": 1}', "[" * 50_000):
        assert status(body=body, origin=console.origin) == 400


def test_the_link_needs_the_token_and_the_origin(console):
    for root, origin in (("/", console.origin), (console.root, None), (console.root, "null")):
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{console.host}{root}link", origin=origin, proxy=None)


def test_the_policy_allows_only_the_console_s_own_scripts(console):
    policy = console.request(console.root)[2]["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    "value",
    ["../m.npz", "..\\m.npz", "~/m.npz", "ABSOLUTE", "'masks/../../m.npz'", "{a: [{path: ..}]}"],
)
def test_a_parameter_cannot_name_a_path_outside(console, value):
    value = value.replace("ABSOLUTE", str(console.folder.parent / "m.npz"))
    for path in ("run/check", "run/add"):
        assert OUTSIDE in console.post(path, name="afnn-classify", values={"masks": value})["error"]


def test_a_path_cannot_hide_in_a_parameter_s_name(console):
    answer = console.post("run/add", name="afnn-classify", values={"masks=/": "m.npz"})
    assert OUTSIDE in answer["error"]


def test_links_do_not_lead_outside(console):
    folder, outside = console.folder, console.folder.parent
    shutil.copy(folder / "classify.yaml", outside)
    shutil.copy(folder / "masks/afnn.npz", outside)
    (outside / "run.json").write_text(json.dumps({"format_version": 1}), encoding="utf-8")
    for inside in ("images/cats", "runs", "idx"):
        (folder / inside).mkdir(parents=True)
    (folder / "idx/t10k-images-idx3-ubyte").touch()
    link(folder / "linked.yaml", outside / "classify.yaml")
    for name in ("linked.npz", "images/cats/1.png", "idx/t10k-labels-idx1-ubyte"):
        link(folder / name, outside / "afnn.npz")
    link(folder / "runs/linked", outside)

    assert "linked.yaml" not in console.get("run/protocols")
    assert "linked.npz" not in console.get("align/choices")["masks"]
    for value in ("linked.npz", "images", "idx/t10k-images-idx3-ubyte"):
        answer = console.post("run/check", name="afnn-classify", values={"masks": value})
        assert OUTSIDE in answer["error"]
    assert OUTSIDE in console.get("records/report?name=linked")["error"]
    assert OUTSIDE in console.get("records/runs")["runs"][0]["error"]


@pytest.mark.parametrize("name", ["..", "../..", "../masks", "/", ""])
def test_a_run_is_named_and_not_a_path(console, name):
    assert "not the name of a run" in console.get(f"records/report?name={name}")["error"]


def test_only_listed_protocols_are_loaded_and_listing_runs_none(console):
    script = "open('ran', 'w').close()\n"
    (console.folder / "other.py").write_text(script, encoding="utf-8")
    for folder in (console.folder, console.folder.parent):
        (folder / "mine.py").write_text(script + "def main(lab): pass\n", encoding="utf-8")
    listed = console.get("run/protocols")
    assert {"mine.py", "sweep.yaml", "afnn-classify"} <= set(listed)
    assert "bench.yaml" not in listed
    for name in ("other.py", "../mine.py", "--help"):
        assert "not a protocol" in console.post("run/add", name=name)["error"]
        assert "not a protocol" in console.get(f"run/form?name={name}")["error"]
    assert not (console.folder / "ran").exists()


def test_patterns_take_no_files_and_the_beam_needs_a_page(console):
    pattern = {"kind": "image", "file": "../secret.png"}
    assert "no image files" in console.post("align/pattern", role="input", pattern=pattern)["error"]
    assert "connected" in console.post("align/shutter", open=True, page="none")["error"]


def test_it_does_not_start_on_a_taken_port_or_with_runs_outside(console, monkeypatch):
    monkeypatch.chdir(console.folder)
    taken = command("console", "--dry-run", "--port", console.host.partition(":")[2])
    assert (taken.exit_code, "--port" in taken.output) == (2, True)
    outside = command("console", "--dry-run", "--out", "..")
    assert (outside.exit_code, "working folder" in outside.output) == (2, True)
