"""tf2.2 around TensorFlow's x86_64 wheel, built through %fj with the fcc double on clang 8, at -O0.

FXSTACK_SPACK_TEST_STORE names a store to keep, so that a second run compiles only what changed.
Debian's SentencePiece library, and the trees in sample_trees.py, stand in for what GitHub has.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.spack import conda_forge, debian, debian_site, sample_trees
from tests.spack.doubles import fujitsu
from tests.spack.harness import REPO, Spack

COMPILED = ("numpy", "scipy", "h5py", "grpcio", "sdists", "sample-sdists", "sentencepiece")
BY_FCC = ("numpy", "scipy", "h5py", "sdists", "sample-sdists", "sentencepiece", "pyonmttok", "horovod")
PROTOC = "3.12.4"  # the vendor's; Debian's writes code that is too new for the stack's protobuf
_DIGESTS = """
import json, spack.repo
repo, found = spack.repo.PATH.get_repo("fxstack"), {}
for name in repo.all_package_names():
    recipe = repo.get_pkg_class(name)
    found[name] = [options.get("sha256") for options in recipe.versions.values()]
    found[name] += [each.fetcher.source_id() for group in recipe.resources.values() for each in group]
print(json.dumps(found))
"""


def test_each_locked_sdist_is_the_source_of_exactly_one_recipe(spack, tmp_path):
    (tmp_path / "digests.py").write_text(_DIGESTS)
    digests = json.loads(spack("python", tmp_path / "digests.py"))
    locks = [json.loads(file.read_text()) for file in REPO.glob("stacks/tf2.2/spack-lock.*.json")]
    sdists = [entry for lock in locks for entry in lock["packages"] if entry["use"] == "source"]
    assert len(locks) == 2 and sdists
    for entry in sdists:
        recipes = [name for name in digests if entry["sha256"] in digests[name]]
        assert len(recipes) == 1, f"{entry['file']} is built by {recipes}"


class Built:
    def __init__(self, spack: Spack):
        self.spack, self.environment = spack, spack.folder / "environment"
        self.compiler = spack.store / ".fujitsu-clang"  # its path is in the hashes

    def __call__(self, *arguments) -> str:
        return self.spack("--env", self.environment, *arguments)

    def offline(self, *arguments) -> None:
        command = [f"{os.environ['SPACK_ROOT']}/bin/spack", "--env", self.environment, *arguments]
        variables = {**os.environ, **self.spack.variables}
        subprocess.run(["unshare", "--map-root-user", "--net", *command], env=variables, check=True)

    @property
    def nodes(self) -> dict[str, dict]:
        return json.loads((self.environment / "spack.lock").read_text())["concrete_specs"]

    def fetch(self) -> None:
        """By name, since Spack would try to download Fujitsu MPI, though it is an external."""
        self("fetch", *(f"/{digest}" for digest, node in self.nodes.items() if "external" not in node))

    def prefix(self, name: str) -> Path:
        (digest,) = (digest for digest, node in self.nodes.items() if node["name"] == name)
        return next(self.spack.store.glob(f"*/{name}-*-{digest}"))

    def run(self, *command, cwd: Path, **variables: str) -> str:
        """As after `spack load fxstack`."""
        script = self("load", "--sh", "fxstack") + '\nexec "$@"'
        command, variables = ("sh", "-c", script, "sh", *command), {**os.environ, **variables}
        return subprocess.check_output(command, cwd=cwd, env=variables, text=True)


def protobuf() -> dict:
    return {"spec": f"protobuf@{PROTOC}", "prefix": str(conda_forge.prefix(f"libprotobuf={PROTOC}"))}


def prepare(folder: Path) -> Built:
    debian.require("git", "unshare")
    if subprocess.run(["unshare", "--map-root-user", "--net", "true"]).returncode:
        pytest.skip("needs network namespaces, to build with no network")
    store = os.environ.get("FXSTACK_SPACK_TEST_STORE")
    built = Built(Spack(folder, Path(store).resolve() if store else None))
    spack = built.spack
    debian_site.configure(spack, built.compiler, protobuf=protobuf())
    library = debian.described(*debian.upstream_source("sentencepiece", "bookworm"))
    debian.pin(spack.clone, "tf2.2", "sentencepiece", library)
    for name in sample_trees.TREES:
        source = json.loads((spack.clone / f"stacks/tf2.2/sources/{name}.json").read_text())
        source.update(sample_trees.commit(name, spack.store / ".git-trees" / name))
        debian.pin(spack.clone, "tf2.2", name, source)
    roots = [f"{name} stack=tf2.2 %fj" for name in ("fxstack +wheel", "fx-pyonmttok")]
    settings = {"specs": roots, "view": False, "concretizer": {"unify": True}}
    built.environment.mkdir(exist_ok=True)
    (built.environment / "spack.yaml").write_text(json.dumps({"spack": settings}))
    built("concretize", "--force")
    return built


@pytest.fixture(scope="module")
def built(spack):
    built = prepare(spack.folder)
    built.fetch()
    built.offline("install")  # a setup.py that downloads anything fails here
    return built


@pytest.mark.builds
@pytest.mark.parametrize("name", [*COMPILED, "samples"])
def test_stand_alone_tests_pass(built, name):
    output = built("test", "run", f"fx-{name}")
    assert re.search(r"\b1 passed of 1 spec", output), output


@pytest.mark.builds
def test_two_ranks_train_to_the_best_fit_of_all_the_data(built, tmp_path):
    mpirun = [built.compiler / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    python = built.prefix("fxstack") / "bin/python"
    subprocess.run(
        [*mpirun, "-np", "2", python, Path(__file__).with_name("train_two_ranks.py")],
        env={"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "NO_GCE_CHECK": "true"},
        cwd=tmp_path,
        check=True,
        timeout=1200,
    )
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert (first["ranks"], first["versions"]) == (2, ["2.2.0", "0.19.5"])
    assert first["weights"] == second["weights"] == pytest.approx(first["best"], abs=1e-4)
    assert first["weights"] != pytest.approx(first["best_alone"], abs=1e-2)
    for module, file in first["files"].items():
        assert Path(file).is_relative_to(built.prefix("fx-grpcio" if module == "grpc" else f"fx-{module}"))


@pytest.mark.builds
@pytest.mark.parametrize("name", BY_FCC)
def test_clang_8_made_each_binary_and_it_needs_no_more_than_el8_has(built, name):
    binaries = list(built.prefix(f"fx-{name}").rglob("*.so"))
    assert binaries
    for binary in binaries:
        text = subprocess.check_output(
            ["readelf", "--string-dump=.comment", "--version-info", binary], text=True
        )
        assert "clang version 8." in text, binary
        if "libgfortran" not in text and "Debian" not in text:  # else the host's gfortran linked it
            for library, newest in (("GLIBC", (2, 28)), ("GLIBCXX", (3, 4, 25))):
                needed = [
                    tuple(map(int, v.split("."))) for v in re.findall(rf"Name: {library}_([\d.]+)", text)
                ]
                assert max(needed, default=()) <= newest, binary


@pytest.mark.builds
def test_fcc_compiles_all_but_grpcio_and_the_fortran(built):
    calls = [call for call in fujitsu.calls(built.compiler) if "-c" in call]
    sources = {Path(word).name for call in calls for word in call}
    # One from each sdist, in the order of COMPILED, then the tokenizer's.
    assert sources >= {
        *("multiarraymodule.c", "pypocketfft.cxx", "h5f.c", "_psutil_linux.c", "_yaml.c", "_wrappers.c"),
        *("kiwisolver.cpp", "_imaging.c", "ft2font.cpp", "etree.c", "maskApi.c"),
        *("sentencepiece_processor.cc", "sentencepiece_wrap.cxx", "Tokenizer.cc", "Python.cc"),
    }
    assert not sources & {"cygrpc.cpp", "dqagse.f"}
    ours = [call for call in calls if any(word.endswith(("module.c", ".cxx", ".cpp")) for word in call)]
    assert {tuple(call[1:3]) for call in ours} == {("-Nclang", "-Knolargepage")}
    fast = {call[call.index("-c") + 1] for call in calls if "-Kfast" in call}
    assert fast and all(source.startswith("horovod/") or "/test_compile/" in source for source in fast)


@pytest.mark.builds
def test_scipy_links_ssl2_and_numpy_links_no_blas(built):
    def libraries(name):
        config = next(built.prefix(f"fx-{name}").glob(f"lib/*/site-packages/{name}/__config__.py"))
        settings = {"__file__": str(config)}
        exec(config.read_text(), settings)
        return [settings["get_info"](kind).get("libraries", [])[:1] for kind in ("blas_opt", "lapack_opt")]

    assert libraries("scipy") == [["fjlapackex"], ["fjlapackex"]]  # on a64fx, fjlapackexsve
    assert libraries("numpy") == [[], []]


@pytest.mark.builds
@pytest.mark.parametrize("name", [*COMPILED, "pyonmttok", "horovod"])
def test_binaries_are_linked_for_64_kib_pages(built, name):
    binaries = list(built.prefix(f"fx-{name}").rglob("*.so"))
    headers = subprocess.check_output(["readelf", "--wide", "--segments", *binaries], text=True)
    assert {line.split()[-1] for line in headers.splitlines() if line.startswith("  LOAD")} == {"0x10000"}


@pytest.mark.builds
def test_pillow_takes_no_library_that_the_recipe_does_not_declare(built):
    modules = {file.name.split(".")[0] for file in built.prefix("fx-sample-sdists").glob("lib/*/*/PIL/*.so")}
    assert modules == {"_imaging", "_imagingmath", "_imagingmorph", "_imagingtk"}


@pytest.mark.builds
def test_the_tokenizer_is_linked_with_sentencepieces_trainer(built, tmp_path):
    (tmp_path / "corpus").write_text("the cat sat on the mat\n" * 20)
    options = "--input=corpus --model_prefix=m --model_type=bpe --vocab_size=20"
    code = f"import pyonmttok; print(pyonmttok.learn({options!r}, 'm.model'))"
    (ours,) = built.prefix("fx-pyonmttok").glob("lib/*/site-packages")  # the release has the wheel
    assert built.run("python", "-c", code, cwd=tmp_path, PYTHONPATH=str(ours)) == "20\n"


@pytest.mark.builds
@pytest.mark.parametrize(
    ("command", "option", "tree"),
    [
        ("fxstack-resnet", "resnet_size", "resnet"),
        ("fxstack-bert-pretraining", "input_files", "bert"),
        ("fxstack-mask-rcnn", "pipeline_config_path", "mask-rcnn"),
    ],
)
def test_each_sample_runs_from_its_own_tree(built, tmp_path, command, option, tree):
    assert built.run(command, f"--{option}=a b", "$c", cwd=tmp_path) == f"{tree} a b $c\n"
