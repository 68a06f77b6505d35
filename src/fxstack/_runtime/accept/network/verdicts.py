"""From the record of a network test, which nodes and links are bad. Their peers are the reference."""

from __future__ import annotations

import statistics

from fxstack._core.files import Json
from fxstack._runtime.launch import transport

LEAST_SHARE = 0.6  # a link that has lost half of its lanes has 0.5
_MOST_LATENCY = 3  # times the median; paths differ by their hops
SOUND, LATE, SLOW, CUT = "sound", "late", "slow", "cut"
SUSPECT, BAD = (LATE, SLOW), (SLOW, CUT)


def _rate(link: Json) -> float:
    return float(min(link["bytes_per_second"] or [0]))


def _typical(links: list[Json]) -> tuple[float, float]:
    """Bandwidth and latency. One bad node of three spoils most links, so of few links the best is typical."""
    rates = sorted(filter(None, map(_rate, links)), reverse=True)
    if not rates:
        return 0, 0
    latencies = [link["latency_seconds"] for link in links if _rate(link)]
    return rates[max(0, len(rates) // 2 - 3)], statistics.median(latencies)


def of_links(links: list[Json]) -> list[Json]:
    rate, latency = _typical(links)

    def state(link: Json) -> str:
        if not _rate(link):
            return CUT
        if _rate(link) < LEAST_SHARE * rate:
            return SLOW
        return LATE if link["latency_seconds"] > _MOST_LATENCY * latency else SOUND

    return [{**link, "of_peers": _rate(link) / (rate or 1), "state": state(link)} for link in links]


def judge(record: Json) -> Json:
    network = record["network"]
    links, (rate, latency) = of_links(network["links"]), _typical(network["links"])
    own: dict[str, list[Json]] = {node: [] for node in network["nodes"]}
    for link in links:
        for node in link["ends"]:
            own[node].append(link)
    # A node with one good link is not the cause of its others, and one link does not tell which end is.
    bad = {node for node, its in own.items() if len(its) > 1 and all(link["state"] in BAD for link in its)}
    findings = [_of_node(node, own[node]) for node in own if node in bad]
    findings += [
        _of_link(link, latency) for link in links if link["state"] != SOUND and not bad & {*link["ends"]}
    ]
    words, problem = transport.verdict(network["transport"])
    findings += [{"node": record["node"], "failed": True, "text": problem}] if problem else []
    nodes = [
        {"node": node, "of_peers": max(link["of_peers"] for link in its), "failed": node in bad}
        for node, its in own.items()
        if its
    ]
    return {
        "hardware": record["hardware"],
        "name": record["node"],
        "failed": "error" in record or any(finding["failed"] for finding in findings),
        "transport": words,
        "bytes_per_second": rate,
        "latency_seconds": latency,
        "nodes": nodes,
        "links": links,
        "allreduce": network["allreduce"],
        "findings": findings,
    }


def _of_node(node: str, links: list[Json]) -> Json:
    best = max(link["of_peers"] for link in links)
    text = f"the best of its {len(links)} links has {_share(best)}"
    return {"node": node, "failed": True, "text": text if best else f"all {len(links)} of its links are cut"}


def _of_link(link: Json, latency: float) -> Json:
    if link["state"] == CUT:
        text = "the link between them is cut"
    elif link["state"] == SLOW:
        there, back = link["bytes_per_second"]
        source, target = link["ends"][:: 1 if there < back else -1]
        text = f"from {source} to {target}, the link has {_share(link['of_peers'])}"
    else:
        text = f"the link has {link['latency_seconds'] / latency:.1f} times the typical latency"
    return {"node": "/".join(link["ends"]), "failed": link["state"] in BAD, "text": text}


def _share(share: float) -> str:
    return f"{share:.0%} of the typical bandwidth ({LEAST_SHARE:.0%} passes)"
