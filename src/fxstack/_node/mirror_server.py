"""An nginx of its own for the mirror. The site's nginx.conf and nginx.service stay as they are."""

import os
import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, List
from urllib.parse import quote, unquote

from fxstack._errors import FxstackError
from fxstack._files import holds, write_atomically
from fxstack._node import selinux
from fxstack._node.mirror_clients import is_ours, mark
from fxstack._node.peers import resolve
from fxstack._node.prefix import Prefix
from fxstack._node.process import attempt, search_path, tail

_SERVICE = "fxstack-mirror.service"
_UNIT_FILE = Path("/etc/systemd/system", _SERVICE)
_CONF_FILE = Path("/etc/nginx/fxstack-mirror.conf")  # there, SELinux lets nginx read it
_CONF = """\
daemon off;
pid /run/fxstack-mirror.pid;
error_log syslog:server=unix:/dev/log;
worker_processes 2;
events {{ worker_connections 2048; }}
worker_rlimit_nofile 8192;
http {{
    access_log off;
    sendfile on;
    server_tokens off;
    types {{ text/html html; }}
    default_type application/octet-stream;
    server {{
        listen {port};
        root "{folder}";
        autoindex on;
        location ^~ /.bundles {{ return 404; }}
        # The samples' data sets are public.
        location ~ "^/[^/]+/data/({samples})(/|\\.sha256$)" {{ }}
        # The site's own, and the lists that name their files, are for the inventory's hosts.
        location ~ "^/[^/]+/(data|manifest\\.json|sbom\\.cdx\\.json)(/|$)" {{
            allow 127.0.0.1;
{allowed}            deny all;
        }}
    }}
}}
"""
_UNIT = """\
[Unit]
Description=fxstack's package mirror
After=network.target remote-fs.target

[Service]
ExecStart={nginx} -c {conf}
KillMode=mixed
PrivateTmp=true
Restart=on-failure

[Install]
WantedBy=multi-user.target
"""


def lacking_packages(_: Prefix, folder: str, port: int) -> List[str]:
    programs = {"nginx": "nginx"}
    if selinux.is_enabled() and not selinux.allows_by_default(folder, port):
        programs["semanage"] = "policycoreutils-python-utils"
    return [package for name, package in programs.items() if not shutil.which(name, path=search_path())]


def settings(folder: str, port: int, clients: Dict[str, str], samples: List[str]) -> str:
    """nginx's. `clients` has an address, or none, for each host."""
    allowed = [
        f"            allow {clients[host]};  # {quote(host)}\n" for host in sorted(clients) if clients[host]
    ]
    names = "|".join(map(re.escape, samples))
    return _CONF.format(folder=folder, port=port, samples=names, allowed="".join(allowed))


def _with_absent_hosts(clients: Dict[str, str]) -> Dict[str, str]:
    """A host that this run did not ask keeps the address that it last gave, or else has that of its name."""
    text = _CONF_FILE.read_text(encoding="utf-8") if _CONF_FILE.is_file() else ""
    last = {unquote(host): address for address, host in re.findall(r"allow (\S+);  # (\S+)", text)}
    with ThreadPoolExecutor(32) as pool:
        return dict(
            zip(clients, pool.map(lambda host: clients[host] or last.get(host) or resolve(host), clients))
        )


def run(
    prefix: Prefix, folder: str, port: int, clients: Dict[str, str], samples: List[str], check: bool
) -> bool:
    nginx = shutil.which("nginx", path=search_path())
    texts = {
        _CONF_FILE: settings(folder, port, _with_absent_hosts(clients), samples),
        _UNIT_FILE: _UNIT.format(nginx=nginx, conf=_CONF_FILE),
    }
    for file in texts:
        if file.exists() and not is_ours(prefix, file):
            raise FxstackError(
                f"{file} is not this prefix's. Remove that mirror, or serve from another host."
            )
    files = {file: (mark(prefix) + text).encode() for file, text in texts.items()}
    running = all(
        not attempt(["systemctl", "--quiet", verb, _SERVICE])[0] for verb in ("is-active", "is-enabled")
    )
    if running and all(holds(file, content) for file, content in files.items()):
        return False
    if not check:
        _require_readable(Path(folder))
        if _answers(port) and not (running and f"listen {port};" in _CONF_FILE.read_text(encoding="utf-8")):
            raise FxstackError(f"Something else listens on port {port}. Set fxstack_mirror_port.")
        for file, content in files.items():
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, content)
        _systemctl("daemon-reload")
        _systemctl("enable", _SERVICE)
        _systemctl("restart", _SERVICE)
        _wait_for(port)
    return True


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
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(("127.0.0.1", port)) == 0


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
