"""Generated images with true boxes and masks, for Mask R-CNN where there is no COCO."""

from __future__ import annotations

import math
import random

from fxstack._runtime.samples.order import generator
from fxstack._runtime.samples.vision import coco, masks

CATEGORIES = {1: "triangle", 2: "square", 3: "disc"}
_CORNERS = {1: 3, 2: 4, 3: 24}


def example(seed: int, number: int, side: int) -> bytes:
    """A serialized record like a prepared one: one to four bright shapes on a dark ground."""
    from PIL import Image

    chance = generator("shapes", seed, number)
    quarters = chance.sample([(0, 0), (0, 1), (1, 0), (1, 1)], chance.randint(1, 4))  # so none hides another
    things = [_shape(chance, side / 2, *quarter) for quarter in quarters]
    scene = coco.Scene(number, f"shapes-{number}.png", side, side, things)
    image = Image.new("RGB", (side, side), _colour(chance, 0))
    for thing in things:
        image.paste(_colour(chance, 128), mask=coco.mask(thing, scene).point([0] + [255] * 255))
    return coco.example(scene, masks.png(image), "png")


def _shape(chance: random.Random, cell: float, column: int, row: int) -> coco.Thing:
    category = chance.choice(list(CATEGORIES))
    corners, radius, turn = _CORNERS[category], chance.uniform(0.25, 0.49) * cell, chance.random()
    x, y = (place * cell + chance.uniform(radius, cell - radius) for place in (column, row))
    angles = [math.tau * (turn + corner / corners) for corner in range(corners)]
    xs, ys = [x + radius * math.cos(a) for a in angles], [y + radius * math.sin(a) for a in angles]
    area = corners * radius**2 * math.sin(math.tau / corners) / 2
    polygon = [coordinate for corner in zip(xs, ys) for coordinate in corner]
    return coco.Thing(category, (min(xs), min(ys), max(xs), max(ys)), area, False, [polygon], [])


def _colour(chance: random.Random, least: int) -> tuple[int, ...]:
    return tuple(least + chance.randrange(128) for _ in range(3))
