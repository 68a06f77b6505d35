"""Skipping, by name, what this host has no tool for."""

import shutil

import pytest

from fxstack._core.process import search_path


def require(*programs: str) -> None:
    missing = [name for name in programs if not shutil.which(name, path=search_path())]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")
