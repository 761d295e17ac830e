"""Packs up to 24 binary patterns into one image, compressed with TI's enhanced RLE.

Only the patterns' bounding box is ever looked at, and of that only the rows that differ from the
row above. No Python loop runs over pixels or runs.
"""

import struct
from collections.abc import Sequence

import numpy as np

from labctl.arrays import Array
from labctl.devices import Pattern

PLANES = 24
_HEADER = struct.Struct("<4sHHI8s4x6B18x")
_END = b"\x00\x01\x00"
_SAMPLED_ROWS = 48


def encode(patterns: Sequence[Pattern], shape: tuple[int, int]) -> bytes:
    """The image, header included, in which pattern k is bit position k."""
    height, width = shape
    rows = _changed_rows(patterns, height)
    words, widths = _words(patterns, rows, width)
    # Each row is repeated down to the next in the list, so that is also the row above it.
    data, sizes = _compress(words, np.roll(words, 1, axis=0), widths, rows)
    repeats = np.diff(rows, append=height) - 1
    ends, copy = np.cumsum(sizes), _copy_row(width)
    parts, done = [], 0
    for end, count in zip(ends[repeats > 0].tolist(), repeats[repeats > 0].tolist(), strict=True):
        parts += [data[done:end], copy * count]
        done = end
    body = b"".join([*parts, data[done:], _END])
    # The flags are those that TI's software sends, which differ from the guide's.
    return _HEADER.pack(b"Spld", width, height, len(body), b"\xff" * 8, 1, 2, 1, 0, 0, 1) + body


def estimate_size(patterns: Sequence[Pattern], shape: tuple[int, int]) -> float:
    """The length of `encode`'s result, from a sample of the rows if there are many."""
    height, width = shape
    changed = _changed_rows(patterns, height)
    rows = changed[:: -(-len(changed) // _SAMPLED_ROWS)]
    words, widths = _words(patterns, rows, width)
    above, _ = _words(patterns, rows - 1, width)
    row_bytes = float(_compress(words, above, widths, rows)[1].mean())
    copies = (height - len(changed)) * len(_copy_row(width))
    return _HEADER.size + row_bytes * len(changed) + copies + len(_END)


def _copy_row(width: int) -> bytes:
    count = [width] if width < 128 else [width & 0x7F | 0x80, width >> 7]
    return bytes([0, 1, *count])


def _changed_rows(patterns: Sequence[Pattern], height: int) -> Array:
    """Row 0, and every row in which some pattern differs from the row above."""
    changed = np.zeros(height + 1, bool)
    changed[0] = True
    for pattern in patterns:
        mirrors, rows = pattern.mirrors, pattern.window[0]
        if mirrors.size:
            changed[rows.start] |= mirrors[0].any()
            changed[rows.stop] |= mirrors[-1].any()
            inner = changed[rows.start + 1 : rows.stop]
            if not inner.all():
                if mirrors.flags.c_contiguous and mirrors.shape[1] % 8 == 0:
                    mirrors = mirrors.view(np.uint64)  # Eight mirrors to a comparison.
                inner |= (mirrors[1:] != mirrors[:-1]).any(axis=1)
    return np.flatnonzero(changed[:height])


def _words(patterns: Sequence[Pattern], rows: Array, width: int) -> tuple[Array, Array]:
    """These rows as 24-bit words, and each column's width. A dark margin is one wide column."""
    blocks = [(bit, p) for bit, p in enumerate(patterns) if p.mirrors.size]
    left = min((p.left for _, p in blocks), default=0)
    right = max((p.window[1].stop for _, p in blocks), default=0)
    margin = int(left > 0)
    widths = np.ones(margin + right - left + (right < width), np.int32)
    if margin:
        widths[0] = left
    if right < width:
        widths[-1] = width - right
    octets = np.zeros((4, len(rows), len(widths)), np.uint8)
    for bit, pattern in blocks:
        span = pattern.window[0]
        first, last = np.searchsorted(rows, (span.start, span.stop))
        lit = pattern.mirrors
        if last - first < len(lit):
            lit = lit[rows[first:last] - pattern.top]
        start = margin + pattern.left - left
        octets[bit // 8, first:last, start : start + lit.shape[1]] |= lit * np.uint8(1 << bit % 8)
    return np.stack(list(octets), axis=-1).view("<u4")[..., 0], widths


def _compress(words: Array, above: Array, widths: Array, rows: Array) -> tuple[bytes, Array]:
    """The encoded rows, joined, and the length of each."""
    begins = np.ones(words.shape, bool)
    begins[:, 1:] = words[:, 1:] != words[:, :-1]
    runs = np.flatnonzero(begins)
    per_row = np.count_nonzero(begins, axis=1)
    row_starts = np.cumsum(per_row) - per_row
    lengths = np.add.reduceat(np.tile(widths, len(words)), runs)
    fresh = words != above
    fresh[rows == 0] = True
    old = ~np.logical_or.reduceat(fresh.ravel(), runs)

    def follows(kind: Array) -> Array:
        """Runs of a kind that come straight after another in their row."""
        both: Array = kind & np.roll(kind, 1)
        both[row_starts] = False
        return both

    def in_company(kind: Array) -> Array:
        both = follows(kind)
        either: Array = both | np.roll(both, -1)
        return either

    # A literal needs at least two pixels, and is not worth breaking to copy just one.
    literal = in_company((lengths == 1) & ~in_company(old))
    copied = old & ~literal
    heads = np.flatnonzero(~(follows(copied) | follows(literal)))
    counts = np.add.reduceat(lengths, heads)

    # Every run gets the slots 00, 01, two of count and three of pixel, and keeps those it needs.
    slots = np.zeros((len(runs), 8), np.uint8)
    keep = np.zeros((len(runs), 8), bool)
    slots.view(">u4")[:, 1] = words.ravel()[runs] << 8
    keep.view(">u4")[:, 1] = ~copied * np.uint32(0x01010100)
    long = counts > 127
    slots[heads, 1] = 1
    slots[heads, 2] = counts & 0x7F | long * 0x80
    slots[heads, 3] = counts >> 7
    keep[heads, 0] = copied[heads] | literal[heads]
    keep[heads, 1] = copied[heads]
    keep[heads, 2] = True
    keep[heads, 3] = long
    sizes = np.add.reduceat(np.bitwise_count(keep.view(np.uint64)[:, 0]), row_starts, dtype=int)
    return slots[keep].tobytes(), sizes
