"""The SVG of one figure: a mark for each node, at its share of the reference's speed."""

from __future__ import annotations

import math
from html import escape
from typing import Callable

from fxstack._core.files import Json
from fxstack._runtime.accept import table
from fxstack._runtime.accept.judge import FAIL

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 360, 190, 40, 354, 10, 168
_LETTER = 7  # its width, at most


def of_nodes(figure: Json) -> str:
    nodes = figure["nodes"]
    shares = [node["of_reference"] or node["of_peers"] for node in nodes]
    limit = 1 - figure["tolerance"]
    low, high = min(*shares, limit) - 0.05, max(*shares, 1.05) * 1.02
    steps = (factor * 10.0**power for power in range(-1, 300) for factor in (1, 2, 5))
    step = next(each for each in steps if (high - low) / each <= 6)
    first, last = max(0, math.floor(low / step)), math.ceil(high / step)

    def y(share: float) -> float:
        return round(BOTTOM - (share / step - first) / (last - first) * (BOTTOM - TOP), 1)

    def x(index: int) -> float:
        return round(LEFT + 4 + (index + 0.5) / len(nodes) * (RIGHT - LEFT - 8), 1)

    def line(share: float, kind: str = "grid") -> str:
        return f'<line class="{kind}" x1="{LEFT}" x2="{RIGHT}" y1="{y(share)}" y2="{y(share)}"/>'

    parts = []
    if figure["source"]:
        box = f'x="{LEFT}" y="{y(limit)}" width="{RIGHT - LEFT}" height="{BOTTOM - y(limit):.1f}"'
        parts.append(f'<rect class="zone" {box}/>')
    for share in (tick * step for tick in range(first, last + 1)):
        words = f"{share:.0%}" if share < 10 else f"{share:.2g}&#215;"
        parts += [line(share), f'<text x="{LEFT - 4}" y="{y(share) + 4}" text-anchor="end">{words}</text>']
    parts += [line(1, "norm"), line(limit, "limit") if figure["source"] else "", *_names(nodes, x)]
    radius = 5 if len(nodes) <= 24 else 3 if len(nodes) <= 96 else 1.7
    order = sorted(range(len(nodes)), key=lambda index: -shares[index])  # the slowest are drawn on top
    parts += [_mark(nodes[index], x(index), y(shares[index]), radius) for index in order]
    worst = [(nodes[index], x(index), y(shares[index])) for index in reversed(order) if _kind(nodes[index])]
    return "".join(parts + _labels(worst))


def _kind(node: Json) -> str:
    return "fail" if node["verdict"] == FAIL else "slow" if node["slow"] else ""


def short(name: str) -> str:
    name = name if name[:1].isdigit() else name.partition(".")[0]
    return name if len(name) <= 16 else f"{name[:5]}\u2026{name[-10:]}"


def _names(nodes: list[Json], x: Callable[[int], float]) -> list[str]:
    """As many as fit under the axis."""
    names = [short(node["node"]) for node in nodes]
    width = _LETTER * max(map(len, names)) + 12
    every = math.ceil(width * len(nodes) / (RIGHT - LEFT))
    return [
        f'<text x="{x(index)}" y="{BOTTOM + 15}" text-anchor="middle">{escape(names[index])}</text>'
        for index in range(every // 2, len(nodes), every)
        if x(index) + width / 2 - 6 <= WIDTH
    ]


def _mark(node: Json, x: float, y: float, radius: float) -> str:
    """Shapes differ, for print and for those who do not tell the colours apart."""
    tip = f"<title>{escape(node['node'])}: {table.number(node['value'])}</title>"
    kind, r = _kind(node), max(radius, 3)
    if not kind:
        return f'<circle cx="{x}" cy="{y}" r="{radius}">{tip}</circle>'
    square, triangle = (
        f"m{-r} {-r}h{2 * r}v{2 * r}h{-2 * r}z",
        f"m0 {-r - 1}l{r + 1} {2 * r + 1}h{-2 * r - 2}z",
    )
    return f'<path class="{kind}" d="M{x} {y}{square if kind == "fail" else triangle}">{tip}</path>'


def _labels(worst: list[tuple[Json, float, float]]) -> list[str]:
    """The names of the slowest few, where they cover no other."""
    parts: list[str] = []
    taken = [(x - 4, x + 4, y) for _, x, y in worst]
    for node, x, y in worst[:5]:
        name = short(node["node"])
        width = _LETTER * len(name)
        for left, anchor in ((x + 9, "start"), (x - 9 - width, "end")):
            free = not any(
                left < end and start < left + width and abs(y - at) < 10 for start, end, at in taken
            )
            if free and LEFT <= left <= WIDTH - width:
                taken.append((left, left + width, y))
                place = f'x="{left + width * (anchor == "end"):.1f}" y="{y + 4}" text-anchor="{anchor}"'
                parts.append(f'<text class="{_kind(node)}" {place}>{escape(name)}</text>')
                break
    return parts
