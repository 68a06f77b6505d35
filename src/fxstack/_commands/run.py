"""`fxstack run`."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from fxstack._commands.arguments import Commands, positive
from fxstack._core.errors import BadInputError
from fxstack._scheduler import quantities

if TYPE_CHECKING:
    from fxstack._runtime.launch.request import Request

_FOR_SUBMISSION = ("queue", "account", "memory", "scheduler_option", "prefix", "detach")


def add_to(commands: Commands) -> None:
    run = commands.add_parser("run", help="start a command on many ranks", allow_abbrev=False)
    add = run.add_argument
    where = run.add_mutually_exclusive_group().add_argument
    where("--hosts", metavar="LIST", help="such as cn[01-04],cn07; default: this job's nodes, or this host")
    where("--hostfile", type=Path, metavar="FILE", help="as for mpirun or Slurm: lines like cn01 slots=4")
    add("--nodes", type=_nodes, metavar="N", help="only the first N of them; or a shape, as 2x3x2:torus")
    add("--ranks-per-node", type=positive, metavar="N", help="default: the slots or the job's tasks")
    add("--srun", action="store_true", help="in a Slurm job, start the ranks with srun, not mpirun")
    add(
        "--time", type=_seconds, default=0, metavar="T", help="time limit, such as 1:30:00, 90m or 1-00:00:00"
    )
    add("--grace", type=_seconds_or_zero, metavar="T", help="between SIGTERM and SIGKILL; default: 2m")
    add(
        "--stall-timeout",
        type=_seconds_or_zero,
        metavar="T",
        help="end a job whose ranks wait so long; default: 1h",
    )
    add("--retries", type=_count, default=0, metavar="N", help="start a failed command again, N times")
    add("--dry-run", action="store_true", help="print what would run, and stop")
    add("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")

    add = run.add_argument_group("each rank").add_argument
    add("--cores-per-rank", type=positive, default=0, metavar="N", help="default: an equal share")
    add(
        "--bind",
        choices=("cores", "all", "none"),
        default="cores",
        help="default: cores; all binds memory too",
    )
    add("--oversubscribe", action="store_true", help="allow more ranks than cores")
    add("--tf-config", action="store_true", default=None, help="write TF_CONFIG; the default but on tf2.2")
    add("--no-tf-config", action="store_false", default=None, dest="tf_config", help="do not")
    add("--label", action="store_true", help="put [RANK] before each line of output")
    add("--log-dir", metavar="DIR", help="where the run's folder of logs goes; '' for no logs")
    add(
        "--stage",
        action="store_true",
        help="run from copies of the release and your venv on each node's own disk",
    )
    add("--stage-dir", metavar="DIR", help="where the copies go; default: /var/tmp, or a PJM job's own")
    add("--stage-data", action="append", default=[], metavar="DIR", help="copy this folder too, read-only")
    add("--job-folder", type=Path, help=argparse.SUPPRESS)  # from the script that --submit writes

    add = run.add_argument_group("as a job of its own").add_argument
    add("--submit", choices=("slurm", "pjm"), help="submit with sbatch or pjsub, and show the output")
    add("--queue", type=_name, metavar="NAME", help="partition or resource group")
    add("--account", type=_name, metavar="NAME", help="account or project group")
    add("--memory", type=_mebibytes, metavar="SIZE", help="for each node, such as 28G")
    add("--scheduler-option", action="append", metavar="WORD", help="such as --scheduler-option=--qos=long")
    add("--prefix", metavar="DIR", help="the deployment; default: this release's")
    add("--detach", action="store_true", help="print the job's number and leave")
    run.set_defaults(handler=_run)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _seconds(text: str) -> int:
    seconds = quantities.seconds_in(text)
    if not seconds:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 1:30:00, 90m, 45s or 1-00:00:00")
    return seconds


def _nodes(text: str) -> quantities.Nodes:
    nodes = quantities.nodes_in(text)
    if not nodes:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a whole number of 1 or more, or a shape such as 2x3x2:torus"
        )
    return nodes


def _seconds_or_zero(text: str) -> int:
    return 0 if text in ("0", "0s") else _seconds(text)


def _mebibytes(text: str) -> int:
    size = re.fullmatch(r"([1-9]\d{0,8})([MGT])(?:I?B|I)?", text.upper())
    if not size:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 28G or 512M")
    return int(size[1]) << 10 * "MGT".index(size[2])


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.@+-]*", text):  # pjsub would read a comma as the start of another resource
        raise argparse.ArgumentTypeError(f"{text!r} is not one name; the rest goes in --scheduler-option")
    return text


def _run(options: argparse.Namespace) -> int:
    from fxstack._core import own_release
    from fxstack._runtime.launch import allocation
    from fxstack._runtime.launch.request import STALL_SECONDS, Request
    from fxstack._scheduler import hostlist

    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise BadInputError("There is nothing to run. For example: fxstack run -- python train.py")
    for name in _FOR_SUBMISSION:
        if getattr(options, name) and not options.submit:
            raise BadInputError(f"--{name.replace('_', '-')} needs --submit slurm or --submit pjm.")
    options.nodes, options.shape = options.nodes or (None, "")
    if options.shape and options.submit == "slurm":
        raise BadInputError(f"{options.shape} is a shape for PJM. For Slurm, give --nodes {options.nodes}.")
    if options.log_dir is None:
        options.log_dir = os.environ.get("FXSTACK_LOG_DIR")
    if options.hostfile:
        listed = hostlist.read(options.hostfile)[: options.nodes]
        options.hosts = [host.name for host in listed]
        options.ranks_per_node = hostlist.ranks_per_node(listed, options.ranks_per_node)
    elif options.hosts is not None:
        options.hosts = hostlist.parse(options.hosts)
    elif not options.submit:
        options.hosts = allocation.hosts(own_release.required().manifest["mpi"], options.nodes, os.environ)
        nodes = len(options.hosts[: options.nodes])
        options.ranks_per_node = options.ranks_per_node or allocation.ranks_per_node(nodes, os.environ)
    options.ranks_per_node = options.ranks_per_node or 1
    same = ("ranks_per_node", "cores_per_rank", "bind", "srun", "tf_config", "label", "retries", "grace")
    request = Request(
        command,
        oversubscribe=options.oversubscribe or os.environ.get("FXSTACK_OVERSUBSCRIBE") == "1",
        seconds=options.time,
        stage=options.stage or bool(options.stage_dir or options.stage_data),
        stage_data=tuple(map(os.path.abspath, options.stage_data)),
        stall_timeout=STALL_SECONDS if options.stall_timeout is None else options.stall_timeout,
        stage_dir=options.stage_dir or "",
        **{name: getattr(options, name) for name in same},
    )
    return _submit(options, request) if options.submit else _launch(options, request)


def _launch(options: argparse.Namespace, request: Request) -> int:
    from fxstack._core import own_release
    from fxstack._runtime.launch import allocation, command, job, logs, stage

    hosts = options.hosts
    if (options.nodes or 0) > len(hosts):
        where = options.hostfile or "--hosts"
        raise BadInputError(f"--nodes is {options.nodes}, but there are {len(hosts)} hosts. Add to {where}.")
    release = own_release.required()
    launch = command.plan(release, request, hosts[: options.nodes], os.environ)
    staged = stage.plan(launch, release, request, os.environ) if request.stage else None
    launch = stage.redirect(launch, release, staged) if staged else launch
    if options.dry_run:
        print(launch.as_shell())
        return 0
    _refuse_root()
    job.check_here(launch, request)
    if staged:
        stage.spread(launch, release, staged, os.environ)
    in_job = bool(allocation.scheduler_of(os.environ))
    return job.run(launch, request, options.job_folder or logs.new_folder(options.log_dir, in_job))


def _submit(options: argparse.Namespace, request: Request) -> int:
    from fxstack._commands import sample
    from fxstack._core import own_release
    from fxstack._runtime.launch import logs, precheck, submit

    sample.check_options(precheck.sample_words(request.command))  # not after hours in a queue
    if options.hosts is not None:
        raise BadInputError("With --submit, the scheduler picks the hosts. Give --nodes.")
    if options.srun and options.submit != "slurm":
        raise BadInputError("--srun is for Slurm. Leave it out.")
    if options.log_dir == "":
        raise BadInputError(
            "A submitted job needs a folder for its output. Give --log-dir one that nodes share."
        )
    release = None if options.prefix else own_release.running()
    if not release and not options.prefix:
        raise BadInputError(
            "Give --prefix, the folder that fxstack was deployed to, or `module load fxstack`."
        )
    prefix = Path(os.path.abspath(os.path.expanduser(options.prefix))) if options.prefix else None
    if release and release.is_deployed:
        prefix = release.prefix.root
    resources = {name: getattr(options, name) for name in ("queue", "account", "memory")}
    resources.update(nodes=options.nodes or 1, shape=options.shape, options=options.scheduler_option or [])
    folder = Path(options.log_dir or logs.IN_JOBS, logs.name()).absolute()
    submission = submit.plan(options.submit, resources, request, prefix, release, folder)
    if options.dry_run:
        print(submission.as_shell())
        return 0
    _refuse_root()
    return submit.run(submission, request, options.detach)


def _refuse_root() -> None:
    if os.geteuid() == 0:
        raise BadInputError("Jobs do not run as root. Log in as an ordinary user.")
