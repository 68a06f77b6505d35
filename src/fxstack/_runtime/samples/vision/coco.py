"""COCO's instances file, and the record that an image becomes."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples.vision import masks, tfrecord
from fxstack._runtime.samples.vision.tfrecord import floats, integers, strings

_LARGEST_CATEGORY = 10000  # the model has outputs for every number up to the largest


class Thing(NamedTuple):
    category: int
    box: tuple[float, float, float, float]  # left, top, right and bottom, in pixels
    area: float
    crowd: bool
    polygons: list[list[float]]
    runs: list[int]  # in place of polygons


class Scene(NamedTuple):
    id: int
    file: str
    width: int
    height: int
    things: list[Thing]


class Instances(NamedTuple):
    scenes: list[Scene]
    categories: dict[int, str]
    left_out: int  # annotations whose box has no area inside the image


def read(path: Path) -> Instances:
    """All that could stop the conversion hours later is refused here."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            document = json.load(stream)
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}. Correct that, or --data.") from None
    except ValueError as error:
        raise BadInputError(f"{path} is not JSON ({error}). Unpack or download it again.") from None
    with _refusing(path, "the top level"):
        images, annotations, kinds = (list(document[key]) for key in ("images", "annotations", "categories"))
        categories = {int(kind["id"]): str(kind["name"]) for kind in kinds}
        _require(images and categories, "it has no images, or no categories")
        in_range = all(1 <= number <= _LARGEST_CATEGORY for number in categories)
        _require(in_range, f"category ids must be from 1 to {_LARGEST_CATEGORY}")
    scenes: dict[int, Scene] = {}
    for place, image in enumerate(images):
        with _refusing(path, f"images[{place}]"):
            scene = Scene(
                int(image["id"]), str(image["file_name"]), int(image["width"]), int(image["height"]), []
            )
            _require(scene.id not in scenes, f"the id {scene.id} is given twice")
            _require(min(scene.width, scene.height) > 0, "its width and height must be above 0")
            scenes[scene.id] = scene
    left_out = 0
    for place, annotation in enumerate(annotations):
        with _refusing(path, f"annotations[{place}]"):
            _require(annotation["image_id"] in scenes, "no image has its image_id")
            _require(annotation["category_id"] in categories, "no category has its category_id")
            scene = scenes[annotation["image_id"]]
            thing = _thing(annotation, scene)
            if thing.box[0] < thing.box[2] and thing.box[1] < thing.box[3]:
                scene.things.append(thing)
            else:
                left_out += 1
    return Instances([scenes[number] for number in sorted(scenes)], categories, left_out)


def example(scene: Scene, image: bytes, image_format: str) -> bytes:
    """With the features that both the Model Garden and the Object Detection API read."""
    things, width, height = scene.things, scene.width, scene.height
    sides = {"xmin": width, "ymin": height, "xmax": width, "ymax": height}
    return tfrecord.example(
        {
            "image/encoded": strings([image]),
            "image/format": strings([image_format.encode()]),
            "image/filename": strings([scene.file.encode()]),
            "image/source_id": strings([str(scene.id).encode()]),
            "image/key/sha256": strings([hashlib.sha256(image).hexdigest().encode()]),
            "image/width": integers([width]),
            "image/height": integers([height]),
            **{
                f"image/object/bbox/{side}": floats(thing.box[place] / length for thing in things)
                for place, (side, length) in enumerate(sides.items())
            },
            "image/object/class/label": integers(thing.category for thing in things),
            "image/object/is_crowd": integers(int(thing.crowd) for thing in things),
            "image/object/area": floats(thing.area for thing in things),
            "image/object/mask": strings(masks.png(mask(thing, scene)) for thing in things),
        }
    )


def mask(thing: Thing, scene: Scene) -> Any:
    if thing.runs:
        return masks.of_runs(thing.runs, scene.width, scene.height)
    return masks.of_polygons(thing.polygons, scene.width, scene.height)


def _thing(annotation: Json, scene: Scene) -> Thing:
    outline, polygons, runs = annotation["segmentation"], [], []
    if isinstance(outline, dict):
        counts = outline["counts"]
        runs = masks.expand(counts) if isinstance(counts, str) else list(map(int, counts))
        covers = outline["size"] == [scene.height, scene.width] and sum(runs) == scene.height * scene.width
        _require(covers and min(runs) >= 0, "its run lengths do not cover the image")
    else:
        polygons = list(outline)
        sound = all(len(polygon) % 2 == 0 and math.isfinite(sum(polygon)) for polygon in polygons)
        _require(sound, "a polygon is not pairs of numbers")
    _require(
        len(annotation["bbox"]) == 4 and math.isfinite(sum(annotation["bbox"])), "bbox is not four numbers"
    )
    left, top, width, height = annotation["bbox"]
    box = max(left, 0), max(top, 0), min(left + width, scene.width), min(top + height, scene.height)
    area, crowd = float(annotation.get("area", width * height)), bool(annotation.get("iscrowd"))
    return Thing(int(annotation["category_id"]), box, area, crowd, polygons, runs)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


@contextlib.contextmanager
def _refusing(path: Path, where: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BadInputError(
            f"{path}, {where}: {reason}. It must have the form of COCO's instances."
        ) from None
