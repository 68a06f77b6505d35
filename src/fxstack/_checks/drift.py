"""Each node's active release, and how it has drifted from its peers, its inventory or its own files."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, Mapping

from fxstack._core.files import Json
from fxstack._node.release.integrity import in_words
from fxstack._scheduler import hostlist


def judge(states: Mapping[str, Json], planned: Mapping[str, str | None] | None = None) -> list[Json]:
    """`states` are from _node.state, or hold an `error`. `planned` is the inventory's, by architecture."""
    counts = Counter((state["arch"], state["active"]) for state in states.values() if state.get("active"))
    usual = dict(reversed([pair for pair, _ in counts.most_common()]))
    return [
        {
            "host": host,
            "arch": state.get("arch"),
            "active": state.get("active"),
            "drift": list(_drift(state, usual, planned or {})),
        }
        for host, state in states.items()
    ]


def _drift(state: Json, usual: Mapping[str, str], planned: Mapping[str, str | None]) -> Iterator[str]:
    if "error" in state:
        yield f"No answer: {state['error']}"
        return
    arch, active = state["arch"], state["active"]
    if not active:
        yield "No release is active. Run site.yml."
        return
    if not state["complete"]:
        yield "Its folder or manifest is gone or damaged. Run site.yml."
    if state["failing"]:
        yield "It failed its last training proof. Run site.yml, or rollback.yml."
    if state["verified"] is False:
        yield "It has not been verified on this node with the node's present software. Run site.yml."
    if planned.get(arch) not in (None, active, *state["offered"]):
        yield f"site.yml would activate {planned[arch]}."
    elif not planned.get(arch) and usual[arch] != active:
        yield f"Others have {usual[arch]}. Run site.yml."
    if state["missing"]:
        yield f"It needs {' and '.join(state['missing'])}, which this node lacks. Run site.yml."
    if state["damaged"] is None:
        yield "It has no checksums to compare its files with. Run site.yml."
    elif state["damaged"]:
        yield f"Damaged: {in_words(state['damaged'])}. Run site.yml with -e fxstack_verify=full."


def render(nodes: list[Json]) -> str:
    """Nodes that are alike share their lines."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        what = f"{node['active'] or 'none'} ({node['arch']})" if node["arch"] else "unknown"
        alike.setdefault((what, *node["drift"]), []).append(node["host"])
    lines = []
    for (what, *drift), hosts in alike.items():
        lines += [f"{hostlist.abbreviate(hosts)}: {what}", *(f"  {line}" for line in drift)]
    drifted = sum(bool(node["drift"]) for node in nodes)
    return "\n".join([*lines, f"Drift on {drifted} of {len(nodes)}." if drifted else "No drift."])
