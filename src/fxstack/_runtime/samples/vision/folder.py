"""ResNet-50's reader: a folder of images with a subfolder for each class."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, NamedTuple

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, fingerprint
from fxstack._runtime.samples import garden
from fxstack._runtime.samples.job import Input
from fxstack._runtime.samples.order import generator
from fxstack._runtime.samples.vision import order, pictures

_SUFFIXES = (".jpg", ".jpeg", ".png")
_DECODERS = 4  # threads; Pillow works without the interpreter's lock


class Folder(NamedTuple):
    root: Path
    classes: list[str]  # a label is a place in this list
    files: list[str]
    labels: list[int]

    def path(self, number: int) -> Path:
        return self.root / self.classes[self.labels[number]] / self.files[number]

    def batches(
        self, values: Json, rank: int, ranks: int, first_step: int, augment: bool
    ) -> Iterator[tuple[bytes, list[int]]]:
        """This rank's pixels and labels for each step."""

        def pixels(step: int, number: int) -> bytes:
            chance = generator(values["seed"], step, number) if augment else None
            return pictures.square(self.path(number), values["image_size"], chance)

        shares = order.share(len(self.files), values, rank, ranks, first_step)
        for step, numbers in enumerate(shares, first_step):
            with ThreadPoolExecutor(_DECODERS) as pool:
                batch = b"".join(pool.map(pixels, [step] * len(numbers), numbers))
            yield batch, [self.labels[number] for number in numbers]


def load(values: Json, deployed: Path, ranks: int) -> Input:
    garden.folder()
    if not values["data"]:
        return Input(None, values["steps"], 10, {"data": "synthetic"})  # no epochs: means are of ten steps
    folder = scan(Path(values["data"]))
    per_epoch = order.steps_per_epoch(len(folder.files), values, ranks)
    for number in order.spot_checks(len(folder.files)):
        pictures.read(folder.path(number))
    identity = f"{len(folder.files)} images ({fingerprint(folder[1:])})"
    return Input(folder, values["steps"], per_epoch, {"data": identity})


def scan(root: Path) -> Folder:
    """One listing for each class. No file is opened or asked for its size, which Lustre would feel."""
    folder = Folder(root, [name for name in _names(root) if (root / name).is_dir()], [], [])
    if len(folder.classes) < 2:
        raise BadInputError(
            f"{root} needs a subfolder of images for each class, and at least two; it has "
            f"{len(folder.classes)}. Give another --data."
        )
    for label, name in enumerate(folder.classes):
        files = [file for file in _names(root / name) if file.lower().endswith(_SUFFIXES)]
        if not files:
            raise BadInputError(
                f"{root / name} has no {', '.join(_SUFFIXES)} file. Every subfolder of --data is a class: "
                "fill or remove this one, or give another --data."
            )
        folder.files.extend(files)
        folder.labels.extend([label] * len(files))
    return folder


def _names(folder: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError as error:
        raise BadInputError(f"Cannot read {folder}: {error.strerror}. Correct that, or --data.") from None
