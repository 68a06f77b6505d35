"""The recipes that bazel builds, under real Spack against a recording bazel.

Their sources are in no package registry. Small trees of their layout take their place, with lists
of downloads as the first release stored them. Their server is gone before anything is installed.
test_source_build.py has real bazel.
"""

import hashlib
import json
import platform
import re
import shutil
from pathlib import Path

import pytest

from fxstack._node.bazel import record as lists
from tests.spack.doubles import bazel, fujitsu
from tests.spack.harness import REPO
from tests.support import output, wheel, write
from tests.support.web import Server
from tests.support.workspaces import Site, commit, serve_git, tarball

pytestmark = pytest.mark.builds

FORK, ADDONS = "fx-tensorflow stack=tf2.2", "fx-tensorflow-addons stack=tf2.2 target=a64fx"
UPSTREAM = "fx-tensorflow stack=tf2.20 target=x86_64"
OP = {"op.c": "int op(void) { return 42; }", "linkopts": ""}
SETUP = """from setuptools import setup
setup(name="tensorflow-addons", version="0.10.0", packages=["tensorflow_addons"], include_package_data=True)
"""


def python_of(version: str) -> Path:
    found = [
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python{version}"),
        shutil.which(f"python{version}"),
    ]
    return Path(found[0] or pytest.skip(f"needs python{version}"))


def external(spec: str, prefix: Path, compiler: str = "") -> dict:
    built_by = {"dependencies": [{"spec": compiler, "deptypes": "build", "virtuals": "c,cxx"}]}
    return {"spec": spec, "prefix": str(prefix), **(built_by if compiler else {})}


def declare_site(spack) -> None:
    """All is external but the recipes under test and the wheels that install them."""
    folder, compiler = spack.folder / "external", fujitsu.install(spack.folder / "tcsds")
    packages = spack.site("fx700", "--compiler-dir", compiler)
    packages["all"] = {"buildable": False}  # which also makes the solves short
    if "llvm" not in packages:
        pytest.skip("needs clang 16 or later")
    ours = ("fx-tensorflow", "fx-tensorflow-addons", "fx-wheels", "fx-build-wheels")
    packages.update(
        {name: {"buildable": True} for name in (*ours, "compiler-wrapper", "gcc-runtime", "fx-venv")}
    )
    for name, library in (("onednn", "dnnl"), ("batchedblas", "batched_blas")):
        write(folder / name / f"include/{library}.h")
        (folder / name / "lib").mkdir()
        output("gcc", "-shared", "-xc", "/dev/null", "-o", folder / name / f"lib/lib{library}.so")
    externals = {
        "fx-bazel": [external("fx-bazel@2.0.0 stack=tf2.2", bazel.install(folder / "bazel-2.0.0"))],
        "bazel": [external("bazel@7.4.1", bazel.install(folder / "bazel-7.4.1"))],
        "patchelf": [external("patchelf@0.17.2", folder / "patchelf")],
        "fx-python": [external("fx-python@3.8.2 +ssl2", python_of("3.8").parents[1], "fj")],
        "python": [external("python@3.11.7", python_of("3.11").parents[1])],
        "fujitsu-ssl2": [
            {
                **external(f"fujitsu-ssl2@{fujitsu.VERSION}", compiler),
                "dependencies": [{"spec": "fj", "deptypes": "build"}],
            }
        ],
    }
    versions = {"numpy": "1.18.4", "scipy": "1.4.1", "h5py": "2.10.0", "grpcio": "1.29.0", "sdists": "1"}
    for name in ("onednn", "batchedblas"):
        versions[name] = json.loads((REPO / f"stacks/tf2.2/sources/{name}.json").read_text())["version"]
    for name, version in versions.items():
        (folder / name / "lib/python3.8/site-packages").mkdir(parents=True)
        externals[f"fx-{name}"] = [external(f"fx-{name}@={version} stack=tf2.2", folder / name, "fj")]
    for name in (
        "grpcio",
        "scipy",
        "bazel",
    ):  # no external can meet a requirement for one language's compiler
        recipe = spack.clone / f"spack_repo/fxstack/packages/fx_{name}/package.py"
        recipe.write_text(re.sub(r'(?ms)^    requires\(($.*?^    |"%[^\n]*)\)$', "", recipe.read_text()))
    packages.update({name: {"externals": found, "buildable": False} for name, found in externals.items()})
    spack.configure("packages", packages)
    spack.configure(
        "concretizer", {"reuse": False, "static_analysis": True, "targets": {"host_compatible": False}}
    )
    for lock in spack.clone.glob("stacks/*/*lock.*.json"):
        record, kept = json.loads(lock.read_text()), ("pip", "setuptools", "wheel", "six", "tensorflow")
        record["packages"] = [p for p in record["packages"] if p["name"] in kept or p["use"] == "source"]
        lock.write_text(json.dumps(record))


