"""What dnf would do for an order, found before it does anything, and what it must leave alone."""

import fnmatch
import re
from typing import Callable, Dict, List, Tuple

from fxstack._core.errors import FxstackError
from fxstack._core.process import tail
from fxstack._node.facts.records import PackageChange, PackageOrder, Transaction

# Running jobs have these loaded, or a site has matched them to its drivers and its scheduler.
_PROTECTED = re.compile(
    r"kernel(-(64k|rt|uek))?(-debug)?(-(core|modules.*|uki.*))?|kmod-.*"
    r"|glibc(-(common|gconv-extra|minimal-langpack|all-langpacks|langpack-.*))?"
    r"|libgcc|libstdc\+\+|libgomp|libgfortran|openssl-libs|systemd(-libs)?"
    r"|(openmpi|mpich|mvapich|ucx|pmix|slurm|hcoll|sharp|mlnx-|FJSV).*"
    r"|rdma-core|libibverbs|libibumad|librdmacm|libfabric|hwloc-libs"
)
_ACTIONS = {"Installing": "install", "Upgrading": "upgrade", "Downgrading": "downgrade", "Removing": "remove"}
_COUNTED = r"(?m)^(?:Install|Upgrade|Downgrade|Remove) +(\d+) Packages?"

# Runs dnf with these further arguments, in English. Gives its status and output.
Dnf = Callable[[List[str]], Tuple[int, str]]


def is_protected(name: str) -> bool:
    return bool(_PROTECTED.fullmatch(name))


def held(installed: Dict[str, str], allow_changes: List[str]) -> List[str]:
    protected = sorted(filter(is_protected, installed))
    return [name for name in protected if not any(fnmatch.fnmatchcase(name, p) for p in allow_changes)]


def arguments(names: List[str], holding: List[str]) -> List[str]:
    """Without best, dnf may take the older -devel package that fits a held library."""
    excluded = ["--exclude=" + ",".join(holding)] if holding else []
    return ["--color=never", "--setopt=best=0", "--setopt=strict=1", *excluded, "install", *names]


def resolve(dnf: Dnf, order: PackageOrder, installed: Dict[str, str]) -> Transaction:
    """The required packages, with each optional group that fits beside them."""
    holding = held(installed, order["allow_changes"])
    everything = order["required"] + [name for group in order["optional"].values() for name in group]
    found = _try(dnf, everything, holding, installed)
    if not found["refusal"]:
        return found
    if order["optional"]:
        found = _try(dnf, order["required"], holding, installed)
    if found["refusal"]:
        return _explained(dnf, found, holding, installed)
    left_out = {}
    for purpose, group in order["optional"].items():
        more = _try(dnf, found["names"] + group, holding, installed)
        if more["refusal"]:
            left_out[purpose] = _explained(dnf, more, holding, installed)["refusal"]
        else:
            found = more
    found["left_out"] = left_out
    return found


def _try(dnf: Dnf, names: List[str], holding: List[str], installed: Dict[str, str]) -> Transaction:
    found = Transaction(names=names, changes=[], left_out={}, refusal="", needs_changed=[])
    if not names:
        return found
    status, output = dnf(["--assumeno", "--setopt=debuglevel=2", *arguments(names, holding)])
    if status and "\nTransaction Summary\n" not in output:
        errors = output[max(output.find("Error:"), 0) :]
        found["refusal"] = "dnf says: " + " ".join(tail(errors, 8).split())
    else:
        found["changes"] = parse(output, installed)
        _refuse_changes_to(holding, found)  # excludes can be switched off, and do not stop an Obsoletes
    return found


def _refuse_changes_to(holding: List[str], found: Transaction) -> None:
    touched = [change for change in found["changes"] if change["name"] in holding]
    if touched:
        found["needs_changed"] = sorted({change["name"] for change in touched})
        found["refusal"] = "dnf would {}.".format("; ".join(describe(touched)))


def _explained(dnf: Dnf, refused: Transaction, holding: List[str], installed: Dict[str, str]) -> Transaction:
    """dnf says only that a package is filtered out. What it does with nothing held names the cause."""
    if refused["needs_changed"] or not holding:
        return refused
    free = _try(dnf, refused["names"], [], installed)
    _refuse_changes_to(holding, free)
    return free if free["refusal"] else refused


def parse(output: str, installed: Dict[str, str]) -> List[PackageChange]:
    """The table that dnf prints before it asks. A long row goes on in lines that are indented further."""
    table, _, summary = output.partition("\nTransaction Summary\n")
    changes: List[PackageChange] = []
    for heading, rows in re.findall(r"(?m)^(\w+)(?! module)[^\n]*:\n((?: .*\n)+)", table):
        if heading not in _ACTIONS:
            continue
        for row in re.split(r"(?m)^ (?=\S)", rows)[1:]:
            name, _, version = row.split()[:3]
            before, after = (version, "") if heading == "Removing" else (installed.get(name, ""), version)
            changes.append(PackageChange(action=_ACTIONS[heading], name=name, before=before, after=after))
            for old, old_version in re.findall(r"(?m)^ +replacing +(\S+)\.\w+ (\S+)$", row):
                changes.append(PackageChange(action="replace", name=old, before=old_version, after=name))
    if sum(map(int, re.findall(_COUNTED, summary))) != sum(c["action"] != "replace" for c in changes):
        raise FxstackError(
            f"fxstack cannot read what dnf would do, so it installs nothing:\n{tail(output)}\n"
            "Install the packages yourself, and set fxstack_install_packages: false."
        )
    return changes


def describe(changes: List[PackageChange]) -> List[str]:
    """One phrase for all that is new, and one for each package that is there already."""
    new = sorted(change["name"] for change in changes if change["action"] == "install")
    phrases = ["install " + " ".join(new)] if new else []
    for change in changes:
        form = {"replace": "{name} {before} with {after}", "remove": "{name} {before}"}
        if change["action"] != "install":
            words = form.get(change["action"], "{name} from {before} to {after}").format_map(change)
            phrases.append("{} {}".format(change["action"], words))
    return phrases
