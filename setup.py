"""Puts the collection into the wheel. All else is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

_CONTENT = runpy.run_path("src/fxstack/_stacks/shipped.py")


def _collection() -> "list[str]":
    root, files = _CONTENT["ROOT"], _CONTENT["files"](_CONTENT["EXAMPLES"])
    for stack in sorted(root.glob("stacks/*/stack.yml")):
        files += _CONTENT["files_in"](stack.parent)
    return [str(file.relative_to(root)) for file in files]


class BuildWithCollection(build_py):
    def run(self) -> None:
        super().run()
        for name in [] if self.editable_mode else _collection():  # an editable install has the clone
            target = Path(self.build_lib, _CONTENT["COLLECTION"], name)
            target.parent.mkdir(parents=True, exist_ok=True)
            self.copy_file(name, str(target))

    def get_source_files(self) -> "list[str]":
        return [*super().get_source_files(), *_collection()]


setup(cmdclass={"build_py": BuildWithCollection})
