"""Checks of the prefix, the build folder and the temporary folder."""

from __future__ import annotations

import os
import re
from typing import Iterator

from fxstack._checks.model import GIB, Needs
from fxstack._core.files import is_within
from fxstack._core.findings import Finding, error, warning
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS
from fxstack._core.prefix import STATE
from fxstack._node.facts.records import Facts

RELEASE_BYTES = 3.5 * GIB  # the wheels and the venv made from them
BUILD_BYTES = 2.5 * GIB


def writable(facts: Facts, needs: Needs) -> Iterator[Finding]:
    prefix, build = facts["paths"]["prefix"], facts["paths"]["build"]
    read_only_share = prefix["fs"] in NETWORK_FILE_SYSTEMS and needs.another_host_writes
    if needs.writes_prefix and not prefix["writable"] and not read_only_share:
        fix = "Set fxstack_prefix to a folder of yours, or run as root (on NFS, without root_squash)."
        yield error("prefix-writable", f"{prefix['path']} cannot be written.", fix)
    if needs.builds and needs.installs and not build["writable"]:
        yield error("build-writable", f"{build['path']} cannot be written.", "Change fxstack_build_dir.")


def readable(facts: Facts, needs: Needs) -> Iterator[Finding]:
    prefix = facts["paths"]["prefix"]
    if prefix["closed_to_job_user"] and facts["job_user"]["uid"] is not None:
        closed = prefix["closed_to_job_user"]
        found = f"{facts['job_user']['name']} cannot enter {closed}, so cannot run jobs from the prefix."
        yield error("prefix-readable", found, f"chmod o+x {closed}, or change fxstack_prefix.")
    elif prefix["closed_to_others"] and facts["root"]:
        closed = prefix["closed_to_others"]
        yield warning("prefix-readable", f"Other users cannot enter {closed}.", f"chmod o+x {closed}")
    if facts["root"] and needs.writes_prefix and prefix["foreign_owner"]:
        found = f"Another user owns {prefix['foreign_owner']}, and so can replace what root runs there."
        yield warning("prefix-owner", found, "Deploy as that user, or to a prefix that root owns.")


def executable(facts: Facts, needs: Needs) -> Iterator[Finding]:
    paths = facts["paths"]
    if paths["prefix"]["noexec"]:
        yield error("noexec", f"{paths['prefix']['path']} is mounted noexec.", "Change fxstack_prefix.")
    if needs.builds and paths["build"]["noexec"]:
        yield error("noexec", f"{paths['build']['path']} is mounted noexec.", "Change fxstack_build_dir.")
    if paths["temp"]["noexec"]:
        found = f"{paths['temp']['path']} is mounted noexec. fxstack runs nothing there, but pip builds do."
        yield warning("noexec", found, "Users who compile packages should set TMPDIR.")


def space(facts: Facts, needs: Needs) -> Iterator[Finding]:
    prefix, build = facts["paths"]["prefix"], facts["paths"]["build"]
    if not needs.installs:
        return
    wanted = [(prefix, RELEASE_BYTES, "fxstack_prefix")]
    if needs.builds and build["device"] != prefix["device"]:  # on one disk, the build is gone before the venv
        wanted.append((build, BUILD_BYTES, "fxstack_build_dir"))
    for folder, size, variable in wanted:
        if folder["free"] < size and folder["writable"]:
            found = f"{folder['path']} has {folder['free'] / GIB:.1f} GiB free and needs {size / GIB:.1f}."
            yield error("disk", found, f"Free space, or change {variable}.")


def build_folder(facts: Facts, needs: Needs) -> Iterator[Finding]:
    build = facts["paths"]["build"]
    if needs.builds and not re.fullmatch(r"[\w/.+-]+", build["real"]):
        found = f"Horovod's CMake files break on the spaces or symbols in {build['real']}."
        yield error("build-path", found, "Set fxstack_build_dir to a plain path.")
    if needs.builds and build["fs"] in NETWORK_FILE_SYSTEMS:
        found = f"{build['path']} is on {build['fs']}, where builds are slow and trip over time stamps."
        yield warning("network-fs", found, "Set fxstack_build_dir to a local disk.")


def overlap(facts: Facts, needs: Needs) -> Iterator[Finding]:
    prefix = facts["paths"]["prefix"]["real"]
    others = {
        "fxstack_build_dir": facts["paths"]["build"]["real"],
        "fxstack_mpi_root": needs.mpi_root,
        "fxstack_compiler": needs.compiler,
        "fxstack_python": needs.python,
        "fxstack_cache_dir": needs.cache_dir,
    }
    others = {name: facts["home"] + path[1:] if path[:2] == "~/" else path for name, path in others.items()}
    ours = [
        STATE,
        "share/fxstack",
        *(f"{facts['arch']}/{name}" for name in ("releases", "current", "python", "spack")),
    ]
    for variable, path in others.items():
        for folder in (os.path.join(prefix, name) for name in ours):
            if os.path.isabs(path) and is_within(path, folder):
                found = f"{variable} ({path}) lies in {folder}, which fxstack prunes and removes."
                yield error("overlap", found, f"Move {variable} out of it.")
    for variable in ("fxstack_mpi_root", "fxstack_cache_dir"):
        path = others[variable]
        if os.path.isabs(path) and path.rstrip("/") not in ("", "/usr") and is_within(prefix, path):
            yield error("overlap", f"The prefix lies in {variable} ({path}).", "Use separate trees.")
    if re.search(r"/(x86_64|aarch64)/(releases|python|spack)/|/\.fxstack/", prefix + "/"):
        yield error(
            "overlap", f"The prefix {prefix} lies inside another prefix's files.", "Change fxstack_prefix."
        )


CHECKS = (writable, readable, executable, space, build_folder, overlap)
