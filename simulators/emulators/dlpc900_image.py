"""A strict decoder for the images that a DLPC900 takes."""

import struct
from dataclasses import dataclass

import numpy as np

from labctl.arrays import Array
from labctl.devices import Pattern


class BadImageError(ValueError):
    pass


def decode(image: bytes, width: int, height: int) -> list[bytes]:
    """The rows of an enhanced-RLE image, top first, three bytes to a pixel."""
    if len(image) < 48 or image[:4] != b"Spld":
        raise BadImageError("no header")
    *size, length = struct.unpack_from("<HHI", image, 4)
    if size != [width, height]:
        raise BadImageError(f"size {size} is not the controller's")
    # Public drivers differ on whether the length includes the header, and both kinds work.
    if length not in (len(image), len(image) - 48):
        raise BadImageError("wrong length in the header")
    if image[25] != 2:
        raise BadImageError("only enhanced RLE is emulated")
    try:
        return _rows(image, 3 * width, height)
    except IndexError:
        raise BadImageError("the data end too soon") from None


def _rows(data: bytes, stride: int, height: int) -> list[bytes]:
    rows: list[bytes] = []
    row, at = bytearray(), 48
    while True:
        kind = "repeat"
        if data[at] == 0:
            if data[at + 1] == 0:
                if row:
                    raise BadImageError("a line ends early")
                at += 2
                continue
            kind, at = ("copy", at + 2) if data[at + 1] == 1 else ("literal", at + 1)
        count, at = data[at], at + 1
        if count & 0x80:
            count, at = count - 0x80 + 128 * data[at], at + 1
        if kind == "copy" and count == 0:
            break
        if len(row) + 3 * count > stride or len(rows) == height:
            raise BadImageError("a run crosses the end of a row")
        if kind == "repeat":
            row += data[at : at + 3] * count
            at += 3
        elif kind == "literal":
            row += data[at : at + 3 * count]
            at += 3 * count
        elif not rows:
            raise BadImageError("the first row has none above it to copy")
        elif 3 * count == stride:
            rows.append(rows[-1])
        else:
            row += rows[-1][len(row) : len(row) + 3 * count]
        if len(row) == stride:
            rows.append(bytes(row))
            row.clear()
    if len(rows) < height or len(data) - at > 15 or any(data[at:]):
        raise BadImageError("the end mark is not at the end")
    return rows


@dataclass(frozen=True)
class Image:
    """A decoded image, with equal rows stored once."""

    distinct: Array
    order: Array

    @classmethod
    def of(cls, *halves: list[bytes]) -> "Image":
        seen: dict[tuple[bytes, ...], int] = {}
        order = [seen.setdefault(row, len(seen)) for row in zip(*halves, strict=True)]
        pixels = np.frombuffer(b"".join(b"".join(row) for row in seen), np.uint8)
        return cls(pixels.reshape(len(seen), -1, 3), np.array(order))

    def plane(self, bit: int) -> Pattern | None:
        """One bit position, cropped to its lit mirrors. The first byte holds positions 16 to 23."""
        lit = self.distinct[:, :, 2 - bit // 8] & (1 << bit % 8) != 0
        (rows,), (columns,) = lit.any(axis=1)[self.order].nonzero(), lit.any(axis=0).nonzero()
        if not len(rows):
            return None
        block = lit[:, columns[0] : columns[-1] + 1][self.order[rows[0] : rows[-1] + 1]]
        return Pattern(block, int(rows[0]), int(columns[0]))
