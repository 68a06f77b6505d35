"""A machine as Spack's configuration: its compilers, MPI, SSL2 and Pythons as externals."""

import glob
import os
import re
import shutil
from typing import Dict, List, Optional

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._core.process import output_of, search_path
from fxstack._node.facts import toolchain
from fxstack._node.facts.records import Compiler, Mpi, Python

OLDEST_CLANG = 16  # that compiles TensorFlow
SITES = ("gcc", "fx700", "fx1000", "fugaku")
_USUAL_FOLDERS = {
    "fx700": "/opt/FJSVstclanga/cp-1.0.21.01",
    "fx1000": "/opt/FJSVxtclanga/tcsds-1.2.42",
    "fugaku": "/opt/FJSVxtclanga/tcsds-1.2.42",
}
_PYTHONS = ("python", "fx-python")
_LANGUAGES = {"c": "fcc", "cxx": "FCC", "fortran": "frt"}
_HAS_HEADERS = "import os, sysconfig; print(os.path.exists(sysconfig.get_path('include') + '/Python.h'))"


def version_problem(version: str) -> str:
    """The recipes keep to the package API, which holds throughout Spack 1."""
    found = re.match(r"1\.(\d+)\.", version)
    if found and int(found.group(1)) >= (2 if "dev" in version else 1):
        return ""
    return f"This is Spack {version}, and the recipes need 1.1 or a later 1.x."


def takes_wheel(variants: str, by_default: bool) -> bool:
    """Whether these variants of the fxstack recipe ask for TensorFlow's published wheel."""
    found = re.search(r"([+~-])wheel\b|\bwheel=+(\w+)", variants)
    return by_default if not found else found.group(1) == "+" or (found.group(2) or "").lower() == "true"


def fujitsu_compiler(site: str, folder: str) -> Optional[Json]:
    """fcc and what lies beside it; None for a site without it."""
    if site == "gcc":
        if folder:
            raise BadInputError(f"The site gcc has no use for {folder}. Choose fx700, fx1000 or fugaku.")
        return None
    example = f"Name the folder that holds bin/fcc, such as {_USUAL_FOLDERS[site]}."
    if not folder:
        raise BadInputError(f"The site {site} needs the Fujitsu compiler's folder. {example}")
    folder = os.path.abspath(os.path.expanduser(folder))
    lacking = [f"bin/{name}" for name in _LANGUAGES.values() if not os.path.isfile(f"{folder}/bin/{name}")]
    banner = output_of("env", f"LD_LIBRARY_PATH={folder}/lib64", f"{folder}/bin/fcc", "--version")
    version = re.search(r"\(FCC\) ([a-z\d.]+)", banner)
    if not version and os.path.exists(f"{folder}/bin/fccpx") and os.uname().machine != "aarch64":
        raise BadInputError(
            f"In {folder}, only the cross compiler runs on this host. Run this in a job on a compute "
            "node, or use site.yml with fxstack_executor."
        )
    if not os.path.isdir(folder):
        raise BadInputError(f"The compiler's folder {folder} does not exist. {example}")
    if lacking:
        raise BadInputError(f"{folder} has no {', '.join(lacking)}. {example}")
    if not version:
        raise BadInputError(f"{folder}/bin/fcc does not run here as the Fujitsu compiler. {example}")
    if not os.path.exists(f"{folder}/lib64/libfjlapackexsve.so"):
        raise BadInputError(f"{folder} lacks SSL2 (lib64/libfjlapackexsve.so). Install the whole compiler.")
    return {"folder": folder, "version": version.group(1)}


def with_headers(pythons: List[Python]) -> List[Python]:
    return [python for python in pythons if output_of(python["path"], "-I", "-c", _HAS_HEADERS) == "True"]


def make() -> Optional[Json]:
    program = shutil.which("make", path=search_path())
    version = program and toolchain.version_in(output_of(program, "--version"))
    return {"path": program, "version": version} if version else None


def clang() -> Optional[Json]:
    """The default one, or else the newest that Debian names by its version, if it is new enough."""
    numbered = sorted(glob.glob("/usr/bin/clang++-[0-9][0-9]"), reverse=True)
    for cxx in filter(None, [shutil.which("clang++", path=search_path()), *numbered]):
        version = toolchain.version_in(output_of(cxx, "-dumpversion"))
        if version and int(version.split(".")[0]) >= OLDEST_CLANG:
            return {"cc": "clang".join(cxx.rsplit("clang++", 1)), "cxx": cxx, "version": version}
    return None


