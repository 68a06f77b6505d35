from typing import Any, List

from spack_repo.fxstack.build_systems.directives import local_version, locked_files
from spack_repo.fxstack.build_systems.sdist import SdistPackage
from spack_repo.fxstack.logic import sdists, stacks

from spack.package import SkipTest, depends_on

# wrapt and PyYAML go on in plain Python if their C does not compile.
_CHECKS = {
    "psutil": "import psutil; assert psutil.Process().memory_info().rss > 0",
    "pyyaml": "import yaml; assert yaml.load('a: [1]', yaml.CSafeLoader) == {'a': [1]}",
    "termcolor": "import termcolor; assert 'word' in termcolor.colored('word', 'red')",
    "wrapt": "import wrapt._wrappers; assert wrapt._wrappers.ObjectProxy(2) + 1 == 3",
}


def _wanted(entry: Any) -> bool:
    return sdists.recipe(entry) == "fx-sdists"


def _has_any(stack: stacks.Stack) -> bool:
    return any(_wanted(entry) for arch in stack.platforms for entry in stack.locked(arch))


class FxSdists(SdistPackage):
    """The small sdists in a stack's lock, which TensorFlow and Horovod need at run time."""

    homepage = "https://packaging.python.org/en/latest/specifications/source-distribution-format"

    local_version({stack.name: "1" for stack in stacks.every() if _has_any(stack)})
    locked_files(_wanted)

    depends_on("cxx", type="build")
    for _stack in stacks.every():
        if _stack.sdist("pyyaml"):
            depends_on("libyaml", when=_stack.when)

    import_modules = ()

    @property
    def projects(self) -> List[str]:
        return [entry["name"] for entry in filter(_wanted, self.stack.locked(self.family))]

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        for name in self.projects:
            self.compile_and_install(self.unpacked(name), {})

    def test_calls(self) -> None:
        """Call each package, through its C extension if it has one"""
        checks = [_CHECKS[name] for name in self.projects if name in _CHECKS]
        if not checks:
            raise SkipTest("no check is known for this stack's sdists")
        self.run_python("\n".join(checks))
