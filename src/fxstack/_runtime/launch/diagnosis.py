"""Why a job failed, from how its ranks ended and what they last wrote."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass
from typing import NamedTuple

from fxstack._runtime.launch import topology
from fxstack._scheduler import hostlist

MEMORY, KILLED, SEGFAULT, ILLEGAL, SIGNAL = "memory", "killed", "segfault", "illegal-instruction", "signal"
EXCEPTION, STATUS, WORLD_SIZE, UNREACHABLE = "exception", "status", "world-size", "unreachable"
TIME, INTERRUPTED, LAUNCHER, REFUSED = "time-limit", "interrupted", "launcher", "refused"
EARLY_EXIT, OUTPUT, STALL = "early-exit", "output", "stall"

# What Horovod, Gloo, gRPC and Open MPI say when another rank is gone.
_PEER = re.compile(
    r"Horovod has been shut down|Connection (closed|reset) by (remote )?peer"
    r"|gloo.*(Connection refused|[Tt]ime)"
    r"|(Unavailable|DeadlineExceeded|Aborted)Error|failed to connect to all addresses"
    r"|connect\(\) to \S+ failed|No route to host|unable to reach each other"
)
_NO_MEMORY = re.compile(r"MemoryError|ResourceExhaustedError|std::bad_alloc|Cannot allocate memory")
_WRONG_SIZE = re.compile(r"\d+ ranks were asked for, but this one sees \d+")
# The first line after the frames that is not indented names the exception.
_TRACEBACK = re.compile(
    r"(?m)^(?:Traceback \(most recent call last\):|  File .*, line \d+)\n(?:[ \t].*\n)*(\S.*)"
)
_NO_WAY = re.compile(
    r"(?m)^.*(ssh: |Permission denied \(|Host key verification failed|cannot reach \S+ at"
    r"|SSH was not successful|could not connect|unable to reliably start"
    r"|lost communication with a remote daemon|daemon failed to report back).*"
)
_ABORTED = re.compile(
    r"MPI_ABORT was invoked on rank (\d+)|process rank (\d+) with PID \S+ on\s+node \S+ exiting"
)


class Failure(NamedTuple):
    cause: str
    text: str
    rank: int | None = None
    host: str = ""


@dataclass
class Ending:
    rank: int
    host: str
    status: int | None = None  # negative for a signal; None if the wrapper vanished
    oom: bool | None = None  # whether the kernel killed for memory meanwhile, if it tells
    stopped: bool = False  # by us
    errors: str = ""  # the end of its stderr
    memory: str = ""  # the NUMA nodes that it was bound to


def first_failure(endings: list[Ending]) -> Failure | None:
    """`endings` are in the order of their arrival. One that lost a peer may end sooner than that peer."""
    failures = [explain(ending) for ending in endings if ending.status != 0 and not ending.stopped]
    if failures:
        # A rank that raised may hang in MPI_Finalize until it is stopped.
        hung = (e for e in endings if e.stopped and _TRACEBACK.search(e.errors))
        failures += [explain(Ending(e.rank, e.host, 1, errors=e.errors)) for e in hung]
    first = min(failures, key=lambda failure: failure.cause == UNREACHABLE, default=None)
    return (early_exit(endings) or first) if first and first.cause == UNREACHABLE else first


def early_exit(endings: list[Ending]) -> Failure | None:
    """For a job whose ranks lost a peer: the first that had left with status 0."""
    left = next((ending for ending in endings if ending.status == 0 and not ending.stopped), None)
    if not left:
        return None
    text = (
        f"Rank {left.rank} on {left.host} ended with status 0 while other ranks still needed it. "
        "All must take as many steps: give each as many batches, and let none stop early by itself."
    )
    return Failure(EARLY_EXIT, text, left.rank, left.host)


def name_ranks(hosts: dict[int, str]) -> str:
    """Such as "ranks 0-3 on cn1, rank 6 on cn2"."""
    ranks: dict[str, list[int]] = {}
    for rank in sorted(hosts):
        ranks.setdefault(hosts[rank], []).append(rank)
    return hostlist.abbreviate(
        [f"rank{'s' * (len(own) > 1)} {topology.ranges(own)} on {host}" for host, own in ranks.items()]
    )


def explain(ending: Ending) -> Failure:
    cause, text = _cause(ending)
    return Failure(
        cause, f"Rank {ending.rank} on {ending.host} failed first: {text}", ending.rank, ending.host
    )


def _cause(ending: Ending) -> tuple[str, str]:
    if ending.status is None:
        return KILLED, "it vanished. It was killed with its wrapper, or its node or the network went down."
    status = 128 - ending.status if ending.status < 0 else ending.status
    number = status - 128  # a shell in between passes a signal on like this
    advice = "Lower the batch size or --ranks-per-node, or ask for more memory."
    if ending.memory:
        advice += f" It was bound to NUMA node {ending.memory}; --bind cores lets it use the others."
    if number == signal.SIGKILL and ending.oom:
        return MEMORY, f"out of memory ({status}). {advice}"
    if number == signal.SIGKILL:
        hint = (
            "often for lack of memory" if ending.oom is None else "and not by the kernel for lack of memory"
        )
        return KILLED, f"it was killed (SIGKILL, {status}), {hint}."
    if number == signal.SIGSEGV:
        return SEGFAULT, f"segmentation fault ({status}). PYTHONFAULTHANDLER=1 shows where."
    if number == signal.SIGILL:
        return ILLEGAL, f"illegal instruction ({status}). Something was built for another processor."
    if number == signal.SIGXCPU:
        return TIME, f"time limit (SIGXCPU, {status})."

    raised = _TRACEBACK.findall(ending.errors)
    # Earlier lines may be warnings that the program got over.
    last = ending.errors[ending.errors.rindex(raised[-1]) :] if raised else ending.errors[-1500:]
    for cause, pattern, text in (
        (WORLD_SIZE, _WRONG_SIZE, "the world size is not what was asked for: {}"),
        (MEMORY, _NO_MEMORY, "out of memory: {}\n" + advice),
        (UNREACHABLE, _PEER, "a peer cannot be reached: {}"),
    ):
        line = next(filter(pattern.search, last.splitlines()), "")
        if line:
            return cause, text.format(line.strip()[:300])
    if number in list(signal.Signals):
        return SIGNAL, f"it ended on {signal.Signals(number).name} ({status})."
    if raised:
        return EXCEPTION, f"Python exception: {raised[-1][:300]}"
    said = ending.errors.strip().rpartition("\n")[2][:300]
    return STATUS, f"exit status {status}." + (f" Its last words: {said}" if said else "")


def of_abort(said: str, hosts: dict[int, str], endings: list[Ending]) -> Failure | None:
    """mpirun itself ends all ranks when one breaks MPI's rules, and only it knows which."""
    found = _ABORTED.search(said)
    if not found:
        return None
    rank, deed = int(found[1] or found[2]), "called MPI_Abort" if found[1] else "left without MPI_Finalize"
    host = hosts.get(rank, "")
    early = None if found[1] else early_exit([ending for ending in endings if ending.rank == rank])
    if early and any(ending.status != 0 for ending in endings):
        return early
    return Failure(STATUS, f"Rank {rank} on {host} failed first: it {deed}.", rank, host)


def of_launcher(program: str, status: int, said: str, absent: list[str]) -> Failure:
    """When no rank is to blame. `absent` are the hosts that have not been heard from."""
    found = _NO_WAY.search(said)
    if not found:
        return Failure(LAUNCHER, f"{program} ended with status {status}. Its own words are above.")
    words = set(re.findall(r"[\w.-]*\w", found[0]))
    named = [host for host in absent if host in words] or absent
    return Failure(
        UNREACHABLE,
        f"A peer cannot be reached{f' ({hostlist.abbreviate(named)})' if named else ''}: {found[0].strip()}\n"
        "Check the host names, SSH without a password, and the firewalls between the nodes.",
        host=named[0] if len(named) == 1 else "",
    )
