"""What a bundle made on this host holds for another architecture."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from fxstack._bundle import create, spack_gaps, spack_solve
from fxstack._bundle.request import Request
from fxstack._core.artifacts import Store
from fxstack._core.files import read_record, write_record
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._node.bazel import record
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import locks, stacks
from tests.spack.harness import CACHE, REPO


@pytest.fixture(scope="module")
def for_aarch64(tmp_path_factory):
    if not os.environ.get("SPACK_ROOT"):
        pytest.skip("needs Spack: set SPACK_ROOT")
    folder = tmp_path_factory.mktemp("archives")
    subprocess.run([sys.executable, REPO / "tests/spack/pack_spack.py", folder], check=True)
    archives, downloader = json.loads((folder / "archives.json").read_text()), Downloader()

    def request(stack, **choices):
        places = Store(CACHE / "bundle"), downloader, Index(downloader)
        return Request(stacks.find(str(stack)), "aarch64", *places, print, spack_archives=archives, **choices)

    return request


def with_made_up_records(name, folder):
    """Nothing is fetched by them; they only let Spack list the sources."""
    stack = shutil.copytree(REPO / "stacks" / name, folder / name)
    sources = {file.stem: read_record(file) for file in stack.glob("sources/*.json")}
    for number, source in enumerate(sources.values(), 1):
        source.update(
            {k: f"{number:0{n}}" for k, n in (("sha256", 64), ("commit", 40)) if not source.get(k, 1)}
        )
    if "url" in sources["tensorflow"]:
        sources["tensorflow"]["url"] = "file:///site/tensorflow.tar.gz"
    for stem, source in sources.items():
        if "workspace" in source:
            downloads = [
                {"name": arch, "url": f"https://example.org/{arch}.zip", "sha256": digit * 64, "arch": arch}
                for arch, digit in (("aarch64", "a"), ("x86_64", "b"))
            ]
            source.update(downloads=downloads, inputs=record.inputs(source, sources.get))
        write_record(stack / f"sources/{stem}.json", source)
    return stack


@pytest.fixture(scope="module")
def bundle(for_aarch64, tmp_path_factory):
    file = tmp_path_factory.mktemp("bundle") / "bundle.tar"
    create.bundle(for_aarch64("tf2.20", only=["spack"]), file, None, "")
    yield Bundle(file)
    file.unlink()


def test_the_wheel_variant_holds_the_targets_lock_and_nothing_else(bundle):
    names = {source["file"] for source in json.loads(bundle.read("spack/sources.json"))["sources"]}
    locked = locks.read(stacks.find("tf2.20"), "aarch64").packages
    assert names == {package.file for package in locked if package.name != "uv"}
    assert any("aarch64" in name for name in names)
    assert [name for name in [*names, *bundle.under("spack")] if "x86_64" in name] == []


def test_the_mirror_serves_a_spack_of_ones_own(bundle, spack, tmp_path):
    bundle_tree.write_folder(bundle, "spack/mirror", tmp_path / "mirror")
    spack("mirror", "add", "--type", "source", "bundle", tmp_path / "mirror")
    options = (
        "-c",
        f"config:source_cache:{tmp_path}/fetched",
        "-c",
        "concretizer:targets:host_compatible:false",
    )
    spack.configure("packages", {**spack.site("gcc"), "all": {"require": ["target=aarch64"]}})
    spack(*options, "fetch", "fx-build-wheels stack=tf2.20 target=aarch64", PIP_INDEX_URL="file:///no/index")
    cmake = locks.read(stacks.find("tf2.20"), "aarch64").named("cmake")
    assert list(tmp_path.glob(f"fetched/**/{cmake.sha256}"))


@pytest.mark.parametrize(
    ("name", "choices"),
    [("tf2.20", {"spack_python": "build", "spack_variants": "~wheel"}), ("tf2.2", {"spack_site": "fx700"})],
)
def test_a_source_build_lists_the_targets_jdk_and_all_that_verify_asks_for(
    for_aarch64, tmp_path, name, choices
):
    request = for_aarch64(with_made_up_records(name, tmp_path), **choices)
    described = spack_solve.solve(request, {})
    downloads = described["downloads"]
    assert described["unrecorded"] == []
    local = [entry["package"] for entry in described["local_files"]]
    assert local == (["fx-tensorflow"] if name == "tf2.20" else [])
    (jdk,) = [entry for entry in downloads if entry["package"] == "openjdk"]
    assert "aarch64" in jdk["urls"][0]
    packages = {entry["package"] for entry in downloads}
    assert {"fx-python", "bazel" if name == "tf2.20" else "fx-bazel"} <= packages
    assert "llvm" not in packages
    assert {"tensorflow", "tensorflow-downloads"} <= set(described["pinned"])
    hashes = {entry.get("sha256") for entry in downloads}
    assert ("a" * 64 in hashes, "b" * 64 in hashes) == (True, False)
    locked = locks.read(request.stack, "aarch64", "spack").packages
    assert [p.name for p in locked if spack_gaps.is_used(p.name, False) and p.sha256 not in hashes] == []
    assert [entry for entry in downloads if not entry.get("commit") and len(entry["sha256"]) != 64] == []
