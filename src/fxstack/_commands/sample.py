"""`fxstack sample`."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path

from fxstack import _samples
from fxstack._commands.arguments import Commands, add_json, fraction, positive
from fxstack._errors import FxstackError


def add_to(commands: Commands) -> None:
    sample = commands.add_parser("sample", help="run a sample; for many ranks, under `fxstack run`")
    sample.add_argument("name", choices=_samples.NAMES)
    sample.add_argument("--steps", type=positive, default=800, metavar="N", help="default: 800")
    sample.add_argument("--data", type=Path, metavar="DIR", help="default: the deployed data set")
    sample.add_argument("--min-accuracy", type=fraction, default=0.0, metavar="X", help="fail below it")
    sample.set_defaults(handler=_sample)
    add_json(sample)


def _sample(options: argparse.Namespace) -> int:
    from fxstack import _release

    release = _release.required()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")
    from fxstack._samples import allreduce, fashion_mnist, ranks

    result = {"sample": options.name, "release": release.path.name, **ranks.start()}
    if options.name == "allreduce":
        result.update(allreduce.run())
    else:
        folder = options.data or release.prefix.data / options.name
        result.update(fashion_mnist.run(folder, options.steps, ranks.is_first() and not options.json))
    if not ranks.is_first():
        return 0
    print(
        json.dumps(result) if options.json else "\n".join(f"{key}: {value}" for key, value in result.items())
    )
    if result.get("test_accuracy", 1) < options.min_accuracy:
        raise FxstackError(f"The test accuracy is {result['test_accuracy']}, below {options.min_accuracy}.")
    return 0
