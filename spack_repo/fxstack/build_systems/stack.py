"""What every recipe of a stack shares: its inputs in its hash, early refusals, and flags."""

import inspect
import os
import platform
import shutil
import sys
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple

from fxstack._core.files import fingerprint, sha256_of
from spack_repo.fxstack import CLONE
from spack_repo.fxstack.build_systems import fetching, reporting
from spack_repo.fxstack.logic import readiness, stacks, toolchain

from spack import spack_version
from spack.package import InstallError, PackageBase, determine_number_of_jobs, tty, variant

_OUR_CODE = ("spack_repo.fxstack.logic.", "fxstack._node.", "fxstack._core.mounts")
_EMPTY_VIEW = ".empty-view"


class StackPackage(PackageBase):
    """List it before the build system's class: `class FxOnednn(StackPackage, CMakePackage)`."""

    variant(
        "stack",
        default=stacks.default(),
        values=[stack.name for stack in stacks.every()],
        multi=False,
        description="The folder in stacks/ that gives the versions",
    )

    pinned: Sequence[
        str
    ] = ()  # names in the stack's sources/; a git one is the recipe's own source
    fcc_options: Sequence[str] = ()  # after -Nclang -Knolargepage
    gib_per_job: float = 1

    def __init_subclass__(cls) -> None:
        for name in {"patch", "install", *getattr(cls, "phases", ())} & set(vars(cls)):
            setattr(cls, name, reporting.on_failure(getattr(cls, name)))

    @property
    def stack(self) -> stacks.Stack:
        return stacks.named(self.spec.variants["stack"].value)

    @property
    def family(self) -> str:
        return str(self.spec.target.family)

    @property
    def jobs(self) -> int:
        most, memory = determine_number_of_jobs(parallel=True), toolchain.available_memory()
        return toolchain.jobs_for_memory(most, self.gib_per_job, memory)

    def setup_build_environment(self, env: Any) -> None:
        env.set("NO_GCE_CHECK", "true")  # TensorFlow, when imported, looks for no cloud server

    def flag_handler(self, name: str, flags: List[str]) -> Tuple[List[str], None, None]:
        return [*flags, *([toolchain.PAGE_SIZE_FLAG] if name == "ldflags" else [])], None, None

    def prepare_compiler(self) -> None:
        """Call first in the first phase, when the dependencies have set their variables."""
        if self.spec.satisfies("%fj"):
            os.environ.update(toolchain.fcc_environment(self.fcc_options, dict(os.environ)))

    def inputs(self) -> List[object]:
        """What goes into the package besides what Spack hashes: package.py and the main source."""
        used = [toolchain, *vars(sys.modules[type(self).__module__]).values()]
        modules = filter(None, map(inspect.getmodule, used))
        files = {inspect.getfile(m) for m in modules if m.__name__.startswith(_OUR_CODE)}
        files |= {str(file) for file in Path(self.package_dir).glob("*") if file.is_file()}
        files |= {str(file) for file in CLONE.glob("generation")}  # playbooks/rebuild.yml's
        resources = [
            r for when, some in self.resources.items() if self.spec.satisfies(when) for r in some
        ]
        return [
            sorted(sha256_of(Path(file)) for file in files if not file.endswith("/package.py")),
            sorted(str(each.fetcher.source_id()) for each in resources),
            # The commit is in the spec, and recording it must not change the hash.
            [{**self.stack.source(name), "commit": None} for name in self.pinned],
        ]

    def content_hash(self, content: Optional[bytes] = None) -> str:
        own: str = super().content_hash(content)
        if "stack" not in self.spec.variants or self.spec.external:
            return own
        return own + fingerprint(self.inputs())

    def commits(self) -> Dict[str, str]:
        """By the source's name: what is on record, or what Spack found when it concretized."""
        names = [name for name in self.pinned if "git" in self.stack.source(name)]
        commit = self.spec.variants.get("commit")
        return dict.fromkeys(names, commit.value) if commit else {}

    def unrecorded(self) -> List[str]:
        """The sources that a host with no network could not check or could not find."""
        return [name for name in self.pinned if None in self.stack.source(name).values()]

    def unfetchable(self) -> List[str]:
        """Those of them that even a connected host cannot build from."""
        return [name for name in self.unrecorded() if name not in self.commits()]

    @property
    def stage(self) -> Any:
        return fetching.by_index(super().stage)

    @stage.setter
    def stage(self, stages: Any) -> None:
        PackageBase.stage.fset(self, stages)

    def do_stage(self, mirror_only: bool = False) -> None:
        if self.unfetchable():
            raise InstallError(readiness.unrecorded(self.stack.name, self.unfetchable()))
        super().do_stage(mirror_only)

    def do_patch(self) -> None:
        """Spack calls this first when it builds a package, and never for a binary."""
        self.require_readiness()
        for name, commit in self.commits().items():
            if self.stack.record_commit(name, commit):
                tty.msg(f"Recorded the commit {commit} in {self.stack.source_file(name)}")
        super().do_patch()

    def require_readiness(self) -> None:
        problems = self.reasons_not_to_start()
        if problems:
            raise InstallError("\n".join(problems))

    def reasons_not_to_start(self) -> List[str]:
        mounts = Path("/proc/self/mounts").read_text(errors="replace")
        problems = readiness.host_problems(spack_version, os.path.dirname(self.stage.path), mounts)
        problems.append(readiness.lock_problem(Path(self.prefix).parent, mounts))
        if self.family != platform.machine() and not os.environ.get("FXSTACK_CROSS_BUILD"):
            scheduler = "pjsub" if shutil.which("pjsub") else "sbatch"
            target, host = str(self.spec.target), platform.machine()
            problems.append(readiness.wrong_architecture(target, host, sys.argv, scheduler))
        lacking: Dict[str, None] = {}
        for spec in self.spec.traverse():
            if spec.external or spec.installed or not isinstance(spec.package, StackPackage):
                continue
            lacking.update(dict.fromkeys(spec.package.unfetchable()))
            if spec.package.has_changed():
                problems.append(
                    f"{spec.name}'s recipe or stack has changed. Run `spack concretize --force`."
                )
        if lacking:
            problems.append(readiness.unrecorded(self.stack.name, list(lacking)))
        return list(filter(None, problems))

    def has_changed(self) -> bool:
        """Since it was concretized."""
        recorded = {name: self.stack.source(name).get("commit") for name in self.pinned}
        moved = any(commit and commit != self.commits().get(n) for n, commit in recorded.items())
        return moved or self.spec.package_hash() != self.content_hash()

    def keep_out_of_views(self) -> None:
        """Call when installing. A view then gets only the package's metadata."""
        Path(self.prefix, _EMPTY_VIEW).mkdir()
        Path(self.prefix, _EMPTY_VIEW, ".spack").symlink_to("../.spack")

    def view_source(self) -> str:
        empty = os.path.join(self.prefix, _EMPTY_VIEW)
        return empty if os.path.isdir(empty) else str(self.prefix)
