"""Creates and removes a lab's containers, network and shared volume."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from . import ssh
from .engine import Engine
from .process import run
from .settings import Lab

_LABEL = "fxstack.lab"
_DEPLOYED = "fxstack-deployed"  # one volume for all labs, which outlives them: see ../deployed.yml

# Takes the controller's key on stdin, waits for the boot to end and prints the host key.
_ENROL = """
cat > /etc/ssh/lab_authorized_keys
chmod 644 /etc/ssh/lab_authorized_keys
chmod 1777 /shared
for _ in $(seq 600); do
    if systemctl --quiet is-active multi-user.target 2> /dev/null; then
        systemctl status sshd >&2 && exec cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub
        exit 1
    fi
    sleep 0.1
done
echo 'systemd did not finish booting' >&2
systemctl list-jobs >&2
exit 1
"""


def up(lab: Lab, engine: Engine, image: str, nodes: Sequence[str], air_gap: bool = False) -> None:
    """Replace the lab with fresh nodes, and return once root can log in to each."""
    down(lab, engine)
    key = ssh.public_key(lab)
    engine("network", "create", *(["--internal"] if air_gap else []), lab.name)
    engine("volume", "create", lab.volume)
    for node in nodes:
        _start(lab, engine, image, node, air_gap)
    if air_gap:
        _take_repository(lab, engine, nodes)
    write_hosts(lab, engine, nodes)

    def enrol(node: str) -> str:
        return engine("exec", "--interactive", lab.container(node), "sh", "-c", _ENROL, stdin=key).strip()

    def log_in(node: str) -> None:
        run("ssh", "-F", ssh.config_path(lab), "-o", "ConnectTimeout=20", node, "true")

    with ThreadPoolExecutor() as pool:
        host_keys = dict(zip(nodes, pool.map(enrol, nodes), strict=True))
        ssh.remember(lab, host_keys, through=engine if air_gap else None)
        list(pool.map(log_in, nodes))


def write_hosts(lab: Lab, engine: Engine, nodes: Sequence[str]) -> None:
    """podman's DNS server does not answer while it reloads, which it does whenever any lab changes."""
    template = "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
    addresses = engine("inspect", template, *map(lab.container, nodes)).split()
    lines = "".join(f"{address} {node} # lab\n" for address, node in zip(addresses, nodes, strict=True))
    rewrite = 'kept=$(grep -v "# lab$" /etc/hosts) && { echo "$kept"; cat; } >/etc/hosts'
    for node in nodes:
        engine("exec", "--interactive", lab.container(node), "sh", "-c", rewrite, stdin=lines)


def down(lab: Lab, engine: Engine) -> None:
    _remove_nodes(lab, engine)
    if engine.has("network", lab.name):
        engine("network", "rm", lab.name)


def _take_repository(lab: Lab, engine: Engine, nodes: Sequence[str]) -> None:
    """The stand-in's repository moves to this side of the gap."""
    shutil.rmtree(lab.state / "dvd", ignore_errors=True)
    engine("cp", f"{lab.container(nodes[0])}:/srv/repo", lab.state / "dvd")
    for node in nodes:
        engine("exec", lab.container(node), "rm", "-r", "/srv/repo")


def _start(lab: Lab, engine: Engine, image: str, node: str, air_gap: bool) -> None:
    engine(
        "run",
        "--detach",
        f"--name={lab.container(node)}",
        f"--label={_LABEL}={lab.number}",
        f"--hostname={node}",
        f"--network={lab.name}",
        f"--network-alias={node}",
        *([] if air_gap else [f"--publish=127.0.0.1:{lab.port(node)}:22"]),
        f"--volume={lab.volume}:/shared",
        f"--volume={_DEPLOYED}:/deployed",
        "--shm-size=1g",
        "--tmpfs=/small:rw,exec,size=6g,mode=755",  # a disk that a test can fill
        "--cap-add=NET_ADMIN",  # firewalld, in the node's own network namespace
        "--cap-add=NET_RAW",
        "--cap-add=AUDIT_WRITE",  # sshd and sudo
        "--cap-add=SYS_CHROOT",  # sshd
        *engine.systemd_options,
        image,
        cwd=lab.state,  # where podman's conmon leaves a file after a kill for want of memory
    )


def _remove_nodes(lab: Lab, engine: Engine) -> None:
    ssh.forget(lab)
    containers = engine("ps", "--all", "--quiet", f"--filter=label={_LABEL}={lab.number}").split()
    if containers:
        engine("rm", *engine.removal_options, *containers)
    if engine.has("volume", lab.volume):
        engine("volume", "rm", lab.volume)
