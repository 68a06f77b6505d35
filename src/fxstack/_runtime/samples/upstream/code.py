"""Finding upstream's code in the release, and patching it in memory. Nothing here imports TensorFlow."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
import textwrap
from pathlib import Path
from typing import Any, Callable, NamedTuple

from fxstack._core import own_release
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, children
from fxstack._core.prefix import SAMPLE_CODE

CHECKOUTS = "share/fxstack-samples"  # where Spack's fx-samples puts them
_FIX = "Deploy tf2.2 with the sources that it ships with."


class Tree(NamedTuple):
    """One revision of tensorflow/models. Each has its own version of the package `official`."""

    name: str
    program: str
    path: tuple[str, ...] = (".",)

    def find(self) -> Path:
        release = own_release.required()
        prefixes = [release.path, *map(Path, release.manifest.get("spack", {}).get("prefixes", []))]
        checkouts = [prefix / CHECKOUTS / self.name for prefix in prefixes]
        wheels = [prefix / SAMPLE_CODE for prefix in prefixes]
        for root in (*checkouts, *wheels, *(child for folder in wheels for child in children(folder))):
            if (root / self.program).is_file():
                return root
        raise BadInputError(
            f"{release.path.name} lacks {self.program} of tensorflow/models. Deploy tf2.2 with "
            "`fxstack_provider: spack`, which checks it out, or run this sample on tf2.20."
        )

    def enter(self) -> None:
        root = self.find()
        sys.path[:0] = [str(root / folder) for folder in self.path]


RESNET = Tree("resnet", "official/r1/resnet/imagenet_main.py")
BERT = Tree("bert", "official/nlp/bert/run_pretraining.py")
MASK_RCNN = Tree(
    "mask-rcnn", "research/object_detection/model_main_tf2.py", (".", "research", "research/slim")
)


def need(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        raise FxstackError(f"{owner.__name__} has no {name}, which fxstack patches. {_FIX}")
    return getattr(owner, name)


def replace(owner: Any, name: str, value: Any) -> None:
    need(owner, name)
    setattr(owner, name, value)


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """The decorated function takes the place of upstream's, and gets that as its first argument."""
    original = need(owner, name)

    def install(ours: Callable[..., Any]) -> None:
        def patched(*args: Any, **kwargs: Any) -> Any:
            return ours(original, *args, **kwargs)

        setattr(owner, name, patched)

    return install


def edit(module: Any, name: str, changes: dict[str, str]) -> None:
    """For what lies in the middle of a function. Changes keep the lines' numbers, so tracebacks stay true.

    It has no effect inside a tf.function, since AutoGraph reads the file.
    """
    lines, first = inspect.getsourcelines(need(module, name))
    text = textwrap.dedent("".join(lines))
    for old, new in changes.items():
        if text.count(old) != 1:
            raise FxstackError(
                f"{module.__name__}.{name} has `{old}` {text.count(old)} times, not once, "
                f"so fxstack cannot patch it. {_FIX}"
            )
        text = text.replace(old, new)
    exec(compile("\n" * (first - 1) + text, module.__file__, "exec", dont_inherit=True), vars(module))  # noqa: S102


def call(program: str, **options: object) -> None:
    """Run an absl program in this process: a child of a rank can confuse the launcher."""
    from absl import flags

    module = importlib.import_module(program)
    words = [f"--{name}={value}" for name, value in options.items()]
    try:
        flags.FLAGS([program, *words])
    except flags.Error as error:
        raise FxstackError(f"{program}: {error}. {_FIX}") from None
    need(module, "main")([program])
    for flag in list(flags.FLAGS.flags_by_module_dict().get(program, [])):
        delattr(flags.FLAGS, flag.name)  # the next program has some of the same names


def default_threads(values: Json, openmp: int, inter: int, intra: int) -> None:
    """The vendor's counts, where the user chose none. Before TensorFlow is imported."""
    if values["size"] == "full":
        cores = len(os.sched_getaffinity(0))
        counts = {"OMP_NUM_THREADS": openmp, "TF_NUM_INTEROP_THREADS": inter, "TF_NUM_INTRAOP_THREADS": intra}
        for name, count in counts.items():
            if name not in os.environ or name in os.environ.get("FXSTACK_DEFAULTED", "").split(","):
                os.environ[name] = str(min(count, cores))
