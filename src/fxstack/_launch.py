"""`fxstack run`: one command on many ranks, by the MPI that Horovod was built with, or by Gloo."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from typing import Mapping

from fxstack import _hosts, _proxy
from fxstack._errors import BadInputError
from fxstack._files import Json
from fxstack._node.activation_files import search_paths
from fxstack._node.job_keys import KEY, ssh_options
from fxstack._release import Release

_FORWARDED = ("TF_", "HOROVOD_", "OMP_", "ONEDNN_", "KERAS_", "FXSTACK_", "PYTHON")


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    settings: dict[str, str]  # the part of the environment that fxstack chose


def _scheduler(inherited: Mapping[str, str]) -> str:
    """Whose allocation this process is in, if any."""
    return "slurm" if inherited.get("SLURM_JOB_NODELIST") else "pjm" if inherited.get("PJM_JOBID") else ""


def spans_nodes(scheduler: str, mpi: Json | None) -> bool:
    """Whether the scheduler itself can start this MPI's ranks on other nodes."""
    return mpi is not None and (scheduler == "slurm" or mpi["kind"] == "fujitsu")


def allocated_hosts(release: Release, nodes: int, inherited: Mapping[str, str]) -> list[str]:
    """Where `--nodes` without `--hosts` looks: the nodes of this Slurm or PJM job, else this one."""
    scheduler = _scheduler(inherited)
    if not scheduler or nodes == 1:
        return ["localhost"]
    if not spans_nodes(scheduler, release.manifest["mpi"]):
        raise BadInputError(
            "This release has no MPI that the scheduler can start on other nodes. Leave out --nodes, or "
            "give --hosts if SSH reaches them."
        )
    if scheduler == "slurm":
        return _hosts.parse(inherited["SLURM_JOB_NODELIST"])
    count = inherited.get("PJM_NODE", "")  # PJM tells only how many, and its mpiexec takes no names
    return [f"node{number}" for number in range(int(count) if count.isdecimal() else 1)]


def plan(
    release: Release,
    command: list[str],
    hosts: list[str],
    ranks_per_node: int,
    inherited: Mapping[str, str],
) -> Launch:
    mpi = release.manifest["mpi"]
    scheduler = _scheduler(inherited) if spans_nodes(_scheduler(inherited), mpi) else ""
    ranks = len(hosts) * ranks_per_node
    settings = {"FXSTACK_RELEASE": str(release.path), "FXSTACK_WORLD_SIZE": str(ranks)}
    settings["FXSTACK_RANKS_PER_NODE"] = str(ranks_per_node)  # _startup shares out each node's own cores
    for name, folder in search_paths(release.path, mpi):
        rest = settings.get(name, inherited.get(name, os.defpath if name == "PATH" else "")).split(":")
        # One that is there keeps its place, behind a venv that the user put on top.
        settings[name] = ":".join(filter(None, rest if folder in rest else [folder, *rest]))
    if inherited.get("LD_LIBRARY_PATH"):
        settings.setdefault("LD_LIBRARY_PATH", inherited["LD_LIBRARY_PATH"])
    environment = {name: value for name, value in inherited.items() if name.lower() not in _proxy.VARIABLES}
    environment.update(settings)
    forwarded = sorted(name for name in environment if name in settings or name.startswith(_FORWARDED))

    program = shutil.which(command[0], path=settings["PATH"])
    if not program:
        raise BadInputError(f"{command[0]} is not a program that can be run. For a script: -- python FILE")
    if mpi and ":" in command:
        raise BadInputError(
            "mpirun reads a lone : as the start of another program. Write --option=: instead."
        )
    slots = ",".join(f"{host}:{ranks_per_node}" for host in hosts)
    ssh = ssh_options(inherited.get("HOME", "/"))
    if scheduler == "pjm":  # PJM places the ranks and gives them the environment
        placed = inherited.get("PJM_PROC_BY_NODE") or str(ranks_per_node)
        if len(hosts) > 1 and placed != str(ranks_per_node):
            raise BadInputError(
                f"PJM puts {placed} ranks on each node of this job. Give --ranks-per-node {placed}, "
                f"or submit with --mpi proc={ranks}."
            )
        launcher = [f"{mpi['root']}/bin/mpiexec", "-n", str(ranks)]
    elif mpi:
        launcher = [mpi["launcher"], "-np", str(ranks), "--host", slots, "--bind-to", "none"]
        if scheduler == "slurm":  # mpirun starts its daemons with srun, and would count tasks as slots
            launcher += ["--map-by", f"ppr:{ranks_per_node}:node", "--oversubscribe"]
            environment["SLURM_EXPORT_ENV"] = "ALL"  # sbatch --export=NONE would leave them without PATH
        if mpi["kind"] == "fujitsu":
            launcher += ["--prefix", mpi["root"], "--mca", "pml", "ob1"]
        if hosts != ["localhost"]:  # only this node needs SSH to the others
            launcher += ["--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "plm_rsh_args", " ".join(ssh)]
        launcher += [word for name in forwarded for word in ("-x", name)]
    else:
        launcher = [
            f"{release.path}/bin/horovodrun",
            "--gloo",
            "--disable-cache",
            "-np",
            str(ranks),
            "-H",
            slots,
        ]
        if "-i" in ssh:
            launcher += ["--ssh-identity-file", os.path.join(inherited["HOME"], KEY)]
        # horovodrun writes its whole environment on each rank's command line, which all users can read.
        needed = {*forwarded, "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TMPDIR", "SSH_AUTH_SOCK"}
        environment = {name: value for name, value in environment.items() if name in needed}
    return Launch([*launcher, os.path.abspath(program), *command[1:]], environment, settings)


def start(launch: Launch) -> int:
    """Run the job. Returns 0, or 1 if it failed."""
    with subprocess.Popen(launch.command, env=launch.environment) as launcher:
        # The launcher stops the ranks. Ctrl-C reaches it from the terminal, and a second would cut it short.
        signal.signal(signal.SIGINT, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: launcher.terminate())
        return 1 if launcher.wait() else 0
