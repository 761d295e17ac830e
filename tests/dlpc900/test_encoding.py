from importlib.resources import files

import cv2
import numpy as np
import pytest
from dmd_rig import blocks, same
from hypothesis import given, settings
from hypothesis import strategies as st

from labctl.devices import Pattern
from labctl.drivers.dlpc900 import protocol
from labctl.drivers.dlpc900.encoder import encode, estimate_size
from labctl.drivers.dlpc900.layout import halves
from labctl.simulators.emulators.dlpc900_image import BadImageError, Image, decode

SHAPE = (1080, 1920)
DARK = Pattern(np.zeros((1, 1), bool))
hexa = bytes.fromhex


def handmade(body, width, height):
    header = b"Spld" + np.array([width, height, len(body), 0], "<u2").tobytes()
    return (header + b"\xff" * 8 + hexa("00000000 010201000001")).ljust(48, b"\0") + body


def test_messages_match_the_guide():
    assert protocol.reports(0xC0, 0x11, 0x1100) == [hexa("00 C0 11 02 00 00 11").ljust(65, b"\0")]
    (write,) = protocol.reports(0, 0x12, 0x1100, hexa("FF01FF01FF01"))
    assert write == hexa("00 00 12 08 00 00 11 FF 01 FF 01 FF 01").ljust(65, b"\0")


def test_table_entries_match_the_guide():
    first = protocol.lut_entry(0, 200e-6, 0, 0, leds=1, clear=True)
    second = protocol.lut_entry(1, 400e-6, 0, 1, depth=2, leds=2, clear=True)
    assert first == hexa("00 00 C8 00 00 11 00 00 00 00 00 00")
    assert second == hexa("01 00 90 01 00 23 00 00 00 00 00 08")
    assert protocol.lut_configuration(2) == hexa("02 00 00 00 00 00")


def test_a_dark_image_matches_the_vector_and_the_captured_header():
    image = encode([DARK], SHAPE)
    assert image[48:] == hexa("800F000000") + hexa("0001800F") * 1079 + hexa("000100")
    captured = hexa("53706C64 8007 3804 F0100000" + "FF" * 8 + "00000000 010201000001" + "00" * 18)
    # The capture is of an image of 4336 bytes.
    assert image[:48] == captured[:8] + (4324).to_bytes(4, "little") + captured[12:]
    chunks = protocol.chunks(image)
    assert [len(chunk) - 2 for chunk in chunks] == [504] * 8 + [340]
    reports = protocol.reports(0, 7, 0x1A2B, chunks[0])
    assert reports[0].startswith(hexa("00 00 07 FC 01 2B 1A F8 01"))
    assert [(len(report), report[0]) for report in reports] == [(65, 0)] * 8


def test_no_empty_chunk_follows_a_multiple_of_504():
    assert [len(chunk) for chunk in protocol.chunks(bytes(1008))] == [506, 506]


@pytest.mark.parametrize(
    ("bit", "pixel"),
    {0: "000001", 7: "000080", 8: "000100", 15: "008000", 16: "010000", 23: "800000"}.items(),
)
def test_bit_positions_land_in_the_right_byte(bit, pixel):
    lit = Pattern(np.ones((1, 0x1234), bool))
    image = encode([DARK] * bit + [lit], (1, 0x1234))
    assert image == handmade(hexa(f"B424 {pixel} 000100"), 0x1234, 1)
    decoded = Image.of(decode(image, 0x1234, 1))
    assert [n for n in range(24) if decoded.plane(n)] == [bit]


def test_the_decoder_reads_every_token_and_the_other_dialect():
    body = hexa("02 0A0B0C 0002 010203 040506 0000  000103 01 070809 0000  000100 00")
    assert decode(handmade(body, 4, 2), 4, 2) == [
        hexa("0A0B0C 0A0B0C 010203 040506"),
        hexa("0A0B0C 0A0B0C 010203 070809"),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "000104 000104 000100",
        "08000000 000100",
        "04000000 000100",
        "04000000 000104",
        "03000000 0000 000104 000100",
        "04000000 000104 000104 000100",
        "04000000 000104 000100 01",
    ],
)
def test_the_decoder_refuses_broken_images(body):
    with pytest.raises(BadImageError):
        decode(handmade(hexa(body), 4, 2), 4, 2)


