"""COCO's two kinds of outline, as masks: a byte for each pixel, 1 inside and 0 outside."""

from __future__ import annotations

import io
import math
from collections import defaultdict
from typing import Any, Sequence


def of_polygons(polygons: Sequence[Sequence[float]], width: int, height: int) -> Any:
    """A pixel is inside if its centre is. Pillow's own polygons would be half a pixel fatter."""
    from PIL import Image

    pixels = bytearray(width * height)
    for polygon in polygons:
        corners, crossings = list(zip(polygon[::2], polygon[1::2])), defaultdict(list)
        for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1]):
            for row in range(_next_pixel(min(y0, y1), height), _next_pixel(max(y0, y1), height)):
                crossings[row].append(_next_pixel(x0 + (x1 - x0) * (row + 0.5 - y0) / (y1 - y0), width))
        for row, columns in crossings.items():
            columns.sort()
            for left, right in zip(columns[::2], columns[1::2]):
                pixels[row * width + left : row * width + right] = b"\1" * (right - left)
    return Image.frombytes("L", (width, height), bytes(pixels))


def of_runs(runs: Sequence[int], width: int, height: int) -> Any:
    """Runs go down the columns, outside and inside in turn."""
    from PIL import Image

    columns = b"".join(bytes([number % 2]) * length for number, length in enumerate(runs))
    return Image.frombytes("L", (height, width), columns).transpose(
        getattr(Image, "Transpose", Image).TRANSPOSE
    )


def expand(text: str) -> list[int]:
    """Compressed runs: signed numbers, five bits to a letter. From the fourth on, each is a difference."""
    runs: list[int] = []
    number = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        number, shift = number | (bits & 31) << shift, shift + 5
        if not bits & 32:
            number -= 1 << shift if bits & 16 else 0
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return runs


def png(image: Any) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _next_pixel(position: float, pixels: int) -> int:
    """The first whose centre is not before `position`."""
    return min(max(math.ceil(position - 0.5), 0), pixels)
