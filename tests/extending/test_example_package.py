import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "labctl-example"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a module in a copy of the example, with that installed in a folder of its own."""
    folder = tmp_path_factory.mktemp("example")
    source, site = shutil.copytree(EXAMPLE, folder / "source"), folder / "site"

    def run(*arguments, keys=""):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(
            [sys.executable, "-P", "-m", *arguments],
            cwd=source,
            env=environment,
            input=keys.encode(),
            stdout=subprocess.PIPE,
            check=True,
            timeout=120,
        ).stdout

    run("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, ".")
    return run


def test_its_own_tests_pass(python):
    assert b"1 passed" in python("pytest", "tests")


def test_doctor_finds_its_camera(python):
    camera = json.loads(python("labctl", "doctor", "--contracts", "--json", keys="\n"))["devices"][
        "camera"
    ]
    assert (camera["identity"]["serial"], camera["contract"]) == ("A1", "passed")


def test_its_step_finds_the_beam_in_the_middle_of_the_sensor(python):
    (result,) = json.loads(python("labctl", "run", "track.yaml", "--dry-run", "--json"))["results"]
    assert result["count"] == 5 and 0 < result["wander"] < 0.5
    assert (result["column"], result["row"]) == pytest.approx((159.5, 119.5), abs=0.5)
