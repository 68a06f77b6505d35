"""The plots of a network test: its nodes, its links, and allreduce by message size."""

from __future__ import annotations

import math
from html import escape

from fxstack._core.files import Json
from fxstack._runtime.accept import plot, table
from fxstack._runtime.accept.judge import FAIL, PASS
from fxstack._runtime.accept.network import verdicts


def figures(network: Json) -> list[str]:
    rate, latency = network["bytes_per_second"], network["latency_seconds"]
    nodes = [
        _mark(n["node"], n["of_peers"] * rate / 1e6, n["of_peers"], n["failed"]) for n in network["nodes"]
    ]
    rates, latencies = [], []
    for link in network["links"]:
        name, share = "/".join(map(plot.short, link["ends"])), link["of_peers"]
        rates.append(_mark(name, share * rate / 1e6, share, link["state"] in verdicts.BAD))
        if share:
            seconds, late = link["latency_seconds"], link["state"] == verdicts.LATE
            latencies.append(_mark(name, seconds * 1e6, latency / seconds, failed=False, slow=late))
    typical = f"against the typical {table.bandwidth(rate)}"
    return [
        _marks("Each node's best link", typical, nodes, judged=True),
        _marks("Each link, in its slower direction", typical, rates, judged=True),
        _marks("Each link's latency", f"speed against the typical {table.duration(latency)}", latencies),
        _allreduce(network["allreduce"]),
    ]


def _mark(name: str, value: float, share: float, failed: bool, slow: bool = False) -> Json:
    judged = {"verdict": FAIL if failed else PASS, "slow": slow}
    return {"node": name, "value": value, "of_reference": None, "of_peers": share, **judged}


def _marks(title: str, remark: str, marks: list[Json], judged: bool = False) -> str:
    figure = {"nodes": marks, "tolerance": 1 - verdicts.LEAST_SHARE, "source": judged}
    return _figure(title, remark, plot.of_nodes(figure)) if marks else ""


def _figure(title: str, remark: str, drawn: str) -> str:
    return (
        f"<figure><figcaption><b>{escape(title)}</b><br><small>{escape(remark)}</small></figcaption>"
        f'<svg viewBox="0 0 {plot.WIDTH} {plot.HEIGHT}" role="img" aria-label="{escape(title)}">{drawn}</svg>'
        "</figure>"
    )


def _allreduce(sizes: list[Json]) -> str:
    """Both axes are logarithmic: the sizes grow by one factor."""
    if not sizes:
        return ""
    powers = [math.log10(size["seconds"]) for size in sizes]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    left = plot.LEFT + 8

    def y(power: float) -> float:
        return round(plot.BOTTOM - (power - low) / (high - low) * (plot.BOTTOM - plot.TOP), 1)

    parts, points = [], []
    for power in map(float, range(low, high + 1)):
        parts.append(f'<line x1="{left}" x2="{plot.RIGHT}" y1="{y(power)}" y2="{y(power)}"/>')
        words = table.duration(10.0**power)
        parts.append(f'<text x="{left - 4}" y="{y(power) + 4}" text-anchor="end">{words}</text>')
    for index, (size, power) in enumerate(zip(sizes, powers)):
        x = round(left + (index + 0.5) / len(sizes) * (plot.RIGHT - left), 1)
        points.append(f"{x},{y(power)}")
        name = table.size(size["bytes"])
        parts.append(f'<text x="{x}" y="{plot.BOTTOM + 15}" text-anchor="middle">{name}</text>')
        tip = f"<title>{name}: {table.duration(size['seconds'])}</title>"
        parts.append(f'<circle cx="{x}" cy="{y(power)}" r="4">{tip}</circle>')
    drawn = f'<polyline points="{" ".join(points)}"/>' + "".join(parts)
    return _figure("Allreduce on all nodes", "time by message size; lower is faster", drawn)