def with_fortran(compilers: List[Compiler]) -> List[Json]:
    paths = [os.path.join(os.path.dirname(found["cc"]), "gfortran") for found in compilers]
    return [
        {**found, "fortran": path if os.path.exists(path) else ""} for found, path in zip(compilers, paths)
    ]


def configuration(
    target: str,
    compilers: List[Json],
    pythons: List[Python],
    mpi: Optional[Mpi],
    gmake: Optional[Json],
    fujitsu: Optional[Json],
    module: str,
    variants: str,
    llvm: Optional[Json] = None,
) -> Json:
    """The `packages` section."""
    externals: Dict[str, List[Json]] = {
        "gcc": [_gcc(found) for found in compilers],
        "llvm": [_llvm(llvm)] if llvm else [],
        **{
            name: [_external(f"{name}@{found['version']}", _prefix_of(found["path"])) for found in pythons]
            for name in _PYTHONS
        },
        "gmake": [_external(f"gmake@{gmake['version']}", _prefix_of(gmake["path"]))] if gmake else [],
    }
    packages: Json = {"all": {"require": [f"target={target}"]}}
    if variants.strip():
        packages["fxstack"] = {"require": [variants.strip()]}
    if fujitsu:
        externals.update(_fujitsu(fujitsu["folder"], fujitsu["version"], module))
        packages.update({name: {"require": ["fujitsu-ssl2"]} for name in ("blas", "lapack")})
    if mpi and mpi["kind"] == "openmpi":
        externals["openmpi"] = [_external(f"openmpi@{mpi['version']}", mpi["root"])]
    elif mpi:
        compiler = f"fj@={fujitsu['version']}" if fujitsu else f"gcc@={compilers[0]['version']}"
        externals["fujitsu-mpi"] = [_built_by(compiler, f"fujitsu-mpi@{mpi['version']}", mpi["root"])]
    if mpi:
        packages["mpi"] = {"require": ["openmpi" if mpi["kind"] == "openmpi" else "fujitsu-mpi"]}
    for name, found in externals.items():
        if found:  # another Python or LLVM may be needed; all else that is here is to be used
            packages[name] = {"externals": found, "buildable": name in (*_PYTHONS, "llvm")}
    if not pythons:
        packages["fx-venv"] = {"require": ["+own_python"]}
    return packages


def _gcc(found: Json) -> Json:
    programs = {"c": found["cc"], "cxx": found["cxx"], "fortran": found["fortran"]}
    spec = f"gcc@{found['version']} languages=c,c++" + (",fortran" if found["fortran"] else "")
    compilers = {language: path for language, path in programs.items() if path}
    return {**_external(spec, _prefix_of(found["cc"])), "extra_attributes": {"compilers": compilers}}


def _llvm(found: Json) -> Json:
    external = _external(f"llvm@{found['version']} +clang ~flang", _prefix_of(found["cc"]))
    return {**external, "extra_attributes": {"compilers": {"c": found["cc"], "cxx": found["cxx"]}}}


def _fujitsu(folder: str, version: str, module: str) -> Dict[str, List[Json]]:
    attributes = {
        "compilers": {language: f"{folder}/bin/{name}" for language, name in _LANGUAGES.items()},
        "environment": {"prepend_path": {"LD_LIBRARY_PATH": f"{folder}/lib64"}},
        "extra_rpaths": [f"{folder}/lib64"],
    }
    compiler = {**_external(f"fj@{version}", folder), "extra_attributes": attributes}
    if module:
        compiler["modules"] = [module]
    return {
        "fj": [compiler],
        "fujitsu-ssl2": [_built_by(f"fj@={version}", f"fujitsu-ssl2@{version}", folder)],
    }


def _built_by(compiler: str, spec: str, prefix: str) -> Json:
    """These recipes require a compiler but depend on none, so `%fj` in the spec would not concretize."""
    return {**_external(spec, prefix), "dependencies": [{"spec": compiler, "deptypes": "build"}]}


def _external(spec: str, prefix: str) -> Json:
    return {"spec": spec, "prefix": prefix}


def _prefix_of(program: str) -> str:
    return os.path.dirname(os.path.dirname(program))
