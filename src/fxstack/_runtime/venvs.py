"""A user's venv on top of a release: making it, moving it to another release, and recognising it."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path
from typing import Mapping

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import children, delete, read_record, write_atomically
from fxstack._core.own_release import Release
from fxstack._core.prefix import MANIFEST

_PTH, _CONSTRAINTS = "release.pth", "release-constraints.txt"
_MARK = "# Written by `fxstack venv`."
# Horovod and the kernels were compiled against these, or work inside them.
_PINNED = ("tensorflow", "tensorflow-cpu", "horovod", "numpy", "keras", "tf-keras")
_OTHER_TENSORFLOWS = (
    "tensorflow",
    "tensorflow-cpu",
    "tensorflow-aarch64",
    "tensorflow-cpu-aws",
    "tf-nightly",
)
_NAMES_RELEASE = re.compile(r"""addsitedir\(["'](.+)/lib\w*/python[\d.]+/site-packages["']\)""")


def release_of(folder: Path) -> Path | None:
    """Also of a venv that was made by hand."""
    for file in folder.glob(f"lib/python*/site-packages/{_PTH}"):
        found = _NAMES_RELEASE.search(file.read_text(encoding="utf-8", errors="replace"))
        if found:
            return Path(found[1].encode().decode("unicode_escape") if found[1].isascii() else found[1])
    return None


def active(release: Release, environment: Mapping[str, str]) -> Path | None:
    """The shell's venv, if it is on a release of this architecture."""
    folder = Path(environment.get("VIRTUAL_ENV") or os.devnull)
    base = release_of(folder)
    if base and base.parent.name == "releases" and base.parents[1].name != release.manifest["arch"]:
        return None
    return folder if base else None


def successor(release: Release) -> Path | None:
    """The prefix's active release, if it is a later one of the same stack."""
    path = release.path.parent / os.path.basename(os.path.realpath(release.prefix.current))
    theirs, ours = read_record(path / MANIFEST), release.manifest
    return (
        path
        if theirs and theirs.get("stack") == ours.get("stack") and theirs["created"] > ours["created"]
        else None
    )


def create(folder: Path, release: Release) -> None:
    if folder.exists() and (not folder.is_dir() or children(folder)):
        hint = (
            f"To move it to this release: fxstack venv --upgrade {folder}"
            if release_of(folder)
            else "Give a new one."
        )
        raise BadInputError(f"{folder} is not an empty folder. {hint}")
    if ":" in str(folder):
        raise BadInputError(f"{folder} has a colon, so it cannot be on PATH. Give another folder.")
    existed = folder.exists()
    try:
        venv.EnvBuilder(symlinks=True).create(folder)
        _attach(folder, release)
    except BaseException:
        for path in children(folder) if existed else [folder]:
            delete(path)
        raise


def upgrade(folder: Path, release: Release) -> list[str]:
    """Returns what no longer fits."""
    if not _site_packages(folder).is_dir():
        raise BadInputError(
            f"{folder} has another Python than this release's {sysconfig.get_python_version()}, so its "
            f"packages must be installed again. List them with `{folder}/bin/python -m pip freeze --local`, "
            "and make a new venv."
        )
    # The old release's Python may be pruned with it.
    base = os.path.realpath(sys.executable)
    link = folder / "bin/.python"
    for python in [path for path in folder.glob("bin/python*") if path.is_symlink()]:
        delete(link)
        link.symlink_to(base)
        link.replace(python)
    settings = (folder / "pyvenv.cfg").read_text(encoding="utf-8")
    settings = re.sub(r"(?m)^home = .*", lambda _: f"home = {os.path.dirname(base)}", settings)
    write_atomically(folder / "pyvenv.cfg", settings.encode())
    _attach(folder, release)
    return _conflicts(folder)


def register_kernel(folder: Path) -> None:
    python, name = folder / "bin/python", re.sub(r"[^\w.-]", "-", folder.name, flags=re.ASCII)
    options = ["--user", f"--name=fxstack-{name}", f"--display-name={folder.name} (fxstack)"]
    for words in (["pip", "install", "--quiet", "ipykernel"], ["ipykernel", "install", *options]):
        if subprocess.run([python, "-m", *words], check=False).returncode:
            raise FxstackError(f"{folder} is ready, but has no Jupyter kernel: `{words[0]} install` failed.")


def _site_packages(folder: Path) -> Path:
    return folder / f"lib/python{sysconfig.get_python_version()}/site-packages"


def _attach(folder: Path, release: Release) -> None:
    write_atomically(folder / _CONSTRAINTS, "\n".join([_MARK, *_constraints(), ""]).encode())
    _write_programs(folder, release)
    line = f"import site; site.addsitedir({str(_site_packages(release.path))!a})\n"
    write_atomically(_site_packages(folder) / _PTH, line.encode())
    # pip itself edits its file, so the user's other settings stay. It splits this value at spaces.
    for key, value in (("constraint", (folder / _CONSTRAINTS).as_uri()), ("only-binary", "horovod")):
        words = [
            str(folder / "bin/python"),
            "-m",
            "pip",
            "config",
            "--quiet",
            "--site",
            "set",
            f"install.{key}",
            value,
        ]
        subprocess.run(words, check=True)  # this start of its Python also leaves the hold


def _releases_packages() -> dict[str, metadata.Distribution]:
    """Those of this process, which is a release's own."""
    return {_name(each): each for each in reversed(list(metadata.distributions()))}


def _name(package: metadata.Distribution) -> str:
    return re.sub(r"[-_.]+", "-", package.metadata["Name"]).lower()


def _constraints() -> list[str]:
    have = _releases_packages()
    pinned = [have[name] for name in _PINNED if name in have]
    lines = [f"{_name(each)}=={each.version}" for each in pinned]
    lines += [
        f"{name}<0  # it would hide the release's TensorFlow"
        for name in _OTHER_TENSORFLOWS
        if name not in have
    ]
    needs = [need for each in pinned if _name(each).startswith("tensorflow") for need in each.requires or ()]
    return lines + [need for need in needs if "extra ==" not in need and "[" not in need]


def _write_programs(folder: Path, release: Release) -> None:
    """The release's, run by the venv's Python, so that pip installs here and TensorBoard finds plugins."""
    pips = ("pip", "pip3", f"pip{sysconfig.get_python_version()}")
    python = str(folder / "bin/python")
    commands = {name: [python, "-m", "pip"] for name in pips}
    commands["fxstack"] = [str(release.path / "bin/fxstack")]
    for package in _releases_packages().values():
        for entry in package.entry_points:
            if entry.group == "console_scripts" and entry.name in (
                "horovodrun",
                "tensorboard",
                "saved_model_cli",
            ):
                module, _, function = entry.value.partition(":")
                start = f"import sys, {module} as m; sys.argv[0] = {entry.name!r}; sys.exit(m.{function}())"
                commands[entry.name] = [python, "-c", start]
    for name, words in commands.items():
        file = folder / "bin" / name
        if not file.exists() or _MARK.encode() in file.read_bytes():  # else pip has installed the user's own
            write_atomically(file, os.fsencode(f'#!/bin/sh\n{_MARK}\nexec {shlex.join(words)} "$@"\n'), 0o755)


def _conflicts(folder: Path) -> list[str]:
    have, found = _releases_packages(), []
    for own in metadata.distributions(path=[str(_site_packages(folder))]):
        name = _name(own)
        if name in _OTHER_TENSORFLOWS or (name in _PINNED and name in have):
            found.append(f"{name} {own.version} hides the release's. Remove it: pip uninstall {name}")

    def complaints(python: object) -> list[str]:
        done = subprocess.run(
            [str(python), "-m", "pip", "check"], capture_output=True, text=True, check=False
        )
        return done.stdout.splitlines() if done.returncode else []

    releases_own = complaints(sys.executable)
    return found + [line for line in complaints(folder / "bin/python") if line not in releases_own]
