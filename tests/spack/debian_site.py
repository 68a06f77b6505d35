"""This host as a site for tf2.2: the fcc double on clang 8, a Python 3.8, and Debian's libraries."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.spack import conda_forge
from tests.spack.doubles import fujitsu

_MULTIARCH = f"/usr/lib/{os.uname().machine}-linux-gnu"
# Spack's name: Debian's name, variants, prefix
_LIBRARIES = {
    "freetype": ("libfreetype-dev", "", "/usr"),
    "hdf5": ("libhdf5-dev", "+hl +shared ~mpi", f"{_MULTIARCH}/hdf5/serial"),
    "libjpeg-turbo": ("libjpeg62-turbo-dev", "", "/usr"),
    "libxml2": ("libxml2-dev", "", "/usr"),
    "libxslt": ("libxslt1-dev", "~crypto", "/usr"),
    "libyaml": ("libyaml-dev", "", "/usr"),
    "pkgconf": ("pkgconf", "", "/usr"),
    "zlib": ("zlib1g-dev", "", "/usr"),
}
_PROVIDERS = {"jpeg": "libjpeg-turbo", "pkgconfig": "pkgconf", "zlib-api": "zlib"}


def install_fcc(folder: Path, fast: bool = True) -> Path:
    """The double on clang 8. Skips the test if the host lacks something."""
    if os.uname().machine != "x86_64" or not shutil.which("dpkg-query"):
        pytest.skip("needs Debian on x86_64")
    if fujitsu.lacking():
        pytest.skip(f"needs {', '.join(fujitsu.lacking())}")
    return fujitsu.install(folder, fast, clang=conda_forge.prefix(*fujitsu.CLANG))


def configure(spack, compiler: Path, **more_externals: dict) -> None:
    """Everything compiles at -O0. Skips the test if the host lacks something."""
    folder = install_fcc(compiler)
    externals = {
        name: {"spec": f"{name}@{_version(package)} {variants}", "prefix": prefix}
        for name, (package, variants, prefix) in _LIBRARIES.items()
    }
    packages = spack.site("fx700", "--compiler-dir", folder, "--python", _python())
    packages["all"]["require"] = ["target=x86_64"]
    packages["fx-python"]["buildable"] = False
    for gcc in packages["gcc"]["externals"]:
        gcc["extra_attributes"]["environment"] = {"set": {"CFLAGS": "-O0 -g0", "FOPT": "-O0"}}
    for name, external in {**externals, **more_externals}.items():
        packages[name] = {"externals": [external], "buildable": False}
    packages.update({virtual: {"require": [name]} for virtual, name in _PROVIDERS.items()})
    spack.configure("packages", packages)


def _python() -> Path:
    found = [*sorted(Path.home().glob(".pyenv/versions/3.8.*/bin/python3.8")), shutil.which("python3.8")]
    if not found[0]:
        pytest.skip("needs python3.8")
    return Path(found[0])


def _version(package: str) -> str:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}", package]
    found = re.match(
        r"installed (?:\d+:)?(\d+(?:\.\d+)*)", subprocess.run(query, capture_output=True, text=True).stdout
    )
    if not found:
        pytest.skip(f"needs Debian's {package}")
    return found[1]
