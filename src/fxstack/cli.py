"""The `fxstack` command."""

from __future__ import annotations

import argparse
import importlib.util
import sys
from typing import Sequence

from fxstack import __version__
from fxstack._commands import accept, doctor, own_work, run, sample, status
from fxstack._core.errors import BadInputError, FxstackError

_CONTROLLER_COMMANDS = ("bundle", "init", "lock", "pin", "import-env")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 fine, 1 a check or job failed, 2 bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    in_release = not importlib.util.find_spec("fxstack._commands.bundle")
    try:
        if in_release and words and words[0] in _CONTROLLER_COMMANDS:
            raise BadInputError(
                f"A release has no `fxstack {words[0]}`. Use the controller's fxstack: that of the installed "
                "wheel, or .venv/bin/fxstack in a clone."
            )
        options = _parser(in_release).parse_args(words)
        return int(options.handler(options))
    except (FxstackError, OSError) as error:
        print(f"fxstack: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 130


def _parser(in_release: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fxstack", description="TensorFlow and Horovod on A64FX clusters.")
    parser.add_argument("--version", action="version", version=f"fxstack {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, own_work, sample, accept, doctor, status):
        module.add_to(commands)
    for name in () if in_release else ("bundle", "stacks"):
        importlib.import_module(f"fxstack._commands.{name}").add_to(commands)
    return parser
