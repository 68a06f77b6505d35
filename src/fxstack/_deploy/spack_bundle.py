"""What the spack provider takes from a bundle."""

from __future__ import annotations

import re

from fxstack._bundle.spack_contents import BUILDS, LISTING, record
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy.context import Context
from fxstack._node.bundle.reader import Bundle
from fxstack._node.facts.records import SpackSettings
from fxstack._stacks.spack import builds, inputs, origin
from fxstack._stacks.spack import sources as listed
from fxstack._stacks.stacks import Stack


def mismatches(bundle: Bundle, settings: SpackSettings, stack: Stack) -> list[str]:
    """Why the bundle cannot serve these settings, as far as that is known without a node."""
    if "spack" not in bundle.parts:
        return [f"{bundle.path} has no spack part. Make one with --provider spack."]
    listing, found = record(bundle, LISTING), []
    site, variants = settings["site"], settings["variants"]
    if (site == "gcc") != (listing["site"] == "gcc"):  # the Fujitsu sites have the same sources
        found.append(
            f"{bundle.path} is for the Spack site {listing['site']}, but fxstack_spack_site is {site}. "
            f"Correct that, or make a bundle with --spack-site {site}."
        )
    # By what it holds, as the default when it was made may have been another.
    by_wheel = any(package.startswith("fx-tensorflow-wheel@") for package in listing["packages"])
    held = {*_other_variants(listing["variants"]), "+wheel" if by_wheel else "~wheel"}
    if held != {
        *_other_variants(variants),
        "~wheel" if inputs.compiles_tensorflow(stack, variants) else "+wheel",
    }:
        found.append(
            f"{bundle.path} is for the variants {' '.join(sorted(held))!r}, but fxstack_spack_variants is "
            f"{variants!r}. Correct that, or make a bundle with --spack-variants={variants!r}."
        )
    for name, sha256 in settings["archives"].items():
        if sha256 != listing["tools"][name]["sha256"]:
            found.append(
                f"{bundle.path} has another archive than fxstack_spack_archives names under {name}. "
                "Unset that variable: the bundle brings Spack."
            )
    return found


def _other_variants(variants: str) -> set[str]:
    """Those besides `wheel` that choose sources. MPI is the site's own."""
    return set(re.findall(r"[+~]\w+|[^\s+~]+", variants)) - {"+mpi", "~mpi", "+wheel", "~wheel"}


def archive(bundle: Bundle, name: str) -> Artifact:
    return Artifact.of(record(bundle, LISTING)["tools"][name])


def recorded(context: Context, bundle: Bundle) -> dict[str, str]:
    """What was recorded outside for a stack that is named by its folder, and so is not the bundle's copy."""
    stack = context.stack
    held = {
        "stacks/" + path.partition("/")[2]: bundle.read(path).decode()
        for path in bundle.under(f"stack/{stack.name}/sources")
        if path.endswith(".json")
    }
    before = origin.before_recording(record(bundle, f"stack/{stack.name}/{origin.FILE}"), held)
    own = inputs.texts(stack.folder / "sources", f"stacks/{stack.name}/sources")
    return {path: text for path, text in held.items() if own.get(path) == before[path]}


def sources(context: Context, bundle: Bundle, downloads: list[Json]) -> dict[str, Artifact]:
    listing, hashes = record(bundle, LISTING), {entry.sha256 for entry in bundle.files.values()}
    archives = {listed.identity(entry): Artifact.of(entry) for entry in listing["sources"]}
    found = {}
    lacking: dict[str, None] = {}
    for entry in downloads:
        artifact = archives.get(listed.identity(entry)) if "git" in entry else listed.artifact(entry)
        if artifact and (artifact.sha256 in hashes or context.cache.has(artifact)):
            found[entry["path"]] = artifact
        else:
            lacking[f"  {entry['package']}: {artifact.file if artifact else entry['commit']}"] = None
    if lacking:
        fix = "Make the bundle again, with the site and variants of this inventory."
        if listing["python"] == "os" and "python" not in context.platform["spack_site"]:
            fix = (
                f"{context.host} has no Python {context.stack.python} with its headers. Install it, "
                "or make the bundle with --spack-python build."
            )
        raise FxstackError("\n".join([f"Nothing was compiled, as {bundle.path} lacks:", *lacking, fix]))
    context.say(f"Taking {len(found)} sources from the bundle")
    for artifact in found.values():
        context.downloader.fetch(artifact, "", context.cache)
    return found


def has_build(context: Context) -> bool:
    return bool(context.bundle and _build(context) in context.bundle.files)


def take_build(context: Context, bundle: Bundle) -> None:
    """Into the controller's cache, as if a node had just built it."""
    built = record(bundle, _build(context))
    for binary in built["binaries"].values():
        context.downloader.fetch(Artifact.of(binary), "", builds.store(context.cache))
    builds.write(context.cache, context.release, built)


def _build(context: Context) -> str:
    return f"{BUILDS}/{context.release}.json"
