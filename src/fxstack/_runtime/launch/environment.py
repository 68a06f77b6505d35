"""Which of the user's variables every rank gets, and which stay those of the rank's own node.

As a program, it prints the file that takes them to a submitted job.
"""

from __future__ import annotations

import os
import platform
import re
import shlex
import sys
from pathlib import Path
from typing import Mapping

from fxstack._core import own_release, proxy

_OF_A_LOGIN = (
    r"HOST(NAME|TYPE)?|MACHTYPE|OSTYPE|(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|KRB5CCNAME"
    r"|SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|XDG_(RUNTIME_DIR|SESSION_\w+|SEAT|VTNR)|GPG_TTY"
    r"|TMUX(_PANE)?|STY|MAIL|(OLD)?PWD|SHLVL|_|(SHELL|BASH)OPTS|E?UID|PPID"
)
# An outer launcher's would pass for ours.
_OF_A_RANK = (
    r"OMPI_(COMM|APP|ARGV|FILE|FIRST|NUM|UNIVERSE|WORLD)\w*|PMIX?_(?!MCA_|INSTALL_)\w+|PRTE_LAUNCHED"
    r"|SLURMD_\w+|PJM_LOCALTMP"
    r"|SLURM_(PROCID|LOCALID|NODEID|GTIDS|TASK_PID|CPUS_ON_NODE|LAUNCH_NODE_IPADDR|PRIO_PROCESS"
    r"|(STEP|CPU_BIND|MEM_BIND|TOPOLOGY|SRUN_COMM|PTY|PMIX)\w*)"
    r"|HOROVOD_(HOSTNAME|(JOB|SECRET)_KEY|(LOCAL_|CROSS_)?(RANK|SIZE)|GLOO_RENDEZVOUS_\w+)"
    r"|FXSTACK_(CONTROL|(LOCAL_)?RANK|ATTEMPT|DEFAULTED|BACKTRACE)|HOROVOD_WAIT_RECORD"
)
_LOCAL = re.compile(f"{_OF_A_LOGIN}|{_OF_A_RANK}")
# mpirun and horovodrun set these for a rank, and have already weighed the user's.
_OF_THE_LAUNCHER = re.compile(
    r"(OMPI|OPAL|ORTE|PRTE|PMIX|FJMPI)_\w+|\w+_NO_BACKTRACE|HOROVOD_(CONTROLLER|CPU_OPERATIONS|GLOO_IFACE)"
)
_FOLDERS = ("HOME", "TMPDIR")  # a node that lacks the user's keeps its own
_OF_ANOTHER_JOB = re.compile(r"SLURM_(?!CONF$|MPI_TYPE$)\w+|PJM_\w+|FXSTACK_(RELEASE|PREFIX)|PYTHONHOME")
_OF_AN_ARCHITECTURE = re.compile(r"PATH|LD_\w+")


def at_start(pid: int | str = "self") -> dict[str, str]:
    """os.environ also has what a release's Python adds, which would pass for the user's choice."""
    entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:] and entry[0] != "=")


def without_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """gRPC would send the job's own traffic to it."""
    return {name: value for name, value in variables.items() if name.lower() not in proxy.VARIABLES}


def shared(inherited: Mapping[str, str]) -> dict[str, str]:
    """What goes to every node."""
    return {name: value for name, value in without_proxy(inherited).items() if not _LOCAL.fullmatch(name)}


def of_rank(users: Mapping[str, str], own: Mapping[str, str], by_scheduler: bool) -> dict[str, str]:
    """`own` is what the launcher started the rank with. Over SSH, that has whatever login scripts set."""
    if by_scheduler:  # it began with the user's, and what it changed is meant for this rank
        return without_proxy({**users, **own})

    def stays(name: str) -> bool:
        if name in _FOLDERS:
            return not os.path.isdir(users.get(name, "")) and name in users
        return bool(_LOCAL.fullmatch(name) or _OF_THE_LAUNCHER.fullmatch(name))

    usable = {name: value for name, value in users.items() if name not in _FOLDERS or os.path.isdir(value)}
    return {**usable, **{name: value for name, value in own.items() if stays(name)}}


def as_script(inherited: Mapping[str, str]) -> bytes:
    """For a job's sh to read. The job may run another release, on another architecture."""
    release = own_release.running()
    stacks = release.manifest.get("environment", {}) if release else {}
    lines = [f'[ "$(uname -m)" = {shlex.quote(platform.machine())} ] && _fxstack_alike=true']
    for name, value in sorted(shared(inherited).items()):
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or _OF_ANOTHER_JOB.fullmatch(name):
            continue
        if stacks.get(name) != value:
            condition = f"[ -d {shlex.quote(value)} ] && " if name in _FOLDERS else ""
            condition += '[ "${_fxstack_alike-}" ] && ' if _OF_AN_ARCHITECTURE.fullmatch(name) else ""
            # Without `command`, a variable that is read-only in this shell would end it.
            lines.append(f"{condition}command export {name}={shlex.quote(value)}")
    return os.fsencode("\n".join(lines) + "\n")


if __name__ == "__main__":
    sys.stdout.buffer.write(as_script(os.environ))
