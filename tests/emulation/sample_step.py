"""Starts a sample with the x86_64 wheels, and records its first training step in place of running it.

NAME FOLDER CODE...: each CODE is an unpacked wheel of the samples' packages.
"""

from __future__ import annotations

import dataclasses
import random
import sys
import tempfile
from pathlib import Path

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction

from benchmarks.kernels import record
from fxstack import cli
from fxstack._core import own_release
from fxstack._core.files import sha256_of
from fxstack._node.release.install import SAMPLE_CODE
from fxstack._stacks import dataset_catalog


class Recorded(BaseException):
    pass


def deploy_made_up_text(data: Path) -> None:
    """Only the shapes choose a kernel, so the words are random. The vocabulary has BERT's size."""
    chance, marks = random.Random(1), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "So"]
    words = [f"w{number}" for number in range(28996 - len(marks))]

    def sentence() -> str:
        return f"So {' '.join(chance.choices(words, k=chance.randint(3, 12)))}."

    entry = "{} | {} | {} :: {}; {} | {} | {}"  # in Ding, a sentence with two translations and two with one
    lines = {
        "ding-de-en": [entry.format(*(sentence() for _ in range(7))) for _ in range(1000)],
        "bert-vocab": [*marks, *words],
    }
    declared = dataset_catalog.declared()
    for name, content in lines.items():
        (artifact,) = declared[name].files
        path = data / name / artifact.file
        path.parent.mkdir(parents=True)
        path.write_text("\n".join(content))
        declared[name] = dataclasses.replace(
            declared[name], files=[artifact._replace(sha256=sha256_of(path))]
        )
    dataset_catalog.declared = lambda: declared


def main(name: str, folder: Path, code: list[Path]) -> None:
    call = ConcreteFunction._call_flat

    def intercept(function, tensor_inputs, captured_inputs):
        trains = any(op.name.startswith("gradient_tape/") for op in function.graph.get_operations())
        if trains and tf.executing_eagerly():
            record.save(folder, name, function, [*tensor_inputs, *captured_inputs])
            raise Recorded
        return call(function, tensor_inputs, captured_inputs)

    ConcreteFunction._call_flat = intercept
    with tempfile.TemporaryDirectory() as prefix:
        release = Path(prefix, "x86_64/releases/emulation")
        (release / SAMPLE_CODE).mkdir(parents=True)
        for package in (package for wheel in code for package in wheel.iterdir()):
            (release / SAMPLE_CODE / package.name).symlink_to(package)
        own_release.running = lambda: own_release.Release(release, {"arch": "x86_64"})
        deploy_made_up_text(own_release.required().prefix.data)
        try:
            status = cli.main(["sample", name, "--size=small", "--steps=1"])
        except Recorded:
            return
    sys.exit(f"{name} ended with status {status} before any training step.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), list(map(Path, sys.argv[3:])))