def record(site: Site, name: str, downloads: list[dict]) -> None:
    def read(source: str) -> dict:
        return {key: value for key, value in site.read(source).items() if key != "format"}

    listing = read(f"{name}-downloads")
    site.source(
        f"{name}-downloads", **{**listing, "downloads": downloads}, inputs=lists.inputs(listing, read)
    )


def pin(spack, server: Server) -> None:
    """Point the clone's sources at small trees. Its lists keep the shipped settings."""
    site = Site(spack.folder, server)
    site.folder = spack.clone / "stacks/tf2.2"
    for file in site.folder.glob("sources/*.json"):  # nothing else is to be fetched
        file.write_text(re.sub(r'"commit": null', f'"commit": "{"0" * 40}"', file.read_text()))
    zlib = {"name": "zlib", **site.publish("zlib.tar.gz", tarball({"BUILD": "# zlib"})), "ids": ["one"]}
    docker = {"name": "docker", "commit": commit(spack.folder / "docker", {"BUILD": "# cloned"})}
    docker.update(git=serve_git(server, spack.folder / "docker"), submodules=False, files={"WORKSPACE": ""})
    bare = {"name": "bare", **site.publish("bare/v1.tar.gz", tarball({"BUILD": "# no checksum"}))}
    fork = {
        **OP,
        "linkopts": "-Wl,--no-as-needed -ldnnl -lbatched_blas",
        "WORKSPACE": 'new_local_repository(name = "bblas", path = "/INSTALL_PATH/batchedblas")\n',
        "tensorflow/workspace.bzl": "path = '/INSTALL_PATH/oneDNN'\n",
        "third_party/eigen.BUILD": 'linkopts = ["-L/TCSDS_PATH/lib64 -lfjlapackexsve"]\n',
        "third_party/mkl_dnn/mkldnn_v1.BUILD": 'linkopts = ["-L/ONEDNN_DIR/src -ldnnl"]\n',
    }
    addons = {**OP, "setup.py": SETUP, "MANIFEST.in": "recursive-include tensorflow_addons *.so"}
    addons.update({f"tensorflow_addons/{folder}__init__.py": "" for folder in ("", "custom_ops/seq2seq/")})
    for name, files, downloads in (
        ("tensorflow", fork, [zlib, docker, {**bare, "files": {"WORKSPACE": ""}}]),
        ("tensorflow-addons", addons, [zlib]),
    ):
        head = commit(spack.folder / name, files)
        url = serve_git(server, spack.folder / name)
        site.source(name, version=site.read(name)["version"], git=url, ref="main", commit=head)
        record(site, name, downloads)

    site.folder, downloads = spack.clone / "stacks/tf2.20", []
    for arch in ("x86_64", "aarch64"):
        file = wheel(spack.folder / "wheels", "numpy", tag=f"cp311-cp311-manylinux2014_{arch}")
        server.publish(file)
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        python = site.publish(f"{arch}.tar.gz", tarball({"BUILD": f"# {arch}"}))
        downloads.append({"name": "numpy", "wheel": file.name, "sha256": digest, "arch": arch})
        downloads.append({"name": f"python_{arch}-unknown-linux-gnu", **python, "arch": arch})
    upstream = tarball({**OP, "requirements_lock_3_11.txt": "numpy==1.0 --hash=sha256:0"})
    # Spack's own patches are for the real versions.
    site.source("tensorflow", version="2.99.0", **site.publish("v2.99.0.tar.gz", upstream))
    record(site, "tensorflow", downloads)


