"""Writes frames as image files with their values unchanged, and never over another file."""

import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import write_whole


def check_new_picture(path: Path) -> None:
    if path.suffix.lower() not in (".tif", ".tiff", ".png"):
        raise InputError(f"{path}: the name must end in .tif or .png")
    if path.exists():
        raise InputError(f"{path} exists. Choose another name, or remove it")


def save_picture(path: Path, pixels: Array, about: Mapping[str, Any]) -> None:
    """`about` becomes the image's description, in JSON."""
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    check_new_picture(path)
    image, content, description = Image.fromarray(pixels), BytesIO(), json.dumps(about)
    if path.suffix.lower() == ".png":
        info = PngInfo()
        info.add_text("Description", description)
        image.save(content, "PNG", pnginfo=info)
    else:
        image.save(content, "TIFF", description=description)
    write_whole(path, content.getvalue())
