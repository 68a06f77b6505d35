"""What keeps a release from being deleted: jobs, venvs and pins. _runtime/holding.py is the users' side."""

import contextlib
import fcntl
import os
import pwd
import re
import struct
import subprocess
import time
from pathlib import Path
from typing import Dict, Iterator, List, Optional, Tuple

from fxstack._core.files import children, delete
from fxstack._core.prefix import IN_USE, NODE_STATE, Prefix
from fxstack._core.typed_dict import TypedDict
from fxstack._node.release import history

JOB, VENV, PIN, UNKNOWN_VENVS = "job", "venv", "pin", "unknown-venvs"
_NODE_HOLDS = NODE_STATE / "holds"
_FLOCK = struct.Struct("hhqqi4x")
_NAMES_RELEASE = 'grep -qF -- "$1" "$0"/lib*/python*/site-packages/*.pth'


class Hold(TypedDict):
    kind: str
    who: str  # empty for a job that only its lock shows
    what: str  # a venv's folder, or a pin's note


def of_all(prefix: Prefix) -> Dict[str, List[Hold]]:
    """As this node sees them, by release."""
    past = history.read(prefix)
    found: Dict[str, List[Hold]] = {path.name: [] for path in children(prefix.releases) if prefix.owns(path)}
    for name, user in sorted(set(_processes(prefix))):
        found.get(name, []).append(Hold(kind=JOB, who=user, what=""))
    for name, holds in found.items():
        in_use = prefix.releases / name / IN_USE
        if not holds and _is_locked(in_use):
            holds.append(Hold(kind=JOB, who="", what=""))
        holds += _venvs(prefix, name)
        if name in past["pins"]:
            holds.append(Hold(kind=PIN, who=past["pins"][name]["by"], what=past["pins"][name]["note"]))
        if history.was_published(past, name) and in_use.parent.is_dir() and not in_use.exists():
            holds.append(Hold(kind=UNKNOWN_VENVS, who="", what=""))
    return {name: holds for name, holds in found.items() if holds}


def _processes(prefix: Prefix) -> Iterator[Tuple[str, str]]:
    """Each release that a process of this node has loaded, runs or has in its environment, and the user."""
    folders = {str(prefix.releases), os.path.realpath(prefix.releases)}
    pattern = re.compile(b"(?:%s)/([\\w.-]+)" % b"|".join(re.escape(os.fsencode(each)) for each in folders))
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended
            user = process.stat().st_uid
            # A playbook on this very host has what its admin's shell has loaded, and that is no job.
            is_inherited = user == os.geteuid() and "FXSTACK_RELEASE" in os.environ
            for part in ("cmdline", "maps", "environ")[: 2 if is_inherited else 3]:
                with contextlib.suppress(PermissionError):
                    names = set(pattern.findall((process / part).read_bytes()))
                    if int(process.name) != os.getpid():
                        yield from ((name.decode(), _user(user)) for name in names)


def _is_locked(file: Path) -> bool:
    """Only asks, so it works on a read-only mount and delays no job."""
    try:
        with file.open("rb") as stream:
            answer = fcntl.fcntl(stream, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    except OSError:  # no such file, or a mount without locks
        return False
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def _venv_links(prefix: Prefix, name: str) -> List[Path]:
    links = [*children(prefix.holds), *children(_NODE_HOLDS)]
    return [link for link in links if link.name.partition("@")[0] == name and link.is_symlink()]


def _venvs(prefix: Prefix, name: str) -> Iterator[Hold]:
    for link in _venv_links(prefix, name):
        venv, owner = os.readlink(str(link)), link.lstat().st_uid
        if _still_uses(venv, owner, name):
            shown = "".join(each if each.isprintable() else "?" for each in venv)
            yield Hold(kind=VENV, who=_user(owner), what=shown)


def _still_uses(venv: str, owner: int, name: str) -> bool:
    """Asked as the owner, since any user may name a folder, and NFS hides homes from root. In doubt, yes."""
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", _NAMES_RELEASE, os.path.join("/", venv), f"/releases/{name}/"],
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: _take_on(owner),
            timeout=30,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return True
    return done.returncode == 0 or (done.returncode == 2 and b"No such file" not in done.stderr)


def _take_on(uid: int) -> None:
    if os.geteuid() == 0:
        with contextlib.suppress(KeyError):
            account = pwd.getpwuid(uid)
            os.initgroups(account.pw_name, account.pw_gid)
            os.setgid(account.pw_gid)
        os.setuid(uid)


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"


def accept_venvs(prefix: Prefix, on_this_node: bool = False) -> None:
    """Make the folder in which any user may leave a link. A node that cannot write the prefix has its own."""
    folder = _NODE_HOLDS if on_this_node else prefix.holds
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o1777)


def release_venvs(prefix: Prefix, name: str) -> None:
    for link in _venv_links(prefix, name):
        if link.parent == prefix.holds:
            delete(link)


def remove_from_node(_: Prefix) -> None:
    """A folder that still holds a link or a record serves another prefix."""
    for folder in (_NODE_HOLDS, NODE_STATE):
        with contextlib.suppress(OSError):
            folder.rmdir()


def pin(prefix: Prefix, name: str, note: Optional[str], by: str, check: bool) -> Optional[str]:
    """A note of None takes the pin away. Returns the note that it had."""

    def noted() -> Optional[str]:
        found: Optional[str] = history.read(prefix)["pins"].get(name, {}).get("note")
        return found

    if check or noted() == note:
        return noted()
    with prefix.lock(f"install-{prefix.arch}"), history.changing(prefix) as past:
        before = noted()
        past["pins"].pop(name, None)
        if note is not None:
            past["pins"][name] = {"note": note, "by": by, "time": time.time()}
    return before
