"""Which OS packages a node lacks, and the settings under which they are installed."""

from __future__ import annotations

from typing import Callable
from urllib.parse import quote

from fxstack import _toolchain
from fxstack._deploy import bundle, mirror
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._os_packages import (
    NAMES,
    TOOLSET,
    TOOLSETS,
    compilers,
    every_compiler,
    fortran_beside,
    python_packages,
)
from fxstack._proxy import Proxy
from fxstack._spack import inputs


def survey(context: Context) -> Json:
    facts = context.facts
    family = facts["os"]["family"]
    bundle.require_fit(context, facts)
    can_install = _can_install(context)
    result: Json = {"can_install": can_install, "missing": [], "purposes": []}
    if family not in NAMES:
        return result
    offered: set[str] = set()

    def nothing(name: str) -> bool:
        offered.add(name)
        return False

    # The two extremes name between them every package that could be wanted.
    extremes = [wanted(context, lambda _: True), wanted(context, nothing)]
    names = sorted({name for choice in extremes for group in choice.values() for name in group} | offered)
    absent = _absent(context, names)
    chosen = extremes[0]
    if can_install and any(name in absent for group in chosen.values() for name in group):
        result.update(_query(context, sorted(absent)))
        available = result.pop("available")
        chosen = wanted(context, lambda name: name in available or name not in absent)
        if family == "el" and not (result["dead_repositories"] or result["error"]):
            lacking = {name for group in chosen.values() for name in group if name in absent}
            result["unavailable"] = sorted(lacking - set(available))
    result["purposes"] = [purpose for purpose, group in chosen.items() if set(group) & set(absent)]
    result["missing"] = sorted({name for group in chosen.values() for name in group if name in absent})
    return result


def survey_server(context: Context) -> Json:
    """As `survey`, for what the mirror's web server lacks."""
    result: Json = {"can_install": False, "missing": []}
    if context.settings["mirror"] != "nginx":
        return result
    missing = context.call("mirror_server.lacking_packages", **mirror.address(context))
    if not missing:
        return result
    fits = context.admitted.get("arch", context.facts["arch"]) == context.facts["arch"]
    can_install = context.facts["os"]["family"] == "el" and _can_install(context)
    if not can_install or (_uses_bundle(context) and not fits):
        raise FxstackError(f"The mirror needs {' and '.join(missing)} on {context.host}. Install that first.")
    return {**_query(context, missing), "can_install": True, "missing": missing}


def _uses_bundle(context: Context) -> bool:
    """Behind an air gap, a node's own repositories would only time out."""
    return bool(context.admitted) and not context.settings["dnf_repositories"]


def _can_install(context: Context) -> bool:
    family = context.facts["os"]["family"]
    has_source = (
        family == "el" and bool(context.admitted["rpms"]) if _uses_bundle(context) else family in NAMES
    )
    return bool(context.facts["root"] and context.settings["install_packages"] and has_source)


def _absent(context: Context, names: list[str]) -> list[str]:
    known = context.recall("probe").get("has_package", {})
    if set(names) <= set(known):
        return [name for name in names if not known[name]]
    return list(context.call("packages.missing", family=context.facts["os"]["family"], names=names))


def candidates(context: Context) -> dict[str, list[str]]:
    """For each family, all that `wanted` could name, for a probe to ask about before facts are known."""
    return {
        family: [
            *(name for group in groups.values() for name in group),
            *every_compiler(context.stack, family),
            *python_packages(family, context.stack.python),
        ]
        for family, groups in NAMES.items()
    }


def wanted(context: Context, exists: Callable[[str], bool]) -> dict[str, list[str]]:
    """Package names by purpose, given which names the repositories have."""
    facts, settings, stack = context.facts, context.settings, context.stack
    family = facts["os"]["family"]
    chosen = {"base": NAMES[family]["base"]}
    if settings["mpi"] in ("auto", "openmpi") and not settings["mpi_root"]:
        chosen["mpi"] = [] if _toolchain.mpi(facts, settings["mpi"]) else NAMES[family]["mpi"]
    if context.is_builder and not settings["compiler"] and not _toolchain.compiler(facts, stack.gcc_minimum):
        options = compilers(family, facts["os"]["major"], stack.gcc_minimum)
        chosen["compiler"] = [next(filter(exists, options), options[0])] if options else []
    if settings["provider"] == "spack":
        chosen["spack"] = NAMES[family]["spack"]
        if context.is_builder and inputs.needs_clang(stack, settings["spack_variants"]):
            chosen["clang"] = [] if facts["spack"]["clang"] else list(filter(exists, NAMES[family]["clang"]))
        if context.is_builder and not settings["compiler"]:
            chosen["fortran"] = fortran_beside(stack, chosen.get("compiler") or _toolset_in_use(context))
    return chosen if settings["python"] else {**chosen, **_for_python(context, exists)}


def _toolset_in_use(context: Context) -> list[str]:
    found = _toolchain.compiler(context.facts, context.stack.gcc_minimum)
    return [
        TOOLSET.format(number) for number in TOOLSETS if found and f"/gcc-toolset-{number}/" in found["cxx"]
    ]


def _for_python(context: Context, exists: Callable[[str], bool]) -> dict[str, list[str]]:
    facts, version = context.facts, context.stack.python
    family, found = facts["os"]["family"], _toolchain.python(facts, version)
    name, headers = python_packages(family, version)
    if context.settings["provider"] == "spack":  # it compiles against the OS's Python, or builds its own
        if found:
            return {} if found["path"].startswith("/usr/local/") else {"python-headers": [headers]}
        return {"python": [name], "python-headers": [headers]} if exists(name) else {}
    if found or any(built.startswith(version + ".") for built in facts["install"]["pythons"]):
        return {}
    if exists(name):
        return {"python": [name]}
    return {"python-build": NAMES[family]["python-build"]} if context.is_builder else {}


def _query(context: Context, names: list[str]) -> Json:
    if _uses_bundle(context):  # its repository is not on the nodes yet
        bundle.require_own_rpms(context)
        available = sorted(set(names) & set(context.admitted["rpms"]["provides"]))
        return {"available": available, "dead_repositories": {}, "error": ""}
    if context.facts["os"]["family"] == "debian":
        return {"available": context.call("apt.query", names=names)}
    return dict(context.call("dnf.query", names=names, sources=_sources(context)))


def _sources(context: Context) -> Json:
    if _uses_bundle(context):
        root = mirror.supply_rpms(context)
        keys = [f"{root}/{quote(key)}" for key in context.admitted["rpm_keys"]]
        return {"proxy": Proxy()._asdict(), "repositories": [f"{root}/rpms"], "gpg_keys": keys, "alone": True}
    return {
        "proxy": context.proxy._asdict(),
        "repositories": context.settings["dnf_repositories"],
        "gpg_keys": context.settings["dnf_gpg_keys"],
    }


def install_with_dnf(context: Context) -> Json:
    surveyed = context.recall("packages")
    if surveyed.get("dead_repositories") or surveyed.get("error"):
        raise FxstackError("dnf cannot read its repositories. preflight.yml gives the cause and the fix.")
    context.call("dnf.install", names=surveyed["missing"], sources=_sources(context))
    return {"changed": True}


def configure(context: Context) -> Json:
    """Write this run's apt settings."""
    return dict(context.call("apt.configure", sources=_sources(context)))


def unconfigure(context: Context) -> Json:
    context.call("packages.delete_run_folder", folder=context.recall("package_settings").get("folder", ""))
    return {}
