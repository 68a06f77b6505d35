"""What the stacks take from Spack's own py-tensorflow.

That recipe cannot be the base class: it has no offline mode and no oneDNN for aarch64, and it
depends on Spack's builds of the Python packages that a stack locks.
"""

from spack_repo.builtin.packages.py_tensorflow.package import PyTensorflow
from spack_repo.fxstack.logic import stacks

from spack.package import Spec, patch


def tensorflow_patches(stack: stacks.Stack) -> None:
    """Those that its maintainers apply to this version for a CPU, so that their fixes reach us."""
    version = stack.source("tensorflow").get("version")
    for arch in stack.platforms if version else ():
        built = Spec(f"py-tensorflow@={version} ~cuda ~rocm platform=linux target={arch}")
        for fix in (
            f for when, some in PyTensorflow.patches.items() if built.satisfies(when) for f in some
        ):
            url = getattr(fix, "url", None)
            hashes = {"sha256": fix.sha256, "archive_sha256": fix.archive_sha256} if url else {}
            where = {"level": fix.level, "working_dir": fix.working_dir, "reverse": fix.reverse}
            patch(url or fix.path, when=f"{stack.when} target={arch}:", **where, **hashes)
