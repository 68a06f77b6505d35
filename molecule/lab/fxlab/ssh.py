"""The controller's side of SSH: its key, the nodes' host keys and shared connections."""

import os
import pwd
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .engine import Engine
from .process import require, run
from .settings import ALL_NODES, Lab

# Not in the state folder: a socket's path is limited to about 100 bytes.
SOCKETS = Path(pwd.getpwuid(os.getuid()).pw_dir, ".ansible", "cp")


def config_path(lab: Lab) -> Path:
    return lab.state / "ssh_config"


def public_key(lab: Lab) -> str:
    """The key that logs in to this lab, made on first use."""
    require("ssh-keygen", "install OpenSSH's client")
    key = lab.state / "id_ed25519"
    if not key.exists():
        lab.state.mkdir(parents=True, exist_ok=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", lab.name, "-f", key)
    return key.with_suffix(".pub").read_text()


def remember(lab: Lab, host_keys: Mapping[str, str], through: Engine | None = None) -> None:
    """Write known_hosts and an ssh_config for the nodes that are up."""
    SOCKETS.mkdir(mode=0o700, parents=True, exist_ok=True)
    known_hosts = lab.state / "known_hosts"
    known_hosts.write_text("".join(f"[127.0.0.1]:{lab.port(n)} {key}\n" for n, key in host_keys.items()))
    hosts = "".join(
        f"Host {node}\n  Port {lab.port(node)}\n{_proxy(lab, node, through)}" for node in host_keys
    )
    config_path(lab).write_text(
        f"""{hosts}Match all
  HostName 127.0.0.1
  User root
  IdentityFile "{lab.state}/id_ed25519"
  IdentitiesOnly yes
  UserKnownHostsFile "{known_hosts}"
  StrictHostKeyChecking yes
  BatchMode yes
  ControlPath "{SOCKETS}/fxstack-lab-%p-%r"
"""
    )


def _proxy(lab: Lab, node: str, engine: Engine | None) -> str:
    """A network with no route out publishes no port, so the engine carries the connection."""
    if not engine:
        return ""
    settings = [f"{name}={value}" for name, value in engine.env.items() if name == "CONTAINERS_CONF"]
    command = [
        "env",
        *settings,
        engine.name,
        "exec",
        "--interactive",
        lab.container(node),
        "/usr/sbin/sshd",
        "-i",
    ]
    # By port, since the inventory gives ssh an address and not the node's name.
    return f'Match exec "test %p = {lab.port(node)}"\n  ProxyCommand {shlex.join(command)}\n'


def running_nodes(lab: Lab) -> list[str]:
    path = config_path(lab)
    lines = path.read_text().splitlines() if path.exists() else []
    return [node for node in ALL_NODES if f"Host {node}" in lines]


def forget(lab: Lab) -> None:
    """Close shared connections, which would outlive their node and hang the next login."""
    for node in ALL_NODES:
        for socket in SOCKETS.glob(f"fxstack-lab-{lab.port(node)}-*"):
            stop = ["ssh", "-F", "none", "-S", str(socket), "-O", "exit", node]
            subprocess.run(stop, capture_output=True, check=False)
            socket.unlink(missing_ok=True)
    config_path(lab).unlink(missing_ok=True)
    (lab.state / "known_hosts").unlink(missing_ok=True)
