"""`fxstack lock`: have uv resolve a stack for each target, never for this host."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Sequence
from urllib.parse import unquote

from packaging import tags
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index, Link
from fxstack._stacks import locks
from fxstack._stacks.locks import Lock, Package
from fxstack._stacks.stacks import SpackPackages, Stack
from fxstack._stacks.wheel_tags import loadable_tags

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def resolve(stack: Stack, upgrade: bool = False) -> dict[tuple[str, str], Lock]:
    """The locks, by architecture and provider. Without `upgrade`, each keeps the versions that still fit."""

    def locked(arch: str, provider: str) -> dict[str, str]:
        return {} if upgrade else locks.versions(locks.path(stack, arch, provider))

    index = Index(Downloader())
    samples = [_sample(stack, index, *pin) for pin in stack.sample_packages]
    found = {
        (arch, "wheel"): Lock(
            [*wheels(stack, arch, index, locked(arch, "wheel")), *samples, _horovod(stack, index)]
        )
        for arch in stack.platforms
    }
    if stack.spack:
        pins = {**stack.spack.packages, **stack.spack.from_git}
        published = {name: _published(index, name, version) for name, version in pins.items()}
        for arch in stack.spack.platforms:
            found[arch, "spack"] = _for_spack(
                stack, stack.spack, arch, index, published, locked(arch, "spack")
            )
    return found


def wheels(stack: Stack, arch: str, index: Index, locked: dict[str, str] | None = None) -> list[Package]:
    wanted, kept = stack.packages + stack.build_packages, locked or {}
    if stack.spack:  # the source build's versions come first, wherever those have a wheel and fit together
        of_spack = {**stack.spack.packages, **stack.spack.from_git}
        fitting = _nearest(stack, arch, index, wanted, of_spack)
        kept = {
            **kept,
            **{name: version for name, version in of_spack.items() if f"{name}=={version}" in fitting},
        }
    everything = _compile(stack, arch, index, wanted, _nearest(stack, arch, index, wanted, kept))
    pins = [f"{entry['name']}=={entry['version']}" for entry in everything]
    at_run_time = {entry["name"] for entry in _compile(stack, arch, index, stack.packages, pins)}
    preferred = loadable_tags(stack.python, stack.glibc, arch)
    return [
        _resolved_wheel(entry, preferred, "run" if entry["name"] in at_run_time else "build")
        for entry in everything
    ]


def _for_spack(
    stack: Stack,
    spack: SpackPackages,
    arch: str,
    index: Index,
    published: dict[str, list[Link]],
    locked: dict[str, str],
) -> Lock:
    """The pins are a whole environment already, so only the build tools are resolved."""
    loadable = loadable_tags(stack.python, stack.glibc, arch)
    pure = [tag for tag in loadable if tag.platform == "any"]
    packages = []
    for name, version in spack.packages.items():
        wheel = _best_wheel(published[name], pure)
        link = wheel or next((link for link in published[name] if not link.file.endswith(".whl")), None)
        if not link:
            raise FxstackError(
                f"The index has neither a pure wheel nor an sdist of {name} {version} with a hash. "
                "Pin another, or list it under spack.from_git if a recipe builds it."
            )
        packages.append(Package(name, version, link.file, link.sha256, "run" if wheel else "source"))
    for name, version in spack.from_git.items():
        wheel = _best_wheel(published[name], loadable)
        if wheel:
            packages.append(Package(name, version, wheel.file, wheel.sha256, "run"))
    tools = _nearest(stack, arch, index, spack.build_packages, locked, _pins(spack))
    for entry in _compile(stack, arch, index, spack.build_packages, tools):
        if entry["name"] not in published:
            packages.append(_resolved_wheel(entry, loadable, "build"))
    return Lock([*sorted(packages, key=lambda package: package.name), _horovod(stack, index)])


def _sample(stack: Stack, index: Index, name: str, version: str) -> Package:
    loadable = loadable_tags(stack.python, stack.glibc, stack.platforms[0])
    wheel = _best_wheel(_published(index, name, version), [tag for tag in loadable if tag.platform == "any"])
    if not wheel:
        raise FxstackError(f"{name} {version} has no pure wheel. Move it from sample_packages to packages.")
    return Package(name, version, wheel.file, wheel.sha256, "sample")


def _horovod(stack: Stack, index: Index) -> Package:
    sdist = index.find("horovod", f"horovod-{stack.horovod}.tar.gz")
    if not sdist.sha256:
        raise FxstackError(f"The index gives no SHA-256 for {sdist.file}. Lock against one that does.")
    return Package("horovod", stack.horovod, sdist.file, sdist.sha256, "source")


def _published(index: Index, name: str, version: str) -> list[Link]:
    """The wheels and sdists of one release that have a hash."""
    found = []
    for link in index.links(name):
        parse = parse_wheel_filename if link.file.endswith(".whl") else parse_sdist_filename
        with contextlib.suppress(ValueError):  # eggs, installers, and versions from before PEP 440
            if link.sha256 and parse(link.file)[1] == Version(version):
                found.append(link)
    if not found:
        raise FxstackError(f"The index has no file of {name} {version} with a hash. Correct its version.")
    return sorted(found)


def _pins(spack: SpackPackages) -> list[str]:
    return [f"{name}=={version}" for name, version in {**spack.packages, **spack.from_git}.items()]


def _nearest(
    stack: Stack,
    arch: str,
    index: Index,
    wanted: list[str],
    preferred: dict[str, str],
    pins: Sequence[str] = (),
) -> list[str]:
    """Pins for all that is wanted, with the preferred versions wherever those fit."""
    files = {"wanted.in": wanted, "pins.txt": list(pins)}
    files["preferred.txt"] = [f"{name}=={version}" for name, version in preferred.items()]
    options = ["--constraints=pins.txt", "--output-file=preferred.txt", "--no-header", "--no-annotate"]
    return _uv(stack, arch, index, files, options).splitlines() if preferred else list(pins)


def _compile(stack: Stack, arch: str, index: Index, requirements: list[str], pins: list[str]) -> list[Json]:
    options = ["--constraints=pins.txt", "--format=pylock.toml"]
    text = _uv(stack, arch, index, {"wanted.in": requirements, "pins.txt": pins}, options)
    return list(tomllib.loads(text).get("packages", []))


def _uv(stack: Stack, arch: str, index: Index, files: dict[str, list[str]], options: list[str]) -> str:
    uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if not uv:
        raise FxstackError(
            "Locking needs uv. Install it beside Ansible, with `pip install uv` or `make setup`."
        )
    platform = f"{arch}-manylinux_{stack.glibc.replace('.', '_')}"
    with tempfile.TemporaryDirectory() as folder, index.environment() as inherited:
        for name, lines in {**files, "overrides.txt": stack.overrides}.items():
            Path(folder, name).write_text("\n".join(lines), encoding="utf-8")
        command = [uv, "pip", "compile", "wanted.in", "--overrides=overrides.txt", *options]
        command += [f"--python-version={stack.python}", f"--python-platform={platform}"]
        command += ["--only-binary=:all:", "--no-config", "--no-python-downloads", "--quiet"]
        environment = {name: value for name, value in inherited.items() if not name.startswith("UV_")}
        environment["UV_DEFAULT_INDEX"] = index.url_with_login
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise FxstackError(
                f"{stack.name} does not resolve for {arch}. Correct its packages or the index.\n"
                + index.explain(done.stderr)
            )
        output = Path(folder, "preferred.txt")
        return output.read_text(encoding="utf-8") if output.name in files else done.stdout


def _best_wheel(links: Sequence[Link], preferred: list[tags.Tag]) -> Link | None:
    wheels = sorted(link for link in links if link.sha256 and link.file.endswith(".whl"))
    offered = {tag: link for link in wheels for tag in parse_wheel_filename(link.file)[3]}
    return next((offered[tag] for tag in preferred if tag in offered), None)


def _resolved_wheel(entry: Json, preferred: list[tags.Tag], use: str) -> Package:
    urls = {wheel.get("url") or wheel["path"]: wheel["hashes"] for wheel in entry.get("wheels", [])}
    links = [Link(unquote(url.rpartition("/")[2]), url, urls[url].get("sha256", "")) for url in urls]
    best = _best_wheel(links, preferred)
    if not best:
        raise FxstackError(
            f"{entry['name']} {entry['version']} has no hashed wheel for the target. Pin another."
        )
    return Package(entry["name"], entry["version"], best.file, best.sha256, use)
