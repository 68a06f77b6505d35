"""Module streams: which packages dnf sees on a node that has enabled none, and the metadata that says so."""

from __future__ import annotations

import re
from typing import IO, Any, Iterable, NamedTuple

import yaml

from fxstack._bundle.rpms import metadata
from fxstack._bundle.rpms.metadata import Package

# Every value stays text, or stream 1.10 would become 1.1.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Build(NamedTuple):
    name: str
    stream: str
    version: int
    context: str
    needs: list[dict[str, list[str]]]  # any one of these; each maps a module to its possible streams
    artifacts: frozenset[str]
    text: bytes


def is_modular(package: Package) -> bool:
    return bool(re.search(r"\.module[+_]", package.version.release))


class Modules:
    def __init__(self, arch: str) -> None:
        self._arch = arch
        self._builds: dict[tuple[str, str, int, str], Build] = {}
        self._defaults: dict[str, tuple[int, str, bytes]] = {}  # when it was modified, the stream, the text

    def read(self, stream: IO[bytes]) -> None:
        for piece in metadata.pieces(stream, b"\n---"):
            body = re.sub(rb"\A---|\n\.\.\.\s*\Z", b"", piece).strip(b"\n")
            try:
                document = yaml.load(body, _LOADER)  # noqa: S506
                if document:
                    self._add(document["document"], document["data"], b"---\n" + body + b"\n...\n")
            except (yaml.YAMLError, TypeError, AttributeError):
                raise ValueError("it is not module metadata") from None

    def _add(self, kind: str, data: Any, text: bytes) -> None:
        if kind == "modulemd-defaults":
            default = (int(data.get("modified", 0)), data.get("stream", ""), text)
            self._defaults[data["module"]] = max(default, self._defaults.get(data["module"], default))
        elif kind == "modulemd" and data.get("arch", "noarch") in (self._arch, "noarch"):
            key = (data["name"], data["stream"], int(data.get("version", 0)), data.get("context", ""))
            needs = [entry.get("requires") or {} for entry in data.get("dependencies") or ()]
            listed = (data.get("artifacts") or {}).get("rpms") or ()
            artifacts = frozenset(name for name in listed if name.endswith((self._arch, ".noarch")))
            self._builds.setdefault(key, Build(*key, needs or [{}], artifacts, text))

    def _active(self) -> list[Build]:
        """Those of default streams and of what they need, in the contexts that go with the other defaults."""
        streams = {name: stream for name, (_, stream, _) in self._defaults.items() if stream}
        known = sorted({(build.name, build.stream) for build in self._builds.values()})
        active: dict[tuple[str, str, int, str], Build] = {}
        count = -1
        while count < len(active):
            count = len(active)
            for key, build in sorted(self._builds.items(), reverse=True):
                for needs in build.needs if streams.get(build.name) == build.stream else ():
                    choices = {
                        name: [s for n, s in known if n == name and streams.get(n, s) == s and _fits(s, rule)]
                        for name, rule in needs.items()
                        if name != "platform"
                    }
                    if all(choices.values()):
                        streams.update({name: found[0] for name, found in choices.items()})
                        active[key] = build
                        break
        return list(active.values())

    def lists(self, package: Package) -> bool:
        return any(package.artifact in build.artifacts for build in self._builds.values())

    def hidden(self, packages: Iterable[Package]) -> dict[Package, str]:
        """The packages that dnf would not install, each with the reason."""
        active = {artifact: build for build in self._active() for artifact in build.artifacts}
        owners = {artifact: build for build in self._builds.values() for artifact in build.artifacts}
        replaced = {artifact.rsplit("-", 2)[0]: build for artifact, build in active.items()}
        reasons = {}
        for package in packages:
            if package.artifact in active:
                continue
            if build := owners.get(package.artifact):
                reasons[package] = f"is in the module stream {build.name}:{build.stream}, which is no default"
            elif is_modular(package):
                reasons[package] = "is modular, but no module metadata lists it"
            elif build := replaced.get(package.name):
                reasons[package] = f"is hidden by the module stream {build.name}:{build.stream}"
        return reasons

    def text_for(self, packages: Iterable[Package]) -> bytes:
        """Their builds, and the last of every stream: a node may have enabled any, and dnf looks for it."""
        artifacts = {package.artifact for package in packages}
        builds = sorted(self._builds.items())
        last = {(build.name, build.stream, repr(build.needs)): key for key, build in builds}.values()
        kept = [build.text for key, build in builds if key in last or build.artifacts & artifacts]
        return b"".join([*kept, *(text for _, (_, _, text) in sorted(self._defaults.items()))])


def _fits(stream: str, rule: list[str]) -> bool:
    """An empty rule allows any stream, and -NAME any other."""
    return stream in rule or (f"-{stream}" not in rule and all(entry.startswith("-") for entry in rule))
