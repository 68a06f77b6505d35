"""Finding the OS packages that a node lacks, and installing them, from the site's sources or a bundle."""

from __future__ import annotations

from typing import Sequence
from urllib.parse import quote

from fxstack._checks import software
from fxstack._checks.model import no_missing_packages
from fxstack._core import diffs
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.proxy import Proxy
from fxstack._deploy import bundle_fit, mirror_urls
from fxstack._deploy.context import Context, changed
from fxstack._deploy.wanted_packages import wanted
from fxstack._node.bundle.reader import rpm_mismatch
from fxstack._node.facts.records import (
    MissingPackages,
    PackageChange,
    PackageOrder,
    PackageSources,
    Transaction,
)
from fxstack._node.system import apt, dnf, dnf_transaction, mirror_server, packages
from fxstack._stacks.os_packages import NAMES, OPTIONAL


def find_missing(
    context: Context,
    purpose: str,
    install: bool,
    repositories: list[str],
    gpg_keys: list[str],
    allow_changes: Sequence[str] = (),
) -> MissingPackages:
    family, found = context.facts["os"]["family"], no_missing_packages()
    if _uses_bundle(context, repositories):
        has_source = family == "el" and bool(context.bundle_record["rpms"])
    else:
        has_source = family in NAMES
    found["can_install"] = context.facts["root"] and install and has_source
    found["order"]["allow_changes"] = list(allow_changes)
    if purpose == "mirror":
        _find_for_mirror(context, found, repositories, gpg_keys)
    else:
        bundle_fit.require_architecture(context.bundle_record, context.host, context.facts["arch"])
        if family in NAMES:
            _find_for_release(context, found, repositories, gpg_keys)
    return found


def _find_for_release(
    context: Context, found: MissingPackages, repositories: list[str], keys: list[str]
) -> None:
    alternatives: set[str] = set()

    def never_exists(name: str) -> bool:
        alternatives.add(name)
        return False

    # The two extremes name between them every package that could be wanted.
    extremes = [wanted(context, lambda _: True), wanted(context, never_exists)]
    names = sorted(_names_in(extremes[0]) | _names_in(extremes[1]) | alternatives)
    absent = _absent(context, names)
    _enter(found, extremes[0], absent)
    if not (found["can_install"] and found["missing"]):
        return
    hoped_for, available = found["order"], _query(context, found, absent, repositories, keys)
    chosen = wanted(context, lambda name: name in available or name not in absent)
    _enter(found, chosen, absent)
    if context.facts["os"]["family"] != "el":
        return
    if found["dead_repositories"] or found["error"]:
        if found["order"]["required"]:
            return
        found["left_out"] = dict.fromkeys(found["order"]["optional"], "dnf cannot read its repositories.")
        found["dead_repositories"], found["error"] = {}, ""
    else:
        found["unavailable"] = sorted(set(found["order"]["required"]) - set(available))
        if found["order"] != hoped_for and not found["unavailable"]:  # such as with an older toolset
            _query(context, found, absent, repositories, keys)
        source = "The bundle lacks" if _uses_bundle(context, repositories) else "No enabled repository has"
        for purpose, group in found["order"]["optional"].items():
            if lacking := [name for name in group if name not in available]:
                found["left_out"][purpose] = f"{source} {' '.join(lacking)}."
    _enter(found, {p: group for p, group in chosen.items() if p not in found["left_out"]}, absent)


def _enter(found: MissingPackages, chosen: dict[str, list[str]], absent: list[str]) -> None:
    lacking = {purpose: [name for name in group if name in absent] for purpose, group in chosen.items()}
    lacking = {purpose: group for purpose, group in lacking.items() if group}
    optional = {purpose: group for purpose, group in lacking.items() if purpose in OPTIONAL}
    found["purposes"], found["missing"] = list(lacking), sorted(_names_in(lacking))
    found["order"] = PackageOrder(
        required=sorted(_names_in(lacking) - _names_in(optional)),
        optional=optional,
        allow_changes=found["order"]["allow_changes"],
    )


def _find_for_mirror(
    context: Context, found: MissingPackages, repositories: list[str], keys: list[str]
) -> None:
    mirror, arch = mirror_urls.own(context), context.facts["arch"]
    found["missing"] = found["order"]["required"] = context.remote.call(
        mirror_server.lacking_packages, folder=mirror["folder"], port=mirror["port"]
    )
    if found["missing"]:
        is_foreign = _uses_bundle(context, repositories) and context.bundle_record["arch"] != arch
        if context.facts["os"]["family"] != "el" or not found["can_install"] or is_foreign:
            names = " and ".join(found["missing"])
            raise FxstackError(f"The mirror needs {names} on {context.host}. Install that first.")
        _query(context, found, found["missing"], repositories, keys)


