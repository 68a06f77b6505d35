"""A node's facts, as JSON. Changes nothing."""

import os
import pwd
import re
import resource
import shutil
import socket
import time
from pathlib import Path
from typing import Dict, List, Optional, Tuple

from fxstack._core.files import Json
from fxstack._core.mounts import lacks_locks, mount_of, table
from fxstack._core.os_release import parse_os_release
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, output_of, search_path
from fxstack._node.facts import site_setup, spack_facts, toolchain
from fxstack._node.facts.records import Facts, Folder, JobUser, SpackSettings
from fxstack._node.release import nodes, releases
from fxstack._node.system import packages


def facts(
    prefix: Prefix,
    build_dir: str = "/var/tmp",  # noqa: S108 (only a private folder inside is used)
    job_user: str = "",
    python: str = "",
    compiler: str = "",
    mpi_root: str = "",
    spack: Optional[SpackSettings] = None,
) -> Facts:
    mounts = table()
    user = _job_user(job_user, mounts)
    folders = {"prefix": str(prefix.root), "build": build_dir, "temp": os.environ.get("TMPDIR") or "/tmp"}  # noqa: S108
    memlock = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    found: Facts = {
        "hostname": socket.gethostname(),
        "arch": prefix.arch,
        "os": parse_os_release(_read("/etc/os-release")),
        "glibc": (os.confstr("CS_GNU_LIBC_VERSION") or "").rpartition(" ")[2],
        "a64fx": is_a64fx(_read("/proc/cpuinfo")),
        "page_size": resource.getpagesize(),
        "cpus": len(os.sched_getaffinity(0)),
        "memory_available": _memory_available(),
        "root": os.geteuid() == 0,
        "home": os.path.expanduser("~"),
        "job_user": user,
        "paths": {name: _folder(os.path.expanduser(path), mounts, user) for name, path in folders.items()},
        "tools": [tool for tool in ("make", "patch", "ssh") if shutil.which(tool, path=search_path())],
        "git": toolchain.version_in(output_of("git", "--version")),
        "pythons": toolchain.system_pythons(),
        "adopted_python": toolchain.describe_python(os.path.expanduser(python)) if python else None,
        "compilers": toolchain.compilers(os.path.expanduser(compiler)),
        "mpis": toolchain.mpis(os.path.expanduser(mpi_root)),
        "firewalld": attempt(["systemctl", "is-active", "--quiet", "firewalld"])[0] == 0,
        "selinux_enforcing": _read("/sys/fs/selinux/enforce") == "1",
        "selinux_nfs_homes": _read("/sys/fs/selinux/booleans/use_nfs_home_dirs").startswith("1"),
        "fapolicyd": site_setup.fapolicyd(),
        "pam_slurm_adopt": site_setup.has_pam_slurm_adopt(),
        "module_system": site_setup.has_module_system(),
        "infiniband": any(Path("/sys/class/infiniband").glob("*")),
        "memlock": None if memlock == resource.RLIM_INFINITY else memlock,
        "host_keys": _host_keys(),
        "deployed": os.path.isdir(prefix.state / "ledger"),
        "install": releases.status(prefix),
        "software": nodes.software(),
        "time": time.time(),
        "spack": None,
    }
    if spack is not None:
        has_locks = not lacks_locks(found["paths"]["prefix"]["real"], mounts)
        found["spack"] = for_spack = spack_facts.facts(spack, found, has_locks)
        if for_spack["fujitsu"] and not mpi_root:
            found["mpis"][:0] = toolchain.mpis(for_spack["fujitsu"]["folder"])
    return found


def facts_and_packages(
    prefix: Prefix, arguments: Json, candidates: Dict[str, List[str]]
) -> Tuple[Facts, Dict[str, bool]]:
    """The facts, and which of its OS's `candidates` the node has, for one wait in a scheduler's queue."""
    found = facts(prefix, **arguments)
    family = found["os"]["family"]
    names = candidates.get(family, [])
    absent = packages.missing(prefix, family, names) if names else []
    return found, {name: name not in absent for name in names}


def _read(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def is_a64fx(cpuinfo: str) -> bool:
    fujitsu = re.search(r"(?m)^CPU implementer\s*: 0x46$", cpuinfo)
    return bool(fujitsu and re.search(r"(?m)^CPU part\s*: 0x001$", cpuinfo))


def _memory_available() -> int:
    found = re.search(r"MemAvailable:\s*(\d+)", _read("/proc/meminfo"))
    return int(found.group(1)) * 1024 if found else 0


def _host_keys() -> List[str]:
    keys = [_read(str(file)).split()[:2] for file in sorted(Path("/etc/ssh").glob("ssh_host_*_key.pub"))]
    return [" ".join(key) for key in keys if len(key) == 2]


def _job_user(wanted: str, mounts: str) -> JobUser:
    if os.geteuid():
        default = pwd.getpwuid(os.geteuid()).pw_name
    else:
        default = os.environ.get("SUDO_USER", "root")
        default = "nobody" if default == "root" else default
    name = wanted or default
    try:
        account = pwd.getpwnam(name)
    except KeyError:
        return {"name": name, "uid": None, "groups": [], "home_fs": "unknown", "is_caller": False}
    return {
        "name": name,
        "uid": account.pw_uid,
        "groups": os.getgrouplist(name, account.pw_gid),
        "home_fs": mount_of(os.path.realpath(account.pw_dir), mounts)["fs"],
        "is_caller": account.pw_uid == os.geteuid(),
    }


def _folder(path: str, mounts: str, user: JobUser) -> Folder:
    real = Path(os.path.realpath(path))
    existing = [folder for folder in (real, *real.parents) if os.path.exists(folder)]
    nearest, mount = existing[0], mount_of(str(real), mounts)
    return {
        "path": os.path.normpath(path),
        "real": str(real),
        "writable": nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK),
        "device": nearest.stat().st_dev,
        "free": shutil.disk_usage(str(nearest)).free,
        "closed_to_others": _closed(existing, None, []),
        "closed_to_job_user": _closed(existing, user["uid"], user["groups"]),
        "foreign_owner": next((str(f) for f in existing if f.stat().st_uid not in (0, os.geteuid())), None),
        "fs": mount["fs"],
        "noexec": mount["noexec"],
    }


def _closed(folders: List[Path], uid: Optional[int], groups: List[int]) -> Optional[str]:
    """The first of `folders` that the user cannot enter."""
    for folder in folders:
        status = folder.stat()
        bit = 0o100 if status.st_uid == uid else 0o010 if status.st_gid in groups else 0o001
        if not status.st_mode & bit:
            return str(folder)
    return None
