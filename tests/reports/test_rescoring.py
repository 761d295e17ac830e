import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from small_bench import command

import labctl
from labctl.datasets import load_dataset
from labctl.reports.pictures import PICTURE, picture_from


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABCTL_HOME", str(out := tmp_path_factory.mktemp("rescoring")))
        # Light that the masks were not trained for, so that some images are misread.
        parameters = {"images": 20, "incoherence": 1}
        return labctl.run("afnn-classify", dry_run=True, parameters=parameters, out=out)


def test_the_same_regions_give_the_same_result(run):
    (stored,), (again,) = run.results, labctl.rescore(run)
    assert again["confusion"] == stored["confusion"]
    assert again["stored_accuracy"] == stored["accuracy"]


def altered(run, folder, *statements):
    copy = shutil.copytree(run.folder, folder / "copy")
    with closing(sqlite3.connect(copy / "run.sqlite")) as database, database:
        assert all(database.execute(statement).rowcount for statement in statements)
    return copy


def test_new_regions_follow_the_drift_that_the_run_followed(run, tmp_path):
    """200 pixels of 5.5 µm, which the shift takes back."""
    statement = "UPDATE points SET extra = json_set(extra, '$.shift', json('[200, 0]'))"
    (again,) = labctl.rescore(altered(run, tmp_path, statement), shift=("-1.1 mm", "0 mm"))
    assert again["confusion"] == run.results[0]["confusion"]


def test_saturation_is_judged_by_the_sensor_as_the_run_knew_it(run, tmp_path):
    """The frames now fill a quarter to three quarters of a sensor that is linear to a half."""
    smaller = [f"UPDATE {table} SET full_scale = full_scale / 4" for table in ("points", "aids")]
    bent = "UPDATE notes SET value = json_set(value, '$.linear', 0.5) WHERE name = 'sensor'"
    (again,) = labctl.rescore(altered(run, tmp_path, *smaller, bent))
    assert 0 < again["flagged"] < again["count"]


def test_regions_from_a_table_and_a_shift_are_in_the_cameras_plane(run, tmp_path):
    """Each class gets the next one's region, written off-centre and twice as wide."""
    regions = labctl.load_masks(next(run.folder.glob("masks/*"))).info.regions
    lines = [
        f"{(int(r.label) - 1) % 10}, {1e3 * r.x + 1}, {1e3 * r.y - 2}, {2e3 * r.width}"
        for r in regions
    ]
    table = tmp_path / "regions.csv"
    table.write_text("\n".join(["label, x (mm), y (mm), width (mm)", *lines]), encoding="utf-8")
    options = "--regions", table, "--shift", "-1mm", "2mm", "--scale", "0.5", "--json"
    (result,) = json.loads(command("rescore", run.folder, *options).stdout)["results"]
    assert result["classes"] == list("9012345678")
    assert np.array_equal(result["confusion"], np.roll(run.results[0]["confusion"], 1, axis=0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": 2}, "reaches past the stored frames"),
        ({"scale": 0}, "scale"),
        ({"shift": ("1", "0 mm")}, "has no unit"),
        ({"regions": [{"label": "7", "x": "0 m", "y": "0 m", "width": "1 mm"}]}, "class '0'"),
    ],
)
def test_regions_that_cannot_be_scored_are_refused(run, change, message):
    with pytest.raises(labctl.InputError, match=message):
        labctl.rescore(run, **change)


def test_a_point_carries_the_image_that_it_misread(run):
    images = load_dataset("mnist-sample").images
    wrong = [point for point in run.points if point.label != point.prediction]
    assert len(wrong) == sum(PICTURE in extra for extra in run.points.extras) > 0
    for point in wrong:
        assert np.array_equal(picture_from(point.extra[PICTURE]), images[point.extra["image"]])
