"""The check of fapolicyd, which lets only the files of OS packages run unless a rule allows others."""

from __future__ import annotations

from typing import Iterator

from fxstack._checks.model import Needs
from fxstack._core.findings import Finding, error, warning
from fxstack._node.facts.records import Facts

_NEEDED_TYPES = {
    *("application/x-executable", "application/x-sharedlib"),
    *("text/x-python", "application/x-bytecode.python"),
}


def denies(rules: list[str], folder: str, as_root: bool) -> bool:
    """Whether programs that no package owns are sure to be denied there. The first rule that fits decides."""
    sets = {name: text.split(",") for name, _, text in (r.partition("=") for r in rules) if name[0] == "%"}

    def fields(words: list[str]) -> dict[str, list[str]]:
        pairs = (word.partition("=") for word in words if word != "all" and not word.startswith("perm="))
        return {key: sets.get(value, value.split(",")) for key, _, value in pairs}

    for rule in rules:
        left, _, right = rule.partition(" : ")
        decision, *subject = left.split()
        who, what = fields(subject), fields(right.split())
        covers_folder = any((folder + "/").startswith(start) for start in what.get("dir", ["/"]))
        covers_types = bool(_NEEDED_TYPES.intersection(what.get("ftype", _NEEDED_TYPES)))
        is_general = set(what) <= {"dir", "ftype", "trust"} and what.get("trust") != ["1"]
        if not (right and covers_folder and covers_types and is_general):
            continue
        if decision.startswith("deny") and not who:
            return True
        for_users = set(who) <= {"uid", "gid", "auid"} and (as_root or who.get("uid") != ["0"])
        if decision.startswith("allow") and for_users:
            return False
    return False


def allowed(facts: Facts, needs: Needs) -> Iterator[Finding]:
    policy = facts["fapolicyd"]
    if not policy:
        return
    folders = [(facts["paths"]["prefix"], False)]
    if needs.builds and needs.installs:
        folders.append((facts["paths"]["build"], facts["root"]))
    rules = policy["rules"]
    blocked = [
        folder["real"]
        for folder, as_root in folders
        if folder["fs"] in policy["file_systems"]
        and (rules is None or denies(rules, folder["real"], as_root))
    ]
    if blocked:
        lines = " and ".join(f"`allow perm=any all : dir={folder}/`" for folder in blocked)
        fix = f"As root, put {lines} in /etc/fapolicyd/rules.d/25-fxstack.rules, and restart fapolicyd."
        where = " and ".join(blocked)
        if rules is None:
            yield warning("fapolicyd", f"fapolicyd runs, and may deny the programs in {where}.", fix)
        else:  # the site may have put an installed release in the trust database, file by file
            level = error if needs.installs else warning
            yield level("fapolicyd", f"fapolicyd denies programs in {where} that it does not trust.", fix)


CHECKS = (allowed,)
