"""What a bazel build needs beyond fxstack._node.bazel: its compiler, memory and folders.

This module cannot be named bazel: Spack binds that name in each recipe that depends on it.
"""

import contextlib
import os
import shlex
import tempfile
from pathlib import Path
from typing import Dict, Iterator, List, Mapping, Sequence

from fxstack._core.errors import FxstackError
from fxstack._node.bazel import launch
from spack_repo.fxstack.logic import toolchain

GIB_PER_JOB = {
    "fj": 0.6,  # the vendor lets all 48 cores compile in an A64FX's 32 GiB
    "gcc": 3.6,  # 8 jobs there; more have run out
    "llvm": 2.0,  # an estimate
}
_FOR_COMPILER = ("fcc_ENV", "FCC_ENV", "LD_LIBRARY_PATH")
_HEADERS = ("cstdint", "limits", "stdexcept")
_LIBRARY_FOLDERS = (
    "SPACK_STORE_RPATH_DIRS",
    "SPACK_RPATH_DIRS",
    "SPACK_COMPILER_EXTRA_RPATHS",
    "SPACK_COMPILER_IMPLICIT_RPATHS",
)
_USER_FLAGS = {
    "cppflags": "copt",
    "cflags": "conlyopt",
    "cxxflags": "cxxopt",
    "ldflags": "linkopt",
    "ldlibs": "linkopt",
}
# Fujitsu takes these two out of bazel itself. Done here, any bazel will serve.
_FCC_FILTER = """for word do
  shift
  case $word in
    -fstack-protector) ;;
    -fuse-ld=*gold) exit 1 ;;  # bazel's probe then leaves the linker to fcc
    *) set -- "$@" "$word" ;;
  esac
done
"""


def compiler_script(compiler: str, fujitsu: bool, environment: Mapping[str, str]) -> str:
    """In place of Spack's wrapper, whose -I would hide the zlib and the like that bazel builds."""
    folders = [part for name in _LIBRARY_FOLDERS for part in environment.get(name, "").split(":")]
    linking = [toolchain.PAGE_SIZE_FLAG]
    for folder in filter(None, dict.fromkeys(folders)):
        linking += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    run = f'exec {shlex.quote(compiler)} "$@"'
    return (
        "#!/bin/sh\n"
        + launch.exports(
            {name: environment[name] for name in _FOR_COMPILER if name in environment}
        )
        + (_FCC_FILTER if fujitsu else "")
        + f'[ "$*" = -v ] && {run}\n'
        + f"for word do\n  case $word in -c|-E|-S|--version|-print-*) {run} ;; esac\ndone\n"
        + f"{run} {' '.join(map(shlex.quote, linking))}\n"
    )


def bootstrap_environment(jdk: str, jobs: int) -> Dict[str, str]:
    """For bazel 2's compile.sh. Its sources count on headers that GCC 11 no longer includes."""
    forced = [f"--{to}=-include{h}" for to in ("cxxopt", "host_cxxopt") for h in _HEADERS]
    options = ["--host_javabase=@local_jdk//:jdk", "--color=no", f"--jobs={jobs}", *forced]
    return {"JAVA_HOME": jdk, "EXTRA_BAZEL_ARGS": " ".join(options)}


def user_options(flags: Mapping[str, Sequence[str]]) -> List[str]:
    """The cflags and the like of a spec."""
    return [f"--{to}={flag}" for name, to in _USER_FLAGS.items() for flag in flags.get(name, ())]


@contextlib.contextmanager
def output_folder(stage: str, name: str, inherited: Mapping[str, str]) -> Iterator[Path]:
    """Named after the build, so that the next attempt clears what a killed one left."""
    others = filter(os.path.isdir, [inherited.get("TMPDIR", ""), "/var/tmp", "/tmp"])  # noqa: S108
    folder = Path(toolchain.build_folder([stage, *others]), f"bazel-{os.getuid()}-{name}")
    if os.path.lexists(str(folder)) and folder.lstat().st_uid != os.getuid():
        raise FxstackError(f"{folder} is another user's. Set TMPDIR to a local folder of yours.")
    launch.remove(folder)
    folder.mkdir(mode=0o700)
    (folder / "tmp").mkdir()
    (folder / "base").mkdir()
    # FEFS and Lustre refuse bazel's kind of lock. Spack's own lock keeps a second build out.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        (folder / "base/lock").symlink_to(Path(memory, "lock"))
        try:
            yield folder
        finally:
            launch.remove(folder)


def only_wheel(folder: Path) -> Path:
    wheels = sorted(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise FxstackError(f"The build left {len(wheels)} wheels in {folder}, not one.")
    return wheels[0]
