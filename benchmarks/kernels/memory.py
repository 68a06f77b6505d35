"""Peak memory of a ResNet-50 training step with fxstack's kernels, against the wheel as it comes.

It runs natively on x86_64, with a rank's threads and oneDNN off as on A64FX. The library's portable build
allocates what its SVE build does. Exits with 1 if the extra memory is over the limit, 2 on an error.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from pathlib import Path

from benchmarks.kernels import cache, machine
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json

BATCH, THREADS, LIMIT = 61, 12, 0.15


def measure(host: machine.Machine, batch: int, library: Path | None) -> Json:
    arguments = [batch, THREADS, *filter(None, [library])]
    lines = host.on_host("benchmarks.kernels.one_step", *arguments).splitlines()
    if library and not any(
        line.startswith("fxstack_verbose,Conv2DBackpropFilter,portable") for line in lines
    ):
        raise FxstackError(f"The step did not use {library}:\n" + "\n".join(lines[-10:]))
    return dict(json.loads(lines[-1]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels.memory", description=__doc__)
    parser.add_argument("--batch", type=int, default=BATCH, help="default: %(default)s")
    parser.add_argument("--cache", type=Path, default=cache.DEFAULT, metavar="DIR")
    options = parser.parse_args()
    if options.batch < 1:
        parser.error("--batch must be 1 or more")
    try:
        if machine.lack():
            raise FxstackError(f"The benchmark needs {machine.lack()}")
        host = machine.Machine(options.cache, len(os.sched_getaffinity(0)))
        ours, stock = (measure(host, options.batch, library) for library in (host.library("x86_64"), None))
    except FxstackError as error:
        print(error, file=sys.stderr)
        return 2
    print(f"| Batch {options.batch}, {THREADS} threads | Before the step, MB | Peak, MB | Loss |")
    print("| --- | ---: | ---: | ---: |")
    for name, found in (("As the wheel comes", stock), ("fxstack", ours)):
        print(f"| {name} | {found['before'] / 1e6:,.0f} | {found['peak'] / 1e6:,.0f} | {found['loss']:.4f} |")
    extra = ours["peak"] / stock["peak"] - 1
    print(f"\nThe peak resident size changes by {extra:+.1%}; the limit is {LIMIT:+.0%}.")
    return 0 if extra < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
