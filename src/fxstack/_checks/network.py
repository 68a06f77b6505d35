"""Checks of what stops MPI between nodes."""

from __future__ import annotations

from typing import Iterator

from fxstack._checks.model import Needs
from fxstack._core.findings import Finding, error, warning
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS
from fxstack._node.facts.records import Facts, Peer
from fxstack._scheduler import hostlist


def job_user(facts: Facts, needs: Needs) -> Iterator[Finding]:
    user = facts["job_user"]
    fix = "Set fxstack_job_user to an ordinary account that every node has."
    if user["uid"] is None:
        yield error("job-user", f"There is no user {user['name']}.", fix)
    elif user["uid"] == 0:
        yield error("job-user", "Jobs must not run as root.", fix)
    elif not facts["root"] and not user["is_caller"]:
        yield error("job-user", f"Only root can run jobs as {user['name']}.", "Unset fxstack_job_user.")
    elif needs.peers and user["name"] == "nobody":
        yield error("job-user", "Training across nodes needs a user who can log in.", fix)


def names(_: Facts, needs: Needs) -> Iterator[Finding]:
    fix = "Add them to DNS or /etc/hosts, or set fxstack_node_name to the names that nodes use."
    unknown = [peer["name"] for peer in needs.peers if not peer["address"]]
    if unknown:
        yield error("names", f"Cannot resolve {hostlist.abbreviate(unknown)}.", fix)
    looped = [peer["name"] for peer in needs.peers if peer["address"].startswith("127.")]
    if looped:
        yield error("names", f"{hostlist.abbreviate(looped)} resolves to this node's own loopback.", fix)


def ssh(facts: Facts, needs: Needs) -> Iterator[Finding]:
    failed = [peer for peer in needs.peers if peer["ssh_error"] and not _wants_a_job(peer)]
    if failed and not needs.places_keys:
        targets = hostlist.abbreviate([peer["name"] for peer in failed])
        found = f"{facts['job_user']['name']} cannot SSH to {targets} unasked: {failed[0]['ssh_error']}"
        yield error("ssh", found, "Set up that user's keys, or set fxstack_mpi_place_keys: true.")


def _wants_a_job(peer: Peer) -> bool:
    return "pam_slurm_adopt" in peer["ssh_error"]


def slurm_adopt(facts: Facts, needs: Needs) -> Iterator[Finding]:
    user = facts["job_user"]["name"]
    fix = (
        "Set fxstack_train_executor: slurm, or name one node in fxstack_train_hosts, or "
        f"set fxstack_train: false. Or let {user} in with a pam_access rule before it in /etc/pam.d/sshd."
    )
    refused = [peer["name"] for peer in needs.peers if _wants_a_job(peer)]
    if refused:
        found = f"pam_slurm_adopt refuses {user} on {hostlist.abbreviate(refused)} without a job there."
        yield error("slurm-adopt", found, fix)
    elif facts["pam_slurm_adopt"] and any(peer["ssh_error"] for peer in needs.peers):
        # sshd asks PAM only once it has accepted a key.
        found = f"This node has pam_slurm_adopt. If the others do, {user} needs a job there as well as a key."
        yield warning("slurm-adopt", found, fix)


def firewall(_: Facts, needs: Needs) -> Iterator[Finding]:
    blocked = [peer["name"] for peer in needs.peers if peer["blocked"]]
    if blocked and not needs.opens_firewall:
        found = f"A firewall keeps this node from the high TCP ports of {hostlist.abbreviate(blocked)}."
        fix = "Open ports 1024-65535 among the nodes. With root, fxstack_mpi_open_firewall: true does it."
        yield error("firewall", found, fix)


def selinux(facts: Facts, needs: Needs) -> Iterator[Finding]:
    network_home = facts["job_user"]["home_fs"] in NETWORK_FILE_SYSTEMS
    if needs.peers and facts["selinux_enforcing"] and network_home and not facts["selinux_nfs_homes"]:
        found = "SELinux keeps sshd from reading keys in homes on a network file system."
        yield warning("selinux", found, "setsebool -P use_nfs_home_dirs 1")


def memlock(facts: Facts, _: Needs) -> Iterator[Finding]:
    if facts["infiniband"] and facts["memlock"] is not None:
        found = f"Locked memory is limited to {facts['memlock'] // 1024} KiB; MPI over InfiniBand needs more."
        yield warning("memlock", found, "Put `* - memlock unlimited` in a file in /etc/security/limits.d.")


CHECKS = (job_user, names, ssh, slurm_adopt, firewall, selinux, memlock)
