"""What the stacks come to on an A64FX site, and what they refuse."""

import json
import re

import pytest

from tests.spack.doubles import fujitsu
from tests.spack.harness import REPO, provider
from tests.support import real_bazel

A64FX = {"platform": "linux", "platform_os": "rhel8", "target": "a64fx"}


@pytest.fixture(scope="module")
def fx700(spack, tmp_path_factory):
    if fujitsu.lacking():
        pytest.skip(f"needs {', '.join(fujitsu.lacking())}")
    folder = tmp_path_factory.mktemp("fx700")
    (folder / "os-release").write_text('ID="rhel"\nVERSION_ID="8.10"\n')
    spack.variables["UNIXCONFDIR"] = str(folder)
    spack.site("fx700", "--compiler-dir", fujitsu.install(folder / "cp-1.0.21.01"))
    return spack


def solve(spack, stack):
    spack("-e", f"stacks/{stack}", "concretize", "--force")
    lock = json.loads((spack.clone / "stacks" / stack / "spack.lock").read_text())
    nodes = list(lock["concrete_specs"].values())
    ours = [node["name"] for node in nodes if node["name"].startswith("fx")]
    assert len(ours) == len(set(ours))
    return {node["name"]: node for node in nodes}


@pytest.fixture(scope="module")
def vendor(fx700):
    return solve(fx700, "tf2.2")


@pytest.fixture(scope="module")
def current(fx700):
    """On another architecture, Spack takes the target only from the spec."""
    file = fx700.clone / "stacks/tf2.20/spack.yaml"
    file.write_text(
        file.read_text().replace("stack=tf2.20", "stack=tf2.20 ~wheel target=a64fx os=rhel8 %gcc")
    )
    if "llvm" not in (fx700.folder / "config/packages.yaml").read_text():
        pytest.skip("needs clang 16 or later")
    return solve(fx700, "tf2.20")


def architecture(node):
    target = node["arch"]["target"]
    return {**node["arch"], "target": target["name"] if isinstance(target, dict) else target}


def test_the_newest_stack_takes_the_wheel_and_the_shared_kernels(fx700):
    file = fx700.clone / "stacks/tf2.22/spack.yaml"
    file.write_text(file.read_text().replace("stack=tf2.22", "stack=tf2.22 target=a64fx os=rhel8 %gcc"))
    nodes = solve(fx700, "tf2.22")
    assert (nodes["fx-tensorflow-wheel"]["version"], "fx-kernels" in nodes) == ("2.22.1", True)
    assert "has no source" in fx700.refusal("spec", "fxstack stack=tf2.22 ~wheel")


def test_tf2_2_has_the_manuals_versions(vendor):
    manual = {
        "fx-python": "3.8.2",
        "fx-bazel": "2.0.0",
        "fx-onednn": "2.1.0L01",
        "fx-batchedblas": "1.0",
        "fx-numpy": "1.18.4",
        "fx-scipy": "1.4.1",
        "fx-h5py": "2.10.0",
        "fx-grpcio": "1.29.0",
        "fx-tensorflow": "2.2.0",
        "fx-tensorflow-addons": "0.10.0",
        "fx-pyonmttok": "1.18.3",
        "fx-horovod": "0.19.5",
    }
    assert {name: vendor[name]["version"] for name in manual} == manual
    assert "fx-samples" in vendor
    assert not {"fx-kernels", "python", "bazel"} & set(vendor)


def test_tf2_2_is_built_by_fcc_on_ssl2_and_fujitsu_mpi(vendor):
    by_fcc = [
        "fx-python",
        "fx-onednn",
        "fx-batchedblas",
        "fx-numpy",
        "fx-scipy",
        "fx-h5py",
        "fx-tensorflow",
        "fx-horovod",
    ]
    assert {name: provider(vendor[name], "c") for name in by_fcc} == dict.fromkeys(by_fcc, "fj")
    assert provider(vendor["fx-grpcio"], "cxx") == "gcc"
    assert vendor["fx-python"]["parameters"]["ssl2"]
    assert provider(vendor["fx-scipy"], "lapack") == "fujitsu-ssl2"
    assert provider(vendor["fx-horovod"], "mpi") == "fujitsu-mpi"
    assert [name for name in by_fcc if architecture(vendor[name]) != A64FX] == []


