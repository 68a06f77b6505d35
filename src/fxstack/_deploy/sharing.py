"""Which hosts outside a run use the same prefix as one inside it. A run changes nothing for them unasked."""

from __future__ import annotations

from typing import Iterable

from fxstack._deploy.records import Node, Plan
from fxstack._scheduler import hostlist


def others(node: Node, plan: Plan, lost_hosts: Iterable[str] = ()) -> list[str]:
    """With no record, any host of the inventory may be one."""
    users = plan["inventory"] if node["users"] is None else filter(None, node["users"].split(","))
    present = set(plan["hosts"]).difference(lost_hosts).union(plan["forget_hosts"])
    return [host for host in users if host not in present]


def refusal(node: Node, plan: Plan, change: str, lost_hosts: Iterable[str] = ()) -> str:
    """Empty if the run may go on. `change` completes "This run would"."""
    hosts = [] if plan["whole_prefix"] else others(node, plan, lost_hosts)
    return f"This run would {change}. {explain(node, plan, hosts)}" if hosts else ""


def explain(node: Node, plan: Plan, hosts: list[str]) -> str:
    prefix, unknown = node["facts"]["paths"]["prefix"]["path"], sorted(set(hosts) - set(plan["inventory"]))
    if node["users"] is None:
        found = f"{prefix} has no record yet of who uses it, and this run lacks {hostlist.abbreviate(hosts)}."
    else:
        found = f"{prefix} is also used by {hostlist.abbreviate(hosts)}, which this run lacks."
    gone = ",".join(unknown) if unknown else "NAME"
    return (
        f"{found} Run it on all hosts, or add -e fxstack_whole_prefix=true to change the prefix for all. "
        f"For hosts that are gone for good, add -e fxstack_forget_hosts={gone}."
    )
