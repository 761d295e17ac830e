"""The data sets that labctl knows by name."""

from dataclasses import dataclass, field
from string import ascii_lowercase, ascii_uppercase, digits

from labctl.datasets.dataset import Split


@dataclass(frozen=True)
class NamedSet:
    classes: tuple[str, ...]
    counts: dict[Split, int]
    stems: dict[Split, str]
    """How the file names of each split start."""
    mirrors: tuple[str, ...]
    published: dict[str, str]
    """The checksum of each download, by file name."""
    unpacked: dict[str, str] = field(default_factory=dict)
    """The MD5 of each IDX file, where it is known."""
    archive: str | None = None
    """The one download that holds all files, if they are not published singly."""
    transposed: bool = False
    first_label: int = 0

    def files(self, split: Split) -> tuple[str, str]:
        return f"{self.stems[split]}-images-idx3-ubyte", f"{self.stems[split]}-labels-idx1-ubyte"


def _like_mnist(
    classes: tuple[str, ...], mirrors: tuple[str, ...], *sums: tuple[str, str]
) -> NamedSet:
    kinds = ("images-idx3-ubyte", "labels-idx1-ubyte")
    names = [f"{stem}-{kind}" for stem in ("train", "t10k") for kind in kinds]
    return NamedSet(
        classes,
        counts={"train": 60_000, "test": 10_000},
        stems={"train": "train", "test": "t10k"},
        mirrors=mirrors,
        published={f"{name}.gz": f"md5:{md5}" for name, (md5, _) in zip(names, sums, strict=True)},
        unpacked={name: md5 for name, (_, md5) in zip(names, sums, strict=True)},
    )


def _emnist(part: str, classes: str, train: int, test: int) -> NamedSet:
    return NamedSet(
        tuple(classes),
        counts={"train": train, "test": test},
        stems={"train": f"emnist-{part}-train", "test": f"emnist-{part}-test"},
        mirrors=("https://biometrics.nist.gov/cs_links/EMNIST/",),
        published={"gzip.zip": "md5:58c8d27c78d21e728a6bc7b3cc06412e"},
        archive="gzip.zip",
        transposed=True,
        first_label=1 if part == "letters" else 0,
    )


_MERGED = digits + ascii_uppercase + "abdefghnqrt"
_CLOTHES = "t-shirt trouser pullover dress coat sandal shirt sneaker bag ankle-boot"

SETS = {
    "mnist": _like_mnist(
        tuple(digits),
        (
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        ("f68b3c2dcbeaaa9fbdd348bbdeb94873", "6bbc9ace898e44ae57da46a324031adb"),
        ("d53e105ee54ea40749a09fcbcd1e9432", "a25bea736e30d166cdddb491f175f624"),
        ("9fb629c4189551a2d022fa330f9573f3", "2646ac647ad5339dbf082846283269ea"),
        ("ec29112dd5afa0611ce80d1b7f02629c", "27ae3e4e09519cfbb04c329615203637"),
    ),
    "fashion-mnist": _like_mnist(
        tuple(_CLOTHES.split()),
        (
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        ("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "f4a8712d7a061bf5bd6d2ca38dc4d50a"),
        ("25c81989df183df01b3e8a0aad5dffbe", "9018921c3c673c538a1fc5bad174d6f9"),
        ("bef4ecab320f06d8554ea6380940ec79", "8181f5470baa50b63fa0f6fddb340f0a"),
        ("bb300cfdad3c16e7a12a480ee83cd310", "15d484375f8d13e6eb1aabb0c3f46965"),
    ),
    "emnist-digits": _emnist("digits", digits, 240_000, 40_000),
    "emnist-letters": _emnist("letters", ascii_lowercase, 124_800, 20_800),
    "emnist-balanced": _emnist("balanced", _MERGED, 112_800, 18_800),
    "emnist-bymerge": _emnist("bymerge", _MERGED, 697_932, 116_323),
    "emnist-byclass": _emnist(
        "byclass", digits + ascii_uppercase + ascii_lowercase, 697_932, 116_323
    ),
    "emnist-mnist": _emnist("mnist", digits, 60_000, 10_000),
}

SAMPLES: dict[str, dict[Split, int]] = {
    "mnist-sample": {"train": 3000, "test": 500},
    "fashion-mnist-sample": {"train": 600, "test": 1200},
}
"""How many of the first images of each split come with labctl."""
