"""A bundle's spack part, from a given concretization. tests/spack/test_bundle.py has Spack make it."""

from __future__ import annotations

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from fxstack._bundle import create, spack, spack_solve
from fxstack._bundle.request import Request
from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, read_record, sha256_of, write_record
from fxstack._deploy import spack_bundle, spack_downloads
from fxstack._deploy.actions import build
from fxstack._deploy.context import Context
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import stacks
from fxstack._stacks.spack import builds, inputs
from tests.deploy.test_spack_provider import node, plan
from tests.support import artifact_of, edit, output, stock, tool, wheel, write
from tests.support.nodes import facts
from tests.support.plays import Play, described
from tests.support.web import Server

RELEASE = "mine-0123456789ab"
BLOB, MANIFEST = "blobs/sha256/ab/abc", "v3/manifests/spec/a/a.spec.manifest.json"


def by_hash(sha256: str) -> str:
    return f"_source-cache/archive/{sha256[:2]}/{sha256}"


class Outside:
    """A connected host, and a stack with a wheel, an archive that is not on record, and a git source."""

    def __init__(self, folder: Path, stack: Path, server: Server) -> None:
        self.folder, self.server, self.stack = folder, server, stack
        self.cache = Store(folder / "outside")
        tag = "cp36-cp36m-manylinux2014_aarch64"
        solver = [
            wheel(folder, "clingo", tag=tag),
            wheel(folder, "cffi", tag=tag),
            wheel(folder, "pycparser"),
        ]
        locked = wheel(folder, "six")
        server.publish(*solver, locked)
        server.routes.update({f"/{name}.tar": name.encode() for name in (*inputs.TOOLS, "library")})
        self.archives = {
            name: {"url": f"{server.url}/{name}.tar", "sha256": artifact_of("", name.encode()).sha256}
            for name in inputs.TOOLS
        }
        self.pinned = {**inputs.pinned(), "solver": list(map(self._entry, solver))}
        six = {**self._entry(locked), "version": "1.0", "use": "run"}
        lock = stack / "lock.aarch64.json"
        write_record(lock, {**read_record(lock), "packages": [six]})
        shutil.rmtree(stack / "sources")
        source = {"format": 1, "version": "2", "url": f"{server.url}/library.tar", "sha256": None}
        write(stack / "sources/library.json", json.dumps(source))
        library, repository = artifact_of("", b"library").sha256, folder / "repository"
        write(repository / "README", "text")
        git = [tool("git"), "-C", repository, "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
            output(*git, *command)
        commit = output(*git, "rev-parse", "HEAD")
        named = {"package": "fx-a", "name": "a", "version": "2"}
        self.downloads = [
            {**named, **six, "project": "six", "path": by_hash(six["sha256"])},
            {**named, "urls": [source["url"]], "sha256": library, "path": by_hash(library) + ".tar"},
            {
                **named,
                "git": str(repository),
                "commit": commit,
                "submodules": False,
                "path": f"_source-cache/git//repository/{commit}.tar.gz",
            },
        ]

    @staticmethod
    def _entry(file: Path) -> Json:
        return {"name": file.name.split("-")[0], "file": file.name, "sha256": sha256_of(file)}

    def solve(self, _: Request, recorded: dict[str, str]) -> Json:
        return {
            "packages": [{"name": "fx-tensorflow-wheel", "version": "2.20.0"}],
            "pinned": ["library"],
            "unrecorded": [] if recorded else ["library"],
            "downloads": self.downloads,
            "local_files": [],
        }

    def built(self, release: str = RELEASE, signer: bytes = b"one", target: object = "aarch64") -> None:
        store = builds.store(self.cache)
        binaries = {BLOB: stock(store, "abc", b"binary"), MANIFEST: stock(store, "a.json", signer)}
        lock = {"roots": [{"hash": "h"}], "concrete_specs": {"h": {"arch": {"target": target}}}}
        record = {
            "public_key": "key",
            "binaries": {name: artifact.record() for name, artifact in binaries.items()},
            "files": {"stacks/mine/spack.lock": json.dumps(lock)},
        }
        builds.write(self.cache, release, record)

    def request(self, **changes: object) -> Request:
        downloader = Downloader()
        index = Index(downloader, f"{self.server.url}/simple")
        request = Request(stacks.find(str(self.stack)), "aarch64", self.cache, downloader, index, print)
        usual = {"provider": "spack", "only": ["spack"], "spack_archives": self.archives}
        return dataclasses.replace(request, **{**usual, "spack_variants": "+wheel", **changes})

    def bundle(self, **changes: object) -> Bundle:
        create.bundle(self.request(**changes), self.folder / "bundle.tar", None, "")
        return Bundle(self.folder / "bundle.tar")

    def inside(self, bundle: Bundle, check: bool = False, **platform: object) -> Context:
        """With nothing left to download from."""
        self.server.routes.clear()
        shutil.rmtree(self.folder / "repository", ignore_errors=True)
        context = Play({"cn1": facts()}).on("cn1", check)
        context.node.update(provider="spack", cache_dir=f"{self.folder}/inside", stack=str(self.stack))
        context.node["bundle"] = {"path": str(bundle.path), "signers": ""}
        context.platform.update(release=RELEASE, spack_site={}, **platform)
        return context


@pytest.fixture
def outside(tmp_path: Path, stack_folder: Path, server: Server, monkeypatch: pytest.MonkeyPatch) -> Outside:
    host = Outside(tmp_path, stack_folder, server)
    monkeypatch.setattr(spack_solve, "solve", host.solve)
    monkeypatch.setattr(inputs, "pinned", lambda: host.pinned)
    return host


def test_taking_out_any_file_of_the_part_is_named(outside: Outside) -> None:
    outside.built()
    bundle = outside.bundle(built=True)
    assert list(spack.gaps(bundle)) == []
    paths = [*bundle.under("spack"), "stack/mine/sources/library.json", "stack/mine/lock.aarch64.json"]
    kinds = {path.split("/")[1] for path in bundle.under("spack")}
    assert kinds == {"tools", "solver", "mirror", "cache", "builds", "sources.json"}
    for path in paths:
        entry = bundle.files.pop(path)
        (gap,) = spack.gaps(bundle)
        assert gap.startswith(path)
        bundle.files[path] = entry


def test_a_source_with_other_bytes_is_named(outside: Outside) -> None:
    bundle = outside.bundle()
    bundle.files[f"spack/mirror/{outside.downloads[1]['path']}"] = bundle.files["spack/tools/spack.tar"]
    (gap,) = spack.gaps(bundle)
    assert "(library.tar, a source of fx-a) has another hash" in gap


@pytest.mark.parametrize(
    ("index", "words"), [(0, "six-1.0-py3-none-any.whl, which stack/mine/lock"), (1, "sources/library.json")]
)
def test_a_source_that_the_list_lacks_too_is_found_by_the_stack(
    outside: Outside, index: int, words: str
) -> None:
    del outside.downloads[index]
    with pytest.raises(FxstackError, match=f"spack/mirror lacks .*{words}"):
        outside.bundle()


def test_bazels_downloads_are_needed_for_the_target_alone(outside: Outside) -> None:
    downloads = [{"name": arch, "sha256": "0" * 64, "arch": arch} for arch in stacks.ARCHITECTURES]
    bundle, read = outside.bundle(), Bundle.read
    listed = {"format": 1, "workspace": "a", "platforms": stacks.ARCHITECTURES, "downloads": downloads}
    bundle.read = lambda path: (
        json.dumps(listed).encode() if path.endswith("library.json") else read(bundle, path)
    )
    (gap,) = spack.gaps(bundle)
    assert gap.startswith("spack/mirror lacks aarch64, which")
    listed["pending"] = ["aarch64"]
    (gap,) = spack.gaps(bundle)
    assert "has no checksum, commit or list on record" in gap


def test_a_solver_for_el8s_python_is_needed(outside: Outside) -> None:
    del outside.pinned["solver"][0]
    with pytest.raises(FxstackError, match="has no clingo for EL8's own Python on aarch64"):
        outside.bundle()


def test_a_wheel_in_the_mirror_is_opened(outside: Outside) -> None:
    broken = write(outside.folder / "broken-1-cp311-cp311-linux_aarch64.whl", "no zip")
    outside.server.publish(broken)
    entry = {"project": "broken", "file": broken.name, "sha256": sha256_of(broken)}
    outside.downloads.append({**outside.downloads[0], **entry, "path": by_hash(entry["sha256"])})
    with pytest.raises(FxstackError, match=f"{broken.name} will not load"):
        outside.bundle()


def test_another_cache_gives_the_same_bytes_and_no_address(outside: Outside) -> None:
    first = outside.bundle()
    content, listing = first.path.read_bytes(), first.read("spack/sources.json").decode()
    assert outside.server.url not in listing
    assert str(outside.folder) not in listing
    assert outside.cache.has(Artifact.of(outside.downloads[0]))  # where a deployment looks
    first.path.unlink()
    assert outside.bundle(cache=Store(outside.folder / "another")).path.read_bytes() == content


def test_a_dry_run_fetches_no_source(outside: Outside, capsys: pytest.CaptureFixture[str]) -> None:
    create.bundle(outside.request(dry_run=True), outside.folder / "bundle.tar", None, "")
    assert [file.name for file in outside.cache.root.glob("artifacts/*/*")] == ["library.tar"]  # recorded
    assert "leaves out 1 git sources" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"spack_site": "fx70"}, "Did you mean fx700"),
        ({"spack_site": "fx700", "arch": "x86_64"}, "--arch aarch64"),
        ({"spack_variants": "+wheel; reboot"}, "takes variants"),
        ({"stack": stacks.find("tf2.2")}, "Give --spack-site"),
        ({"built": True}, "has no Spack build of mine for aarch64"),
    ],
)
def test_a_wrong_request_is_refused_before_any_download(outside: Outside, changes: Json, words: str) -> None:
    with pytest.raises(BadInputError, match=words):
        spack.gather(outside.request(**changes))
    assert outside.server.requests == []


