"""Picture files as arrays, the way a viewer shows them."""

import warnings
from pathlib import Path

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import reading

MAX_PIXELS = 8192 * 8192
SUFFIXES = (".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg", ".gif", ".pgm", ".ppm", ".webp")
_FORMATS = ("PNG", "BMP", "TIFF", "JPEG", "GIF", "PPM", "WEBP")


def read_image(path: Path, max_pixels: int = MAX_PIXELS) -> Array:
    """Rows × columns for plain grey, of any depth. Otherwise rows × columns × RGBA, in 8 bits."""
    from PIL import Image, ImageOps

    # Given a name, Pillow maps the file into memory, and then scrambles a rotated TIFF.
    with reading(path, "an image"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise InputError(
                    f"{path}: {image.height} × {image.width} is over the limit of "
                    f"{max_pixels:,} pixels"
                )
            # The further frames of a camera's JPEG (MPO) are only previews.
            if getattr(image, "is_animated", False) and image.format != "MPO":
                raise InputError(f"{path}: holds several pictures. Save each as its own file")
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I") or image.mode == "F":
                # Pillow widens some 16-bit formats to 32 bits.
                widened = image.mode == "I" and image.format != "TIFF"
                return np.asarray(image, np.uint16 if widened else None)
            plain = image.mode in ("1", "L") and not image.has_transparency_data
            return np.asarray(image.convert("L" if plain else "RGBA"))


def read_grey(path: Path) -> Array:
    """Rows × columns of 8-bit grey levels, which the file may hold as three equal colours."""
    image = read_image(path)
    if image.ndim == 3 and (image[..., :3] == image[..., :1]).all():
        image = image[..., 0]
    if image.dtype != np.uint8 or image.ndim != 2:
        raise InputError(f"{path}: is not an 8-bit grey image. Save it as one")
    return image
