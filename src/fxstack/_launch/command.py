"""The launcher's command line: for the MPI that Horovod was built with, for srun, or for Gloo."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from typing import Mapping

from fxstack import _hosts, _proxy
from fxstack._errors import BadInputError
from fxstack._files import Json
from fxstack._launch import channel
from fxstack._launch.request import Request
from fxstack._node.activation_files import search_paths
from fxstack._node.job_keys import KEY, ssh_options
from fxstack._release import Release

FORWARDED = ("TF_", "HOROVOD_", "OMP_", "ONEDNN_", "KERAS_", "FXSTACK_", "PYTHON", "KMP_", "DNNL_")
# Where launchers put a rank's number and the world size. The first that is set counts.
RANK_VARIABLES = {
    "HOROVOD_RANK": "HOROVOD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMIX_RANK": "",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    settings: dict[str, str]  # the part of the environment that fxstack chose
    hosts: list[str]
    ranks: int
    local: bool  # all ranks are sure to be on this node
    mpi_root: str


def scheduler_of(inherited: Mapping[str, str]) -> str:
    """Whose allocation this process is in, if any."""
    return "slurm" if inherited.get("SLURM_JOB_NODELIST") else "pjm" if inherited.get("PJM_JOBID") else ""


def spans_nodes(scheduler: str, mpi: Json | None) -> bool:
    """Whether the scheduler itself can start this MPI's ranks on other nodes."""
    return mpi is not None and (scheduler == "slurm" or mpi["kind"] == "fujitsu")


def allocated_hosts(release: Release, nodes: int, inherited: Mapping[str, str]) -> list[str]:
    """Where `--nodes` without `--hosts` looks: the nodes of this Slurm or PJM job, else this one."""
    scheduler = scheduler_of(inherited)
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


def plan(release: Release, request: Request, hosts: list[str], inherited: Mapping[str, str]) -> Launch:
    mpi, command, ranks_per_node = release.manifest["mpi"], request.command, request.ranks_per_node
    scheduler = scheduler_of(inherited) if spans_nodes(scheduler_of(inherited), mpi) else ""
    ranks = len(hosts) * ranks_per_node
    settings = {"FXSTACK_RELEASE": str(release.path), "FXSTACK_WORLD_SIZE": str(ranks)}
    settings["FXSTACK_RANKS_PER_NODE"] = str(ranks_per_node)
    settings[channel.VARIABLE] = ""  # each attempt fills it in
    for name, folder in search_paths(release.path, mpi):
        rest = settings.get(name, inherited.get(name, os.defpath if name == "PATH" else "")).split(":")
        # One that is there keeps its place, behind a venv that the user put on top.
        settings[name] = ":".join(filter(None, rest if folder in rest else [folder, *rest]))
    if inherited.get("LD_LIBRARY_PATH"):
        settings.setdefault("LD_LIBRARY_PATH", inherited["LD_LIBRARY_PATH"])
    environment = {name: value for name, value in inherited.items() if name.lower() not in _proxy.VARIABLES}
    environment.update(settings)
    for name in ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK"):  # an outer launcher's would pass for ours
        environment.pop(name, None)
    if "SLURM_STEP_ID" in inherited:  # as under `srun --pty bash`, for whose cores a further srun would wait
        environment.setdefault("SLURM_OVERLAP", "1")
    if hosts != ["localhost"] and not scheduler:  # else a login shell there could give other ranks its own
        environment = {"PYTHONHOME": "", "PYTHONPATH": "", **environment}
    forwarded = sorted(name for name in environment if name in settings or name.startswith(FORWARDED))

    program = shutil.which(command[0], path=settings["PATH"])
    if not program:
        raise BadInputError(f"{command[0]} is not a program that can be run. For a script: -- python FILE")
    if mpi and ":" in command:
        raise BadInputError(
            "mpirun reads a lone : as the start of another program. Write --option=: instead."
        )
    slots = ",".join(f"{host}:{ranks_per_node}" for host in hosts)
    ssh = ssh_options(inherited.get("HOME", "/"))
    if request.srun:
        if scheduler != "slurm":
            raise BadInputError(
                "--srun needs a release with MPI, and a Slurm job: run in one, or add --submit slurm."
            )
        launcher = [
            "srun",
            f"--nodes={len(hosts)}",
            f"--ntasks={ranks}",
            f"--ntasks-per-node={ranks_per_node}",
        ]
        launcher += [f"--nodelist={','.join(hosts)}"] if hosts != ["localhost"] else []
        # Without PMIx, each rank would train alone, in a world of one.
        launcher += [f"--mpi={inherited.get('SLURM_MPI_TYPE', 'pmix')}", "--distribution=block"]
        # The wrappers count and share out the job's cores, whatever it asked for as tasks.
        launcher += ["--whole", "--overcommit", "--cpu-bind=none", "--export=ALL", "--input=0"]
        launcher += ["--kill-on-bad-exit=1"]
        environment.pop("PMIX_RANK", None)
    elif scheduler == "pjm":  # PJM places the ranks and gives them the environment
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
    wrapper = [f"{release.path}/bin/python", "-I", "-m", "fxstack._launch.rank"]
    local = hosts == ["localhost"] and scheduler != "pjm" and not request.srun
    words = [*launcher, *wrapper, os.path.abspath(program), *command[1:]]
    return Launch(words, environment, settings, hosts, ranks, local, mpi["root"] if mpi else "")