def test_the_builds_of_this_stack_and_architecture_travel_whoever_signed_them(outside: Outside) -> None:
    outside.built()
    outside.built("mine-bbbbbbbbbbbb", b"another", {"name": "a64fx"})
    outside.built("mine-cccccccccccc", target="x86_64")
    outside.built("mine-too-dddddddddddd")
    bundle = outside.bundle(built=True)
    assert bundle.parts["spack"]["builds"] == [RELEASE, "mine-bbbbbbbbbbbb"]
    assert bundle.read(f"spack/cache/{MANIFEST}") == b"one"
    assert bundle.read(f"spack/builds/mine-bbbbbbbbbbbb/{MANIFEST}") == b"another"


def test_a_release_has_one_id_on_both_sides_until_a_source_is_edited(outside: Outside) -> None:
    bundled = outside.folder / "unpacked/mine"
    bundle_tree.write_folder(outside.bundle(), "stack/mine", bundled)
    assert read_record(bundled / "sources/library.json")["sha256"]
    release = plan(node(), outside.stack, spack_archives=outside.archives)["release"]
    assert plan(node(), bundled)["release"] == release
    edit(bundled / "sources/library.json", '"2"', '"3"')
    assert plan(node(), bundled)["release"] != release


def test_a_stack_that_is_named_by_its_folder_gets_what_was_recorded_for_it(outside: Outside) -> None:
    bundle = outside.bundle()
    context = outside.inside(bundle)
    (text,) = spack_bundle.recorded(context, bundle).values()
    assert outside.downloads[1]["sha256"] in text
    edit(outside.stack / "sources/library.json", '"2"', '"3"')
    assert spack_bundle.recorded(context, bundle) == {}


