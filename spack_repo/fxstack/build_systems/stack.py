"""What every recipe of a stack shares: its inputs in its hash, early refusals, and flags."""

import inspect
import os
import platform
import shutil
import sys
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple

from fxstack._files import fingerprint, sha256_of
from spack_repo.fxstack import CLONE
from spack_repo.fxstack.build_systems import fetching
from spack_repo.fxstack.logic import readiness, stacks, toolchain

import spack
import spack.stage
import spack.store
from spack.package import InstallError, PackageBase, determine_number_of_jobs, variant

_OUR_CODE = ("spack_repo.fxstack.logic.", "fxstack._node.")


class StackPackage(PackageBase):
    """List it before the build system's class: `class FxOnednn(StackPackage, CMakePackage)`."""

    variant(
        "stack",
        default=stacks.default(),
        values=[stack.name for stack in stacks.every()],
        multi=False,
        description="The folder in stacks/ that gives the versions",
    )

    pinned: Sequence[str] = ()  # names in the stack's sources/
    fcc_options: Sequence[str] = ()  # after -Nclang -Knolargepage
    gib_per_job: float = 1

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
        return [
            sorted(sha256_of(Path(file)) for file in files if not file.endswith("/package.py")),
            sorted(str(each.fetcher.source_id()) for each in self._get_needed_resources()),
            [self.stack.source(name) for name in self.pinned],
        ]

    def content_hash(self, content: Optional[bytes] = None) -> str:
        own: str = super().content_hash(content)
        if "stack" not in self.spec.variants or self.spec.external:
            return own
        return own + fingerprint(self.inputs())

    def unrecorded(self) -> List[str]:
        return [name for name in self.pinned if None in self.stack.source(name).values()]

    def _make_stages(self) -> Any:
        stages, patch_stages = super()._make_stages()
        lacking = self.unrecorded() if "stack" in self.spec.variants else []
        for stage in stages:
            old = stage.fetcher
            if lacking:
                reason = readiness.unrecorded(self.stack.name, lacking)
                fetching.replace_fetcher(stage, fetching.Refused(reason, url=old.url))
                stage.default_fetcher_only = True
            elif getattr(old, "url", "").startswith(fetching.INDEX):
                options = {"url": old.url, "sha256": old.digest, "expand": old.expand_archive}
                fetching.replace_fetcher(stage, fetching.FromIndex(**options))
        return stages, patch_stages

    # Spack has no hook before the first dependency builds. It sets this attribute then, on the
    # package that was asked for, and at no other time.
    @property
    def stop_before_phase(self) -> Optional[str]:
        phase: Optional[str] = self.__dict__.get("_stop_before_phase")
        return phase

    @stop_before_phase.setter
    def stop_before_phase(self, phase: Optional[str]) -> None:
        self.__dict__["_stop_before_phase"] = phase
        problems = self.reasons_not_to_start()
        if problems:
            raise InstallError("Nothing was built.\n" + "\n".join(problems))

    def reasons_not_to_start(self) -> List[str]:
        mounts = Path("/proc/self/mounts").read_text(errors="replace")
        problems = readiness.host_problems(
            spack.spack_version, spack.stage.get_stage_root(), mounts
        )
        problems.append(readiness.lock_problem(Path(spack.store.STORE.root), mounts))
        if self.family != platform.machine() and not os.environ.get("FXSTACK_CROSS_BUILD"):
            scheduler = "pjsub" if shutil.which("pjsub") else "sbatch"
            target, host = str(self.spec.target), platform.machine()
            problems.append(readiness.wrong_architecture(target, host, sys.argv, scheduler))
        lacking: Dict[str, None] = {}
        for spec in self.spec.traverse():
            if spec.external or spec.installed or not isinstance(spec.package, StackPackage):
                continue
            lacking.update(dict.fromkeys(spec.package.unrecorded()))
            if spec.package_hash() != spec.package.content_hash():
                problems.append(
                    f"{spec.name}'s recipe or stack has changed. Run `spack concretize --force`."
                )
        if lacking:
            problems.append(readiness.unrecorded(self.stack.name, list(lacking)))
        return list(filter(None, problems))
