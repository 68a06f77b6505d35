"""Reasons not to start an install, each with what to do about it."""

import os
import shlex
from pathlib import Path
from typing import List, Sequence

from fxstack._core.mounts import lacks_locks, mount_of
from fxstack._node.spack import spack_site


def wrong_architecture(target: str, host: str, command: Sequence[str], scheduler: str) -> str:
    typed = " ".join(map(shlex.quote, command))
    submit = f"sbatch --time=24:00:00 --wrap={shlex.quote(typed)}"
    if scheduler == "pjsub":
        submit = f"echo {shlex.quote(typed)} | pjsub -X -L node=1 -L elapse=24:00:00"
    return (
        f"This builds for {target}, but this host is {host}. Submit it to a compute node, with "
        f"your site's queue and project:\n    {submit}\nIf those nodes have no route out, run "
        "`spack mirror create --all` here first, or use site.yml with fxstack_executor."
    )


def unrecorded(stack: str, sources: Sequence[str]) -> str:
    return (
        f"No checksum or commit is on record for {', '.join(sources)}, and Spack found none. On a "
        f"connected machine, run `fxstack pin {stack}`; then `spack concretize --force` here."
    )


def host_problems(spack_version: str, stage: str, mounts: str) -> List[str]:
    problems = [spack_site.version_problem(spack_version)]
    if mount_of(os.path.realpath(stage), mounts)["noexec"]:
        problems.append(f"Spack's stage {stage} is mounted noexec. Change config:build_stage.")
    return list(filter(None, problems))


def lock_problem(store: Path, mounts: str) -> str:
    if not lacks_locks(os.path.realpath(str(store)), mounts):
        return ""
    return (
        f"Spack's store {store} is mounted without locks that other nodes see. Mount Lustre with "
        "-o flock and NFS without nolock, or change config:install_tree:root."
    )