def environment(spack, name: str, spec: str) -> Path:
    """As stacks/configure does, it requires the spec's target of every package."""
    packages = {"all": {"require": re.findall(r"target=\w+", spec)}}
    manifest = {"spack": {"specs": [spec], "view": False, "packages": packages}}
    folder = write(spack.folder / name / "spack.yaml", json.dumps(manifest)).parent
    spack("-e", folder, "concretize")
    return folder


class Builds:
    def __init__(self, spack) -> None:
        self.spack, self.lasting, self.mirror = spack, spack.folder / "lasting", spack.folder / "mirror"
        spack.variables["GIT_ALLOW_PROTOCOL"] = "file:http"
        declare_site(spack)
        # A source cache of its own, which is emptied: only the mirror may serve the installs.
        config = json.loads((spack.folder / "config/config.yaml").read_text())["config"]
        spack.configure("config", {**config, "source_cache": str(spack.folder / "sources")})
        with Server() as server:
            pin(spack, server)
            self.fork, self.upstream = environment(spack, "fork", ADDONS), environment(spack, "new", UPSTREAM)
            index = {"PIP_INDEX_URL": f"{server.url}/simple"}
            spack(
                "-e",
                self.upstream,
                "mirror",
                "create",
                "-d",
                self.mirror,
                "--all",
                "--exclude-specs=fx-wheels fx-build-wheels",
                **index,
            )
            for folder in (self.fork, self.upstream):
                spack("-e", folder, "mirror", "create", "-d", self.mirror, "--all")
        shutil.rmtree(spack.folder / "sources", ignore_errors=True)
        spack.configure("mirrors:", {"carried-in": self.mirror.as_uri()})

    def variables(self, job: str) -> dict[str, str]:
        """Those of a batch job, whose own are new each time."""
        (self.spack.folder / job).mkdir(exist_ok=True)
        return {
            "FXSTACK_CROSS_BUILD": "1",
            "FXSTACK_BAZEL_CACHE": str(self.lasting),
            "PIP_INDEX_URL": (self.spack.folder / "no-index").as_uri(),
            "PATH": f"{self.spack.folder / job}:/usr/bin:/bin",
            "TF_NEED_CUDA": "1",
        }

    def calls(self, version: str) -> list[dict]:
        return bazel.calls(self.spack.folder / f"external/bazel-{version}")

    def listed(self, stack: str) -> list[dict]:
        file = self.spack.clone / f"stacks/{stack}/sources/tensorflow-downloads.json"
        return json.loads(file.read_text())["downloads"]

    def installed(self, pattern: str) -> Path:
        (file,) = self.spack.store.glob(f"*/{pattern}")
        return file


@pytest.fixture(scope="module")
def builds(spack) -> Builds:
    if platform.machine() != "x86_64" or fujitsu.lacking():
        pytest.skip(f"needs {', '.join(['x86_64', *fujitsu.lacking()])}")
    return Builds(spack)


@pytest.fixture(scope="module")
def fork(builds: Builds) -> list[dict]:
    """bazel's calls: for TensorFlow in a job that ends early, in the next job, and for the add-ons."""
    command = ("-e", builds.fork, "install", "--no-cache", "--jobs=2")
    bazel.fail_once(builds.spack.folder / "external/bazel-2.0.0")
    assert "exited with status 1" in builds.spack.refusal(*command, **builds.variables("first"))
    builds.spack(*command, **builds.variables("second"))
    return builds.calls("2.0.0")


@pytest.fixture(scope="module")
def upstream(builds: Builds) -> dict:
    builds.spack("-e", builds.upstream, "install", "--no-cache", "--jobs=2", **builds.variables("third"))
    (call,) = builds.calls("7.4.1")
    return call


def test_nothing_is_built_from_a_list_of_other_sources(builds):
    file = builds.spack.clone / "stacks/tf2.20/sources/tensorflow-downloads.json"
    pinned = file.read_text()
    file.write_text(json.dumps({**json.loads(pinned), "inputs": "other"}))
    try:
        refusal = builds.spack.refusal("-e", builds.upstream, "install", **builds.variables("stale"))
    finally:
        file.write_text(pinned)
    assert re.search("on record for tensorflow-downloads.*fxstack pin tf2.20", refusal)
    assert not builds.calls("7.4.1")


