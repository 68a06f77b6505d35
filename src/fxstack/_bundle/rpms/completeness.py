"""What dnf would miss in the bundle's repository."""

from __future__ import annotations

import hashlib
import json
from functools import partial
from typing import Iterator

from fxstack._bundle.rpms import distribution, keys, metadata, signatures, wanted
from fxstack._bundle.rpms.closure import stays_on_node
from fxstack._bundle.rpms.dependencies import Capability, Dependency, holds, names
from fxstack._bundle.rpms.layout import CLOSURE, FOLDER, FORMAT, KEYS, PACKAGES
from fxstack._bundle.rpms.metadata import File, Package, PackageSet
from fxstack._bundle.rpms.modules import Modules, is_modular
from fxstack._bundle.rpms.repository import REPOMD
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._node.bundle.reader import Bundle

_AGAIN = "Run fxstack bundle create again."


def gaps(bundle: Bundle) -> Iterator[str]:
    try:
        yield from _gaps(bundle)
    except FxstackError as error:
        yield str(error)


def _gaps(bundle: Bundle) -> Iterator[str]:
    lacking = [path for path in (f"{FOLDER}/{REPOMD}", CLOSURE) if path not in bundle.files]
    if lacking:
        yield from (f"{path} is missing. {_AGAIN}" for path in lacking)
        return
    with metadata.reading(f"{FOLDER}/{REPOMD}", _AGAIN):
        files = metadata.index(bundle.read(f"{FOLDER}/{REPOMD}"))
    faults = [fault for file in files.values() for fault in _unlike(bundle, file)]
    if faults:
        yield from faults
        return
    closure = _closure(bundle)
    with metadata.reading(f"{FOLDER}/repodata", _AGAIN):
        packages, modules = _read(bundle, files)
        if "filelists" not in files:
            yield f"{FOLDER}/{REPOMD} names no filelists, where dnf looks for required files. {_AGAIN}"
        listed = {f"{FOLDER}/{package.file.href}": package for package in packages}
        for package in packages:
            yield from _unlike(bundle, package.file)
        for path in sorted({*bundle.under(PACKAGES), *closure["files"]} - set(listed)):
            if path not in bundle.files:
                yield f"{path} is missing. {_AGAIN}"
            elif path.endswith(".rpm"):
                yield f"{path} is not in {FOLDER}/repodata, so dnf cannot see it. {_AGAIN}"
        yield from _bad_rpms(bundle, listed, modules)
        hidden = modules.hidden(packages)
        yield from (f"{package.file_name} {why}. {_AGAIN}" for package, why in hidden.items())
        usable = [
            p for path, p in listed.items() if path in bundle.files and p.arch in (bundle.arch, "noarch")
        ]
        yield from _unmet(usable, closure, bundle.parts.get(FOLDER, {}))


def _closure(bundle: Bundle) -> Json:
    with metadata.reading(CLOSURE, _AGAIN):
        closure = json.loads(bundle.read(CLOSURE))
        if closure["format"] > FORMAT:
            raise FxstackError(f"{CLOSURE} has format {closure['format']}. Update fxstack.")
        return {key: set(closure[key]) for key in ("wanted", "from_node", "files")}


def _unlike(bundle: Bundle, file: File) -> Iterator[str]:
    path = f"{FOLDER}/{file.href}"
    if path not in bundle.files:
        yield f"{path} is missing, and dnf would ask for it. {_AGAIN}"
        return
    digest = bundle.files[path].sha256
    if file.algorithm != "sha256":
        digest = hashlib.new(file.algorithm, bundle.read(path)).hexdigest()
    if digest != file.digest:
        yield f"{path} does not have the hash that {FOLDER}/repodata gives, so dnf would refuse it. {_AGAIN}"


def _read(bundle: Bundle, files: dict[str, File]) -> tuple[list[Package], Modules]:
    with bundle.open(f"{FOLDER}/{files['primary'].href}") as stream:
        packages = [Package(entry, partial(str, entry)) for entry in metadata.entries(stream)]
    if "filelists" in files:
        needed = {name for package in packages for need in package.requires for name in names(need)}
        needed.update(bundle.parts.get(FOLDER, {}).get("provides", ()))
        by_id = {package.file.digest: package for package in packages}
        with bundle.open(f"{FOLDER}/{files['filelists'].href}") as stream:
            for entry in metadata.entries(stream):
                if package := by_id.get(metadata.element(entry, "package")[0]["pkgid"]):
                    package.more_files = tuple(needed.intersection(metadata.files(entry)))
    modules = Modules(bundle.arch)
    if "modules" in files:
        with bundle.open(f"{FOLDER}/{files['modules'].href}") as stream:
            modules.read(stream)
    return packages, modules


def _bad_rpms(bundle: Bundle, listed: dict[str, Package], modules: Modules) -> Iterator[str]:
    known: set[str] = set()
    for path in bundle.under(KEYS):
        with metadata.reading(path, _AGAIN):
            known.update(name for key in signatures.keys(bundle.read(path)) for name in key.ids)
    unknown: dict[str, list[str]] = {}
    for path in bundle.under(PACKAGES):
        with metadata.reading(path, _AGAIN), bundle.open(path) as stream:
            header = signatures.header(stream)
        package = listed.get(path)
        if header.arch not in (bundle.arch, "noarch"):
            yield f"{path} is for {header.arch}, not {bundle.arch}. {_AGAIN}"
        if package and stays_on_node(package.name):
            yield f"{path} would let dnf upgrade the nodes' kernel or glibc. {_AGAIN}"
        if package and header.module and not is_modular(package) and not modules.lists(package):
            yield f"{path} is of the module {header.module}, but no module metadata lists it. {_AGAIN}"
        if not header.signers:
            yield f"{path} is not signed, so dnf would refuse it. Use a repository that has it signed."
        elif not header.signers & known:
            unknown.setdefault(min(header.signers), []).append(path)
    for signer, paths in unknown.items():
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        yield f"{KEYS} lacks the key {signer}, which signed {paths[0]}{more}. {keys.FIX}"


def _unmet(packages: list[Package], closure: Json, record: Json) -> Iterator[str]:
    held = PackageSet()
    for package in packages:
        held.add(package)
    for name in sorted({*wanted.ALWAYS, *closure["wanted"], *record.get("provides", ())}):
        if not held.meets(Capability(name)):
            yield f"No RPM provides {name}, which nodes may need. {_AGAIN}"
    askers: dict[Dependency, Package] = {}
    for package in packages:
        for need in package.requires:
            if not holds(need, lambda part: held.meets(part) or str(part) in closure["from_node"]):
                askers.setdefault(need, package)
    for need, package in askers.items():
        yield f"No RPM provides {need}, which {package.file_name} needs. {_AGAIN}"
    found, stated = distribution.of(packages), f"{record.get('distribution')} {record.get('release')}"
    if found and str(found) != stated:
        yield f"The RPMs are of {found}, but the manifest says {stated}. {_AGAIN}"
