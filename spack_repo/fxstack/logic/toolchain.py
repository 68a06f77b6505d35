"""What every compiled recipe asks of the compiler and the build host."""

import re
from pathlib import Path
from typing import Dict, Iterable, Sequence

from fxstack._core.errors import FxstackError
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS, mount_of

PAGE_SIZE_FLAG = "-Wl,-z,max-page-size=65536"  # A64FX has 64 KiB pages
_GIB = 1 << 30


def fcc_environment(options: Sequence[str], inherited: Dict[str, str]) -> Dict[str, str]:
    """fcc reads these variables before its arguments, and -Nclang must come first of all.

    No wrapper can reorder them. `inherited` keeps what SSL2's recipe has put there.
    """
    ours = ["-Nclang", "-Knolargepage", *options]
    return {
        name: " ".join([*ours, *(w for w in inherited.get(name, "").split() if w not in ours)])
        for name in ("fcc_ENV", "FCC_ENV")
    }


def jobs_for_memory(most: int, gib_per_job: float, available: int) -> int:
    return max(1, min(most, int(available / (gib_per_job * _GIB))))


def available_memory(root: Path = Path("/")) -> int:
    """Bytes that a build may take: what is free, or less under a batch job's cgroup."""
    found = re.search(r"MemAvailable:\s*(\d+)", _read(root / "proc/meminfo"))
    limits = [int(found.group(1)) * 1024 if found else 0]
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        for folder in (Path(group), *Path(group).parents):
            limit = _read(root / "sys/fs/cgroup" / top / str(folder).lstrip("/") / name)
            limits += [int(limit)] if limit.isdigit() else []
    return min(limits)


def build_folder(candidates: Iterable[str], mounts: str = "") -> str:
    """The first on a local disk, else on a network file system. Memory is needed for compiling."""
    mounts = mounts or _read(Path("/proc/self/mounts"))
    found = {folder: mount_of(str(Path(folder).resolve()), mounts) for folder in candidates}
    kinds = {folder: mount["fs"] for folder, mount in found.items() if not mount["noexec"]}
    if not kinds:
        raise FxstackError(
            f"The build runs programs in its folder, but {', '.join(found)} are all mounted "
            "noexec. Set Spack's config:build_stage, or fxstack_build_dir, to another."
        )
    return min(kinds, key=lambda f: (kinds[f] == "tmpfs", kinds[f] in NETWORK_FILE_SYSTEMS))


def _read(file: Path) -> str:
    try:
        return file.read_text().strip()
    except OSError:
        return ""
