"""Python packages that bazel builds, from a recorded list of downloads or from the network."""

import contextlib
import os
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Sequence

from fxstack._core.files import Json, sha256_of
from fxstack._node.bazel import launch, record, serving, workspaces
from spack_repo.fxstack.build_systems.directives import stack_depends_on
from spack_repo.fxstack.build_systems.fetching import index_url
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import bazel_build, stacks

from spack.package import Executable, InstallError, depends_on, resource, working_dir


def bazel_downloads(workspace: str) -> None:
    """Each stack's bazel, and what sources/WORKSPACE-downloads.json lists."""
    for stack in stacks.every():
        listing = stack.source(f"{workspace}-downloads")
        if listing:
            depends_on(_bazel_of(stack), when=stack.when, type="build")
        for entry in listing.get("downloads") or ():
            when = f"{stack.when} target={entry['arch']}:" if "arch" in entry else stack.when
            name = f"{entry['name']}-{entry.get('sha256', entry.get('commit'))[:8]}"
            resource(name=name, when=when, **_resource(entry))


def _bazel_of(stack: stacks.Stack) -> str:
    version = stack.source("bazel")["version"]
    return f"fx-bazel {stack.when}" if version.startswith("2.") else f"bazel@={version}"


def _resource(entry: Json) -> Json:
    keys = ("url", "mirrors", "sha256", "git", "commit", "submodules", "extension")
    options = {key: entry[key] for key in keys if key in entry}
    place = serving.place_of(entry)
    if "wheel" in entry:
        options.update(url=index_url(entry["name"], entry["wheel"]), expand=False)
        return {**options, "destination": place, "placement": {entry["wheel"]: entry["wheel"]}}
    if "git" not in entry:
        options["expand"] = "files" in entry and entry.get("expand", True)
    return {**options, "destination": os.path.dirname(place), "placement": os.path.basename(place)}


class StackBazelPackage(StackPythonPackage):
    """`pinned` names the source, then its list of downloads."""

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    stack_depends_on("fx-build-wheels", type="build")

    @property
    def gib_per_job(self) -> float:  # type: ignore[override]
        return bazel_build.GIB_PER_JOB.get(self.spec["cxx"].name, bazel_build.GIB_PER_JOB["gcc"])

    @property
    def source(self) -> Path:
        return Path(self.stage.source_path)

    @property
    def listing(self) -> Json:
        return self.stack.source(self.pinned[1])

    @property
    def downloads(self) -> Optional[List[Json]]:
        return record.downloads(self.listing, self.family)

    @property
    def lasting(self) -> Path:
        """Outlives a job and its node: bazel's caches, and what its commands name."""
        default = os.path.join(
            os.environ.get("SPACK_USER_CACHE_PATH") or "~/.spack", "fxstack-bazel"
        )
        root = os.path.expanduser(os.environ.get("FXSTACK_BAZEL_CACHE") or default)
        if not os.path.isabs(root):
            raise InstallError(f"FXSTACK_BAZEL_CACHE is {root}. Give a full path.")
        return Path(root, f"{self.name}-{self.spec.dag_hash(12)}")

    def inputs(self) -> List[object]:
        files = [str(module.__file__) for module in (bazel_build, launch, serving, workspaces)]
        return [*super().inputs(), *map(sha256_of, [*files, __file__])]

    def _is_stale(self) -> bool:
        return record.is_stale(self.listing, self.stack.source)

    def unrecorded(self) -> List[str]:
        lacking = [name for name in super().unrecorded() if name != self.pinned[1]]
        return [
            *lacking,
            *([self.pinned[1]] if self.downloads is None or self._is_stale() else []),
        ]

    def unfetchable(self) -> List[str]:
        """With no list, bazel downloads for itself, by the hashes in the workspace."""
        return [
            name for name in super().unfetchable() if name != self.pinned[1] or self._is_stale()
        ]

    @contextlib.contextmanager
    def built(
        self, flags: Sequence[str], tensorflow: Any, packages: str = ""
    ) -> Iterator[Dict[str, str]]:
        """Build, and give bazel's environment. bazel-bin lasts as long as the context.

        `tensorflow` is the prefix that has it or will, and `packages` is Python's PYTHONPATH.
        """
        self.prepare_compiler()
        spec, tools, compiler = self.spec, self.lasting / "bin", os.environ["SPACK_CC"]
        launch.write_tools(
            tools,
            bazel_build.compiler_script(compiler, spec.satisfies("%fj"), os.environ),
            launch.python_script(self.interpreter.path, packages),
        )
        programs = [os.path.dirname(compiler), *self._programs()]
        site_packages = Path(tensorflow, self.venv.platlib)
        build = workspaces.build_of(self.pinned[0], str(self.version), self.family, site_packages)
        settings = {**self.listing.get("environment", {}), **build.variables}
        (bazel,) = (tool for tool in spec.dependencies() if tool.name in ("bazel", "fx-bazel"))
        major, downloads = int(bazel.version[0]), self.downloads
        with bazel_build.output_folder(self.stage.path, spec.dag_hash(12), os.environ) as output:
            environment = {**launch.environment(tools, programs, output, os.environ), **settings}
            with working_dir(str(self.source)):
                Executable(bazel.prefix.bin.bazel)(
                    *(launch.network_options(output, os.environ) if downloads is None else ()),
                    *launch.command(output, self.lasting / "repositories", major, settings),
                    *(f"--jobs={self.jobs}", f"--disk_cache={self.lasting / 'cache'}"),
                    *(() if downloads is None else serving.serve(downloads, self.source, major)),
                    *(*build.options, *flags, *bazel_build.user_options(spec.compiler_flags)),
                    build.target,
                    env={**environment, **launch.network(os.environ if downloads is None else {})},
                )
                yield environment
        launch.remove(self.lasting)

    def _programs(self) -> List[str]:
        needed: List[Any] = list(self.spec.traverse(root=False, deptype=("link", "run")))
        for tool in self.spec.dependencies(deptype="build"):
            needed += tool.traverse(deptype="run")
        return [str(each.prefix.bin) for each in needed if os.path.isdir(each.prefix.bin)]
