"""An nginx of its own for the mirror. The site's nginx.conf and nginx.service stay as they are."""

import os
import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, List, Tuple
from urllib.parse import unquote

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, search_path, tail
from fxstack._node.facts.peers import resolve
from fxstack._node.system import selinux
from fxstack._node.system.mirror_clients import is_ours, mark

_SERVICE = "fxstack-mirror.service"
_UNIT_FILE = Path("/etc/systemd/system", _SERVICE)
_CONF_FILE = Path("/etc/nginx/fxstack-mirror.conf")  # there, SELinux lets nginx read it


def lacking_packages(_: Prefix, folder: str, port: int) -> List[str]:
    programs = {"nginx": "nginx"}
    if selinux.is_enabled() and not selinux.allows_by_default(folder, port):
        programs["semanage"] = "policycoreutils-python-utils"
    return [package for name, package in programs.items() if not shutil.which(name, path=search_path())]


def inspect(_: Prefix, addresses: Dict[str, str]) -> Tuple[str, Dict[str, str]]:
    """nginx's path, and each host's address.

    A host that gave none in this run keeps the one that it last gave, or else has that of its name.
    """
    text = _CONF_FILE.read_text(encoding="utf-8") if _CONF_FILE.is_file() else ""
    last = {unquote(host): address for address, host in re.findall(r"allow (\S+);  # (\S+)", text)}
    with ThreadPoolExecutor(32) as pool:
        found = pool.map(lambda host: addresses[host] or last.get(host) or resolve(host), addresses)
        clients = {host: address for host, address in zip(addresses, found) if address}
    return shutil.which("nginx", path=search_path()) or "/usr/sbin/nginx", clients


def run(prefix: Prefix, folder: str, port: int, configuration: str, unit: str, check: bool) -> List[Diff]:
    texts = {_CONF_FILE: mark(prefix) + configuration, _UNIT_FILE: mark(prefix) + unit}
    for file in texts:
        if file.exists() and not is_ours(prefix, file):
            raise FxstackError(
                f"{file} is not this prefix's. Remove that mirror, or serve from another host."
            )
    running = all(
        not attempt(["systemctl", "--quiet", verb, _SERVICE])[0] for verb in ("is-active", "is-enabled")
    )
    changes = [change for file, text in texts.items() for change in diffs.of_file(file, text)]
    changes += [] if running else diffs.of_lines(_SERVICE, ["stopped or disabled"], ["running and enabled"])
    if changes and not check:
        _require_readable(Path(folder))
        if _answers(port) and not (running and f"listen {port};" in _CONF_FILE.read_text(encoding="utf-8")):
            raise FxstackError(f"Something else listens on port {port}. Set fxstack_mirror_port.")
        for file, text in texts.items():
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, text.encode())
        _systemctl("daemon-reload")
        _systemctl("enable", _SERVICE)
        _systemctl("restart", _SERVICE)
        _wait_for(port)
    return changes


def remove(prefix: Prefix, check: bool) -> List[str]:
    files = [file for file in (_CONF_FILE, _UNIT_FILE) if is_ours(prefix, file)]
    if files and not check:
        attempt(["systemctl", "disable", "--now", _SERVICE], timeout=120)
        for file in files:
            file.unlink()
        _systemctl("daemon-reload")
    return list(map(str, files))


def _require_readable(folder: Path) -> None:
    for parent in (folder, *folder.parents):
        if not os.stat(str(parent)).st_mode & 0o001:
            raise FxstackError(
                f"nginx's user cannot enter {parent}. Set fxstack_mirror_dir to another folder."
            )


def _answers(port: int) -> bool:
    with socket.socket() as connection:
        connection.settimeout(5)
        return connection.connect_ex(("127.0.0.1", port)) == 0


def _wait_for(port: int) -> None:
    for _ in range(300):
        if _answers(port):
            return
        time.sleep(0.1)
    status = attempt(["systemctl", "status", "--full", _SERVICE])[1]
    raise FxstackError(f"{_SERVICE} does not start. Correct the cause and run again.\n{tail(status)}")


def _systemctl(*arguments: str) -> None:
    status, output = attempt(["systemctl", *arguments], timeout=120)
    if status:
        raise FxstackError(
            f"systemctl {arguments[0]} failed: {output}. With no systemd, use a folder mirror."
        )
