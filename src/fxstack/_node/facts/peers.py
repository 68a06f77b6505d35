"""Whether MPI can get from this node to others: names, ports and SSH. Changes nothing."""

import errno
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import List

from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, become, tail
from fxstack._node.facts.records import Peer
from fxstack._node.system.job_keys import ssh_options

# MPI picks its ports at random. An open path answers at an idle one with "refused";
# a firewall answers with "unreachable", or not at all.
_IDLE_PORT = 49151


def reach(_: Prefix, names: List[str], ssh_user: str) -> List[Peer]:
    if ssh_user:
        become(ssh_user)
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(lambda name: _reach(name, bool(ssh_user)), names))


def resolve(name: str) -> str:
    try:
        return socket.gethostbyname(name)
    except (OSError, UnicodeError):
        return ""


def _reach(name: str, try_ssh: bool) -> Peer:
    address = resolve(name)
    found: Peer = {"name": name, "address": address, "blocked": False, "ssh_error": ""}
    if not address:
        return found
    with socket.socket() as connection:
        connection.settimeout(5)
        found["blocked"] = connection.connect_ex((address, _IDLE_PORT)) not in (0, errno.ECONNREFUSED)
    if try_ssh:
        options = [
            *ssh_options(os.path.expanduser("~")),
            "-o",
            "ConnectTimeout=10",
            "-o",
            "UpdateHostKeys=no",
        ]
        status, output = attempt(["ssh", *options, "--", name, "true"])
        # pam_slurm_adopt's reason comes before ssh's own last word, which is only "Connection closed".
        reason = next((line for line in output.splitlines() if "pam_slurm_adopt" in line), output)
        found["ssh_error"] = (tail(reason, 1) or f"status {status}") if status else ""
    return found
