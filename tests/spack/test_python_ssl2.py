"""fx-python+ssl2 through the fcc double on clang 8. Debian's 3.9.2 is the source nearest to the stack's."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.spack import debian, debian_site
from tests.spack.doubles import fujitsu

# Each optional module would need another library.
SPEC = "+ssl2 ~bz2 ~crypt ~dbm ~libxml2 ~lzma ~pyexpat ~readline ~sqlite3 ~ssl ~uuid %fj"
EXTERNALS = {
    "gettext": {"spec": "gettext@0.21 ~libxml2", "prefix": "/usr"},
    "libffi": {"spec": "libffi@3.4.4", "prefix": "/usr"},
}


def name_in_the_stack(clone: Path, source: dict) -> None:
    file = clone / "stacks/tf2.20/stack.yml"
    settings = "".join(f"    {key}: {value}\n" for key, value in source.items())
    text, count = re.subn(r"(?m)(^  source:.*\n)(    .*\n)+", lambda m: m[1] + settings, file.read_text())
    assert count == 1
    file.write_text(text)


@pytest.fixture(scope="module")
def python(spack):
    debian.require("msgfmt", "make", "patch", "readelf")
    if not any(Path("/usr/include").glob("*/ffi.h")):
        pytest.skip("needs Debian's libffi-dev")
    debian_site.configure(spack, spack.folder / "tcsds", **EXTERNALS)
    version, tarball = debian.upstream_source("python3.9", "bullseye")
    name_in_the_stack(spack.clone, debian.described(version, tarball))
    spack("config", "remove", "packages:fx-python")
    spack("install", "--jobs=1", f"fx-python@={version} {SPEC}")
    (found,) = spack.store.glob("*/fx-python-3*/bin/python")
    return found


def output(*command) -> str:
    return subprocess.check_output(command, text=True, env={"PATH": "/usr/bin:/bin"}).strip()


def test_the_stacks_version_comes_from_the_stacks_url(spack):
    code = (
        "import spack.fetch_strategy, spack.repo, spack.spec;"
        "p = spack.repo.PATH.get_pkg_class('fx-python')(spack.spec.Spec('fx-python@=3.8.2'));"
        "f = spack.fetch_strategy.for_package_version(p, p.spec.version); print(f.url, f.digest)"
    )
    url, digest = spack("python", "-c", code).split()
    assert f"url: {url}\n    sha256: {digest}\n" in (spack.clone / "stacks/tf2.2/stack.yml").read_text()


@pytest.mark.builds
def test_ssl2_and_its_runtimes_are_loaded_before_any_import(python):
    loaded = output(python, "-S", "-c", "print(open('/proc/self/maps').read())")
    assert all(name in loaded for name in ("libopenblas", "libgfortran", "libgomp", "libpython3"))


@pytest.mark.builds
def test_it_is_compiled_in_clang_mode_without_fast_math(spack, python):
    calls = fujitsu.calls(spack.folder / "tcsds")
    floats = next(call for call in calls if "Objects/floatobject.c" in call)
    assert floats[:3] == ["fcc", "-Nclang", "-Knolargepage"]
    assert {"-O3", "-fwrapv"} <= set(floats)
    assert not any("-Kfast" in call for call in calls)
    (relink,) = (call for call in calls if "-SSL2" in call)
    assert relink[0] == "FCC"
    assert {"--linkfortran", "-Kopenmp", "-Nlibomp", "Programs/python.o"} <= set(relink)


@pytest.mark.builds
def test_it_is_linked_for_64_kib_pages(python):
    segments = output("readelf", "-lW", python).splitlines()
    assert {line.split()[-1] for line in segments if " LOAD " in line} == {"0x10000"}


@pytest.mark.builds
@pytest.mark.parametrize(("variable", "name"), [("CC", "fcc"), ("CXX", "FCC"), ("LDSHARED", "fcc")])
def test_later_extensions_are_built_in_clang_mode_too(spack, python, variable, name):
    command = output(python, "-c", f"import sysconfig; print(sysconfig.get_config_var('{variable}'))")
    assert command.split()[:3] == [f"{spack.folder}/tcsds/bin/{name}", "-Nclang", "-Knolargepage"]


@pytest.mark.builds
def test_the_stand_alone_tests_pass(spack, python):
    spack("test", "run", "--alias=ssl2", "fx-python+ssl2")
    assert "PASSED: FxPython::test_ssl2" in spack("test", "results", "--logs", "ssl2")
