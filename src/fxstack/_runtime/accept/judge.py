"""From the records of runs, a verdict on each figure of each node."""

from __future__ import annotations

import contextlib
import math
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Iterable, NamedTuple

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._runtime.accept import recording, references
from fxstack._runtime.accept.network import verdicts
from fxstack._runtime.accept.plan import Layout
from fxstack._runtime.accept.references import Reference, References

FAIL, NOT_COMPARABLE, RECORDED, PASS = VERDICTS = (
    "fail",
    "not comparable",
    "recorded",
    "pass",
)  # worst first
_HELD_TO = {"FX700": ("FX700",), "FX1000": ("FX1000", "FX700")}  # whose figures in the manual


class Rules(NamedTuple):
    baseline: Path | None = None
    tolerance: float | None = None  # in place of the baseline's, for this run
    record: bool = False  # what the baseline lacks
    replace: bool = False  # and what it has

    def read(self) -> References:
        found = references.baseline(self.baseline, self.record)
        return found._replace(tolerance=self.tolerance or found.tolerance)


class _Group(NamedTuple):
    """The runs that differ only in their node."""

    shape: Reference  # with no figures
    records: list[Json]
    failed: int  # on so many further nodes

    def typical(self, figure: str) -> float:
        """The median; of two in the middle, the faster. So it is a sound node's while half are sound."""
        middle = statistics.median_low if _is_time(figure) else statistics.median_high
        return middle([_value(record, figure) for record in self.records])


def _is_time(figure: str) -> bool:
    return figure.endswith(".seconds_per_step")


def _value(record: Json, figure: str) -> float:
    run, _, key = figure.partition(".")
    return float(record["runs"].get(run, {}).get(key) or 0)


def speed(figure: str, value: float, reference: float) -> float:
    """As a share of the reference's."""
    return round(reference / value if _is_time(figure) else value / reference, 9)


def _within(share: float, tolerance: float) -> bool:
    return share >= round(1 - tolerance, 9)


def _worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=VERDICTS.index, default=FAIL)


def judge(records: list[Json], rules: Rules, baseline: References) -> Json:
    """The report. `baseline` is what the rules read before the runs. Writes it, if they say so."""
    records = sorted(map(_with_its_figures, records), key=_in_natural_order)
    groups, manual = _groups(records), references.read(references.MANUAL)
    ours = {number: group for number, group in enumerate(groups) if not _by_manual(group, manual)}
    refusals: dict[int, str] = {}
    if rules.record and rules.baseline:
        try:
            with recording.exclusive(rules.baseline):
                baseline = rules.read()  # another job may have recorded since
                refusals = _record(ours, rules.baseline, baseline, rules.replace)
                baseline = rules.read()
        except (FxstackError, OSError, UnicodeError) as error:
            refusal = f"Not recorded: {str(error).rstrip('.')}. Then use --from with this run's report."
            refusals = {
                n: refusal for n, group in ours.items() if rules.replace or not baseline.find(group.shape)
            }
    else:
        with contextlib.suppress(BadInputError):  # a typo that is made during the runs loses none
            baseline = rules.read()
    figures = [
        figure
        for number, group in enumerate(groups)
        for figure in _figures(group, manual, baseline, refusals.get(number))
    ]
    failed = any(refusals.values()) or any("error" in record for record in records)
    networks = [verdicts.judge(record) for record in records if "network" in record]
    judged = [figure["verdict"] for figure in figures] + [FAIL if n["failed"] else PASS for n in networks]
    return {
        "verdict": FAIL if failed else _worst(judged),
        "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "baseline": str(rules.baseline) if rules.baseline else None,
        "recorded": list(refusals.values()).count(""),
        "figures": figures,
        "networks": networks,
        "runs": records,
    }


def _record(groups: dict[int, _Group], file: Path, baseline: References, replace: bool) -> dict[int, str]:
    """For each group that is to be recorded, why it was not; empty if it was."""
    measured, refusals = References([]), {}
    for number, group in groups.items():
        if (replace or not baseline.find(group.shape)) and not measured.find(group.shape):
            refusals[number] = _why_not_to_record(group, baseline.tolerance)
            measured.entries.extend([] if refusals[number] else [_as_reference(group)])
    if measured.entries:
        recording.record(file, baseline, measured.entries, baseline.tolerance)
    return refusals


def _in_natural_order(record: Json) -> tuple[int, str]:
    """cn9 before cn10, and runs across nodes last."""
    return Layout.nodes_in(record["layout"]), re.sub(
        "[0-9]+", lambda digits: digits[0].zfill(12), record["node"]
    )


def _with_its_figures(record: Json) -> Json:
    for figure in () if "error" in record or "network" in record else references.figures_of(record["sample"]):
        if not 0 < _value(record, figure) < math.inf:
            return {**record, "error": f"The run has no {figure}. Give it more steps than warmup_steps."}
    return record


