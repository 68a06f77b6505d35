"""Python packages that bazel builds, from downloads that Spack has fetched."""

import contextlib
import os
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Sequence

from fxstack._bazel import record
from fxstack._files import Json, sha256_of
from spack_repo.fxstack.build_systems.directives import stack_depends_on
from spack_repo.fxstack.build_systems.fetching import index_url
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import bazel_build, stacks

import spack.caches
from spack.package import Executable, InstallError, depends_on, resource, working_dir


def bazel_downloads(workspace: str) -> None:
    """Each stack's bazel, and what sources/WORKSPACE-downloads.json lists."""
    for stack in stacks.every():
        listing = stack.source(f"{workspace}-downloads")
        if listing:
            depends_on(f"bazel@={stack.source('bazel')['version']}", when=stack.when, type="build")
        for entry in listing.get("downloads") or ():
            when = f"{stack.when} target={entry['arch']}:" if "arch" in entry else stack.when
            name = f"{entry['name']}-{entry.get('sha256', entry.get('commit'))[:8]}"
            resource(name=name, when=when, **_resource(entry))


def _resource(entry: Json) -> Json:
    keys = ("url", "sha256", "git", "commit", "submodules", "extension")
    options = {key: entry[key] for key in keys if key in entry}
    if "files" in entry:
        folder, options["placement"] = "repositories", entry["name"]
    elif "wheel" in entry:
        folder, options["placement"] = "wheels", {entry["wheel"]: entry["wheel"]}
        options.update(url=index_url(entry["name"], entry["wheel"]), expand=False)
    else:
        folder, options["placement"], options["expand"] = "files", entry["sha256"], False
    return {**options, "destination": f"{bazel_build.STAGED}/{folder}"}


class StackBazelPackage(StackPythonPackage):
    """`pinned` names the source, then its list of downloads."""

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    stack_depends_on("fx-build-wheels", type="build")

    gib_per_job = 3.6  # 8 jobs on an A64FX's 32 GiB; more have run out

    @property
    def source(self) -> Path:
        return Path(self.stage.source_path)

    @property
    def listing(self) -> Json:
        return self.stack.source(self.pinned[1])

    @property
    def lasting(self) -> Path:
        """Outlives a job and its node: bazel's disk cache, and what its commands name."""
        default = os.path.join(
            os.path.dirname(spack.caches.misc_cache_location()), "fxstack-bazel"
        )
        root = os.path.expanduser(os.environ.get("FXSTACK_BAZEL_CACHE") or default)
        if not os.path.isabs(root):
            raise InstallError(f"FXSTACK_BAZEL_CACHE is {root}. Give a full path.")
        return Path(root, f"{self.name}-{self.spec.dag_hash(12)}")

    def inputs(self) -> List[object]:
        return [
            *super().inputs(),
            sha256_of(Path(bazel_build.__file__)),
            sha256_of(Path(__file__)),
        ]

    def unrecorded(self) -> List[str]:
        stale = self.listing and record.is_stale(self.listing, self.stack.source)
        return [*super().unrecorded(), *([self.pinned[1]] if stale else [])]

    @contextlib.contextmanager
    def built(
        self, target: str, options: Sequence[str], variables: Mapping[str, str], packages: str = ""
    ) -> Iterator[Dict[str, str]]:
        """Build `target`, and give bazel's environment. bazel-bin lasts as long as the context.

        `packages` is the PYTHONPATH of the Python that bazel runs.
        """
        self.prepare_compiler()
        spec, tools, compiler = self.spec, self.lasting / "bin", os.environ["SPACK_CC"]
        bazel_build.write_tools(
            tools,
            bazel_build.compiler_script(compiler, spec.satisfies("%fj"), os.environ),
            bazel_build.python_script(self.interpreter.path, packages),
        )
        programs = [os.path.dirname(compiler), *self._programs()]
        settings = {**self.listing.get("environment", {}), **variables}
        downloads = [d for d in self.listing["downloads"] if d.get("arch") in (None, self.family)]
        with bazel_build.output_folder(self.stage.path, spec.dag_hash(12), os.environ) as output:
            environment = {
                **bazel_build.environment(tools, programs, output, os.environ),
                **settings,
            }
            major = int(spec["bazel"].version[0])
            with working_dir(str(self.source)):
                Executable(spec["bazel"].prefix.bin.bazel)(
                    *bazel_build.command(output, self.lasting / "cache", self.jobs, major),
                    *bazel_build.serve(downloads, self.source),
                    # These win over the workspace's .bazelrc, as the environment does not.
                    *(f"--repo_env={name}={value}" for name, value in sorted(settings.items())),
                    *options,
                    *bazel_build.user_options(spec.compiler_flags),
                    target,
                    env=environment,
                )
                yield environment
        bazel_build.remove(self.lasting)

    def _programs(self) -> List[str]:
        needed: List[Any] = list(self.spec.traverse(root=False, deptype=("link", "run")))
        for tool in self.spec.dependencies(deptype="build"):
            needed += tool.traverse(deptype="run")
        return [str(each.prefix.bin) for each in needed if os.path.isdir(each.prefix.bin)]
