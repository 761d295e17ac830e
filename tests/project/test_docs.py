"""Runs the examples of the manual in a new working folder."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from small_bench import command, write_bench

import labctl
from labctl.files.document import read_document

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    labctl.init(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_first_day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("first-day.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            result = command(*arguments)
            assert result.exit_code == 0, result.output
    assert len(labctl.find_runs()) == 2


@pytest.mark.parametrize(
    ("language", "name", "results"), [("yaml", "p.yaml", 4), ("python", "p.py", 2)]
)
def test_the_protocols(folder, language, name, results):
    (folder / name).write_text(blocks("protocols.md", language)[0], encoding="utf-8")
    assert [row["count"] for row in labctl.run(name, dry_run=True).results] == [4] * results


def test_the_notebook_examples(folder):
    stored, driven = ({}, {})
    for block, names in zip(blocks("runs.md", "python"), (stored, driven), strict=True):
        exec(block, names)
    assert stored["labels"].tolist() == list("7210")
    assert driven["frame"].pixels.max() > 10 * driven["frame"].pixels.min()


def test_the_bench_and_its_simulation(folder):
    (folder / "bench.yaml").write_text(blocks("bench.md", "yaml")[0], encoding="utf-8")
    run = labctl.run("classify.yaml", dry_run=True, parameters={"images": 3, "incoherence": 0})
    assert run.results[0]["accuracy"] == 1
    (folder / "part.yaml").write_text(blocks("simulation.md", "yaml")[0], encoding="utf-8")
    write_bench(folder, **read_document(folder / "part.yaml").data)
    assert labctl.check("classify.yaml", dry_run=True).points == 500


def test_an_outside_mask_and_a_folder_of_pictures(folder):
    (folder / "from matlab").mkdir()
    savemat(folder / "from matlab" / "net.mat", {"phase": np.eye(64) * 2.5})
    (folder / "detectors.csv").write_text(blocks("masks.md", "csv")[0], encoding="utf-8")
    for name in ("coat", "bag"):
        (folder / "scans" / name).mkdir(parents=True)
        Image.new("L", (40, 50), 200).save(folder / "scans" / name / "1.png")
    steps = blocks("masks.md", "yaml")[1] + blocks("data.md", "yaml")[1]

    def check(text):
        (folder / "p.yaml").write_text(f"steps:\n{text}", encoding="utf-8")
        return labctl.check("p.yaml", dry_run=True)

    estimate = check(steps)
    assert (estimate.points, estimate.notes) == (2, [])
    assert "light background" in check(steps.replace(", invert: true", "")).notes[0]
    with pytest.raises(labctl.InputError, match=r"`input: \{shape.*`regions: "):
        check(re.sub(r" +(input|regions):.*\n", "", steps))
    exec(blocks("masks.md", "python")[0], {})


def test_the_reference_is_up_to_date():
    made = runpy.run_path(str(DOCS / "make_reference.py"))["reference"]()
    assert made == (DOCS / "reference.md").read_text("utf-8"), "run python docs/make_reference.py"


def test_every_link_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
        ):
            target = page.parent / file if file else page
            titles = (
                re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
            )
            anchors = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
