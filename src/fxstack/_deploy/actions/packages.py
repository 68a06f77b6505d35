"""Finding the OS packages that a node lacks, and installing them, from the site's sources or a bundle."""

from __future__ import annotations

from urllib.parse import quote

from fxstack._checks.model import no_missing_packages
from fxstack._core import diffs
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.proxy import Proxy
from fxstack._deploy import bundle_fit, mirror_urls
from fxstack._deploy.context import Context, changed
from fxstack._deploy.wanted_packages import wanted
from fxstack._node.facts.records import MissingPackages, PackageSources
from fxstack._node.system import apt, dnf, mirror_server, packages
from fxstack._stacks.os_packages import NAMES


def find_missing(
    context: Context, purpose: str, install: bool, repositories: list[str], gpg_keys: list[str]
) -> MissingPackages:
    family, found = context.facts["os"]["family"], no_missing_packages()
    if _uses_bundle(context, repositories):
        has_source = family == "el" and bool(context.bundle_record["rpms"])
    else:
        has_source = family in NAMES
    found["can_install"] = context.facts["root"] and install and has_source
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
    optional: set[str] = set()

    def never_exists(name: str) -> bool:
        optional.add(name)
        return False

    # The two extremes name between them every package that could be wanted.
    extremes = [wanted(context, lambda _: True), wanted(context, never_exists)]
    names = sorted({name for choice in extremes for group in choice.values() for name in group} | optional)
    absent, chosen = set(_absent(context, names)), extremes[0]
    if found["can_install"] and absent & _names_in(chosen):
        available = _query(context, found, sorted(absent), repositories, keys)
        chosen = wanted(context, lambda name: name in available or name not in absent)
        if context.facts["os"]["family"] == "el" and not (found["dead_repositories"] or found["error"]):
            found["unavailable"] = sorted(absent & _names_in(chosen) - set(available))
    found["purposes"] = [purpose for purpose, group in chosen.items() if absent & set(group)]
    found["missing"] = sorted(absent & _names_in(chosen))


def _find_for_mirror(
    context: Context, found: MissingPackages, repositories: list[str], keys: list[str]
) -> None:
    mirror, arch = mirror_urls.own(context), context.facts["arch"]
    found["missing"] = context.remote.call(
        mirror_server.lacking_packages, folder=mirror["folder"], port=mirror["port"]
    )
    if found["missing"]:
        is_foreign = _uses_bundle(context, repositories) and context.bundle_record["arch"] != arch
        if context.facts["os"]["family"] != "el" or not found["can_install"] or is_foreign:
            names = " and ".join(found["missing"])
            raise FxstackError(f"The mirror needs {names} on {context.host}. Install that first.")
        _query(context, found, found["missing"], repositories, keys)


def install(
    context: Context, missing: MissingPackages, repositories: list[str], gpg_keys: list[str], mirror_url: str
) -> Json:
    if context.check:
        context.say(f"Would install {' '.join(missing['missing'])}")
    elif missing["dead_repositories"] or missing["error"]:
        raise FxstackError("dnf cannot read its repositories. preflight.yml gives the cause and the fix.")
    elif _uses_bundle(context, repositories):
        root = mirror_urls.supply_rpms(context, mirror_url)
        keys = [f"{root}/{quote(key)}" for key in context.bundle_record["rpm_keys"]]
        sources = PackageSources(
            proxy=Proxy()._asdict(), repositories=[f"{root}/rpms"], gpg_keys=keys, offline=True
        )
        context.remote.call(dnf.install, names=missing["missing"], sources=sources)
    else:
        context.remote.call(
            dnf.install, names=missing["missing"], sources=_sources(context, repositories, gpg_keys)
        )
    return changed(diffs.of_lines("OS packages", [], missing["missing"]))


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
    """Those of `names` that can be had. What is wrong with the repositories is entered in `found`."""
    if _uses_bundle(context, repositories):  # its repository is not on the nodes yet
        bundle_fit.require_own_rpms(context)
        return sorted(set(names) & set(context.bundle_record["rpms"]["provides"]))
    if context.facts["os"]["family"] == "debian":
        return context.remote.call(apt.query, names=names)
    answer = context.remote.call(dnf.query, names=names, sources=_sources(context, repositories, keys))
    found["dead_repositories"], found["error"] = answer["dead_repositories"], answer["error"]
    return list(answer["available"])


def _sources(context: Context, repositories: list[str], keys: list[str]) -> PackageSources:
    return PackageSources(
        proxy=context.proxy._asdict(), repositories=repositories, gpg_keys=keys, offline=False
    )
