"""Proving that what a release ships starts. Its own Python runs this, with a stack's `verify` as JSON."""

from __future__ import annotations

import importlib
import json
import os
import pkgutil
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator, Sequence

from fxstack._core.process import attempt, tail

_PROGRAM_SECONDS = 600  # a first import from a cold shared file system is slow


def packages(skipped: Sequence[str]) -> list[str]:
    """TensorFlow is first, since some libraries fail only after it. pip is last, as setuptools needs."""
    folders = [folder for folder in sys.path if os.path.basename(folder) == "site-packages"]
    names = {module.name for module in pkgutil.iter_modules(folders)} - set(skipped)
    public = [name for name in names if name.isidentifier() and not name.startswith("_")]
    return sorted(public, key=lambda name: (name != "tensorflow", name == "pip", name))


def failed_imports(skipped: Sequence[str]) -> Iterator[str]:
    for name in packages(skipped):
        print(f"Importing {name}", flush=True)  # names the one that crashes Python
        try:
            importlib.import_module(name)
        except (Exception, SystemExit) as error:
            if not _imports_without_the_others(name):
                yield f"`import {name}` fails with {type(error).__name__}: {tail(str(error), 1)}"


def _imports_without_the_others(name: str) -> bool:
    code = f"import tensorflow, {name}; print('It was imported.')"
    return "It was imported." in attempt([sys.executable, "-I", "-c", code], _PROGRAM_SECONDS)[1].splitlines()


def failed_programs(commands: Sequence[str]) -> Iterator[str]:
    for command in commands:
        program, *arguments = shlex.split(command)
        status, output = attempt([os.path.join(sys.prefix, "bin", program), *arguments], _PROGRAM_SECONDS)
        if status:
            yield f"`{command}` ends with status {status}: {tail(output, 1)}"


if __name__ == "__main__":
    wanted = json.loads(sys.argv.pop())
    with ThreadPoolExecutor(1) as pool:  # side by side, since both spend seconds importing TensorFlow
        programs = pool.submit(lambda: list(failed_programs(wanted["programs"])))
        imports = list(failed_imports(wanted["skip_imports"]))
        failures = programs.result() + imports
    print(json.dumps({"failures": failures}), flush=True)
