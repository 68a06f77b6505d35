"""What the spack provider needs to know of a node, beyond the other facts. Changes nothing."""

import os
import re
import shutil
import sys
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.process import search_path
from fxstack._node.facts.records import Facts, SpackFacts, SpackSettings
from fxstack._node.spack import spack_site

TOOLS = ("bzip2", "file", "gpg", "gpgconf", "gzip", "tar", "unzip", "xz")
BUILTIN = "repos/spack_repo/builtin"


def facts(choices: SpackSettings, others: Facts, has_locks: bool) -> SpackFacts:
    try:
        fujitsu, problem = spack_site.fujitsu_compiler(choices["site"], choices["compiler_dir"]), ""
    except BadInputError as error:
        fujitsu, problem = None, str(error)
    root, packages = os.path.expanduser(choices["root"]), os.path.expanduser(choices["packages_root"])
    adopted = others["adopted_python"]
    return {
        "fujitsu": fujitsu,
        "compiler_problem": problem,
        "root": root,
        "version": _spack_version(root) if root else None,
        "packages_root": packages,
        "packages_api": _packages_api(packages) if packages else None,
        "python_tag": "cp{}{}".format(*sys.version_info),
        "pythons": spack_site.with_headers([adopted] if adopted else others["pythons"]),
        "compilers": spack_site.with_fortran(others["compilers"]),
        "make": spack_site.make(),
        "lacking_tools": [tool for tool in TOOLS if not shutil.which(tool, path=search_path())],
        "clang": spack_site.clang() if choices["needs_clang"] else None,
        "compiles_tensorflow": choices["compiles_tensorflow"],
        "locks": has_locks,
    }


def _spack_version(root: str) -> str:
    return _find(Path(root, "lib/spack/spack/__init__.py"), r'(?m)^__version__ = "(.+)"')


def _packages_api(root: str) -> str:
    return _find(Path(root, BUILTIN, "repo.yaml"), r"api: *(\S+)")


def _find(file: Path, pattern: str) -> str:
    try:
        found = re.search(pattern, file.read_text(encoding="utf-8", errors="replace"))
    except OSError:
        return ""
    return found.group(1) if found else ""