def test_spack_and_every_source_come_from_the_bundle(outside: Outside) -> None:
    context = outside.inside(outside.bundle())
    assert context.cache.path(spack_downloads.archive(context, "packages", {})).read_bytes() == b"packages"
    found = spack_downloads.sources(context, outside.downloads)
    assert list(found) == [entry["path"] for entry in outside.downloads]
    assert all(map(context.cache.has, found.values()))


def test_all_that_the_nodes_need_beyond_the_bundle_is_named_at_once(outside: Outside) -> None:
    context = outside.inside(outside.bundle())
    python = {"package": "python", "path": "p", "urls": ["https://example.org/P.tgz"], "sha256": "0" * 64}
    with_submodules = {**outside.downloads[2], "submodules": True}
    with pytest.raises(FxstackError) as refusal:
        spack_downloads.sources(context, [*outside.downloads, python, with_submodules])
    assert str(refusal.value).splitlines()[1:3] == ["  python: P.tgz", f"  fx-a: {with_submodules['commit']}"]
    assert "--spack-python build" in str(refusal.value)


def test_bundled_binaries_take_the_place_of_a_build(outside: Outside) -> None:
    outside.built()
    bundle = outside.bundle(built=True)
    assert build.spack(outside.inside(bundle, check=True), 0, {}) == {"changed": False}
    assert not builds.path(Store(outside.folder / "inside"), RELEASE).exists()
    context = outside.inside(bundle)
    assert build.spack(context, 0, {}) == {"changed": False}
    record = read_record(builds.path(context.cache, RELEASE))
    assert record == read_record(builds.path(outside.cache, RELEASE))
    assert all(builds.store(context.cache).has(Artifact.of(file)) for file in record["binaries"].values())


def test_other_settings_than_the_bundles_are_refused(outside: Outside) -> None:
    bundle = outside.bundle(spack_site="fx700")

    def mismatches(**changes: object) -> str:
        usual = {"provider": "spack", "spack_site": "fx700", "spack_variants": "+wheel"}
        return "\n".join(
            spack_bundle.mismatches(
                bundle, described(facts(), **{**usual, **changes})["spack"], stacks.find("tf2.20")
            )
        )

    assert mismatches(spack_site="fugaku", spack_variants="~mpi+wheel", spack_archives=outside.archives) == ""
    assert "--spack-site gcc" in mismatches(spack_site="gcc")
    assert mismatches(spack_variants="") == ""
    assert "is for the variants '+wheel'" in mismatches(spack_variants="~wheel")
    assert "Unset that variable" in mismatches(spack_archives={"spack": outside.archives["packages"]})
    del bundle.parts["spack"]
    assert "has no spack part" in mismatches()
