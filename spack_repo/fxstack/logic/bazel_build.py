"""Running bazel: offline, on a local disk, and so that a later job takes up a killed one's work.

bazel gives its actions almost no environment, and reuses a result only if the action's command
and environment are the same. So what a compiler needs is in a script at a lasting path, and
nothing of one job's own reaches an action.

This module cannot be named bazel: Spack binds that name in each recipe that depends on it.
"""

import contextlib
import hashlib
import os
import shlex
from pathlib import Path
from typing import Dict, Iterator, List, Mapping, Sequence

from fxstack._errors import FxstackError
from fxstack._files import Json, delete, write_atomically
from spack_repo.fxstack.logic import toolchain

STAGED = ".fxstack"  # in the source: files/SHA256/, repositories/NAME/ and wheels/
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_FOR_BAZEL = ("HOME", "USER", "LOGNAME", "JAVA_HOME", "LD_LIBRARY_PATH")
_FOR_COMPILER = ("fcc_ENV", "FCC_ENV", "LD_LIBRARY_PATH")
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
        + _exports({name: environment[name] for name in _FOR_COMPILER if name in environment})
        + (_FCC_FILTER if fujitsu else "")
        + f'[ "$*" = -v ] && {run}\n'
        + f"for word do\n  case $word in -c|-E|-S|--version|-print-*) {run} ;; esac\ndone\n"
        + f"{run} {' '.join(map(shlex.quote, linking))}\n"
    )


def python_script(python: str, packages: str) -> str:
    """What bazel puts on PYTHONPATH comes first."""
    path = f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(packages)}\n'
    settings = _exports({"PYTHONNOUSERSITE": "1", "NO_GCE_CHECK": "true"})
    return f'#!/bin/sh\n{path if packages else ""}{settings}exec {shlex.quote(python)} "$@"\n'


def write_tools(folder: Path, compiler: str, python: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in (("cc", compiler), ("python", python), ("python3", python)):
        write_atomically(folder / name, script.encode(), 0o755)
    if not os.access(str(folder / "cc"), os.X_OK):
        raise FxstackError(f"{folder} is mounted noexec. Set FXSTACK_BAZEL_CACHE to another.")


def environment(
    tools: Path, programs: Sequence[str], output: Path, inherited: Mapping[str, str]
) -> Dict[str, str]:
    """All of bazel's environment: a user's TF_* or proxy variables change nothing."""
    own = [folder for folder in programs if folder not in SYSTEM_PATH]
    return {
        **{name: inherited[name] for name in _FOR_BAZEL if name in inherited},
        "PATH": ":".join(dict.fromkeys([str(tools), *own, *SYSTEM_PATH])),
        "CC": str(tools / "cc"),
        "PYTHON_BIN_PATH": str(tools / "python"),
        "TMPDIR": str(output / "tmp"),
        "BAZEL_HTTP_RULES_URLS_AS_DEFAULT_CANONICAL_ID": "0",  # the cache is asked by hash alone
    }


def command(output: Path, cache: Path, jobs: int, major: int) -> List[str]:
    """In batch mode there is no server to outlive the build."""
    return [
        *("--batch", "--nohome_rc", "--nosystem_rc", f"--output_user_root={output / 'root'}"),
        *("build", "--color=no", "--curses=no", "--verbose_failures", "--compilation_mode=opt"),
        *("--show_progress_rate_limit=30", f"--jobs={jobs}", f"--disk_cache={cache}"),
        *(["--experimental_repository_disable_download"] if major >= 4 else []),
        *(["--noenable_bzlmod"] if major >= 7 else []),  # it would ask a registry
    ]


def user_options(flags: Mapping[str, Sequence[str]]) -> List[str]:
    """The cflags and the like of a spec."""
    return [f"--{to}={flag}" for name, to in _USER_FLAGS.items() for flag in flags.get(name, ())]


def serve(downloads: Sequence[Json], source: Path) -> List[str]:
    """Lay out what Spack has staged as bazel looks for it, and give the options that say where."""
    staged = source / STAGED
    options = [f"--repository_cache={staged / 'cache'}"]
    for entry in downloads:
        if "files" in entry:
            folder = staged / "repositories" / entry["name"]
            _complete(folder, entry["files"])
            options.append(f"--override_repository={entry['name']}={folder}")
        elif "url" in entry:
            folder = staged / "cache/content_addressable/sha256" / entry["sha256"]
            delete(folder)
            folder.mkdir(parents=True)
            (file,) = (staged / "files" / entry["sha256"]).iterdir()
            (folder / "file").symlink_to(file)
            for name in entry.get("ids", ()):
                (folder / f"id-{hashlib.sha256(name.encode()).hexdigest()}").touch()
    return options


@contextlib.contextmanager
def output_folder(stage: str, name: str, inherited: Mapping[str, str]) -> Iterator[Path]:
    """Named after the build, so that the next attempt clears what a killed one left."""
    others = filter(os.path.isdir, [inherited.get("TMPDIR", ""), "/var/tmp", "/tmp"])  # noqa: S108
    folder = Path(toolchain.local_folder([stage, *others]), f"bazel-{os.getuid()}-{name}")
    if os.path.lexists(str(folder)) and folder.lstat().st_uid != os.getuid():
        raise FxstackError(f"{folder} is another user's. Set TMPDIR to a local folder of yours.")
    remove(folder)
    folder.mkdir(mode=0o700)
    (folder / "tmp").mkdir()
    try:
        yield folder
    finally:
        remove(folder)


def remove(folder: Path) -> None:
    """bazel makes its folders read-only."""
    for parent, names, _ in [] if folder.is_symlink() else os.walk(str(folder)):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    delete(folder)


def only_wheel(folder: Path) -> Path:
    wheels = sorted(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise FxstackError(f"The build left {len(wheels)} wheels in {folder}, not one.")
    return wheels[0]


def _complete(folder: Path, files: Json) -> None:
    """What the repository's rule would have written, patched or deleted."""
    for name, text in files.items():
        path = folder / name
        if folder.resolve() not in (path.parent.resolve() / path.name).parents:
            raise FxstackError(f"{name} is outside {folder}. Derive the list of downloads again.")
        mode = path.stat().st_mode & 0o777 if path.is_file() else 0o644
        delete(path)
        if text is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode("utf-8", "surrogateescape"), mode)


def _exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
