import os
from pathlib import Path
from typing import Any, List, Optional

from fxstack._core.files import fingerprint, sha256_of
from spack_repo.builtin.packages.python.package import Python as BuiltinPython
from spack_repo.fxstack.logic import python, stacks, toolchain

from spack.package import (
    SkipTest,
    Version,
    conflicts,
    requires,
    variant,
    version,
    which,
    working_dir,
)

_DOT_PRODUCT = """
from ctypes import CDLL, byref, c_double, c_int
ddot = CDLL("libfjlapackexsve.so").ddot_
ddot.restype = c_double
x, size, step = (c_double * 3)(1, 2, 3), byref(c_int(3)), byref(c_int(1))
print(ddot(size, x, step, x, step))
"""


class FxPython(BuiltinPython):
    """Spack's Python, with the stacks' own versions and Fujitsu's link to SSL2.

    Under the name python it would change the hash of every Python package of a site.
    """

    tags: List[str] = []  # noqa: RUF012 (Spack adds to it)

    @classmethod
    def determine_version(cls, exe: str) -> None:
        """`spack external find` is to declare a site's Pythons as python only."""

    for _stack in stacks.every():
        _source = _stack.settings["python"].get("source")
        if _source and Version(_source["version"]) not in BuiltinPython.versions:
            version(_source["version"], url=_source["url"], sha256=_source["sha256"])

    variant(
        "ssl2",
        default=False,
        description="Load SSL2 and fcc's Fortran and OpenMP runtimes at start, for extensions",
    )

    requires("%fj", when="+ssl2", msg="only Fujitsu's compiler links SSL2 and its runtimes")
    conflicts("+optimizations", when="+ssl2", msg="the relink would lose the profile-guided link")

    def content_hash(self, content: Optional[bytes] = None) -> str:
        own: str = super().content_hash(content)
        if not self.spec.satisfies("+ssl2") or self.spec.external:
            return own
        return own + fingerprint([sha256_of(Path(str(m.__file__))) for m in (python, toolchain)])

    def setup_build_environment(self, env: Any) -> None:
        super().setup_build_environment(env)
        if self.spec.satisfies("+ssl2"):
            for name, value in python.build_environment().items():
                env.set(name, value)

    def flag_handler(self, name: str, flags: List[str]) -> Any:
        if name == "ldflags" and self.spec.satisfies("+ssl2"):
            flags = [*flags, toolchain.PAGE_SIZE_FLAG]
        return super().flag_handler(name, flags)

    def configure_args(self) -> List[str]:
        ours = python.CONFIGURE_OPTIONS if self.spec.satisfies("+ssl2") else ()
        return [*super().configure_args(), *ours]

    def install(self, spec: Any, prefix: Any) -> None:
        if not spec.satisfies("+ssl2"):
            super().install(spec, prefix)
            return
        cc, cxx = os.environ["CC"], os.environ["CXX"]
        with working_dir(self.stage.source_path):
            os.remove("python")
            which("make", required=True)(*python.relink_arguments(cxx))
            relinked = Path("python").read_bytes()
        super().install(spec, prefix)
        python.require_relinked(relinked, Path(self.command.path))
        settings = [self.get_sysconfigdata_name(), self.config_vars["makefile_filename"]]
        python.record_clang_mode(map(Path, settings), cc, cxx)

    def test_ssl2(self) -> None:
        """Load SSL2 as an extension would, and take a dot product"""
        if not self.spec.satisfies("+ssl2+ctypes"):
            raise SkipTest("needs +ssl2+ctypes")
        if self.command("-c", _DOT_PRODUCT, output=str).strip() != "14.0":
            raise RuntimeError("SSL2 gave a wrong dot product")
