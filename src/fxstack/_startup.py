"""Runs at the start of every Python process of a release, from fxstack.pth. Keep it light."""

import os
import sys


def prepare(environment: "dict[str, str]") -> None:
    for name, value in environment.items():
        os.environ.setdefault(name, value)
    if os.path.basename(sys.prefix) == "current" and os.path.islink(sys.prefix):
        _leave_link(sys.prefix, os.path.realpath(sys.prefix))


def _leave_link(link: str, release: str) -> None:
    """A process started as current/bin/python keeps importing from its release when `current` moves."""

    def resolved(path: str) -> str:
        return release + path[len(link) :] if (path + "/").startswith(link + "/") else path

    sys.path[:] = dict.fromkeys(map(resolved, sys.path))
    sys.prefix = sys.exec_prefix = release
    sys.executable = resolved(sys.executable)
    package = sys.modules["fxstack"]
    package.__path__ = list(map(resolved, package.__path__))
