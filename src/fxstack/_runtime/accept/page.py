"""The report as one HTML page, with no script and nothing to load."""

from __future__ import annotations

import math
from html import escape
from typing import Callable, Iterable

from fxstack._core.files import Json
from fxstack._runtime.accept import table
from fxstack._runtime.accept.judge import FAIL

_STYLE = """
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --soft: #57606a; --rule: #d0d7de;
  --dot: #0b62c4; --pass: #1a7f37; --fail: #c4222e; --slow: #9a6000; --zone: #fdeceb }
@media screen and (prefers-color-scheme: dark) { :root { --paper: #14181d; --ink: #e6edf3; --soft: #9ba6b2;
  --rule: #39414b; --dot: #6cb0ff; --pass: #56d364; --fail: #ff8078; --slow: #e8b84a; --zone: #33201f } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 72rem; margin: 1.5rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.15rem; margin: 1.8rem 0 .5rem; break-after: avoid }
h1, h2, li, p, figcaption, .wraps { overflow-wrap: anywhere }
.verdict { border-left: .4rem solid; padding: .3rem .8rem; font-size: 1.15rem; font-weight: 600 }
.pass { color: var(--pass) } .fail, .failed { color: var(--fail) } .slow, .not { color: var(--slow) }
.recorded { color: var(--dot) } .soft, small { color: var(--soft) }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: .9rem }
th, td { text-align: left; vertical-align: top; padding: .25rem .8rem .25rem 0;
  border-bottom: 1px solid var(--rule); font-variant-numeric: tabular-nums }
td[class]:not(.wraps) { font-weight: 600 } td:first-child { white-space: nowrap }
tr, figure { break-inside: avoid }
pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: .8rem; margin: .3rem 0 }
summary { cursor: pointer; color: var(--soft) }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 1.2rem;
  margin-top: 1.2rem }
figure { margin: 0 } figcaption { font-size: .9rem } svg { width: 100%; display: block; font-size: 11px }
svg text { fill: var(--soft) } svg line { stroke: var(--rule) } svg .norm { stroke: var(--soft) }
svg .zone { fill: var(--zone) } svg .limit { stroke: var(--fail); stroke-dasharray: 4 3 }
svg circle { fill: var(--dot) } svg path { fill: currentColor }
svg text[class] { fill: currentColor; font-weight: 600; paint-order: stroke; stroke: var(--paper);
  stroke-width: 3px; stroke-linejoin: round }
@media print { body { margin: 0; font-size: 11px; max-width: none } .wide { overflow: visible }
  body > details::details-content { content-visibility: visible } summary { display: none }
  table, figcaption, .verdict { font-size: 1em } .plots { grid-template-columns: 1fr 1fr } }
"""
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 190, 40, 354, 10, 168
_LETTER = 7  # its width, at most
_OPEN_FINDINGS = 10
_LEGEND = (
    '<p class="soft">Each mark is a node, in the order of their names; higher is faster. The shaded part '
    'fails. <span class="fail">&#9632; failed</span>, '
    '<span class="slow">&#9650; slower than its peers</span>, '
    '<span class="recorded">&#9679; neither</span>.</p>'
)


def html(report: Json) -> str:
    verdict = report["verdict"]
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>fxstack accept: {verdict}</title><style>{_STYLE}</style></head><body>",
        f'<h1>fxstack accept</h1><div class="soft">{escape(report["time"].replace("T", " "))}',
        f" &middot; baseline: {escape(report['baseline'] or 'none')}</div>",
        f'<p class="verdict {verdict.split()[0]}">{escape(table.conclusion(report))}</p>',
        *(f'<p class="soft">{escape(note)}</p>' for note in table.notes(report)),
        _findings(table.findings(report)),
    ]
    for heading, figures in table.by_machine(report).items():
        parts += [f"<h2>{escape(heading)}</h2>", _table(table.HEADINGS, map(_row, figures)), _LEGEND]
        parts += ['<div class="plots">', *map(_figure, figures), "</div>"]
    return "\n".join([*parts, "</body></html>"])


