import csv
import json
import tracemalloc

import h5py
import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image
from small_bench import command
from stored_runs import classified, pixels_of, stored_run

import labctl
from labctl.reports import to_hdf5, to_tiff

SWEEP = [classified({"exposure": "20 ms"}, [1], count=3), classified({"exposure": "1 s"}, count=2)]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_xarray_finds_names_units_and_values(tmp_path, monkeypatch):
    monkeypatch.setattr(to_hdf5, "_BUFFER_BYTES", 400)
    (path,) = labctl.export(stored_run(tmp_path, SWEEP), tmp_path / "all.h5")
    with xarray.open_datatree(path, engine="h5netcdf") as data:
        assert data.attrs["simulated"] == 1
        assert data["frames"].dims == ("point", "row", "column")
        assert np.array_equal(data["frames"], [pixels_of(n) for n in range(5)])
        assert data["column"].values[:2].tolist() == [100.5, 102.5]
        assert data["powers"].sel(region=0).values.tolist() == [0, 1, 2, 3, 4]
        assert data["exposure"].values.tolist() == [0.02, 0.02, 0.02, 1, 1]
        assert data["prediction"].values.tolist() == ["a", "a", "a", "a", "b"]
        assert data["correct"].values.tolist() == [1, 0, 1, 1, 1]
        assert np.isnan(data["power"]).values.tolist() == [False, True, True, False, True]
        units = {name: data[name].units for name in ("frames", "exposure", "start", "power")}
        assert units == {"frames": "counts", "exposure": "s", "start": "s", "power": "W"}
        assert data["results/accuracy"].values == pytest.approx([2 / 3, 1])
        assert data["maps/time"].values[-4:] == pytest.approx([4, 4.02, 4.04, 4.08])
        assert json.loads(data["steps/result"].values[0])["confusion"] == [[2, 0, 0], [1, 0, 0]]
    with h5py.File(path) as file:
        assert [axis.label for axis in file["powers"].dims] == ["point", "region"]


def test_frames_of_different_sizes_are_neither_padded_nor_lost(tmp_path):
    steps = [classified({}, count=2, side=side) for side in (8, 4, 8)]
    run = stored_run(tmp_path, [*steps[:2], steps[2] | {"finished": False}])
    labctl.export(run, tmp_path / "out")
    with xarray.open_dataset(tmp_path / "out/run.h5", engine="h5netcdf") as data:
        assert data["point_1"].values.tolist() == [0, 1, 4, 5]
        assert np.array_equal(data["frames_2"].sel(point_2=3), pixels_of(3, 4))
        assert data.attrs["status"] == "stopped"
    assert np.array_equal(tifffile.imread(tmp_path / "out/frames-1.tif")[2], pixels_of(4))
    assert tifffile.imread(tmp_path / "out/frames-2.tif").shape == (2, 4, 6)


def test_users_text_stays_text_and_takes_no_column_of_ours(tmp_path):
    condition = {"=name": "@SUM(A1)", "frames": 'a,"b"\nµ', "start": -1.5, "a/b": [0, 1]}
    run = stored_run(tmp_path, [classified(condition, count=2)], classes=("=1+1", "-3"))
    hdf5, points, results, _ = labctl.export(run)
    first, second = read_csv(points)
    assert (first["label"], second["label"]) == ("'=1+1", "-3")
    assert (first["'=name"], first["frames"]) == ("'@SUM(A1)", 'a,"b"\nµ')
    assert (second["start (s)"], second["start_"]) == ("1.0", "-1.5")
    assert (second["region 0 (counts)"], second["simulated"]) == ("1.0", "1")
    assert read_csv(results)[0]["accuracy"] == "1.0"
    with h5py.File(hdf5) as file:
        assert file["label"].asstr()[0] == "=1+1"
        assert file["frames_"].asstr()[0] == 'a,"b"\nµ'
        assert file["a_b"].asstr()[0] == "[0, 1]"


def test_the_stack_is_a_plain_tiff_with_imagej_labels(tmp_path):
    (path,) = labctl.export(stored_run(tmp_path, SWEEP), formats="tiff")
    with Image.open(path) as stack:
        stack.seek(4)
        assert np.array_equal(stack, pixels_of(4))
    with tifffile.TiffFile(path) as stack:
        label = stack.imagej_metadata["Labels"][1]
    assert label == "SIMULATED point 1; class b read as a; exposure = 20 ms"


def test_a_stack_too_large_for_tiff_offsets_has_imagej_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(to_tiff, "LARGEST_PLAIN", 100)
    (path,) = labctl.export(stored_run(tmp_path, SWEEP), formats="tiff")
    with Image.open(path) as stack:
        assert stack.n_frames == 1
        assert "images=5" in stack.tag_v2[270]
        frames = np.fromfile(path, "<u2", 5 * 80, offset=stack.tag_v2[273][0])
    assert np.array_equal(frames.reshape(5, 8, 10), [pixels_of(n) for n in range(5)])


def test_frames_are_streamed(tmp_path):
    run = stored_run(tmp_path, [classified({}, count=60, side=512)])
    labctl.export(run, formats="csv")
    tracemalloc.start()
    try:
        labctl.export(run, formats=["hdf5", "tiff"])
        assert tracemalloc.get_traced_memory()[1] < (run.folder / "frames.bin").stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_nothing_is_replaced_unasked_or_left_half_written(tmp_path):
    run, out = stored_run(tmp_path, SWEEP), tmp_path / "out"
    out.mkdir()
    (out / "frames.tif").write_bytes(b"mine")
    refused = command("export", run.folder, "--out", out)
    assert refused.exit_code == 2
    assert "frames.tif: exists" in refused.stderr
    (run.folder / "frames.bin").write_bytes(b"short")
    assert command("export", run.folder, "--out", out, "--overwrite").exit_code == 2
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {"frames.tif": b"mine"}


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        (SWEEP, ["--format", "hdf"], "Did you mean 'hdf5'"),
        (SWEEP, ["--format", "csv", "--out", "a.h5"], "no name for a csv file"),
        ([], [], "no points or results"),
    ],
)
def test_bad_requests_are_refused(tmp_path, steps, options, message):
    done = command("export", stored_run(tmp_path, steps).folder, *options)
    assert done.exit_code == 2
    assert message in done.stderr