def test_the_mirror_has_bazels_downloads(builds):
    held = " ".join(map(str, builds.mirror.glob("_source-cache/**/*")))
    assert {entry["name"] for entry in builds.listed("tf2.2")} == {"bare", "docker", "zlib"}
    assert len(builds.listed("tf2.20")) == 4
    for entry in builds.listed("tf2.2") + builds.listed("tf2.20"):
        assert (entry.get("commit") or entry["sha256"]) in held or entry["arch"] == "aarch64"


def test_the_fork_gets_the_vendors_options(fork):
    arguments, variables = fork[1]["arguments"], fork[1]["environment"]
    assert arguments[0] == "--batch"
    assert arguments[-1] == "//tensorflow/tools/pip_package:build_pip_package"
    assert {
        *(f"--config={name}" for name in ("noaws", "nogcp", "nohdfs", "nonccl", "mkl")),
        *("--distinct_host_configuration=false", "--copt=-march=armv8.2-a+sve", "--copt=-O3"),
        "--cxxopt=-D_GLIBCXX_USE_CXX11_ABI=0",
    } <= set(arguments)
    assert int(bazel.option(arguments, "jobs")) <= 2
    assert variables["TF_NEED_CUDA"] == variables["TF_ENABLE_XLA"] == "0"
    assert not [name for name in variables if name.startswith("SPACK")]


def test_actions_with_no_environment_reach_fcc_in_clang_mode_and_the_stacks_wheels(builds, fork):
    compiles = [call for call in fujitsu.calls(builds.spack.folder / "tcsds") if "op.c" in call]
    assert len(compiles) == 2  # TensorFlow's, once, and the add-ons'
    for call in compiles:
        assert call[:6] == ["fcc", "-Nclang", "-Knolargepage", "-Kfast", "-Kopenmp", "-Nlibomp"]
        assert "-fstack-protector" not in call
    assert str(builds.installed("fx-wheels-*/lib/python3.8/site-packages")) in fork[1]["python_path"]


def test_the_forks_placeholders_are_filled(builds, fork):
    files = fork[1]["files"]
    libraries = Path(bazel.option(fork[1]["arguments"], "disk_cache")).with_name("libraries")
    assert f'"{libraries}/batchedblas"' in files["WORKSPACE"]
    assert f"'{libraries}/oneDNN'" in files["tensorflow/workspace.bzl"]
    assert f"-L{libraries}/oneDNN/build/src " in files["third_party/mkl_dnn/mkldnn_v1.BUILD"]
    assert f"-L{builds.spack.folder}/tcsds/lib64 " in files["third_party/eigen.BUILD"]


def test_bazel_finds_archives_and_clones_with_the_server_gone(builds, fork):
    (zlib,) = [entry["sha256"] for entry in builds.listed("tf2.2") if entry["name"] == "zlib"]
    assert fork[1]["cache"] == fork[2]["cache"] == {zlib: zlib}
    for name, text in (("docker", "# cloned"), ("bare", "# no checksum")):
        folder = f".fxstack/overrides/{name}"
        assert [
            w for w in fork[1]["arguments"] if re.fullmatch(f"--override_repository={name}=/.*/{folder}", w)
        ]
        assert (fork[1]["files"][f"{folder}/BUILD"], fork[1]["files"][f"{folder}/WORKSPACE"]) == (text, "")


def test_the_next_job_resumes_with_the_same_command_and_success_leaves_nothing(builds, fork):
    first, second, _ = fork
    assert (first["resumed"], second["resumed"]) == (False, True)
    assert (first["arguments"], first["environment"]) == (second["arguments"], second["environment"])
    assert not list(builds.lasting.iterdir())
    assert not Path(bazel.option(second["arguments"], "output_user_root")).parent.exists()


def test_the_installed_library_is_for_64_kib_pages_and_finds_onednn_by_itself(builds, fork):
    library = builds.installed("fx-tensorflow-2.2.0-*/lib/python3.8/site-packages/tensorflow/lib*.so.2")
    headers = output("readelf", "--wide", "--segments", library)
    assert set(re.findall(r"(?m)^ +LOAD .* (\w+)$", headers)) == {"0x10000"}
    assert f"{builds.spack.folder}/external/onednn/lib/libdnnl.so" in output("ldd", library, env={})