def _table(headings: Iterable[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _row(figure: Json) -> str:
    *cells, verdict = table.row(figure)
    last = f'<td class="{verdict.split()[0]}">{verdict}</td>'
    return "".join(f"<td>{escape(cell)}</td>" for cell in cells) + last


def _findings(nodes: dict[str, list[table.Finding]]) -> str:
    """A row for each node, with its worst finding in sight."""
    rows = []
    for node, (first, *others) in nodes.items():
        rest = [first.detail, *(f"{each.text}\n{each.detail}".strip() for each in others)]
        more = escape("\n".join(filter(None, rest)))
        summary = f"{len(others)} more" if others else "details"
        more = more and f"<details><summary>{summary}</summary><pre>{more}</pre></details>"
        cells = f'<td>{escape(node)}</td><td class="{first.kind}">{first.kind}</td>'
        rows.append(f'{cells}<td class="wraps">{escape(first.text)}{more}</td>')
    headings, later = ("Node", "State", "Finding"), rows[_OPEN_FINDINGS:]
    text = "<h2>Nodes to look at</h2>" + _table(headings, rows[:_OPEN_FINDINGS]) if rows else ""
    if later:
        text += f"<details><summary>{len(later)} more nodes</summary>{_table(headings, later)}</details>"
    return text


def _figure(figure: Json) -> str:
    title, verdict = escape(f"{table.run_of(figure)}, {table.label(figure)}"), figure["verdict"]
    norm = f"the {figure['source']}'s" if figure["source"] else "the typical node's"
    norm += " " + table.number(figure["reference"] or figure["typical"])
    return (
        f'<figure><figcaption><b>{title}</b> <span class="{verdict.split()[0]}">{verdict}</span><br>'
        f"<small>speed against {norm}</small></figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}: {verdict}">{_plot(figure)}'
        "</svg></figure>"
    )


def _plot(figure: Json) -> str:
    nodes = figure["nodes"]
    shares = [node["of_reference"] or node["of_peers"] for node in nodes]
    limit = 1 - figure["tolerance"]
    low, high = min(*shares, limit) - 0.05, max(*shares, 1.05) * 1.02
    steps = (factor * 10.0**power for power in range(-1, 300) for factor in (1, 2, 5))
    step = next(each for each in steps if (high - low) / each <= 6)
    first, last = max(0, math.floor(low / step)), math.ceil(high / step)

    def y(share: float) -> float:
        return round(_BOTTOM - (share / step - first) / (last - first) * (_BOTTOM - _TOP), 1)

    def x(index: int) -> float:
        return round(_LEFT + 4 + (index + 0.5) / len(nodes) * (_RIGHT - _LEFT - 8), 1)

    def line(share: float, kind: str = "grid") -> str:
        return f'<line class="{kind}" x1="{_LEFT}" x2="{_RIGHT}" y1="{y(share)}" y2="{y(share)}"/>'

    parts = []
    if figure["source"]:
        box = f'x="{_LEFT}" y="{y(limit)}" width="{_RIGHT - _LEFT}" height="{_BOTTOM - y(limit):.1f}"'
        parts.append(f'<rect class="zone" {box}/>')
    for share in (tick * step for tick in range(first, last + 1)):
        words = f"{share:.0%}" if share < 10 else f"{share:.2g}&#215;"
        parts += [line(share), f'<text x="{_LEFT - 4}" y="{y(share) + 4}" text-anchor="end">{words}</text>']
    parts += [line(1, "norm"), line(limit, "limit") if figure["source"] else "", *_names(nodes, x)]
    radius = 5 if len(nodes) <= 24 else 3 if len(nodes) <= 96 else 1.7
    order = sorted(range(len(nodes)), key=lambda index: -shares[index])  # the slowest are drawn on top
    parts += [_mark(nodes[index], x(index), y(shares[index]), radius) for index in order]
    worst = [(nodes[index], x(index), y(shares[index])) for index in reversed(order) if _kind(nodes[index])]
    return "".join(parts + _labels(worst))


def _kind(node: Json) -> str:
    return "fail" if node["verdict"] == FAIL else "slow" if node["slow"] else ""


def _short(name: str) -> str:
    name = name if name[:1].isdigit() else name.partition(".")[0]
    return name if len(name) <= 16 else f"{name[:5]}\u2026{name[-10:]}"


def _names(nodes: list[Json], x: Callable[[int], float]) -> list[str]:
    """As many as fit under the axis."""
    names = [_short(node["node"]) for node in nodes]
    width = _LETTER * max(map(len, names)) + 12
    every = math.ceil(width * len(nodes) / (_RIGHT - _LEFT))
    return [
        f'<text x="{x(index)}" y="{_BOTTOM + 15}" text-anchor="middle">{escape(names[index])}</text>'
        for index in range(every // 2, len(nodes), every)
        if x(index) + width / 2 - 6 <= _WIDTH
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
        name = _short(node["node"])
        width = _LETTER * len(name)
        for left, anchor in ((x + 9, "start"), (x - 9 - width, "end")):
            free = not any(
                left < end and start < left + width and abs(y - at) < 10 for start, end, at in taken
            )
            if free and _LEFT <= left <= _WIDTH - width:
                taken.append((left, left + width, y))
                place = f'x="{left + width * (anchor == "end"):.1f}" y="{y + 4}" text-anchor="{anchor}"'
                parts.append(f'<text class="{_kind(node)}" {place}>{escape(name)}</text>')
                break
    return parts
