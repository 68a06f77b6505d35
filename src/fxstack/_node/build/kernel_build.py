"""Compiling a stack's kernel library against the lock's TensorFlow."""

import os
import zipfile
from pathlib import Path

from fxstack._core.artifacts import Artifact
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._core.process import search_path
from fxstack._node.build import builds

LIBRARY = "libfxstack_kernels.so"  # what the stack's Makefile makes
_NEEDED = ("tensorflow/include/", "tensorflow/libtensorflow_framework.")


def compile_library(prefix: Prefix, key: str, recipe: Json, build_dir: str, jobs: int) -> Json:
    def make(work: Path) -> Path:
        log, compiler = prefix.log("kernels", "The kernel library's build"), recipe["compiler"]
        with zipfile.ZipFile(str(prefix.store.require(Artifact.of(recipe["tensorflow"])))) as wheel:
            wheel.extractall(str(work), [name for name in wheel.namelist() if name.startswith(_NEEDED)])
        for name, text in recipe["sources"].items():
            (work / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            (work / "source" / name).write_bytes(text.encode())
        (work / "build").mkdir()
        link = ["-Wl,-z,max-page-size=65536"]  # A64FX has 64 KiB pages
        if compiler.get("own_runtime"):  # TensorFlow loads the OS's libstdc++ first, too old for a site's GCC
            link.append("-static-libstdc++")
        log.run(
            *("make", f"--jobs={jobs}", f"--file={work}/source/Makefile"),
            # By its name, since make splits a path at spaces.
            *("CXX=" + os.path.basename(compiler["cxx"]), f"TF_DIR={work}/tensorflow"),
            cwd=work / "build",
            PATH=search_path(os.path.dirname(compiler["cxx"])),
            LDFLAGS=" ".join(link),
            TMPDIR=str(work),
        )
        (work / "build" / LIBRARY).rename(work / recipe["file"])
        return work / str(recipe["file"])

    return builds.once(prefix, "kernels", key, build_dir, make)
