"""The report in words, which the terminal, JUnit and the page share."""

from __future__ import annotations

from typing import NamedTuple

from fxstack._core.files import Json
from fxstack._runtime.accept.judge import FAIL, NOT_COMPARABLE, PASS, RECORDED
from fxstack._runtime.accept.plan import Layout
from fxstack._scheduler import hostlist

HEADINGS = ("Run", "Figure", "Nodes", "Typical", "Slowest", "Reference", "Fujitsu's manual", "Verdict")
CREDIT = "The manual's figures are Fujitsu's, and judge only tf2.2 built by fcc, in its configuration."
_UNITS = {
    "seconds_per_step": "s/step",
    "examples_per_second": "examples/s",
    "max_source_words_per_second": "max words/s",
}
_MOST_FINDINGS = 20


class Finding(NamedTuple):
    node: str
    kind: str  # "failed", or "slow" where only its peers speak against it
    text: str
    detail: str = ""


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def bandwidth(bytes_per_second: float) -> str:
    return f"{number(bytes_per_second / 1e6)} MB/s"


def duration(seconds: float) -> str:
    factor, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{number(seconds * factor)} {unit}"


def size(count: float) -> str:
    factor, unit = (1, "B") if count < 1 << 10 else (1 << 10, "KiB") if count < 1 << 20 else (1 << 20, "MiB")
    return f"{number(count / factor)} {unit}"


def of_network(network: Json) -> list[str]:
    """A heading, and its lines."""
    verdict, links = FAIL if network["failed"] else PASS, network["links"]
    lines = [f"Network of {len(network['nodes'])} nodes ({network['hardware']}): {verdict}"]
    if network["bytes_per_second"]:
        typical = f"{bandwidth(network['bytes_per_second'])} and {duration(network['latency_seconds'])}"
        lines.append(f"Messages go over {network['transport']}.")
        lines.append(
            f"Of {len(links)} links, a typical one has {typical}."
            if len(links) > 1
            else f"The one link has {typical}, and no peer to be judged by."
        )
    sizes = [f"{size(each['bytes'])} in {duration(each['seconds'])}" for each in network["allreduce"]]
    return lines + [f"Allreduce: {', '.join(sizes)}."] * bool(sizes)


def run_of(item: Json) -> str:
    """Of a figure or a record."""
    return f"{item['sample']} {item['layout']}".strip() or "start"


def label(figure: Json) -> str:
    run, _, key = figure["figure"].partition(".")
    return f"{run} {_UNITS[key]}"


def manual_of(figure: Json) -> str:
    manual = figure["manual"]
    return f"{number(manual['value'])} ({manual['hardware']} {manual['layout']})" if manual else "-"


def row(figure: Json) -> list[str]:
    slowest = min(figure["nodes"], key=lambda node: node["of_peers"])
    count = len(figure["nodes"])
    nodes = count * Layout.nodes_in(figure["layout"])
    return [
        run_of(figure),
        label(figure),
        f"{count} of {count + figure['failed_runs']}" if figure["failed_runs"] else str(nodes),
        number(figure["typical"]),
        f"{number(slowest['value'])} ({slowest['node']})" if count > 1 else "-",
        f"{number(figure['reference'])} ({figure['source']})" if figure["source"] else "-",
        manual_of(figure),
        figure["verdict"],
    ]


def sentence(figure: Json, node: Json) -> str:
    parts = [f"{run_of(figure)}, {number(node['value'])} {label(figure)}"]
    if figure["source"]:
        parts.append(
            f"{node['of_reference']:.0%} of the {figure['source']}'s speed "
            f"({1 - figure['tolerance']:.0%} passes)"
        )
    if node["slow"]:
        parts.append(f"{node['of_peers']:.0%} of its peers' speed")
    return "; ".join(parts)


def findings(report: Json) -> dict[str, list[Finding]]:
    """By node. Runs that failed come first, then the slowest."""
    found = []
    for run in report["runs"]:
        if "error" in run:
            first, _, rest = run["error"].partition("\n")
            found.append(Finding(run["node"], "failed", f"{run_of(run)}: {first}", rest.strip()))
    of_networks = [finding for network in report["networks"] for finding in network["findings"]]
    found += [Finding(f["node"], "failed", f"network: {f['text']}") for f in of_networks if f["failed"]]
    pairs = [(figure, node) for figure in report["figures"] for node in figure["nodes"]]
    pairs.sort(key=lambda pair: (pair[1]["verdict"] != FAIL, pair[1]["of_reference"] or pair[1]["of_peers"]))
    found += [
        Finding(node["node"], "failed" if node["verdict"] == FAIL else "slow", sentence(figure, node))
        for figure, node in pairs
        if node["verdict"] == FAIL or node["slow"]
    ]
    found += [Finding(f["node"], "slow", f"network: {f['text']}") for f in of_networks if not f["failed"]]
    nodes: dict[str, list[Finding]] = {}
    for each in found:
        nodes.setdefault(each.node, []).append(each)
    return nodes


def by_machine(report: Json) -> dict[str, list[Json]]:
    """The figures under a heading for each kind of node."""
    parts: dict[str, list[Json]] = {}
    for figure in report["figures"]:
        kind = (figure["hardware"], figure["stack"])
        releases = {run["release"] for run in report["runs"] if (run["hardware"], run.get("stack")) == kind}
        parts.setdefault(f"{figure['hardware']}, with {' and '.join(sorted(releases))}", []).append(figure)
    return parts


def notes(report: Json) -> list[str]:
    runs: dict[str, dict[str, None]] = {}
    for figure in report["figures"]:
        if figure["note"]:
            runs.setdefault(figure["note"], {})[run_of(figure)] = None
    lines = [f"{hostlist.abbreviate(list(names), 3)}: {note}" for note, names in runs.items()]
    if report["recorded"]:
        lines.append(f"Recorded in {report['baseline']}: {report['recorded']} of the runs.")
    return lines + [CREDIT] * any(figure["manual"] for figure in report["figures"])


def conclusion(report: Json) -> str:
    found = findings(report)
    failed, slow = ([node for node in found if found[node][0].kind == kind] for kind in ("failed", "slow"))
    text = {
        FAIL: f"Failed: {hostlist.abbreviate(failed) or 'the baseline could not be recorded'}.",
        NOT_COMPARABLE: "Not comparable: nothing failed, but a run has no reference. Record a baseline.",
        RECORDED: "Recorded: later runs are judged by it.",
        PASS: "Passed: every figure is within its tolerance, or faster.",
    }[report["verdict"]]
    return text + (f" Slower than their peers: {hostlist.abbreviate(slow, 3)}." if slow else "")


def text(report: Json) -> str:
    lines = [line for network in report["networks"] for line in (*of_network(network), "")]
    for heading, figures in by_machine(report).items():
        rows = [list(HEADINGS), *map(row, figures)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines += [heading, *("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows), ""]
    found = findings(report)
    for first, *others in list(found.values())[:_MOST_FINDINGS]:
        lines.append(f"{first.node} {first.kind}: {first.text}" + f" (and {len(others)} more)" * bool(others))
    if len(found) > _MOST_FINDINGS:
        lines.append(f"... and {len(found) - _MOST_FINDINGS} more nodes in the reports")
    return "\n".join([*lines, *notes(report), conclusion(report)])
