"""Python from source, for nodes whose OS does not have the stack's version."""

import os
import tarfile
from pathlib import Path

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, delete
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, search_path
from fxstack._node.build import builds

# make leaves out a module whose headers are missing, and still succeeds.
NEEDED_MODULES = {
    "ssl": "openssl-devel",
    "zlib": "zlib-devel",
    "ctypes": "libffi-devel",
    "bz2": "bzip2-devel",
    "lzma": "xz-devel",
    "sqlite3": "sqlite-devel",
}


def compile_archive(prefix: Prefix, key: str, recipe: Json, build_dir: str, jobs: int) -> Json:
    def make(work: Path) -> Path:
        log = prefix.log("python", "The Python build")
        source = builds.unpack(prefix.store.require(Artifact.of(recipe["source"])), work / "source")
        cc = recipe["compiler"]["cc"]
        variables = {
            "CC": cc,
            "PATH": search_path(os.path.dirname(cc)),
            "TMPDIR": str(work),
            "OPT": "-DNDEBUG -O3",
        }
        # Python finds its library beside its executable, so the result runs from any folder.
        options = ["--prefix=/python", "--without-ensurepip", "--disable-test-modules"]
        log.run("./configure", *options, "--without-static-libpython", cwd=source, **variables)
        log.run("make", f"-j{jobs}", cwd=source, **variables)
        log.run("make", "install", f"DESTDIR={work}", cwd=source, **variables)
        require_modules(work / "python/bin/python3")
        archive = work / f"python-{key}.tar.gz"
        with tarfile.open(str(archive), "w:gz", compresslevel=3) as tar:
            tar.add(str(work / "python"), "python")
        return archive

    return builds.once(prefix, "python", key, build_dir, make)


def require_modules(python: Path) -> None:
    lacking = [name for name in NEEDED_MODULES if attempt([str(python), "-I", "-c", f"import {name}"])[0]]
    if lacking:
        raise FxstackError(
            "Python was built without {}. Install {} on the build host and run again.".format(
                ", ".join(lacking), " ".join(NEEDED_MODULES[name] for name in lacking)
            )
        )


def install(prefix: Prefix, name: str, archive: Json) -> bool:
    target = prefix.pythons / name
    with prefix.lock(f"install-{prefix.arch}"):
        if (target / "bin/python3").exists():
            return False
        prefix.claim(target)
        with prefix.scratch("install") as scratch:
            unpacked = builds.unpack(prefix.store.require(Artifact.of(archive)), scratch / "unpacked")
            delete(target)
            unpacked.rename(target)
    return True