def _groups(records: list[Json]) -> list[_Group]:
    groups: dict[str, _Group] = {}
    failed = Counter(
        (each["hardware"], each["sample"], each["layout"]) for each in records if "error" in each
    )
    for record in records:
        if "error" not in record and "network" not in record:
            values = references.bearing_on_speed(record["sample"], record["parameters"])
            data = record["runs"].get("train", {}).get("data") or ""
            hardware, stack, sample, layout = (record[key] for key in Reference._fields[:4])
            shape = Reference(hardware, stack, sample, layout, values, data, {})
            new = _Group(shape, [], failed[hardware, sample, layout])
            groups.setdefault(repr((shape, record["fcc"])), new).records.append(record)
    return list(groups.values())


def _in_manual(shape: Reference, manual: References) -> Reference | None:
    """The figure for this machine, layout, parameters and data, whatever the stack and its compiler."""
    for machine in _HELD_TO.get(shape.hardware, ()):
        for entry in manual.entries:
            if References([entry]).find(shape._replace(hardware=machine, stack=entry.stack)):
                return entry
    return None


def _by_manual(group: _Group, manual: References) -> Reference | None:
    """The figure that judges the group, if it ran the vendor's own build."""
    entry = _in_manual(group.shape, manual)
    return entry if entry and entry.stack == group.shape.stack and group.records[0]["fcc"] else None


def _nearest_vendor_figure(shape: Reference, manual: References) -> Reference | None:
    """For one rank, or for a full node. It is never shown, and only tells what differs."""

    def is_single(each: Reference) -> bool:
        layout = Layout.parse(each.layout)
        return bool(layout and layout.ranks * layout.nodes == 1)

    near = [e for e in manual.entries if e.sample == shape.sample and is_single(e) == is_single(shape)]
    return max(near, key=lambda entry: entry.hardware == shape.hardware, default=None)


def _why_not_to_record(group: _Group, tolerance: float) -> str:
    """More than half of the nodes that tried must agree on what is typical."""
    typical = {figure: group.typical(figure) for figure in references.figures_of(group.shape.sample)}
    agreeing = sum(
        all(_within(speed(name, _value(record, name), typical[name]), tolerance) for name in typical)
        for record in group.records
    )
    tried = len(group.records) + group.failed
    if 2 * agreeing > tried:
        return ""
    return (
        f"Not recorded: {tried - agreeing} of {tried} nodes failed or were slow. "
        "Record the baseline again on healthy nodes."
    )


def _as_reference(group: _Group) -> Reference:
    figures = {
        name: float(f"{group.typical(name):.5g}") for name in references.figures_of(group.shape.sample)
    }
    count, first = len(group.records), group.records[0]
    origin = f"the median of {count} nodes" if count > 1 else first["node"]
    note = f"{origin}, with {first['release']}, recorded on {time.strftime('%Y-%m-%d')}"
    return group.shape._replace(figures=figures, note=note)


def _why_none(group: _Group, manual: References, baseline: References) -> str:
    shape, nearest = group.shape, _nearest_vendor_figure(group.shape, manual)
    if nearest and group.records[0]["fcc"] and shape.hardware in _HELD_TO and not baseline.entries:
        differences = nearest._replace(hardware=shape.hardware).differences(shape)
        return f"There is no baseline, and the manual's figure is for {'; '.join(differences[:3])}."
    reasons = [entry.differences(shape) for entry in baseline.entries if entry.sample == shape.sample]
    if reasons:
        return f"The baseline's nearest is for {'; '.join(min(reasons, key=len)[:3])}."
    return "The baseline lacks this sample." if baseline.entries else "There is no baseline."


def _figures(group: _Group, manual: References, baseline: References, refusal: str | None) -> list[Json]:
    """`refusal` is None if recording was not tried, and empty if it was done."""
    shape, theirs, beside = group.shape, _by_manual(group, manual), _in_manual(group.shape, manual)
    reference, tolerance = theirs or baseline.find(shape), (manual if theirs else baseline).tolerance
    figures = []
    for name in references.figures_of(shape.sample):
        typical, nodes = group.typical(name), []
        for record in group.records:
            value = _value(record, name)
            share = speed(name, value, reference.figures[name]) if reference else None
            sound = RECORDED if refusal == "" else PASS  # no run passes by being its own reference
            verdict = NOT_COMPARABLE if share is None else sound if _within(share, tolerance) else FAIL
            among = speed(name, value, typical)
            judged = {"node": record["node"], "value": value, "of_reference": share, "of_peers": among}
            nodes.append({**judged, "slow": not _within(among, tolerance / 2), "verdict": verdict})
        figures.append(
            {
                **{key: getattr(shape, key) for key in Reference._fields[:4]},
                "figure": name,
                "verdict": FAIL if group.failed else _worst(node["verdict"] for node in nodes),
                "failed_runs": group.failed,
                "typical": typical,
                "reference": reference and reference.figures[name],
                "source": "manual" if theirs else "baseline" if reference else None,
                "tolerance": tolerance,
                "manual": beside
                and {"value": beside.figures[name], "hardware": beside.hardware, "layout": beside.layout},
                "note": refusal or ("" if reference else _why_none(group, manual, baseline)),
                "nodes": nodes,
            }
        )
    return figures
