"""Has real bazel analyse a build, without compiling, to learn and then prove what it fetches."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import Callable

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, held_locks, locked
from fxstack._core.process import output_of, tail
from fxstack._node.bazel import launch, serving, workspaces
from fxstack._stacks.bazel import entries, logs
from fxstack._stacks.bazel.staging import Stager

_JAVA_ARCH = {"x86_64": "amd64", "aarch64": "aarch64"}
_IN_NAMES = {"x86_64": r"x86[_-]64|amd64|(?<![a-z0-9])x64", "aarch64": r"aarch64|arm64"}
# TensorFlow's rules ask Python where these headers are. Nothing is compiled, so any folder serves.
_HEADER_MODULES = {"numpy/__init__.py": "get_include", "distutils/sysconfig.py": "get_python_inc"}


def record(
    name: str, sources: dict[str, Json], arch: str, stager: Stager, say: Callable[[str], None]
) -> list[Json]:
    """The entries of the list `name` for `arch`. bazel has got by on them alone."""
    root = stager.cache.root / "partial" / "bazel"  # its repository cache outlives a failure
    root.mkdir(parents=True, exist_ok=True)
    with locked(root.with_suffix(".lock")):
        try:
            launch.remove(root / "work")
            analysis = _Analysis(sources[name], sources, arch, stager, root.resolve())
            say(f"Asking bazel what {sources[name]['workspace']} needs on {arch}")
            found = analysis.online()
            say(f"Checking that its {len(found)} downloads are enough with no network")
            analysis.offline(found)
        finally:
            launch.remove(root / "work")
        launch.remove(root)
    return found


class _Analysis:
    def __init__(
        self, listing: Json, sources: dict[str, Json], arch: str, stager: Stager, root: Path
    ) -> None:
        self._listing, self._arch, self._stager, self._host = listing, arch, stager, os.uname().machine
        self._source, self._repositories, self._work = (
            sources[listing["workspace"]],
            root / "cache",
            root / "work",
        )
        self._tools, self._empty = self._work / "bin", self._work / "empty"
        self._build = workspaces.build_of(listing["workspace"], self._source["version"], arch, self._empty)
        self._major = int(sources["bazel"]["version"].split(".")[0])
        self._write_tools()
        self._bazel = self._find_bazel(sources)

    def online(self) -> list[Json]:
        output = self._prepare("online")
        log, resolved = output / "rules.log", output / "resolved.bzl"
        options = [
            f"--experimental_workspace_rules_log_file={log}",
            f"--experimental_repository_resolved_file={resolved}",
        ]
        with self._stager.downloader.environment() as inherited:
            startup, network = launch.network_options(output, inherited), launch.network(inherited)
            failure = self._run(output, self._repositories, startup, options, network)
        if re.search("Exec format error|cannot execute binary file", failure) and self._arch != self._host:
            raise self._only_there(logs.failed(failure))
        if failure:
            raise FxstackError(f"bazel stopped with:\n{tail(failure)}")
        collector = entries.Collector(self._stager, self._work, output / "base/external", self._repositories)
        found = collector.entries(logs.downloads(log.read_bytes()), logs.clones(resolved.read_text("utf-8")))
        for_host = [entry["name"] for entry in found if self._is_for_host(entry)]
        if for_host:
            raise self._only_there(for_host)
        launch.remove(output)
        return found

    def offline(self, found: list[Json]) -> None:
        output = self._prepare("offline")
        for entry in found:
            entries.stage(self._stager, entry, output / "source")
        if any("wheel" in entry for entry in found):
            python = self._listing.get("environment", {}).get("HERMETIC_PYTHON_VERSION", "")
            serving.use_staged_wheels(output / "source", python)
        options = serving.serve(found, output / "source", self._major)
        with socket.socket() as closed:  # a proxy that refuses everything, for the programs that rules run
            closed.bind(("127.0.0.1", 0))
            proxy = "http://127.0.0.1:{}".format(closed.getsockname()[1])
            cut_off = {"http_proxy": proxy, "https_proxy": proxy, "GIT_ALLOW_PROTOCOL": "file"}
            failure = self._run(output, output / "cache", [], options, cut_off)
        if failure:
            causes = [
                f"@{name} still asks the network, in a way that bazel does not log."
                for name in logs.failed(failure)
            ]
            way_round = "Build on a connected node, and carry its binaries: see docs/spack.md."
            raise FxstackError(
                "\n".join([f"With the list alone, bazel stopped:\n{tail(failure)}", *causes, way_round])
            )

    def _is_for_host(self, entry: Json) -> bool:
        """A rule that asks the compiler or Python for the processor is not taken in by our `uname`."""
        file = Path(entry.get("wheel") or entry.get("url", "")).name
        names = {arch for arch, pattern in _IN_NAMES.items() if re.search(pattern, file, re.IGNORECASE)}
        return self._arch != self._host and names == {self._host}

    def _only_there(self, names: list[str]) -> FxstackError:
        return FxstackError(
            f"bazel can fetch {', '.join(f'@{name}' for name in names)} for {self._arch} only on an "
            f"{self._arch} host. Run `fxstack pin` on one that is connected, which need not be an A64FX, and "
            "copy the stack's sources folder here. Or take the published wheel, if the stack has one: +wheel."
        )

    def _write_tools(self) -> None:
        compiler = next(filter(None, map(shutil.which, ("gcc", "clang"))), None)
        if not compiler:
            raise FxstackError("bazel compiles nothing here, but it looks at a C++ compiler. Install g++.")
        (self._empty / "tensorflow/include").mkdir(parents=True)
        (self._empty / "tensorflow/libtensorflow_framework.so.2").touch()
        for file, function in _HEADER_MODULES.items():
            module = self._work / "python" / file
            module.parent.mkdir(parents=True)
            module.with_name("__init__.py").touch()
            module.write_text(f"def {function}():\n    return {str(self._empty)!a}\n")
        python = launch.python_script(sys.executable, str(self._work / "python"))
        launch.write_tools(self._tools, f'#!/bin/sh\nexec {shlex.quote(compiler)} "$@"\n', python)
        uname = shlex.quote(shutil.which("uname") or "/bin/uname")
        answer = f'case $1 in -m | -p) echo {self._arch} ;; *) exec {uname} "$@" ;; esac'
        (self._tools / "uname").write_text(f"#!/bin/sh\n{answer}\n")
        (self._tools / "uname").chmod(0o755)

    def _find_bazel(self, sources: dict[str, Json]) -> str:
        """Each bazel brings other repositories of its own, so it must be the one that builds."""
        published, version = sources.get(f"bazel-{self._host}"), sources["bazel"]["version"]
        program = shutil.which("bazel")
        if program and output_of(program, "--version").split("-")[0].split()[1:2] == [version]:
            return program
        if not published or published["version"] != version:
            raise FxstackError(f"The list is recorded by bazel {version}. Put that version on PATH as bazel.")
        copy = Path(shutil.copyfile(self._stager.file(published), self._work / "bazel"))
        copy.chmod(0o755)
        return str(copy)

    def _prepare(self, name: str) -> Path:
        output = self._work / name
        (output / "tmp").mkdir(parents=True)
        self._stager.unpack(self._source, output / "source")
        for file in filter(Path.is_file, (output / "source" / name for name in workspaces.FORK_FILES)):
            text = file.read_bytes()
            for library in re.findall(rb"/INSTALL_PATH/([\w-]+)", text):  # what the recipes would supply
                (self._empty / library.decode()).mkdir(exist_ok=True)
            file.write_bytes(text.replace(b"/INSTALL_PATH", bytes(self._empty)))
        return output

    def _run(
        self, output: Path, cache: Path, startup: list[str], options: list[str], network: dict[str, str]
    ) -> str:
        """What bazel printed if it failed, or else ""."""
        settings = {**self._listing.get("environment", {}), **self._build.variables}
        programs = [os.path.dirname(found) for found in map(shutil.which, ("gcc", "git")) if found]
        done = subprocess.run(
            [
                *(self._bazel, f"--host_jvm_args=-Dos.arch={_JAVA_ARCH[self._arch]}", *startup),
                *launch.command(output, cache, self._major, settings),
                *("--nobuild", "--keep_going", *options, *self._build.options, self._build.target),
            ],
            cwd=output / "source",
            env={**launch.environment(self._tools, programs, output, os.environ), **settings, **network},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            pass_fds=held_locks,
            check=False,
        )
        return self._stager.downloader.proxy.redact(done.stdout or "nothing") if done.returncode else ""
