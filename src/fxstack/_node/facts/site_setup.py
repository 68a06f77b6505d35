"""What a site may have set up that decides whether a user's first command works. Changes nothing."""

import os
import re
from pathlib import Path
from typing import List, Optional, Set

from fxstack._core.process import attempt
from fxstack._node.facts.records import Fapolicyd

_ETC = Path("/etc")
_WATCHED_BY_DEFAULT = "ext4,xfs,tmpfs"


def has_module_system() -> bool:
    """One that was built from source is in no package list, but login shells must start it too."""
    if os.environ.get("MODULESHOME") or os.environ.get("LMOD_CMD"):
        return True
    starts = re.compile(r"(?i)(lmod|modules?)\S*/init/|\bMODULESHOME=|\bLMOD_CMD=|\bmodulecmd\b")
    scripts = (_ETC / "profile.d").glob("*.sh")
    return any(starts.search(line) for script in scripts for line in _lines(script) or [])


def has_pam_slurm_adopt() -> bool:
    """Whether it has a say in SSH logins. Another rule may still let a user in."""
    waiting = ["sshd"]
    seen: Set[str] = set()
    while waiting:
        seen.add(waiting[-1])
        text = "\n".join(_lines(_ETC / "pam.d" / waiting.pop()) or [])
        if re.search(r"(?m)^-?account\s.*pam_slurm_adopt\.so", text):
            return True
        included = re.findall(r"(?m)^(?:@include|-?account\s+(?:include|substack))\s+(\S+)", text)
        waiting += [name for name in included if name not in seen]
    return False


def fapolicyd() -> Optional[Fapolicyd]:
    """None unless it runs and enforces."""
    folder = _ETC / "fapolicyd"
    if not folder.is_dir() or attempt(["systemctl", "is-active", "--quiet", "fapolicyd"])[0]:
        return None
    settings = dict(re.findall(r"(?m)^(\w+) *= *(\S+)", "\n".join(_lines(folder / "fapolicyd.conf") or [])))
    if settings.get("permissive") == "1":
        return None
    rules = _lines(folder / "fapolicyd.rules") or _lines(folder / "compiled.rules")  # the older file first
    return {"file_systems": settings.get("watch_fs", _WATCHED_BY_DEFAULT).split(","), "rules": rules}


def _lines(file: Path) -> Optional[List[str]]:
    """Those that are neither empty nor comments. None if the file cannot be read."""
    try:
        lines = map(str.strip, file.read_text(encoding="utf-8", errors="replace").splitlines())
    except OSError:
        return None
    return [line for line in lines if line and not line.startswith("#")]
