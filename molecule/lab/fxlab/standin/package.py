"""Builds one RPM of the catalog."""

import re
import shutil
import subprocess
from pathlib import Path

from .catalog import Rpm
from .layouts import ARCH

_DOCUMENTATION = tuple(f"usr/share/{name}" for name in ("doc", "info", "lintian", "locale", "man"))

# Files go in as they are, and unpack fast, since every test installs them.
_MACROS = """\
%define _binary_payload w1.zstdio
%define _build_id_links none
%define __os_install_post %{nil}
%define __spec_install_pre %{___build_pre}
"""


def build(rpm: Rpm, debs: Path, work: Path, output: Path) -> Path:
    tree = work / rpm.name / "tree"
    tree.mkdir(parents=True)
    archives = [next(debs.glob(f"{deb}_*.deb")) for deb in rpm.debs]
    _fill(tree, rpm, archives)
    version = rpm.version or _upstream_version(archives[0])
    spec = tree.with_name("package.spec")
    spec.write_text(_spec(rpm, version, tree))
    macros = {
        "_topdir": tree.parent,
        "_rpmdir": output,
        "_rpmfilename": f"{rpm.name}-{version}-1.el8.{ARCH}.rpm",
    }
    defines = [f"--define={name} {value}" for name, value in macros.items()]
    subprocess.run(["rpmbuild", "-bb", "--quiet", f"--buildroot={tree}", *defines, spec], check=True)
    return output / str(macros["_rpmfilename"])


def _fill(tree: Path, rpm: Rpm, archives: list[Path]) -> None:
    for archive in archives:
        subprocess.run(["dpkg-deb", "--extract", archive, tree], check=True)
    for name in ("bin", "sbin", "lib"):  # On the node these are links into /usr.
        if (tree / name).is_dir():
            shutil.copytree(tree / name, tree / "usr" / name, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(tree / name)
    for pattern in (*_DOCUMENTATION, *rpm.without):
        for path in list(tree.glob(pattern)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
    for name in rpm.preinstalled:
        copy = tree / name.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(name, copy, follow_symlinks=False)
    if rpm.layout:
        rpm.layout(tree)


def _upstream_version(archive: Path) -> str:
    """2.39.5 from git_1%3a2.39.5-0+deb12u2_amd64.deb."""
    version = archive.name.split("_")[1].rpartition("%3a")[2]
    return re.split(r"[^0-9.]", version)[0].rstrip(".")


def _spec(rpm: Rpm, version: str, tree: Path) -> str:
    lines = [
        _MACROS,
        f"Name: {rpm.name}",
        f"Version: {version}",
        "Release: 1.el8",
        f"Summary: Stand-in for EL8's {rpm.name}",
        "License: as the Debian packages it holds",
        "AutoReqProv: no",
        *(f"Requires: {name}" for name in rpm.requires),
        *(f"Provides: {name}" for name in rpm.provides),
        "%description",
        "Part of the fxstack lab.",
        *(["%post", rpm.post] if rpm.post else []),
        "%files",
        "%defattr(-,root,root,-)",
    ]
    for path in sorted(tree.rglob("*")):
        installed = Path("/", path.relative_to(tree))
        if path.is_symlink() or not path.is_dir():
            lines.append(f'"{installed}"')
        elif not installed.exists():
            lines.append(f'%dir "{installed}"')
    return "\n".join(lines) + "\n"
