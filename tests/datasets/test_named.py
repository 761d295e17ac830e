import gzip
import hashlib
import io
import struct
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from pydantic import ValidationError

from labctl.datasets import DatasetSpec, load_dataset, training_split
from labctl.datasets.catalogue import SAMPLES, SETS
from labctl.datasets.loading import SAMPLE_FOLDER
from labctl.errors import InputError

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 28, 28), np.uint8)
FILES = {
    "t10k-images-idx3-ubyte": struct.pack(">4I", 2051, 3, 28, 28) + IMAGES.tobytes(),
    "t10k-labels-idx1-ubyte": struct.pack(">2I3B", 2049, 3, 1, 9, 2),
}


def md5(content):
    return hashlib.md5(content).hexdigest()


def load(download=True, for_training=False, **keys):
    return load_dataset(DatasetSpec(**keys), download=download, for_training=for_training)


@pytest.fixture(autouse=True)
def no_publishers(monkeypatch):
    monkeypatch.delenv("LABCTL_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, known in SETS.items():
        monkeypatch.setitem(SETS, name, replace(known, mirrors=("nowhere/",)))


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = self.server.files.get(self.path)
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.url = {}, f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.fixture
def tiny_mnist(server):
    """A set of three images under MNIST's name, on the second of two mirrors."""
    packed = {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()}
    server.files |= {f"/good/{name}": content for name, content in packed.items()}
    SETS["mnist"] = replace(
        SETS["mnist"],
        counts={"test": 3},
        mirrors=(f"{server.url}/gone/", f"{server.url}/good/"),
        published={name: f"md5:{md5(content)}" for name, content in packed.items()},
        unpacked={name: md5(content) for name, content in FILES.items()},
    )


@pytest.mark.parametrize(
    ("name", "split", "first"),
    [
        ("mnist", "test", "7 2 1 0 4 1 4 9 5 9"),
        ("mnist", "train", "5 0 4 1 9 2 1 3 1 4"),
        ("fashion-mnist", "test", "ankle-boot pullover trouser trouser shirt"),
        ("fashion-mnist", "train", "ankle-boot t-shirt t-shirt dress t-shirt"),
    ],
)
def test_samples_are_the_start_of_the_published_sets(name, split, first):
    count = SAMPLES[f"{name}-sample"][split]
    data = load(name=name, split=split, count=count, download=False)
    assert " ".join(data.classes[label] for label in data.labels).startswith(first)
    assert (data.images.shape, data.images.dtype) == ((count, 28, 28), np.uint8)
    assert data.labels.dtype == np.int64
    assert data.digest == load(name=f"{name}-sample", split=split).digest


def test_samples_stay_small():
    assert sum(path.stat().st_size for path in SAMPLE_FOLDER.iterdir()) < 2_000_000


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"count": 501},
        {"start": 500, "count": 1},
        {"count": 100, "classes": [7]},
        {"count": 5, "split": "train", "for_training": True},
    ],
)
def test_the_sample_never_stands_in_for_other_images(keys):
    with pytest.raises(InputError, match=r"not on this computer.*LABCTL_DATA"):
        load(name="mnist", download=False, **keys)


def test_selection_and_preparation():
    whole = load_dataset("mnist-sample")
    data = load(name="MNIST", classes=[7, 1], start=1, count=3, invert=True, download=False)
    assert (data.classes, data.indices.tolist()) == (("7", "1"), [2, 5, 14])
    assert data.labels.tolist() == [1, 1, 1]
    assert np.array_equal(data.images, 255 - whole.images[[2, 5, 14]])
    small = load(name="mnist", count=1, size=[14, 7])
    assert small.images.shape == (1, 14, 7)
    assert small.images.mean() == pytest.approx(whole.images[0].mean(), rel=0.05)
    assert len({whole.digest, data.digest, small.digest}) == 3


def test_training_split_keeps_the_preparation():
    keys = {"name": "mnist", "classes": [1, 2], "size": [8, 8], "invert": True}
    assert training_split(DatasetSpec(count=5, start=2, **keys)) == DatasetSpec(
        split="train", **keys
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "mnist", "count": 10_001}, "has 10,000 images, but .* 10,001"),
        ({"name": "mnist-sample", "start": 500}, "has 500 images"),
        ({"name": "fashion-mnist", "classes": ["tshirt"]}, "Did you mean 't-shirt'"),
        ({"name": "mnist", "count": 1, "folder": "absent"}, "no such folder"),
        ({"name": "minst"}, "Did you mean 'mnist'"),
        ({"name": "mnist", "path": "x"}, "either `name` or `path`"),
        ({"name": "mnist", "classes": [1, 1]}, "listed 2 times"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        load(**keys)


def test_downloads_once(tiny_mnist, server):
    assert np.array_equal(load(name="mnist").images, IMAGES)
    server.files.clear()
    assert load(name="mnist", download=False).labels.tolist() == [1, 9, 2]


def test_a_bad_download_is_not_kept(tiny_mnist, server):
    server.files["/good/t10k-images-idx3-ubyte.gz"] = b"<html>Sign in to the guest network"
    with pytest.raises(InputError, match=r"could not be downloaded.*wrong checksum.*offline"):
        load(name="mnist")
    with pytest.raises(InputError, match="not on this computer"):
        load(name="mnist", download=False)


@pytest.mark.parametrize(
    ("part", "rename", "pack"),
    [
        ("", str, bytes),
        ("mnist", "{}.gz".format, lambda content: gzip.compress(content, 1)),
        ("MNIST/raw", "{}.gz".format, bytes),
        ("", lambda name: name.replace("-idx", ".idx"), bytes),
    ],
)
def test_local_copies(tiny_mnist, tmp_path, monkeypatch, part, rename, pack):
    (tmp_path / part).mkdir(parents=True, exist_ok=True)
    for name, content in FILES.items():
        (tmp_path / part / rename(name)).write_bytes(pack(content))
    assert np.array_equal(load(name="mnist", folder=tmp_path, download=False).images, IMAGES)
    monkeypatch.setenv("LABCTL_DATA", str(tmp_path))
    assert np.array_equal(load(name="mnist", download=False).images, IMAGES)
    with pytest.raises(InputError, match="not on this computer"):
        load(name="fashion-mnist", download=False)


def test_a_changed_local_copy_is_refused(tiny_mnist, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content[:-1] + b"\3")
    with pytest.raises(InputError, match="checksum differs"):
        load(name="mnist", folder=tmp_path)


def test_emnist_letters_come_upright_and_count_from_a(server):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in FILES.items():
            member = name.replace("t10k", "gzip/emnist-letters-test")
            archive.writestr(f"{member}.gz", gzip.compress(content))
    server.files["/gzip.zip"] = packed.getvalue()
    SETS["emnist-letters"] = replace(
        SETS["emnist-letters"],
        counts={"test": 3},
        mirrors=(f"{server.url}/",),
        published={"gzip.zip": f"md5:{md5(packed.getvalue())}"},
    )
    for download in (True, False):
        data = load(name="emnist-letters", download=download)
        assert [data.classes[label] for label in data.labels] == ["a", "i", "b"]
        assert np.array_equal(data.images[0], IMAGES[0].T)
