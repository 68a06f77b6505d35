"""`fxstack run`."""

from __future__ import annotations

import argparse
import os
import shlex

from fxstack._commands.arguments import Commands, positive
from fxstack._errors import BadInputError


def add_to(commands: Commands) -> None:
    run = commands.add_parser("run", help="start a command on many ranks", allow_abbrev=False)
    run.add_argument("--hosts", metavar="LIST", help="such as cn[01-04],cn07; default: this host")
    run.add_argument("--nodes", type=positive, metavar="N", help="the first N hosts, or nodes of this job")
    run.add_argument("--ranks-per-node", type=positive, default=1, metavar="N", help="default: 1")
    run.add_argument("--dry-run", action="store_true", help="print the launch command and stop")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    run.set_defaults(handler=_run)


def _run(options: argparse.Namespace) -> int:
    from fxstack import _hosts, _launch, _release

    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise BadInputError("There is nothing to run. For example: fxstack run -- python train.py")
    hosts = ["localhost"] if options.hosts is None else _hosts.parse(options.hosts)
    if options.hosts is None and options.nodes:
        hosts = _launch.allocated_hosts(_release.required(), options.nodes, os.environ)
    if (options.nodes or 0) > len(hosts):
        raise BadInputError(f"--nodes is {options.nodes}, but there are {len(hosts)} hosts. Add to --hosts.")
    release = _release.required()
    launch = _launch.plan(release, command, hosts[: options.nodes], options.ranks_per_node, os.environ)
    if options.dry_run:
        print(shlex.join(["env", *map("=".join, launch.settings.items()), *launch.command]))
        return 0
    if os.geteuid() == 0:
        raise BadInputError("Jobs do not run as root. Log in as an ordinary user.")
    return _launch.start(launch)
