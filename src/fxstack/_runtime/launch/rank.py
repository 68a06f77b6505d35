"""The wrapper of one rank: python -m fxstack._runtime.launch.rank PROGRAM ARGUMENT...

It takes the user's environment and working folder, reports its node, waits for its share of it, and runs the
program. When it loses `fxstack run`, it stops all that the program started.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import socket
import sys

from fxstack._core import own_release
from fxstack._core.files import Json
from fxstack._runtime.kernels import choice
from fxstack._runtime.launch import channel, environment, fabric, keys, network, precheck, topology
from fxstack._runtime.launch.channel import Channel
from fxstack._runtime.launch.command import RANK_VARIABLES
from fxstack._runtime.launch.program import Program

_CONNECT_SECONDS = 20
_STACK_BYTES = 8 << 20


def main(command: list[str]) -> int:
    own = environment.at_start()
    control = own.pop(channel.VARIABLE, "")
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # the launcher may pass on what we blocked for it
    if not control:  # the line that --dry-run printed, run by hand
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, own)  # noqa: S606
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    greeting, key, port, host, *addresses = control.split(",")
    interfaces, node = network.interfaces(), os.uname().nodename
    trials = [network.LOOPBACK] * (host == node) + network.in_order_of_trial(addresses, interfaces)
    link = _connect(trials or [host], int(port), greeting)
    if not link:
        print(f"fxstack: {node} cannot reach {host} at {', '.join(trials)}, port {port}.", file=sys.stderr)
        keys.discard(greeting)
        return 1
    with link.socket, socket.socket() as reserved:
        link.say({"key": key or keys.read(greeting)})
        setup, *orders = _messages(link) or [{"stop": True}]
        if orders or "stop" in setup:
            keys.discard(greeting)
            return 1
        users = {channel.decode(name): channel.decode(value) for name, value in setup["environment"].items()}
        variables = environment.of_rank(users, own, setup["by_scheduler"])
        error = _enter(list(map(channel.decode, setup["folders"])), variables)
        # While this is bound, the port is given to no one else, but TensorFlow's server can listen on it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("", 0))
        rank, size = next((pair for pair in RANK_VARIABLES.items() if pair[0] in own), ("", ""))
        hello = {"rank": own.get(rank, ""), "size": own.get(size, ""), "port": reserved.getsockname()[1]}
        facts = {"host": node, "topology": topology.read(os.sched_getaffinity(0)), "interfaces": interfaces}
        facts["ports"] = fabric.ports()
        fit = {"folder_error": error, "runnable": os.access(command[0], os.X_OK)}
        link.say({**hello, **facts, **fit, "refusal": "" if error else precheck.refusal(command, variables)})
        orders = _messages(link)
        keys.discard(greeting)  # all have called, or none will be heard
        if not orders or any("stop" in order for order in orders):
            return 1
        variables = _prepare(orders[0], variables, link)
        program = Program(link, setup["terminal"], setup["grace"], setup["report_period"])
        return program.run(command, variables, orders[1:])


def _enter(folders: list[str], variables: dict[str, str]) -> str:
    """Into the first of the working folder's names that this node has. Returns why not, or ""."""
    problems = []
    for folder in folders:
        try:
            os.chdir(folder)
        except OSError as error:
            problems.append(f"{folder} ({error.strerror})")
        else:
            variables["PWD"] = folder
            return ""
    return problems[0]


def _connect(addresses: list[str], port: int, greeting: str) -> Channel | None:
    for address in addresses:
        with contextlib.suppress(OSError, ValueError):
            link = Channel(socket.create_connection((address, port), _CONNECT_SECONDS), channel.LARGEST_ORDER)
            if _messages(link) == [{"greeting": greeting}]:  # the same address may be another node's here
                link.socket.settimeout(None)
                return link
            link.socket.close()
    return None


def _messages(link: Channel) -> list[Json]:
    """Waits for one or more. None come once the connection has ended."""
    while True:
        frames = link.receive()
        if frames != []:
            return [json.loads(data) for _, data in frames or []]


def _prepare(order: Json, variables: dict[str, str], link: Channel) -> dict[str, str]:
    """Bind this process, so that the program inherits it. Returns the program's environment."""
    for what, bind in (
        ("cpus", lambda cpus: os.sched_setaffinity(0, cpus)),
        ("memory", topology.bind_memory),
    ):
        try:
            if order[what]:
                bind(order[what])
        except OSError as error:
            link.say({"warning": f"runs without binding its {what}: {error.strerror}"})
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if soft == resource.RLIM_INFINITY:  # PJM's default, under which glibc gives each thread only 2 MiB
        resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, hard))
    defaults = choice.rank_defaults(order["defaults"], variables, own_release.running())
    if order["unrouted"] and not network.site_chose_interfaces(order["mpi_root"], variables):
        defaults["OMPI_MCA_btl_tcp_if_exclude"] = ",".join(["lo", "sppp", *order["unrouted"]])
    if order["shared_memory"]:
        defaults.update(network.without_network(order["mpi_root"], variables))
    if order["rdma"] is not None:
        defaults.update(fabric.settings(order["rdma"], order["mpi_root"], variables))
    ours = ",".join(sorted(set(defaults) - set(variables)))  # a sample may know better than these
    return {**defaults, **variables, **order["variables"], "FXSTACK_DEFAULTED": ours}


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