def test_the_addons_are_built_against_that_tensorflow(builds, fork):
    variables = fork[2]["environment"]
    assert Path(variables["TF_SHARED_LIBRARY_DIR"], variables["TF_SHARED_LIBRARY_NAME"]) == builds.installed(
        "fx-tensorflow-2.2.0-*/**/libtensorflow_framework.so.2"
    )
    assert (variables["TF_NEED_CUDA"], variables["TF_CXX11_ABI_FLAG"]) == ("0", "0")
    op = builds.installed(
        "fx-tensorflow-addons-*/**/tensorflow_addons/custom_ops/seq2seq/_beam_search_ops.so"
    )
    assert " T op" in output("nm", op)


def test_upstream_takes_the_sites_compiler_and_may_not_download(builds, upstream):
    assert upstream["arguments"][-1] == "//tensorflow/tools/pip_package:wheel"
    assert {
        "--experimental_repository_disable_download",
        "--noincompatible_enable_cc_toolchain_resolution",
        "--repo_env=USE_HERMETIC_CC_TOOLCHAIN=0",
        "--repo_env=HERMETIC_PYTHON_VERSION=3.11",
        "--repo_env=ML_WHEEL_TYPE=release",
        "--copt=-march=x86-64",
    } <= set(upstream["arguments"])
    assert not {"TF_NEED_CUDA", "fcc_ENV", "PYTHONPATH"} & set(upstream["environment"])
    assert builds.installed("fx-tensorflow-2.99.0-*/lib/python3.11/site-packages/tensorflow/__init__.py")


def test_upstream_gets_this_architectures_python_and_wheels(builds, upstream):
    (python,) = [e["sha256"] for e in builds.listed("tf2.20") if e["name"].startswith("python_x86_64")]
    assert upstream["cache"] == {python: python}
    assert upstream["wheels"] == ["numpy-1.0-cp311-cp311-manylinux2014_x86_64.whl"]
    lock = upstream["files"]["requirements_lock_3_11.txt"]
    assert re.match(r"--no-index\n--find-links=file:///.*/\.fxstack/wheels\nnumpy==1.0 ", lock)


def test_bazel_2_is_bootstrapped_by_gcc_with_posix_locks(builds):
    """Its compile.sh here builds the one file that the recipe edits, with the options for bazel's C++."""
    spack = builds.spack
    files = {
        "src/main/cpp/blaze_util_posix.cc": "#include <fcntl.h>\n#include <stdio.h>\n"
        "#define fcntl(fd, command, lock) puts(#command)\n"
        "int main() { fcntl(fd, F_OFD_SETLK, lock); return std::numeric_limits<unsigned>::min(); }\n",
        "compile.sh": "mkdir output\n"
        "flags=$(printf '%s\\n' $EXTRA_BAZEL_ARGS | sed -n s/^--host_cxxopt=//p)\n"
        '"$CC" $flags src/main/cpp/blaze_util_posix.cc -o output/bazel\n',
    }
    archive = write(spack.folder / "bazel-2.0.0.tar.gz", tarball(files))
    source = {
        "version": "2.0.0",
        "url": archive.as_uri(),
        "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
    }
    file = spack.clone / "stacks/tf2.2/sources/bazel.json"
    pinned = file.read_text()
    file.write_text(json.dumps({"format": 1, **source}))
    tools = {"zip": "3", "openjdk": "1.8.0_265-b01"}
    packages = {
        n: {"externals": [external(f"{n}@={v}", Path("/usr"))], "buildable": False} for n, v in tools.items()
    }
    packages["fx-bazel:"] = {"buildable": True}
    scope = write(spack.folder / "scope/packages.yaml", json.dumps({"packages": packages})).parent
    try:
        spack("-C", scope, "install", "--no-cache", "fx-bazel stack=tf2.2 target=x86_64 %gcc")
    finally:
        file.write_text(pinned)
    assert output(builds.installed("fx-bazel-2.0.0-*/bin/bazel")) == "F_SETLK"


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (f"{FORK} target=x86_64", "runs on A64FX only. On a compute node, run `stacks/configure fx700|"),
        (f"{FORK} target=a64fx %gcc", "needs fcc and its SSL2. On a compute node, run"),
        ("fx-tensorflow stack=tf2.20 %fj", "fcc is LLVM 7 inside"),
    ],
)
def test_wrong_combinations_say_why(builds, spec, reason):
    assert reason in builds.spack.refusal("spec", spec)
