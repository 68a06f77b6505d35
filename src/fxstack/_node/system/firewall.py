"""Letting MPI's peers, and the mirror's clients, through firewalld, and closing that again.

A new ansible-core cannot reach firewalld's bindings on EL8, so its module is no use here.
"""

import shutil
from typing import Dict, List, Tuple

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import delete, read_record, write_record
from fxstack._core.prefix import NODE_STATE, Prefix
from fxstack._core.process import attempt, search_path
from fxstack._node.facts.peers import resolve

# For each prefix, the rules that fxstack added, as "ZONE KIND ITEM", and the host that each one is for.
# A rule that the site had already is not listed, and so is never taken away.
_RECORD = NODE_STATE / "firewall.json"
Rules = Dict[str, str]


def trust(prefix: Prefix, peers: Dict[str, str], inventory: List[str], check: bool) -> List[Diff]:
    """Put the peers' addresses in the trusted zone, and take out those of hosts that have left or moved."""
    wanted = _rules(peers, 0)
    gone = [
        rule
        for rule, host in _read().get(str(prefix.root), {}).items()
        if host and rule not in wanted and (host in wanted.values() or host not in inventory)
    ]
    closed = _close(prefix, gone, True, check)
    return diffs.of_lines("firewalld", closed, []) + _open(prefix, wanted, check)


def open_port(prefix: Prefix, port: int, check: bool) -> List[Diff]:
    """In the default zone only: a site that gave an interface another zone has its reasons."""
    return _open(prefix, _rules({}, port), check)


def close(
    prefix: Prefix, peers: Dict[str, str], port: int, is_running: bool, check: bool
) -> Tuple[List[str], List[str]]:
    """The rules that are taken away, and those for these peers and this port that are not on record."""
    recorded = _read()
    candidates = _rules(peers, port) if is_running else {}
    unknown = [rule for rule in candidates if not any(rule in rules for rules in recorded.values())]
    kinds = {rule.rpartition(" ")[0]: rule for rule in unknown}
    listed = {f"{kind} {item}" for kind, rule in kinds.items() for item in _listed(rule, "--permanent")}
    present = [rule for rule in unknown if rule in listed]
    return _close(prefix, list(recorded.get(str(prefix.root), {})), is_running, check), present


def _rules(peers: Dict[str, str], port: int) -> Rules:
    addresses = {resolve(name): host for host, name in peers.items()}
    rules = {f"trusted source {address}": host for address, host in sorted(addresses.items()) if address}
    return {**rules, f"{_run('--get-default-zone')} port {port}/tcp": ""} if port else rules


def _open(prefix: Prefix, wanted: Rules, check: bool) -> List[Diff]:
    """Now and after a reboot, without a reload. The rules are of one zone and kind."""
    if not wanted:
        return []
    first, recorded = next(iter(wanted)), _read()
    zone, kind, _ = first.split()
    present = {scope: _listed(first, *scope) for scope in ((), ("--permanent",))}
    ours = {
        rule: host
        for rule, host in wanted.items()
        if rule.split()[2] not in present["--permanent",] or any(rule in rules for rules in recorded.values())
    }
    if ours and not check:
        _write({**recorded, str(prefix.root): {**recorded.get(str(prefix.root), {}), **ours}})
    changes = []
    for scope, items in present.items():
        options = [f"--zone={zone}", *scope]
        additions = [rule.split()[2] for rule in wanted if rule.split()[2] not in items]
        if additions and not check:
            _run(*options, *(f"--add-{kind}={item}" for item in additions))
        title = " ".join(["firewall-cmd", *options, f"--list-{kind}s"])
        changes += diffs.of_lines(title, items, [*items, *additions])
    return changes


def _close(prefix: Prefix, rules: List[str], is_running: bool, check: bool) -> List[str]:
    recorded = _read()
    own = recorded.pop(str(prefix.root), {})
    unused = [rule for rule in rules if not any(rule in others for others in recorded.values())]
    if check or not rules:
        return unused
    options: Dict[str, List[str]] = {}
    for zone, kind, item in map(str.split, unused):
        options.setdefault(f"--zone={zone}", []).append(f"--remove-{kind}={item}")
    for zone, removals in options.items():
        if is_running:
            _run(zone, *removals)
            _run(zone, "--permanent", *removals)
        elif shutil.which("firewall-offline-cmd", path=search_path()):
            _run(zone, *removals, program="firewall-offline-cmd")
    _write({**recorded, str(prefix.root): {rule: host for rule, host in own.items() if rule not in rules}})
    return unused


def _read() -> Dict[str, Rules]:
    return dict(read_record(_RECORD).get("opened", {}))


def _write(recorded: Dict[str, Rules]) -> None:
    opened = {root: rules for root, rules in recorded.items() if rules}
    if opened:
        _RECORD.parent.mkdir(exist_ok=True)
        write_record(_RECORD, {"opened": opened})
    else:
        delete(_RECORD)


def _listed(rule: str, *scope: str) -> List[str]:
    zone, kind, _ = rule.split()
    return _run(f"--zone={zone}", *scope, f"--list-{kind}s").split()


def _run(*arguments: str, program: str = "firewall-cmd") -> str:
    status, output = attempt([program, *arguments], timeout=300)
    if status:
        raise FxstackError(f"{program} failed: {output}. Repair firewalld, and run again.")
    return output
