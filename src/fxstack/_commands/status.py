"""`fxstack status`."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess

from fxstack._commands.arguments import Commands, add_json
from fxstack._errors import FxstackError
from fxstack._files import Json

_AT_ONCE, _SECONDS = 50, 900


def add_to(commands: Commands) -> None:
    status = commands.add_parser("status", help="show each node's active release, and any drift")
    status.add_argument(
        "--hosts", metavar="LIST", help="such as cn[01-04], asked over SSH; default: this host"
    )
    status.add_argument("--prefix", metavar="DIR", help="default: this release's, or else the usual one")
    status.add_argument("--files", action="store_true", help="also compare each file with its checksum")
    add_json(status)
    status.set_defaults(handler=_status)


class _Ssh:
    def __init__(self, host: str) -> None:
        self._host = host

    def run(self, command: str, stdin: bytes | None, become: bool) -> tuple[int, str, str]:
        from fxstack._node.job_keys import ssh_options

        ssh = ["ssh", *ssh_options(os.path.expanduser("~")), "-o", "ConnectTimeout=20", "--", self._host]
        words = [*ssh, f"/bin/sh -c {shlex.quote(command)}"]  # the login shell may be tcsh
        done = subprocess.run(words, input=stdin, capture_output=True, timeout=_SECONDS, check=False)
        output, errors = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        if done.returncode == 255:
            raise FxstackError(errors.strip().rpartition("\n")[2].replace(self._host, "it"))
        return done.returncode, output, errors


def _status(options: argparse.Namespace) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from fxstack import _hosts, _release, _remote
    from fxstack._launch.network import is_this_node
    from fxstack._node import state
    from fxstack._node.prefix import Prefix
    from fxstack._status import judge, render

    release = _release.running()
    prefix = options.prefix or (str(release.prefix.root) if release else "")

    def ask(host: str) -> Json:
        try:
            if is_this_node(host):
                return state.describe(Prefix.at(prefix), options.files)
            return dict(_remote.call(_Ssh(host), prefix, "", "state.describe", files=options.files))
        except (FxstackError, subprocess.TimeoutExpired) as error:
            return {"error": str(error) if isinstance(error, FxstackError) else f"{_SECONDS} seconds passed."}

    if options.hosts is None:
        states = {os.uname().nodename: state.describe(Prefix.at(prefix), options.files)}
    else:
        hosts = _hosts.parse(options.hosts)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            states = dict(zip(hosts, pool.map(ask, hosts)))
    nodes = judge(states)
    steady = not any(node["drift"] for node in nodes)
    print(json.dumps({"format": 1, "ok": steady, "nodes": nodes}) if options.json else render(nodes))
    return 0 if steady else 1
