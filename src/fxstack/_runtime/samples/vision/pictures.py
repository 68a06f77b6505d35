"""Decoding images with Pillow, so that a bad one is named."""

from __future__ import annotations

import io
import math
import random
from pathlib import Path
from typing import Any, NamedTuple

from fxstack._core.errors import BadInputError


class Picture(NamedTuple):
    content: bytes
    format: str  # "jpeg" or "png", whatever the file is called
    width: int
    height: int
    pixels: Any  # in RGB; of a large JPEG, scaled down


def read(path: Path, least_side: int = 1) -> Picture:
    """All of the file is decoded, but a JPEG only as finely as `least_side` needs, which is much faster."""
    from PIL import Image

    try:
        content = path.read_bytes()
        image = Image.open(io.BytesIO(content))
        kind = {"JPEG": "jpeg", "MPO": "jpeg", "PNG": "png"}[image.format or ""]
        width, height = image.size
        image.draft("RGB", (least_side, least_side))
        return Picture(content, kind, width, height, image.convert("RGB"))
    except (KeyError, Image.UnidentifiedImageError):
        reason = "it is neither JPEG nor PNG"
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
    raise BadInputError(f"Cannot read the image {path}: {reason}. Replace it with a sound copy.")


def square(path: Path, side: int, chance: random.Random | None) -> bytes:
    """RGB bytes of a random part, mirrored half of the time. Without `chance`, of the middle."""
    from PIL import Image, ImageOps

    image = read(path, 2 * side).pixels
    part = min(image.size) * (math.sqrt(chance.uniform(0.25, 1)) if chance else 0.875)
    left, top = ((length - part) * (chance.random() if chance else 0.5) for length in image.size)
    bilinear = getattr(Image, "Resampling", Image).BILINEAR
    image = image.resize((side, side), bilinear, (left, top, left + part, top + part))
    return bytes((ImageOps.mirror(image) if chance and chance.random() < 0.5 else image).tobytes())
