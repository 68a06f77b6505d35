"""Horovod 0.19.5, really compiled by its recipe, through the double of fcc on clang 8, and Fujitsu MPI."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.spack import debian_site
from tests.spack.doubles import fujitsu

pytestmark = pytest.mark.builds
SPEC = "fx-horovod stack=tf2.2 +wheel %fj"
TWO_RANKS = """
import json, horovod, horovod.tensorflow as hvd, tensorflow as tf
hvd.init()
total = float(hvd.allreduce(tf.constant(hvd.rank() + 1.0), op=hvd.Sum))
if hvd.rank() == 0:
    print(json.dumps([horovod.__version__, hvd.size(), total, bool(hvd.mpi_built()), bool(hvd.gloo_built())]))
"""


def python_3_8() -> str:
    candidates = [*Path.home().glob(".pyenv/versions/3.8.*/bin/python3.8"), shutil.which("python3.8")]
    return str(candidates[0] or pytest.skip("needs python3.8"))


@pytest.fixture(scope="module")
def compiler(spack):
    return debian_site.install_fcc(spack.folder / "tcsds")


@pytest.fixture(scope="module")
def installed(spack, compiler):
    """The folders of the installed packages, by name."""
    packages = spack.site("fx700", "--compiler-dir", compiler, "--python", python_3_8())
    packages["all"]["require"] = ["target=x86_64"]
    spack.configure("packages", packages)
    for lock in spack.clone.glob("stacks/tf2.2/spack-lock.*.json"):
        lock.unlink()  # numpy and the rest then come as wheels; their recipes have tests of their own
    spack("install", "--jobs=1", "--no-cache", SPEC)
    return dict(line.split() for line in spack("find", "--format={name} {prefix}").splitlines())


def test_fcc_compiles_every_source_in_clang_mode_against_fujitsu_mpi(installed, compiler):
    calls = [call for call in fujitsu.calls(compiler) if any(w.startswith("horovod/") for w in call)]
    sources = {word for call in calls for word in call if word.endswith(".cc")}
    assert {"horovod/tensorflow/mpi_ops.cc", "horovod/common/mpi/mpi_context.cc"} <= sources
    assert not [source for source in sources if "gloo" in source]
    for call in calls:
        assert call[:4] == ["fcc", "-Nclang", "-Knolargepage", "-Kfast"]
        assert {f"-I{compiler}/include/mpi/fujitsu", "-D_GLIBCXX_USE_CXX11_ABI=0"} <= set(call)


def test_the_extension_is_linked_as_cxx_for_64_kib_pages(installed, compiler):
    (link,) = [c for c in fujitsu.calls(compiler) if "-shared" in c and "/mpi_lib." in " ".join(c)]
    assert link[:2] == ["FCC", "-Nclang"]
    (extension,) = Path(installed["fx-horovod"]).rglob("mpi_lib*.so")
    headers = subprocess.check_output(["readelf", "--wide", "--segments", "--dynamic", extension], text=True)
    assert {line.split()[-1] for line in headers.splitlines() if " LOAD " in line} == {"0x10000"}
    assert f"{compiler}/lib64" in headers
    assert "libmpi_cxx" not in headers


def test_two_ranks_sum_over_fujitsu_mpi(installed, compiler, tmp_path):
    ours = [prefix for name, prefix in installed.items() if name.startswith("fx-")]
    path = os.pathsep.join(f"{prefix}/lib/python3.8/site-packages" for prefix in ours)
    launcher = [compiler / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    output = subprocess.check_output(
        [*launcher, "-np", "2", f"{installed['fx-venv']}/bin/python", "-c", TWO_RANKS],
        env={**os.environ, "PYTHONPATH": path, "HOME": str(tmp_path), "NO_GCE_CHECK": "true"},
        text=True,
        timeout=600,
    )
    assert json.loads(output.splitlines()[-1]) == ["0.19.5", 2, 3, True, False]


def test_a_second_version_of_the_sample_code_has_a_folder_of_its_own(installed):
    samples = Path(installed["fx-wheels"], "share/samples")
    assert {str(path.relative_to(samples)) for path in samples.rglob("*.dist-info")} == {
        "tf_models_official-2.2.2.dist-info",
        "tf-models-official-0.0.3.dev1/tf_models_official-0.0.3.dev1.dist-info",
    }


def test_the_stand_alone_tests_pass(installed, spack):
    assert "1 passed of 1 spec" in spack("test", "run", "fx-horovod")
