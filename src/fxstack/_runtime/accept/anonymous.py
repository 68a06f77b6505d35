"""The runs with nothing that names a host, a user or a folder, for a report that may leave the site.

Text is never filtered, since no filter knows every name. Only numbers and words of known lists are copied.
"""

from __future__ import annotations

import re

from fxstack._core.files import Json
from fxstack._runtime.accept.network import record as network_record
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._runtime.samples.parameters import FOLDER

_DATA = ("synthetic", "folder", "coco", "shapes", "ding-de-en", "mnist", "fashion-mnist")
_SYSTEMS = ("rhel", "centos", "rocky", "almalinux", "ol", "fedora", "debian", "ubuntu", "sles")
_WORDS = {"os": _SYSTEMS, "mpi": ("openmpi", "fujitsu"), "scheduler": ("slurm", "pjm")}
_VERSIONS = ("os_version", "kernel", "glibc", "mpi_version", "compiler_version")
_EXCEPTION = re.compile(r"Python exception: (?:[\w.]+\.)?([A-Z][A-Za-z]*Error)\b")


def runs(records: list[Json]) -> list[Json]:
    """Nodes become node1, node2 and so on, in the order in which they first appear."""
    names: dict[str, str] = {}

    def rename(node: str) -> str:
        together = re.fullmatch("[0-9]+-node job", node)
        return node if together else names.setdefault(node, f"node{len(names) + 1}")

    copies = []
    for record in records:
        copy = {
            "node": rename(record["node"]),
            **{key: record[key] for key in ("hardware", "sample", "layout")},
        }
        if "stack" in record:
            copy.update(_software(record), machine=_machine(record.get("machine")))
        if "network" in record:
            copy["network"] = network_record.renamed(record["network"], rename)
        if "error" in record:
            copy["error"] = _failure(record)
        else:
            copy.update(_results(record))
        copies.append(copy)
    return copies


def _software(record: Json) -> Json:
    """A site names its own stacks, and a release is named after its stack."""
    stack = record["stack"] if re.fullmatch(r"tf[0-9.]+", record["stack"]) else "own"
    release = record["release"] if re.fullmatch(r"tf[0-9.]+-[0-9a-f]+", record["release"]) else stack
    return {"stack": stack, "release": release, "fcc": bool(record.get("fcc"))}


def _machine(machine: object) -> Json:
    facts = machine if isinstance(machine, dict) else {}
    # A site that builds its own kernel or MPI may put its name after the numbers.
    versions = {key: re.match(r"[0-9][0-9.-]*[0-9]|[0-9]?", str(facts.get(key, ""))) for key in _VERSIONS}
    return {
        **{key: facts[key] for key, known in _WORDS.items() if facts.get(key) in known},
        **{key: found[0] for key, found in versions.items() if found and found[0]},
        **_numbers(facts),
    }


def _numbers(values: Json) -> Json:
    return {key: value for key, value in values.items() if isinstance(value, (int, float))}


def _failure(record: Json) -> str:
    cause, raised = str(record.get("cause")), _EXCEPTION.search(record["error"].partition("\n")[0])
    known = [cause] if re.fullmatch("[a-z-]+", cause) else []
    known += [raised[1]] if raised else []
    return ("It failed" if record["sample"] else "It was lost") + f" ({', '.join(known)})" * bool(known) + "."


def _results(record: Json) -> Json:
    if "network" in record:
        return {"parameters": {}, "runs": {}}
    given = record["parameters"]
    plain = [each.name for each in SAMPLES[record["sample"]].parameters if each.kind is not FOLDER]
    figures = {run: _numbers(values) for run, values in record["runs"].items()}
    for run, values in record["runs"].items():
        if values.get("data"):
            figures[run]["data"] = values["data"] if values["data"] in _DATA else "own"
    return {"parameters": {name: given[name] for name in plain if name in given}, "runs": figures}
