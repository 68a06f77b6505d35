"""The report as one HTML page, with no script and nothing to load."""

from __future__ import annotations

from html import escape
from typing import Iterable

from fxstack._core.files import Json
from fxstack._runtime.accept import plot, table
from fxstack._runtime.accept.network import drawing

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
svg polyline { fill: none; stroke: var(--dot) }
svg text[class] { fill: currentColor; font-weight: 600; paint-order: stroke; stroke: var(--paper);
  stroke-width: 3px; stroke-linejoin: round }
@media print { body { margin: 0; font-size: 11px; max-width: none } .wide { overflow: visible }
  body > details::details-content { content-visibility: visible } summary { display: none }
  table, figcaption, .verdict { font-size: 1em } .plots { grid-template-columns: 1fr 1fr } }
"""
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
    for network in report["networks"]:
        heading, *lines = map(escape, table.of_network(network))
        parts += [f"<h2>{heading}</h2>", *(f"<p>{line}</p>" for line in lines)]
        parts += ['<div class="plots">', *drawing.figures(network), "</div>"]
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
        f'<svg viewBox="0 0 {plot.WIDTH} {plot.HEIGHT}" role="img" aria-label="{title}: {verdict}">'
        f"{plot.of_nodes(figure)}</svg></figure>"
    )
