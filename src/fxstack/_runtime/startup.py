"""Runs at the start of every Python process of a release, from fxstack.pth. Keep it light."""

import os
import sys

from fxstack._runtime import holding

TYPE_CHECKING = False  # without importing typing
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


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
    holding.hold(sys.modules["fxstack"].__path__[0].rsplit("/", 4)[0])
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _leave_link(link: str, release: str) -> None:
    """A process started as current/bin/python keeps importing from its release when `current` moves."""

    def resolved(path: str) -> str:
        return release + path[len(link) :] if (path + "/").startswith(link + "/") else path

    sys.path[:] = dict.fromkeys(map(resolved, sys.path))
    sys.prefix = sys.exec_prefix = release
    sys.executable = resolved(sys.executable)
    package = sys.modules["fxstack"]
    package.__path__ = list(map(resolved, package.__path__))


class _Finder:
    """Has the kernels chosen when TensorFlow is imported. Merely looking for it does nothing."""

    _searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "tensorflow" or self._searching or name in sys.modules:
            return None
        import importlib.util

        self._searching = True  # Python holds its import lock around this call
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: "Any") -> None:
        self._spec, self._loader = spec, spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        from fxstack._runtime.kernels import loading

        if os.uname().machine == "aarch64":
            from fxstack._runtime import openmp

            openmp.load_before_tensorflow()
        self._spec.loader = module.__loader__ = self._loader
        loading.import_tensorflow(module, self._loader.exec_module)


_FINDER = _Finder()
