"""`fxstack status`."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
from functools import partial

from fxstack._commands.arguments import Commands, add_json
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json

_AT_ONCE, _SECONDS = 50, 900


def add_to(commands: Commands) -> None:
    status = commands.add_parser("status", help="show the releases, their history, and each node's drift")
    status.add_argument(
        "--hosts", metavar="LIST", help="such as cn[01-04], asked over SSH; default: this host"
    )
    status.add_argument("--prefix", metavar="DIR", help="default: this release's, or else the usual one")
    status.add_argument("--files", action="store_true", help="also compare each file with its checksum")
    add_json(status)
    status.set_defaults(handler=_status)


def _ssh(host: str, command: str, stdin: bytes) -> tuple[int, str, str]:
    from fxstack._node.system.job_keys import ssh_options

    ssh = ["ssh", *ssh_options(os.path.expanduser("~")), "-o", "ConnectTimeout=20", "--", host]
    words = [*ssh, f"/bin/sh -c {shlex.quote(command)}"]  # the login shell may be tcsh
    done = subprocess.run(words, input=stdin, capture_output=True, timeout=_SECONDS, check=False)
    output, errors = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    if done.returncode == 255:
        raise FxstackError(errors.strip().rpartition("\n")[2].replace(host, "it"))
    return done.returncode, output, errors


def _status(options: argparse.Namespace) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from fxstack._checks import installed
    from fxstack._checks.drift import judge, render
    from fxstack._core import own_release, remote
    from fxstack._core.prefix import Prefix
    from fxstack._node.release import state
    from fxstack._runtime import holding
    from fxstack._runtime.launch.network import is_this_node
    from fxstack._scheduler import hostlist

    holding.let_go()
    release = own_release.running()
    prefix = options.prefix or (str(release.prefix.root) if release else "")

    def ask(host: str) -> Json:
        try:
            asked = {"files": options.files, "sizes": host == hosts[0]}
            if is_this_node(host):
                return state.describe(Prefix.at(prefix), **asked)
            return remote.Remote(partial(_ssh, host), prefix).call(state.describe, **asked)
        except (FxstackError, subprocess.TimeoutExpired) as error:
            return {"error": str(error) if isinstance(error, FxstackError) else f"{_SECONDS} seconds passed."}

    if options.hosts is None:
        states = {os.uname().nodename: state.describe(Prefix.at(prefix), options.files, sizes=True)}
    else:
        hosts = hostlist.parse(options.hosts)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            states = dict(zip(hosts, pool.map(ask, hosts)))
    nodes = judge(states)
    steady = not any(node["drift"] for node in nodes)
    platforms = installed.listing(states)
    if options.json:
        print(json.dumps({"format": 1, "ok": steady, "nodes": nodes, "platforms": platforms}))
    else:
        print(*installed.render(platforms), render(nodes), sep="\n")
    return 0 if steady else 1
