"""An input image as text, so that a point can carry the image that it misread."""

import io
from base64 import b64decode, b64encode

import numpy as np

from labctl.arrays import Array

PICTURE = "picture"
"""Its key in the point's `extra`."""


def picture_text(image: Array) -> str:
    from PIL import Image

    content = io.BytesIO()
    Image.fromarray(image).save(content, "png")
    return b64encode(content.getvalue()).decode()


def picture_from(text: str) -> Array:
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(b64decode(text)), formats=["png"]))
