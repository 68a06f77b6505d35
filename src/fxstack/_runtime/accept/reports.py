"""The folder of reports, and reading the runs of earlier ones."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Iterable
from xml.etree import ElementTree

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, read_record, write_atomically
from fxstack._runtime.accept import anonymous, judge, network, page, table
from fxstack._runtime.accept.judge import FAIL, PASS
from fxstack._runtime.accept.network import record as network_record
from fxstack._runtime.accept.references import References
from fxstack._runtime.samples.catalog import SAMPLES

FORMAT = 1
JSON, JUNIT, PAGE, ANONYMOUS = "report.json", "junit.xml", "report.html", "anonymous.json"
# Colours, and what XML cannot hold. A crashing program prints either.
_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_OF_ALL = dict.fromkeys(("node", "hardware", "sample", "layout"), str)
_OF_FINISHED = {"stack": str, "release": str, "fcc": bool, "parameters": dict, "runs": dict}


def require_writable(folder: Path) -> None:
    nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise BadInputError(
            f"Cannot write reports in {folder}: {nearest} is not a folder that you can write."
        )


def as_json(report: Json) -> str:
    return json.dumps({"format": FORMAT, **report})


def without_names(report: Json) -> str:
    """Judged anew and with no baseline, whose path and notes are the site's."""
    judged = judge.judge(anonymous.runs(report["runs"]), judge.Rules(), References([]))
    return json.dumps({"format": FORMAT, **judged}, indent=1)  # for its sender to read


def write(folder: Path, report: Json) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in ((JSON, as_json), (JUNIT, junit), (PAGE, page.html), (ANONYMOUS, without_names)):
        write_atomically(folder / name, (_UNPRINTABLE.sub("", make(report)) + "\n").encode())


def junit(report: Json) -> str:
    """A suite for each node. What has no reference, or has just become one, is skipped: it has not passed."""
    top = ElementTree.Element("testsuites", name="fxstack accept")
    suites: dict[str, ElementTree.Element] = {}

    def add(node: str, name: str, outcome: str, message: str, text: str) -> None:
        if node not in suites:
            suites[node] = ElementTree.SubElement(top, "testsuite", name=node)
        case = ElementTree.SubElement(suites[node], "testcase", classname=node, name=name)
        ElementTree.SubElement(case, outcome, {"message": message} if message else {}).text = text

    for run in report["runs"]:
        if "error" in run:
            error = _UNPRINTABLE.sub("", run["error"])
            add(run["node"], table.run_of(run), "error", error.partition("\n")[0], error)
    for tested in report["networks"]:
        said = "\n".join(table.of_network(tested))
        failures = [finding for finding in tested["findings"] if finding["failed"]]
        for finding in failures:
            add(finding["node"], network.NAME, "failure", finding["text"], said)
        if not tested["failed"]:
            add(tested["name"], network.NAME, "system-out", "", said)
    for figure in report["figures"]:
        for node in figure["nodes"]:
            said, name = table.sentence(figure, node), f"{table.run_of(figure)} {figure['figure']}"
            outcome, message = {FAIL: ("failure", said), PASS: ("system-out", "")}.get(
                node["verdict"], ("skipped", f"{node['verdict']}. {figure['note']}".strip())
            )
            add(node["node"], name, outcome, message, said)
    if report["verdict"] == FAIL and top.find(".//error") is None and top.find(".//failure") is None:
        add("baseline", "record", "failure", table.conclusion(report), "\n".join(table.notes(report)))
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (top, *suites.values()):
        element.attrib.update({key: str(len(element.findall(f".//{tag}"))) for key, tag in counted.items()})
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(top, encoding="unicode")


def runs_in(paths: Iterable[Path]) -> list[Json]:
    """A later report's run takes the place of the same run on the same node in an earlier one."""
    found: dict[tuple[str, ...], Json] = {}
    for path in paths:
        file = path / JSON if path.is_dir() else path
        try:
            runs = read_record(file, FORMAT).get("runs")
        except (FxstackError, OSError) as error:
            raise BadInputError(str(error)) from None
        if not (runs and isinstance(runs, list) and all(map(_is_run, runs))):
            problem = "was not written by this `fxstack accept`" if file.exists() else "does not exist"
            raise BadInputError(f"{file} {problem}. Give a {JSON}, or its folder.")
        for run in runs:
            found.pop((run["node"], "", ""), None)  # it could not be reached then
            key = (run["node"], run["sample"], run["layout"])
            found.pop(key, None)
            found[(*key, *sorted(run.get("network", {}).get("nodes", [])))] = run  # other nodes, another test
    return list(found.values())


def _is_run(run: object) -> bool:
    if not isinstance(run, dict):
        return False
    kinds = {**_OF_ALL, **({"error": str} if "error" in run else _OF_FINISHED)}
    if not all(isinstance(run.get(key), kind) for key, kind in kinds.items()):
        return False
    if "stack" in run and not (isinstance(run["stack"], str) and isinstance(run.get("release"), str)):
        return False
    if "network" in run:
        return network_record.is_valid(run["network"])
    return "error" in run or (run["sample"] in SAMPLES and all(map(_is_figures, run["runs"].values())))


def _is_figures(figures: object) -> bool:
    return isinstance(figures, dict) and all(
        isinstance(value or 0, (int, float)) for key, value in figures.items() if "second" in key
    )
