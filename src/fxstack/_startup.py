"""Runs at the start of every Python process of a release, from fxstack.pth. Keep it light."""

import os
import sys


def prepare(environment: "dict[str, str]") -> None:
    for name, value in environment.items():
        os.environ.setdefault(name, value)
    if "FXSTACK_RANKS_PER_NODE" in os.environ:  # here, since the launching node may have other cores
        threads = max(1, len(os.sched_getaffinity(0)) // int(os.environ["FXSTACK_RANKS_PER_NODE"]))
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
            os.environ.setdefault(name, str(threads))
    if os.path.basename(sys.prefix) == "current" and os.path.islink(sys.prefix):
        _leave_link(sys.prefix, os.path.join(os.path.dirname(sys.prefix), os.readlink(sys.prefix)))
    sys.path[:] = dict.fromkeys(sys.path)  # site then adds the resolved folder again, and reruns this


def _leave_link(link: str, release: str) -> None:
    """A process started as current/bin/python keeps importing from its release when `current` moves."""

    def resolved(path: str) -> str:
        return release + path[len(link) :] if (path + "/").startswith(link + "/") else path

    sys.path[:] = dict.fromkeys(map(resolved, sys.path))
    sys.prefix = sys.exec_prefix = release
    sys.executable = resolved(sys.executable)
    package = sys.modules["fxstack"]
    package.__path__ = list(map(resolved, package.__path__))