def coming_changes(missing: MissingPackages) -> list[PackageChange]:
    """With no answer from dnf, as for apt or a bundle, only the packages that are asked for."""
    named = [PackageChange(action="install", name=name, before="", after="") for name in missing["missing"]]
    return missing["changes"] or named


def install(
    context: Context, missing: MissingPackages, repositories: list[str], gpg_keys: list[str], mirror_url: str
) -> Json:
    if not context.check:
        done = _install(context, missing, repositories, gpg_keys, mirror_url)
        missing = missing.copy()
        _enter_transaction(missing, done)
    if refusal := software.refusal(missing):
        raise FxstackError(f"{refusal.finding} {refusal.fix}")
    changes = coming_changes(missing) if context.check else missing["changes"]
    for phrase in dnf_transaction.describe(changes):
        if context.check:
            context.say(f"Would {phrase}")
        elif not phrase.startswith("install"):
            context.say(f"dnf had to {phrase}")
    for finding in software.left_out(missing["left_out"]):
        context.say(f"{finding.finding} {finding.fix}")
    before = [f"{change['name']} {change['before']}" for change in changes if change["action"] != "install"]
    after = [change["name"] for change in changes if change["action"] == "install"]
    after += [f"{c['name']} {c['after']}" for c in changes if c["action"] in ("upgrade", "downgrade")]
    return changed(diffs.of_lines("OS packages", sorted(before), sorted(after)))


def _install(
    context: Context, missing: MissingPackages, repositories: list[str], gpg_keys: list[str], mirror_url: str
) -> Transaction:
    if missing["dead_repositories"] or missing["error"]:
        raise FxstackError("dnf cannot read its repositories. preflight.yml gives the cause and the fix.")
    if missing["unavailable"]:
        names = " ".join(missing["unavailable"])
        raise FxstackError(f"No repository has {names}. preflight.yml gives the cause and the fix.")
    sources = _sources(context, repositories, gpg_keys)
    if _uses_bundle(context, repositories):
        root = mirror_urls.supply_rpms(context, mirror_url)
        keys = [f"{root}/{quote(key)}" for key in context.bundle_record["rpm_keys"]]
        sources = PackageSources(
            proxy=Proxy()._asdict(), repositories=[f"{root}/rpms"], gpg_keys=keys, offline=True
        )
    return context.remote.call(dnf.install, order=missing["order"], sources=sources)


def _enter_transaction(found: MissingPackages, transaction: Transaction) -> None:
    found["changes"], found["left_out"] = transaction["changes"], transaction["left_out"]
    found["refusal"], found["needs_changed"] = transaction["refusal"], transaction["needs_changed"]


def write_apt_settings(context: Context) -> Json:
    return context.remote.call(apt.configure, sources=_sources(context, [], []))


def delete_apt_settings(context: Context, folder: str) -> Json:
    context.remote.call(packages.delete_run_folder, folder=folder)
    return {}


def _names_in(chosen: dict[str, list[str]]) -> set[str]:
    return {name for group in chosen.values() for name in group}


def _uses_bundle(context: Context, repositories: list[str]) -> bool:
    """Behind an air gap, a node's own repositories would only time out."""
    return bool(context.node["bundle"]) and not repositories


def _absent(context: Context, names: list[str]) -> list[str]:
    known = context.node["has_package"]
    if set(names) <= set(known):
        return [name for name in names if not known[name]]
    return context.remote.call(packages.missing, family=context.facts["os"]["family"], names=names)


def _query(
    context: Context, found: MissingPackages, names: list[str], repositories: list[str], keys: list[str]
) -> list[str]:
    """Those of `names` that can be had. What dnf says of the repositories and the order goes in `found`."""
    if _uses_bundle(context, repositories):  # its repository is not on the nodes yet
        if not found["order"]["required"] and rpm_mismatch(
            context.bundle_record["rpms"], context.facts["os"]
        ):
            return []
        bundle_fit.require_own_rpms(context)
        return sorted(set(names) & set(context.bundle_record["rpms"]["provides"]))
    if context.facts["os"]["family"] == "debian":
        return context.remote.call(apt.query, names=names)
    sources = _sources(context, repositories, keys)
    answer = context.remote.call(dnf.query, names=names, sources=sources, order=found["order"])
    if answer["transaction"]:
        _enter_transaction(found, answer["transaction"])
    found["dead_repositories"], found["error"] = answer["dead_repositories"], answer["error"]
    return list(answer["available"])


def _sources(context: Context, repositories: list[str], keys: list[str]) -> PackageSources:
    return PackageSources(
        proxy=context.proxy._asdict(), repositories=repositories, gpg_keys=keys, offline=False
    )
