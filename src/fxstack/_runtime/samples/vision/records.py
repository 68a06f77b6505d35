"""Mask R-CNN's reader: the records that `fxstack sample maskrcnn-data` wrote, or generated shapes."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Iterator, NamedTuple

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, fingerprint, read_record
from fxstack._runtime.samples import garden
from fxstack._runtime.samples.job import Input
from fxstack._runtime.samples.vision import order, shapes, tfrecord

MANIFEST = "coco.json"  # written last
_REPAIR = "Run `fxstack sample maskrcnn-data` again: it writes only what is missing or damaged."


class Records(NamedTuple):
    """Those for training."""

    shards: list[Path]
    places: list[tuple[Path, int, int]]  # of each record: its shard, offset and length
    categories: dict[int, str]
    identity: str

    def read(self, number: int) -> bytes:
        shard, offset, length = self.places[number]
        try:
            with shard.open("rb") as stream:
                stream.seek(offset)
                content = tfrecord.unframe(stream.read(length))
        except OSError as error:
            raise BadInputError(f"Cannot read {shard}: {error.strerror}. {_REPAIR}") from None
        if content is None:
            raise BadInputError(f"{shard} is damaged in the record at byte {offset}. {_REPAIR}")
        return content


def load(values: Json, deployed: Path, ranks: int) -> Input:
    garden.folder()
    if not values["data"]:
        return Input(None, values["steps"], 10, {"data": "shapes"})  # no epochs: means are of ten steps
    records = checked(Path(values["data"]))
    per_epoch = order.steps_per_epoch(len(records.places), values, ranks)
    return Input(records, values["steps"], per_epoch, {"data": records.identity})


def checked(folder: Path) -> Records:
    """Every shard's size and a spread of records are checked now, and each other record when it is read."""
    records = _listed(folder)
    for shard, size in {shard: offset + length for shard, offset, length in records.places}.items():
        try:
            found = shard.stat().st_size
        except OSError as error:
            raise BadInputError(f"Cannot read {shard}: {error.strerror}. {_REPAIR}") from None
        if found != size:
            raise BadInputError(f"{shard} has {found} bytes, not {size}. {_REPAIR}")
    for number in order.spot_checks(len(records.places)):
        records.read(number)
    return records


def examples(
    records: Records | None, values: Json, rank: int, ranks: int, first_step: int
) -> Iterator[bytes]:
    """This rank's serialized examples, from that step on and without end."""
    if records:
        for numbers in order.share(len(records.places), values, rank, ranks, first_step):
            yield from map(records.read, numbers)
    for step in itertools.count(first_step):
        start = (step * ranks + rank) * values["batch"]
        for number in range(start, start + values["batch"]):
            yield shapes.example(values["seed"], number, values["image_size"])


def _listed(folder: Path) -> Records:
    path = folder / MANIFEST
    try:
        manifest = read_record(path)
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}. Correct that, or --data.") from None
    except FxstackError as error:
        raise BadInputError(str(error)) from None
    if not manifest:
        raise BadInputError(
            f"{folder} has no {MANIFEST}, so it holds no finished records. Make or finish them with "
            "`fxstack sample maskrcnn-data --data COCO --output DIR`, and give DIR as --data."
        )
    try:
        shards = manifest["splits"]["train"]
        paths, places = [folder / shard["file"] for shard in shards], []
        for file, shard in zip(paths, shards):
            offsets = itertools.accumulate([0, *shard["lengths"]])
            places += [(file, offset, length) for offset, length in zip(offsets, shard["lengths"])]
        categories = {int(number): name for number, name in manifest["categories"].items()}
        identity = f"{len(places)} records ({fingerprint([shard['sha256'] for shard in shards])})"
        if places and categories:
            return Records(paths, places, categories, identity)
    except (KeyError, TypeError, ValueError, AttributeError):
        pass
    raise BadInputError(f"{path} is damaged. Delete it. {_REPAIR}")
