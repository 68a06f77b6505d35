"""The `fxstack` command."""

from __future__ import annotations

import argparse
import sys
from typing import Sequence

from fxstack import __version__
from fxstack._commands import accept, bundle, doctor, run, sample, stacks, status
from fxstack._errors import FxstackError


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 fine, 1 a check or job failed, 2 bad input."""
    options = _parser().parse_args(argv)
    try:
        return int(options.handler(options))
    except (FxstackError, OSError) as error:
        print(f"fxstack: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fxstack", description="TensorFlow and Horovod on A64FX clusters.")
    parser.add_argument("--version", action="version", version=f"fxstack {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, sample, accept, doctor, status, bundle, stacks):
        module.add_to(commands)
    return parser
