"""Finding a node's Pythons, compilers and MPI libraries. Changes nothing."""

import glob
import os
import re
import shlex
import shutil
from typing import Dict, List, Optional

from fxstack._core.process import output_of, search_path
from fxstack._node.facts.records import Compiler, Mpi, Python

EL_OPEN_MPI = "/usr/lib64/openmpi"  # its RPM keeps it off PATH
OFED_OPEN_MPI = "/usr/mpi/gcc/openmpi-*"  # as does Mellanox OFED's
PACKAGED = (EL_OPEN_MPI, "/usr")  # where EL's and Debian's own packages put Open MPI

# A venv or a version manager's shim answers with the interpreter behind it.
_DESCRIBE_PYTHON = (
    "import os, sys; print('%d.%d.%d' % sys.version_info[:3]); "
    "print(os.path.realpath(getattr(sys, '_base_executable', sys.executable)))"
)


def version_in(text: str) -> Optional[str]:
    found = re.search(r"\d+(\.\d+)+", text)
    return found.group() if found else None


def describe_python(program: str) -> Optional[Python]:
    lines = output_of(program, "-I", "-S", "-c", _DESCRIBE_PYTHON).splitlines()[-2:]
    return {"version": lines[0], "path": lines[1]} if len(lines) == 2 and version_in(lines[0]) else None


def system_pythons() -> List[Python]:
    """Only the OS's own: one in a user's PATH may be private to that user, or gone tomorrow."""
    programs = ["/usr/libexec/platform-python"]
    for folder in ("/usr/bin", "/usr/local/bin"):
        programs += sorted(p for p in glob.glob(folder + "/python3.*") if re.search(r"/python3\.\d+$", p))
    found = filter(None, map(describe_python, programs))
    return list({python["path"]: python for python in found}.values())


def compilers(site_cxx: str = "") -> List[Compiler]:
    """GCC installs, the preferred first: the default one, then gcc-toolsets from old to new."""
    toolsets = glob.glob("/opt/rh/gcc-toolset-*/root/usr/bin/g++")
    toolsets.sort(key=lambda path: (len(path), path))
    found: List[Compiler] = []
    for name in [site_cxx] if site_cxx else ["g++", *toolsets]:
        cxx = shutil.which(name, path=search_path())
        if not cxx:
            continue
        folder, program = os.path.split(cxx)
        cc = os.path.join(folder, program.replace("g++", "gcc"))
        version = version_in(output_of(cxx, "-dumpfullversion", "-dumpversion"))
        if version and "g++" in program and os.path.exists(cc):
            runtime = os.path.realpath(output_of(cxx, "-print-file-name=libstdc++.so.6"))
            own_runtime = os.path.exists(runtime) and not runtime.startswith(("/usr/lib", "/lib"))
            found.append({"cc": cc, "cxx": cxx, "version": version, "own_runtime": own_runtime})
    return found


def parse_wrapper_flags(shown: str) -> Dict[str, List[str]]:
    """Only where the headers and libraries are. The rest is for the wrapper's compiler, maybe fcc."""
    flags: Dict[str, List[str]] = {"-I": [], "-L": [], "-l": []}
    words = iter(shlex.split(shown))
    for word in words:
        if word[:2] in flags and word != "-lmpi_cxx":  # C++ bindings have their compiler's ABI
            value = word[2:] or next(words, "")
            if value not in flags[word[:2]]:
                flags[word[:2]].append(value)
    return {"include_dirs": flags["-I"], "library_dirs": flags["-L"], "libraries": flags["-l"]}


def describe_mpi(root: str) -> Optional[Mpi]:
    launcher = os.path.join(root, "bin", "mpirun")
    fujitsu = os.path.join(root, "bin", "mpifcc")
    kind, wrapper = ("fujitsu", fujitsu) if os.path.exists(fujitsu) else ("openmpi", f"{root}/bin/mpicc")
    environment = ["env", "PATH=" + search_path(f"{root}/bin"), f"LD_LIBRARY_PATH={root}/lib64:{root}/lib"]
    shown, banner = output_of(*environment, wrapper, "-show"), output_of(*environment, launcher, "--version")
    if not shown or not banner or (kind == "openmpi" and not re.search("Open ?(MPI|RTE)", banner)):
        return None
    flags = parse_wrapper_flags(shown.splitlines()[-1])
    return {
        "kind": kind,
        "root": root,
        "version": version_in(banner),
        "launcher": launcher,
        "include_dirs": flags["include_dirs"],
        "library_dirs": flags["library_dirs"],
        "libraries": flags["libraries"],
    }


def describe_mpi_runtime(root: str) -> Optional[Mpi]:
    """An Open MPI without its development package, which needs compilers and so is on the build host only."""
    launcher = os.path.join(root, "bin", "mpirun")
    if os.path.exists(os.path.join(root, "bin", "mpifcc")):
        return None
    banner = output_of("env", f"LD_LIBRARY_PATH={root}/lib64:{root}/lib", launcher, "--version")
    if not re.search("Open ?(MPI|RTE)", banner):
        return None
    return {
        "kind": "openmpi",
        "root": root,
        "version": version_in(banner),
        "launcher": launcher,
        "include_dirs": [],
        "library_dirs": [],
        "libraries": [],
    }


def mpis(site_root: str = "") -> List[Mpi]:
    """MPI installs that run, the preferred first."""
    roots = [site_root]
    if not site_root:
        wrappers = filter(None, (shutil.which(name, path=search_path()) for name in ("mpifcc", "mpicc")))
        roots = [os.path.dirname(os.path.realpath(os.path.dirname(wrapper))) for wrapper in wrappers]
        roots += [EL_OPEN_MPI, *sorted(glob.glob(OFED_OPEN_MPI), key=_numbers_in, reverse=True)]
    described = {root: describe_mpi(root) for root in dict.fromkeys(map(os.path.normpath, roots))}
    split = [root for root, whole in described.items() if not whole and (site_root or root in PACKAGED)]
    return list(filter(None, [*described.values(), *map(describe_mpi_runtime, split)]))


def _numbers_in(path: str) -> List[int]:
    return [int(number) for number in re.findall(r"\d+", os.path.basename(path))]
