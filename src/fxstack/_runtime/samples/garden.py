"""Making the Model Garden importable from the release's share/samples.

It stays out of site-packages, and comes without its declared requirements: those do not resolve with the
release's NumPy, and serve data services, exporters and metrics that no sample uses. Its packages import them
all the same, so each is replaced by a module that fails only when something of it is called.
"""

from __future__ import annotations

import importlib.util
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from fxstack._core import own_release
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.prefix import SAMPLE_CODE

_UNUSED = (
    *("cv2", "matplotlib", "pycocotools", "scipy", "sentencepiece", "tensorflow_datasets"),
    *("tensorflow_hub", "tensorflow_model_optimization"),
    *("ctranslate2", "rouge", "sacrebleu", "tensorflow_addons"),  # OpenNMT-tf's, which lies beside it
)


def folder(package: str = "official") -> Path:
    """Refuses a release without the code. It imports nothing, so a sample's reader can ask."""
    release = own_release.required()
    prefixes = release.manifest.get("spack", {}).get("prefixes", [])
    for prefix in (release.path, *map(Path, prefixes)):
        if (prefix / SAMPLE_CODE / package).is_dir():
            return prefix / SAMPLE_CODE
    raise BadInputError(
        f"{release.path.name} cannot run this sample: it lacks the package `{package}`, which needs Keras 2. "
        "Use a release of tf2.20, or of a stack that has its `sample_packages`."
    )


def load() -> None:
    """Call before importing `official`."""
    code = str(folder())
    if code not in sys.path:
        import tensorflow  # noqa: F401
        import tf_keras  # noqa: F401  # first, since both would take a placeholder for the real thing

        sys.path.insert(0, code)
        sys.meta_path.append(_Placeholders({name for name in _UNUSED if not importlib.util.find_spec(name)}))


class _Placeholder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Placeholder(f"{self.__name__}.{name}")

    def __mro_entries__(self, _: object) -> tuple[type, ...]:
        return ()  # as a base class

    def __call__(self, *_: object, **__: object) -> None:
        if self.__name__ != "matplotlib.use":  # called on import
            raise FxstackError(f"The Model Garden called {self.__name__}, which the release lacks.")


class _Placeholders(MetaPathFinder, Loader):
    def __init__(self, names: set[str]) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] in self._names else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Placeholder(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