@st.composite
def planes(draw):
    height, width = draw(st.integers(1, 12)), draw(st.sampled_from([1, 2, 5, 127, 128, 300]))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    density = draw(st.sampled_from([0, 0.002, 0.05, 0.5, 1]))
    tall, wide, whole = draw(st.integers(1, 4)), draw(st.integers(1, 4)), draw(st.booleans())
    patterns = []
    for _ in range(draw(st.sampled_from([1, 2, 9, 24, 24]))):
        top, bottom = (0, height) if whole else sorted(random.integers(0, height + 1, 2))
        left, right = (0, width) if whole else sorted(random.integers(0, width + 1, 2))
        cells = (random.random((height, width)) < density).repeat(tall, 0).repeat(wide, 1)
        patterns.append(Pattern(cells[top:bottom, left:right], int(top), int(left)))
    return patterns, (height, width)


@settings(max_examples=200)
@given(planes())
def test_any_planes_survive_encoding_and_decoding(case):
    patterns, shape = case
    image = encode(patterns, shape)
    decoded = Image.of(decode(image, shape[1], shape[0]))
    for bit in range(24):
        assert same(decoded.plane(bit), [*patterns, *[DARK] * 24][bit], shape)
    assert estimate_size(patterns, shape) == pytest.approx(len(image))


@pytest.mark.parametrize("left", [0, 1240, 1260, 1280, 2520])
def test_halves_join_up(left):
    patterns, shape = blocks(3, left=left), (1600, 2560)
    image = Image.of(*(decode(encode(*half), 1280, 1600) for half in halves(patterns, shape)))
    assert all(same(image.plane(bit), pattern, shape) for bit, pattern in enumerate(patterns))


def size_with_repeats_and_row_copies(patterns):
    """What mcSIM's method makes of the same planes."""
    words = sum(pattern.full(SHAPE).astype(np.int32) << bit for bit, pattern in enumerate(patterns))
    size = 48 + 3
    for above, row in zip([None, *words], words, strict=False):
        if np.array_equal(above, row):
            size += 4
        else:
            runs = np.diff(np.flatnonzero(np.r_[1, np.diff(row), 1]))
            size += 4 * len(runs) + np.count_nonzero(runs > 127)
    return size


# On smoothly enlarged digits, the best public encoder reaches 121,944 bytes to mcSIM's 163,568.
@pytest.mark.parametrize(
    ("enlarging", "share"), [(cv2.INTER_NEAREST_EXACT, 1), (cv2.INTER_CUBIC, 121_944 / 163_568)]
)
def test_digits_are_no_larger_than_public_encoders_make_them(enlarging, share):
    with np.load(files("labctl.datasets") / "samples/mnist-sample.npz") as sample:
        digits = sample["train_images"][:24]
    enlarged = [cv2.resize(digit, (1008, 1008), interpolation=enlarging) for digit in digits]
    patterns = [Pattern(digit > 127, 36, 456) for digit in enlarged]
    assert len(encode(patterns, SHAPE)) <= share * size_with_repeats_and_row_copies(patterns)


@pytest.mark.parametrize(("block", "limit"), [(8, 133_431), (1, 6_224_092)])
def test_noise_survives_and_is_no_larger_than_public_encoders_make_it(block, limit):
    noise = np.random.default_rng(0).integers(
        2, size=(24, 1080 // block, 1920 // block), dtype=bool
    )
    patterns = [Pattern(plane.repeat(block, 0).repeat(block, 1)) for plane in noise]
    image = encode(patterns, SHAPE)
    assert len(image) <= limit
    assert estimate_size(patterns, SHAPE) == pytest.approx(len(image), rel=0.01)
    decoded = Image.of(decode(image, 1920, 1080))
    assert all(same(decoded.plane(bit), patterns[bit]) for bit in (0, 12, 23))