def test_tf2_20_from_source_is_built_by_clang_on_fujitsu_mpi(current):
    compiled = {"fx-tensorflow": "2.20.0", "fx-horovod": "0.28.1", "fx-kernels": "1"}
    assert {name: current[name]["version"] for name in compiled} == compiled
    assert [provider(current[name], "cxx") for name in compiled] == ["llvm", "gcc", "gcc"]
    assert [architecture(current[name]) for name in compiled] == [A64FX] * 3
    assert provider(current["fx-horovod"], "mpi") == "fujitsu-mpi"
    assert current["python"]["version"].startswith("3.11.")
    assert "fx-tensorflow-wheel" not in current


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("fxstack stack=tf2.20 target=a64fx %fj", "fcc is LLVM 7 inside"),
        ("fxstack stack=tf2.2 target=a64fx %gcc", "stacks/configure fx700|fx1000|fugaku"),
        ("fx-tensorflow stack=tf2.20 target=a64fx %c,cxx=gcc", "GCC cannot compile tf2.20's TensorFlow"),
        ("fx-tensorflow-wheel stack=tf2.2 target=a64fx", "has no published wheel for aarch64"),
    ],
)
def test_a_wrong_combination_says_why(fx700, spec, reason):
    assert reason in fx700.refusal("-c", "concretizer:targets:host_compatible:false", "spec", spec)


def preflight(spack, stack, **variables) -> str:
    """What stops an install. No package may be compiled before that."""
    with real_bazel.loopback_only() as no_route:
        options = ("--fail-fast", "--no-cache", "--only-concrete", "fx-preflight")
        said = spack.refusal("-e", f"stacks/{stack}", "install", *options, **no_route, **variables)
    assert list(spack.store.glob("linux-*/*")) == []
    return said


def test_an_install_on_the_login_node_says_what_to_submit(fx700, vendor):
    assert "dependencies" not in vendor["fx-preflight"]
    said = preflight(fx700, "tf2.2")
    assert "This builds for a64fx, but this host is x86_64" in said
    assert "sbatch --time=24:00:00 --wrap=" in said
    assert "-e stacks/tf2.2 install" in said


def test_a_branch_that_spack_could_not_resolve_stops_the_install(fx700, vendor):
    said = preflight(fx700, "tf2.2", FXSTACK_CROSS_BUILD="1")
    lacking = re.search("No checksum or commit is on record for (.*?), and Spack found none", said)[1]
    assert set(lacking.split(", ")) == {
        "bert",
        "onednn",
        "resnet",
        "tensorflow",
        "tensorflow-addons",
        "tokenizer",
    }
    assert "`fxstack pin tf2.2`" in said


def test_a_changed_patch_is_not_built_under_the_old_hash(fx700, current):
    name = "stacks/shared/patches/horovod-cpu-only-build.patch"
    (fx700.clone / name).write_text("A new remark.\n" + (REPO / name).read_text())
    said = preflight(fx700, "tf2.20", FXSTACK_CROSS_BUILD="1")
    assert "fx-horovod's recipe or stack has changed" in said
    assert "fx-wheels's recipe" not in said
    assert "on record" not in said


def test_spacks_own_fixes_to_tensorflow_are_applied(fx700, current):
    code = (
        "import spack.repo, spack.spec; cls = spack.repo.PATH.get_pkg_class('py-tensorflow');"
        "print(*(p.sha256 for w, some in cls.patches.items() if str(w) == '@2.20' for p in some))"
    )
    fixes = set(fx700("python", "-c", code).split())
    if not fixes:
        pytest.skip("needs a spack-packages with patches for TensorFlow 2.20")
    assert fixes <= set(current["fx-tensorflow"]["parameters"]["patches"])
