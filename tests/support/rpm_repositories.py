"""A small EL8 DVD of real, signed RPMs, and a real dnf to install them."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from fxstack._stacks.os_packages import NAMES
from tests.support import output, run, tool, write

MODULAR = "1.module+el8.10.0+1+abc"
PERL_524 = "2.module+el8.10.0+2+def"
KEY = "RPM-GPG-KEY-rockyofficial"


@dataclass(frozen=True)
class Rpm:
    name: str
    tags: str = ""  # lines of the spec, separated by ;
    version: str = "1"
    release: str = "1.el8"
    files: tuple[str, ...] = ()
    module: str = ""

    def file(self, arch: str) -> str:
        return f"{self.name}-{self.version}-{self.release}.{'noarch' if 'noarch' in self.tags else arch}.rpm"


def _glibc(release: str) -> list[Rpm]:
    same = f"= 2.28-{release}"
    tags = {
        "glibc": f"Provides: libc.so.6()(64bit); Requires: (glibc-gconv-extra {same} if rpm-config)",
        "glibc-gconv-extra": f"Requires: glibc {same}",
        "glibc-devel": f"Requires: glibc {same}, kernel-headers",
    }
    return [Rpm(name, text, "2.28", release) for name, text in tags.items()]


def _libffi(release: str) -> list[Rpm]:
    return [
        Rpm("libffi", "", "3.1", release),
        Rpm("libffi-devel", f"Requires: libffi = 3.1-{release}", "3.1", release),
        Rpm("libffi-tools", f"Requires: libffi = 3.1-{release}", "3.1", release),
    ]


def _ucx(version: str, release: str) -> list[Rpm]:
    same = f"Requires: ucx = {version}-{release}"
    return [
        Rpm(name, "" if name == "ucx" else same, version, release)
        for name in ("ucx", *NAMES["el"]["infiniband"])
    ]


_SPECIAL = [
    Rpm("rocky-release", "Provides: system-release; BuildArch: noarch", "8.10"),
    Rpm("rocky-release", "Provides: system-release; BuildArch: noarch", "8.9"),
    *_glibc("236.el8_9.7"),
    *_glibc("251.el8"),
    *_glibc("251.el8_10.2"),
    *_libffi("24.el8"),
    *_libffi("25.el8_10"),
    Rpm("kernel-core", "Provides: kernel-uname-r"),
    Rpm("kernel-headers"),
    Rpm("gcc", "Requires: glibc-devel >= 2.2, libc.so.6()(64bit), rpm-config"),
    Rpm("rpm-config", "BuildArch: noarch"),
    Rpm("make", "Requires: /usr/bin/env"),
    Rpm("coreutils", "", files=("/usr/bin/env",)),
    Rpm("coreutils-single", "Provides: coreutils", files=("/usr/bin/env",)),
    Rpm("pciutils", "Requires: /usr/share/hwdata/pci.ids, kernel-uname-r"),
    Rpm("hwdata", "BuildArch: noarch", files=("/usr/share/hwdata/pci.ids",)),
    Rpm("lsof", "Requires: (lsof-selinux if selinux-policy), (absent or libtirpc), (absent if unheard-of)"),
    Rpm("lsof-selinux"),
    Rpm("selinux-policy"),
    Rpm("libtirpc"),
    Rpm("tcsh", "", "6"),
    Rpm("tcsh", "Requires: absent", "7"),
    Rpm("tk", "Requires: (libX >= 2 with libX < 3), libold.so.1"),
    *(Rpm("libX", version=version) for version in "123"),
    *(Rpm("libold", f"Provides: libold.so.{version}", version) for version in "12"),
    Rpm("strace"),
    Rpm("uninstallable", "Requires: stranded"),
    Rpm("stranded", "Requires: libgone.so.1"),
]
APPSTREAM = [
    *_ucx("1.15", "1.el8"),
    *_ucx("1.15", "2.el8_10"),
    Rpm("git", "Requires: perl(SSL)"),
    Rpm("perl-SSL", "Provides: perl(SSL)", release=MODULAR, module="perl-SSL:2.066:1:aaaa"),
    Rpm("perl-SSL", "Provides: perl(SSL)", release=PERL_524, module="perl-SSL:2.066:1:bbbb"),
    Rpm("python36", "Provides: python3", "3.6.8", MODULAR, module="python36:3.6:1:aaaa"),
    Rpm("nginx", "Epoch: 1", "1.14.1", MODULAR, module="nginx:1.10:1:aaaa"),
    Rpm("nginx", "Epoch: 1", "1.22.1", MODULAR, module="nginx:1.1:1:aaaa"),
    Rpm("ruby", "", "3.1", MODULAR, module="ruby:3.1:1:aaaa"),
    *map(Rpm, ("python3.11", "python3.11-devel", "gcc-toolset-12-gcc-c++", "gcc-toolset-13-gcc-c++")),
]
_NAMED = {"python3", *(rpm.name for rpm in (*_SPECIAL, *APPSTREAM))}
BASEOS = [*_SPECIAL, *(Rpm(name) for group in NAMES["el"].values() for name in group if name not in _NAMED)]
_DEFAULTS = {"perl": "5.26", "perl-SSL": "2.066", "python36": "3.6", "nginx": "1.10"}
_PERL_OF = {"perl-SSL:2.066:1:aaaa": "5.26", "perl-SSL:2.066:1:bbbb": "5.24"}


def _modules(arch: str) -> str:
    documents = []
    for label in ("perl:5.26:1:aaaa", "perl:5.24:1:aaaa", *(rpm.module for rpm in APPSTREAM if rpm.module)):
        name, stream, version, context = label.split(":")
        rpms = [
            f"{rpm.name}-{int('Epoch' in rpm.tags)}:{rpm.version}-{rpm.release}.{arch}"
            for rpm in APPSTREAM
            if rpm.module == label
        ]
        needs = {"platform": ["el8"], **({"perl": [_PERL_OF[label]]} if label in _PERL_OF else {})}
        data = {"name": name, "stream": stream, "version": int(version), "context": context, "arch": arch}
        data.update(summary="s", description="d", license={"module": ["MIT"]}, artifacts={"rpms": rpms})
        data.update(dependencies=[{"requires": needs}])
        documents.append({"document": "modulemd", "version": 2, "data": data})
    documents += [
        {"document": "modulemd-defaults", "version": 1, "data": {"module": name, "stream": stream}}
        for name, stream in _DEFAULTS.items()
    ]
    # Vendors do not quote streams that look like numbers.
    return yaml.safe_dump_all(documents, explicit_start=True, explicit_end=True).replace("'", "")


def build(rpms: list[Rpm], arch: str, folder: Path) -> None:
    """As few runs of rpmbuild as can be: each has one version of a name, and one module."""
    batches: list[list[Rpm]] = []
    for rpm in rpms:
        fitting = (b for b in batches if all(o.name != rpm.name and o.module == rpm.module for o in b))
        if batch := next(fitting, None):
            batch.append(rpm)
        else:
            batches.append([rpm])
    for batch in batches:
        lines = ["Name: all", "Version: 1", "Release: 1", "Summary: s", "License: MIT", "Vendor: Rocky"]
        lines += [f"ModularityLabel: {batch[0].module}"] if batch[0].module else []
        lines += ["%description", "%install"]
        lines += [f"install -D /dev/null %{{buildroot}}{path}" for rpm in batch for path in rpm.files]
        for rpm in batch:
            lines += [f"%package -n {rpm.name}", f"Version: {rpm.version}", f"Release: {rpm.release}"]
            lines += ["Summary: <s> & t", "AutoReqProv: no", *rpm.tags.split("; ")]
            lines += [f"%description -n {rpm.name}", f"%files -n {rpm.name}", *rpm.files]
        with tempfile.TemporaryDirectory() as work:
            macros = {"_topdir": work, "_rpmdir": folder, "__os_install_post": "%{nil}"}
            macros["_rpmfilename"] = "%%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm"
            defines = [f"--define={name} {value}" for name, value in macros.items()]
            spec = write(Path(work, "all.spec"), "\n".join(lines) + "\n")
            output(tool("rpmbuild"), "-bb", "--quiet", f"--target={arch}", *defines, spec)


def sign(packages: list[Path], public_key: Path) -> None:
    with tempfile.TemporaryDirectory() as home:  # short, for the agent's socket
        env = {**os.environ, "GNUPGHOME": home}
        gpg, signer = tool("gpg"), "test@fxstack.invalid"
        try:
            output(
                gpg, "--batch", "--passphrase=", "--quick-generate-key", signer, "rsa2048", "sign", env=env
            )
            write(public_key, output(gpg, "--armor", "--export", signer, env=env) + "\n")
            defines = (f"--define=__gpg {gpg}", f"--define=_gpg_name {signer}")
            output(tool("rpmsign"), *defines, "--addsign", *packages, env=env)
        finally:
            run("gpgconf", "--kill", "gpg-agent", env=env)


def index(folder: Path, *options: str, modules: str = "") -> None:
    shutil.rmtree(folder / "repodata", ignore_errors=True)
    output(tool("createrepo_c"), "--quiet", "--no-database", *options, folder)
    if modules:
        with tempfile.TemporaryDirectory() as work:
            file = write(Path(work, "modules.yaml"), modules)
            output(tool("modifyrepo_c"), "--mdtype=modules", file, folder / "repodata")


def reindex(dvd: Path, arch: str, *options: str) -> None:
    index(dvd / "BaseOS", *options)
    index(dvd / "AppStream", *options, modules=_modules(arch))


def make_dvd(folder: Path, arch: str) -> Path:
    build(BASEOS, arch, folder / "BaseOS/Packages")
    build(APPSTREAM, arch, folder / "AppStream/Packages")
    sign(sorted(folder.rglob("*.rpm")), folder / KEY)
    reindex(folder, arch)
    return folder


class Root:
    """A node, as a folder. The RPMs have no scripts, so nothing of the target runs."""

    def __init__(self, folder: Path, arch: str, *installed: Path) -> None:
        self.folder, self.arch = folder, arch
        self._rpm = (tool("rpm"), f"--root={folder}")
        if os.geteuid():
            pytest.skip("needs root, for dnf --installroot")
        output(*self._rpm, "--install", "--justdb", "--ignorearch", "--nodeps", "--nosignature", *installed)

    def install(self, repository: Path, *words: str) -> subprocess.CompletedProcess[str]:
        keys = " ".join(key.as_uri() for key in repository.glob("keys/*.asc"))
        conf = write(
            self.folder / "dnf.conf",
            "[main]\nreposdir=/nonexistent\nplugins=0\nbest=1\nmodule_platform_id=platform:el8\n"
            f"[bundle]\nname=bundle\nbaseurl={repository.as_uri()}\ngpgcheck=1\ngpgkey={keys}\n",
        )
        options = (f"--installroot={self.folder}", f"--forcearch={self.arch}", "--releasever=8")
        return run(tool("dnf"), "-y", "-c", conf, *options, "install", *words)

    def installed(self) -> set[str]:
        return set(output(*self._rpm, "--query", "--all").split())
