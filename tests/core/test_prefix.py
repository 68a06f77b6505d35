"""Stored files, the ledger, and taking in what the controller ships or a build makes."""

from __future__ import annotations

import io
import os
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import delete, read_record, write_atomically, write_record
from fxstack._core.prefix import Prefix
from fxstack._deploy import transfer
from fxstack._deploy.context import Context
from fxstack._node.build import builds, cpython
from fxstack._node.release import shipping
from tests.support import artifact_of, call, mode, output, stock, tree, wait_for, write
from tests.support.nodes import facts
from tests.support.plays import Play


def archive(files: dict[str, str]) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.uid = len(text), 0o777, 4242
            tar.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def test_a_write_reports_only_real_changes(tmp_path: Path) -> None:
    writes = [(b"a", 0o644), (b"a", 0o644), (b"a", 0o600), (b"b", 0o600)]
    assert [write_atomically(tmp_path / "file", *each) for each in writes] == [True, False, True, True]
    assert (tree(tmp_path), mode(tmp_path / "file")) == ({"file": b"b"}, 0o600)


def test_a_write_to_a_full_disk_leaves_the_old_content(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def full(_: int) -> None:
        raise OSError(28, "No space left on device")

    file = write(tmp_path / "file", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(file, b"new")
    assert tree(tmp_path) == {"file": b"old"}


def test_a_record_of_a_later_format_is_refused(tmp_path: Path) -> None:
    write_record(tmp_path / "record", {"a": 1}, version=2)
    assert read_record(tmp_path / "record", version=2) == {"a": 1}
    with pytest.raises(FxstackError, match="has format 2; this fxstack reads up to 1"):
        read_record(tmp_path / "record")


def test_deleting_never_follows_a_link(tmp_path: Path) -> None:
    write(tmp_path / "kept/file")
    for link in (tmp_path / "link", write(tmp_path / "tree/file").with_name("link")):
        link.symlink_to(tmp_path / "kept")
    for name in ("link", "tree", "absent"):
        delete(tmp_path / name)
    assert tree(tmp_path) == {"kept": None, "kept/file": b""}


@pytest.mark.parametrize(("uid", "root"), [(0, "/opt/fxstack"), (1000, "/home/me/.local/opt/fxstack")])
def test_the_default_prefix_depends_on_who_installs(
    monkeypatch: pytest.MonkeyPatch, uid: int, root: str
) -> None:
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    assert Prefix.at("").root == Path(root)


def test_what_fxstack_did_not_write_is_neither_claimed_nor_discarded(prefix: Prefix) -> None:
    theirs = write(prefix.releases / "theirs/file").parent
    prefix.current.symlink_to("nowhere")
    before = tree(prefix.root)
    for path in (theirs, prefix.current):
        with pytest.raises(FxstackError, match="fxstack did not write it"):
            prefix.claim(path)
        prefix.discard(path)
    assert tree(prefix.root) == before


def test_scratch_sweeps_only_its_own_leftovers(prefix: Prefix, tmp_path: Path) -> None:
    parent = tmp_path / "build"
    with prefix.scratch("horovod", str(parent)) as first:
        assert mode(first) == 0o700
    write(first / "left by a killed run")
    with Prefix(tmp_path / "other", prefix.arch).scratch("horovod", str(parent)) as others:
        with prefix.scratch("horovod", str(parent)) as second:
            assert set(parent.iterdir()) == {others, second}
        assert list(parent.iterdir()) == [others]


def test_of_many_hosts_on_a_shared_prefix_one_writes_in_each_run(prefix: Prefix) -> None:
    hosts = [f"cn{number}" for number in range(12)]
    with ThreadPoolExecutor(len(hosts)) as pool:
        first = list(pool.map(lambda host: shipping.elect(prefix, "run-1", host), hosts))
    assert sum(first) == 1
    assert [shipping.elect(prefix, "run-1", host) for host in hosts] == first
    assert shipping.elect(prefix, "run-2", hosts[first.index(False)])


@pytest.fixture
def node(prefix: Prefix, tmp_path: Path) -> Context:
    prefix.create()
    here = facts(arch=prefix.arch, paths__prefix__path=str(prefix.root))
    return Play({"cn1": here}, cache_dir=str(tmp_path / "cache")).on("cn1")


def test_only_what_a_node_lacks_is_shipped(node: Context, prefix: Prefix) -> None:
    present, damaged = stock(prefix.store, "a.whl", b"a"), stock(node.cache, "b.whl", b"b")
    write(prefix.store.path(damaged), "rot")
    transfer.ship(node, [present, damaged])  # the controller has no a.whl to send
    assert prefix.store.path(damaged).read_bytes() == b"b"
    assert not list(prefix.state.glob("incoming-*"))


@pytest.mark.parametrize("sender", ["the installer", "another user"])
def test_small_files_travel_together(node: Context, prefix: Prefix, sender: str, monkeypatch) -> None:
    if sender == "another user" and os.geteuid():
        pytest.skip("needs root")
    monkeypatch.setattr(transfer, "BATCH_BYTES", 10)
    artifacts = [stock(node.cache, f"{size}.whl", os.urandom(size)) for size in (30, 3, 0, 6, 4, 1, 5)]
    sizes, uploads = [], []

    def put(source: Path, target: str) -> None:
        sizes.append(write(Path(target), source.read_bytes()).stat().st_size)
        if sender == "another user":
            os.chown(target, 4242, -1)
            uploads.append(os.open(target, os.O_WRONLY))

    monkeypatch.setattr(node.copier, "put", put)
    transfer.ship(node, artifacts)
    for descriptor in uploads:  # the sender keeps no hold
        os.write(descriptor, b"later")
        os.close(descriptor)
    assert sizes == [0 + 1 + 3 + 4, 5, 6, 30]
    assert all(map(prefix.store.has, artifacts))
    assert not list(prefix.state.glob("incoming-*"))


def test_a_controller_without_room_to_pack_says_so(node: Context, prefix: Prefix, monkeypatch) -> None:
    monkeypatch.setattr("tempfile.tempdir", str(prefix.root / "absent"))
    with pytest.raises(FxstackError, match=r"The controller cannot pack files: .*absent.*TMPDIR"):
        transfer.ship(node, [stock(node.cache, name, name.encode()) for name in "ab"])
    assert not list(prefix.state.glob("incoming-*"))


@pytest.mark.parametrize("others", [[], ["b", "longer"]])
def test_a_file_damaged_on_the_way_is_refused_by_name(
    node: Context, prefix: Prefix, others: list[str]
) -> None:
    artifact = artifact_of("a.whl", b"a")
    write(node.cache.path(artifact), "rot")
    with pytest.raises(FxstackError, match=r"Refused a\.whl from the controller"):
        transfer.ship(node, [artifact, *(stock(node.cache, name, name.encode()) for name in others)])
    assert not prefix.store.path(artifact).exists()
    assert not list(prefix.state.glob("incoming-*"))


def test_an_abandoned_upload_is_swept_but_a_running_one_is_not(prefix: Prefix) -> None:
    def begin() -> str:
        return shipping.expect(prefix, [artifact_of("a", b"a").record()], os.geteuid())["folder"]

    abandoned, running = begin(), begin()
    os.utime(abandoned, (0, 0))
    latest = begin()
    assert set(map(str, prefix.state.glob("incoming-*"))) == {running, latest}


def test_what_a_node_built_earlier_is_fetched_not_rebuilt(node: Context, prefix: Prefix) -> None:
    artifact = stock(prefix.store, "horovod.whl", b"compiled")
    prefix.store.remember("key", artifact)
    with pytest.raises(FxstackError, match="cn1 did not deliver key"):
        transfer.built(node, "key")
    transfer.build(node, None, "key", {}, [], 0)
    assert transfer.built(node, "key") == artifact


def test_a_compile_shows_its_progress(node: Context, prefix: Prefix, monkeypatch) -> None:
    monkeypatch.setattr(transfer, "_PROGRESS_SECONDS", 0.01)
    write(prefix.log_file("horovod"), "[  9%] Building a.o\n[ 45%] Building b.o\nwarning: 100% unused\n")
    said = []
    node.say = said.append
    with transfer._showing_progress(node, "horovod"):
        wait_for(lambda: said)
    assert re.fullmatch(r"Compiling horovod for \d+\.\d min: 45%", said[0])


def test_concurrent_builds_compile_once(prefix: Prefix, tmp_path: Path) -> None:
    folders = []

    def make(work: Path) -> Path:
        folders.append(work)
        return write(work / "a.whl", "compiled")

    with ThreadPoolExecutor(4) as pool:
        records = list(pool.map(lambda _: builds.once(prefix, "job", "key", str(tmp_path), make), range(4)))
    assert set(map(Artifact.of, records)) == {artifact_of("a.whl", b"compiled")}
    assert [folder.exists() for folder in folders] == [False]


def test_a_failed_build_leaves_nothing_to_recall(prefix: Prefix, tmp_path: Path) -> None:
    def make(work: Path) -> Path:
        prefix.log("job", "The build").run("sh", "-c", "echo part > a.whl; echo no mpi.h; exit 2", cwd=work)
        return work / "a.whl"

    with pytest.raises(FxstackError, match=r"(?s)The build failed with status 2.*\nno mpi\.h$"):
        builds.once(prefix, "job", "key", str(tmp_path / "build"), make)
    assert (shipping.built(prefix, "key"), os.listdir(tmp_path / "build")) == (None, [])


def test_an_archive_cannot_write_outside_its_folder(tmp_path: Path) -> None:
    file = write(tmp_path / "a.tar.gz", archive({"top/../../outside": "x"}))
    with pytest.raises(FxstackError, match="outside its folder"):
        builds.unpack(file, tmp_path / "unpacked")
    assert not (tmp_path / "outside").exists()


def test_a_built_python_is_installed_once_as_the_installers_own(prefix: Prefix) -> None:
    prefix.create()
    packed = stock(prefix.store, "python.tar.gz", archive({"python/bin/python3": "#!/bin/sh\necho ok"}))
    assert call(prefix, cpython.install, "umask 077", name="3.11", archive=packed.record())
    assert not cpython.install(prefix, "3.11", packed.record())
    python = prefix.pythons / "3.11/bin/python3"
    assert (output(python), python.stat().st_uid) == ("ok", os.geteuid())
    assert {mode(path) for path in (python, *python.parents[:4])} == {0o755}
