"""The facts of made-up nodes."""

from __future__ import annotations

import copy
from typing import Any

from fxstack._core.files import Json
from fxstack._node.release import releases
from tests.support import GIB

OPEN_MPI = {
    "kind": "openmpi",
    "root": "/usr/lib64/openmpi",
    "version": "4.1.1",
    "launcher": "/usr/lib64/openmpi/bin/mpirun",
    "include_dirs": ["/usr/include/openmpi-aarch64"],
    "library_dirs": ["/usr/lib64/openmpi/lib"],
    "libraries": ["mpi"],
}
FUJITSU_MPI = {
    "kind": "fujitsu",
    "root": "/opt/FJSVstclanga/cp-1.0.21.01",
    "version": "4.0.1",
    "launcher": "/opt/FJSVstclanga/cp-1.0.21.01/bin/mpirun",
    "include_dirs": ["/opt/FJSVstclanga/cp-1.0.21.01/include/mpi/fujitsu"],
    "library_dirs": ["/opt/FJSVstclanga/cp-1.0.21.01/lib64"],
    "libraries": ["mpi"],
}
PLATFORM_PYTHON = {"version": "3.6.8", "path": "/usr/libexec/platform-python3.6"}
PYTHON_311 = {"version": "3.11.13", "path": "/usr/bin/python3.11"}
GCC_8 = {"cc": "/usr/bin/gcc", "cxx": "/usr/bin/g++", "version": "8.5.0"}
GCC_12 = {
    "cc": "/opt/rh/gcc-toolset-12/root/usr/bin/gcc",
    "cxx": "/opt/rh/gcc-toolset-12/root/usr/bin/g++",
    "version": "12.2.1",
}


def _folder(path: str) -> Json:
    return {
        "path": path,
        "real": path,
        "writable": True,
        "device": 1,
        "free": 100 * GIB,
        "closed_to_others": None,
        "closed_to_job_user": None,
        "foreign_owner": None,
        "fs": "xfs",
        "noexec": False,
    }


_HEALTHY = {
    "hostname": "cn1",
    "home": "/root",
    "arch": "aarch64",
    "os": {
        "id": "rhel",
        "name": "Red Hat Enterprise Linux 8.10 (Ootpa)",
        "family": "el",
        "major": "8",
        "release": "8.10",
    },
    "glibc": "2.28",
    "a64fx": True,
    "page_size": 65536,
    "cpus": 48,
    "memory_available": 28 * GIB,
    "root": True,
    "job_user": {"name": "trainer", "uid": 1000, "groups": [1000], "home_fs": "xfs", "is_caller": False},
    "paths": {"prefix": _folder("/opt/fxstack"), "build": _folder("/var/tmp"), "temp": _folder("/tmp")},
    "tools": ["make", "patch", "ssh"],
    "git": "2.43.5",
    "pythons": [PLATFORM_PYTHON, PYTHON_311],
    "adopted_python": None,
    "compilers": [GCC_8, GCC_12],
    "mpis": [OPEN_MPI],
    "firewalld": False,
    "selinux_enforcing": False,
    "selinux_nfs_homes": False,
    "fapolicyd": None,
    "pam_slurm_adopt": False,
    "module_system": True,
    "infiniband": True,
    "memlock": None,
    "host_keys": [],
    "deployed": False,
    "install": releases.nothing_installed(),
    "software": "0123456789ab",
    "time": 1_700_000_000.0,
    "spack": None,
}


def facts(**changes: object) -> Json:
    """A healthy A64FX node on EL8. `paths__prefix__free=0` changes a nested fact."""
    result = copy.deepcopy(_HEALTHY)
    for name, value in changes.items():
        *parents, last = name.split("__")
        place: Any = result
        for parent in parents:
            place = place[parent]
        assert last in place, f"{name} is not a fact"
        place[last] = copy.deepcopy(value)
    return result


READY = {  # for Spack
    "fujitsu": None,
    "compiler_problem": "",
    "root": "",
    "version": None,
    "packages_root": "",
    "packages_api": None,
    "python_tag": "cp36",
    "pythons": [PYTHON_311],
    "compilers": [{**GCC_12, "fortran": ""}],
    "make": None,
    "lacking_tools": [],
    "compiles_tensorflow": True,
    "clang": None,
    "locks": True,
}
