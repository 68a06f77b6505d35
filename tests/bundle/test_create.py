"""`fxstack bundle create`, `list` and `unpack`."""

from __future__ import annotations

import json
import os
import sys
import tarfile
import threading

import pytest

from fxstack import cli
from fxstack._bundle import (
    controller_lock,
    verify,
    writer,
)
from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import read_record, sha256_of
from fxstack._fetch.download import Downloader
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.bundle_archive import header
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import stacks
from tests.support import REPO, mode, output, run, tool, tree, wheel, write
from tests.support.bundles import TAG, flip, members
from tests.support.bundles import outside as outside
from tests.support.web import Reply

SMALL = ("python", "data")


def test_it_holds_the_targets_files_and_not_this_hosts(outside):
    bundle = Bundle(outside.create())
    assert list(bundle.parts) == ["python", "python-source", "data", "controller"]
    assert bundle.under("python") == [
        "python/horovod-0.28.1.tar.gz",
        "python/six-1.0-py3-none-any.whl",
        f"python/tensorflow-1.0-{TAG.format('aarch64')}.whl",
        "python/uv-1.0-py3-none-any.whl",
    ]
    assert bundle.read("controller/fxstack/site.yml") == (REPO / "site.yml").read_bytes()
    assert [path for path in bundle.files if "inventories/lab" in path or "__pycache__" in path] == []


def test_the_same_inputs_give_the_same_bytes_and_name_no_host_or_path(outside, tmp_path):
    own = write(tmp_path / "own/x", "x").parent
    first = outside.create(data_folders=[str(own)])
    os.utime(own / "x", (1, 1))
    second = outside.create("other.tar", cache=Store(tmp_path / "empty"), data_folders=[f"{own}/"])
    assert first.read_bytes() == second.read_bytes()
    assert str(tmp_path).encode() not in first.read_bytes()
    assert f"{outside.server.url}/simple".encode() not in first.read_bytes()


def test_a_second_run_asks_for_nothing_and_writes_nothing(outside):
    before = outside.create(only=SMALL).stat().st_mtime_ns
    outside.server.requests.clear()
    assert outside.create(only=SMALL).stat().st_mtime_ns == before
    assert (outside.result["changed"], outside.server.requests) == (False, [])


def test_a_damaged_bundle_is_written_again(outside):
    path = outside.create(only=SMALL)
    whole = path.read_bytes()
    flip(path, whole.index(b"pixels"))
    assert outside.create(only=SMALL).read_bytes() == whole


def test_equal_files_are_stored_once_and_odd_names_survive(outside, tmp_path):
    own = tmp_path / "my set"
    for name in ("a", "sub dir/画像 \\ <b>.jpg", os.fsdecode(b"sjis-\x89\xe6")):
        write(own / name, b"same bytes")
    write(own / "empty")
    (own / "link").symlink_to("a")
    path = outside.create(only=["data"], data_folders=[str(own)])
    assert path.read_bytes().count(b"same bytes") == 1
    assert cli.main(["bundle", "unpack", str(path), str(tmp_path / "in")]) == 0
    assert tree(tmp_path / "in/data/my set") == {**tree(own), "link": b"same bytes"}
    assert (
        run(tool("sha256sum"), "--check", "--quiet", "my set.sha256", cwd=tmp_path / "in/data").returncode
        == 0
    )


def test_a_dry_run_gives_the_size_and_downloads_nothing(outside):
    path = outside.create(dry_run=True)
    planned = outside.result
    assert not path.exists()
    assert not (outside.cache.root / "artifacts").exists()
    size = outside.create().stat().st_size
    assert planned["bytes"] == pytest.approx(size, rel=0.02)
    assert planned["download_bytes"] == sum(
        f.stat().st_size for f in outside.cache.root.glob("artifacts/*/*")
    )
    assert outside.result["bytes"] == size


def test_downloads_run_side_by_side(outside, monkeypatch):
    together = threading.Barrier(4, timeout=60)
    real = Downloader.fetch
    monkeypatch.setattr(Downloader, "fetch", lambda *a, **k: (together.wait(), real(*a, **k)))
    assert len(Bundle(outside.create(only=["python"])).under("python")) == 4


def test_a_failed_download_is_named_and_the_next_run_takes_only_that(outside):
    route, routes = "/Python-3.11.9.tar.xz", outside.server.routes
    whole = routes[route]
    outside.create(only=["python"], name="first.tar").unlink()
    routes[route] = [Reply(status=404)]
    with pytest.raises(
        FxstackError, match=r"(?s)Cannot get python-source/Python-3.11.9.*leave python-source out"
    ):
        outside.create(only=["python", "python-source"])
    assert list((outside.folder / "out").iterdir()) == []
    routes[route] = whole
    outside.server.requests.clear()
    outside.create(only=["python", "python-source"])
    assert {path for path, _ in outside.server.requests} == {route}


def test_a_stopped_write_leaves_the_old_bundle_and_goes_on_from_there(outside, monkeypatch):
    path = outside.create(only=["data"])
    old, real, written = path.read_bytes(), writer._write_member, []

    def write_member(stream, name, item, advance):
        if len(written) == stop_at:
            stream.write(b"half a header")
            raise KeyboardInterrupt
        written.append(name)
        real(stream, name, item, advance)

    monkeypatch.setattr(writer, "_write_member", write_member)
    stop_at = 6
    with pytest.raises(KeyboardInterrupt):
        outside.create(only=SMALL)
    (partial,) = set(path.parent.iterdir()) - {path}
    assert path.read_bytes() == old
    assert not verify.examine(partial)["ok"]
    stop_at = None
    outside.create(only=SMALL)
    assert written == list(members(path))  # each once
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == outside.create("whole.tar", only=SMALL).read_bytes()


def test_a_delta_holds_what_changed_and_needs_its_base(outside, tmp_path):
    base = outside.create("base.tar", only=SMALL)
    newer = wheel(outside.folder / "wheels", "tensorflow", "2.0", TAG.format("aarch64"))
    outside.lock("aarch64", newer)
    delta = outside.create("delta.tar", since=base, only=SMALL)
    third = outside.create("third.tar", since=delta, only=[*SMALL, "python-source"])
    assert f"artifacts/{sha256_of(newer)}" in members(delta)
    assert b"pixels" not in delta.read_bytes()
    assert f"artifacts/{sha256_of(newer)}" not in members(third)
    renamed = base.rename(base.with_name("renamed"))
    assert Bundle(third).read("data/fashion-mnist/images") == b"pixels" * 100
    assert verify.examine(third)["bases"] == [str(delta), str(renamed)]
    flip(renamed, renamed.read_bytes().index(b"pixels"))
    assert f"data/fashion-mnist/images in {renamed} was altered" in verify.examine(third)["problems"][0]
    renamed.unlink()
    outside.create("base.tar", only=["data"])  # the name alone is not enough
    (problem,) = verify.examine(third)["problems"]
    assert f"{delta} holds only what changed since base.tar" in problem
    assert f"Put that bundle, or a link to it, in {base.parent}" in problem


def test_a_delta_never_replaces_its_base(outside):
    base = outside.create(only=["data"])
    with pytest.raises(BadInputError, match="Give it another name"):
        outside.create(since=base, only=SMALL)
    with pytest.raises(BadInputError, match="is for aarch64, not x86_64"):
        outside.create("x.tar", since=base, arch="x86_64")


def test_the_sbom_is_valid_cyclonedx_and_lists_each_package(outside):
    validation = pytest.importorskip("cyclonedx.validation.json", reason="needs cyclonedx-python-lib")
    from cyclonedx.schema import SchemaVersion

    bundle = Bundle(outside.create())
    text, validator = (
        bundle.read("sbom.cdx.json").decode(),
        validation.JsonStrictValidator(SchemaVersion.V1_6),
    )
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace('"library"', '"libary"')) is not None
    components = {entry["name"]: entry for entry in json.loads(text)["components"]}
    assert set(components) == {
        *["tensorflow", "six", "uv", "horovod", "python", "ansible-core", "fxstack", "fashion-mnist"]
    }
    assert components["six"]["purl"] == "pkg:pypi/six@1.0"
    assert components["six"]["hashes"][0]["content"] == sha256_of(next(outside.folder.glob("wheels/six-*")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": ["wheels", "pyton"]}, "no part 'wheels'"),
        ({"only": ["rpm"]}, "Did you mean rpms"),
        ({"only": ["rpms"]}, "--rpm-repo"),
        ({"only": ["python"], "rpm_repositories": ["/media/dvd"]}, "Add it to --only"),
        ({"os_release": "8.8"}, "Name a repository"),
        ({"arch": "arm64"}, "Did you mean aarch64"),
        ({"only": ["data"], "datasets": ["fashion"]}, "Did you mean fashion-mnist"),
        ({"only": ["data"], "data_folders": ["/no/such/folder"]}, "is not a folder"),
        ({"only": ["python"], "built": True}, "has no Horovod that was built"),
        ({"key": "/no/such/key"}, "There is no SSH key"),
    ],
)
def test_bad_input_is_refused_before_any_download(outside, options, message):
    with pytest.raises(BadInputError, match=message):
        outside.create(**options)
    assert (outside.server.requests, list((outside.folder / "out").iterdir())) == ([], [])


def test_it_overwrites_nothing_but_a_bundle(outside):
    thesis = write(outside.folder / "out/b.tar", "my thesis")
    with pytest.raises(BadInputError, match="exists and is no bundle"):
        outside.create()
    assert thesis.read_text() == "my thesis"
    with pytest.raises(BadInputError, match="which it is to hold"):
        outside.create("c.tar", data_folders=[str(thesis.parent)])


def test_a_data_set_that_cannot_be_carried_is_refused(outside, tmp_path):
    own = write(tmp_path / "own/x", "x").parent
    for make, message in (
        (lambda path: path.symlink_to("."), "leads back"),
        (lambda path: path.symlink_to("gone"), "broken link"),
        (os.mkfifo, "special file"),
    ):
        make(own / "odd")
        with pytest.raises(BadInputError, match=message):
            outside.create(only=["data"], data_folders=[str(own)])
        (own / "odd").unlink()


def test_the_commands_print_text_and_json(outside, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_INDEX_URL", outside.server.url + "/simple")
    monkeypatch.chdir(tmp_path)
    stack = ["--stack", str(outside.stack.folder), "--cache-dir", "cache"]
    assert cli.main(["bundle", "create", *stack, "--only", "Python, python-source"]) == 0
    assert "fxstack-mine-aarch64.tar is verified" in capsys.readouterr().out
    assert cli.main(["bundle", "list", "fxstack-mine-aarch64.tar"]) == 0
    assert "  stack/mine/ (4 files)\n" in capsys.readouterr().out
    assert cli.main(["bundle", "list", "--json", "fxstack-mine-aarch64.tar"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert (listed["format"], listed["stack"], listed["parts"]) == (1, "mine", ["python", "python-source"])
    assert {"path", "sha256", "size"} == set(listed["files"][0])


def test_tar_reads_it(outside):
    path = outside.create(only=["data"])
    done = run(tool("tar"), "--list", "--file", path)
    assert (done.returncode, done.stderr, done.stdout.split()) == (0, "", list(members(path)))


@pytest.mark.parametrize("size", [0, (8 << 30) - 1, 8 << 30, 1 << 40])
def test_a_file_of_any_size_takes_one_header_block(size):
    assert tarfile.TarInfo.frombuf(header("name", size), "utf-8", "strict").size == size


def test_a_nodes_python_reads_what_this_one_wrote(outside):
    check = "import sys, fxstack._node.bundle.reader as b; print(b.Bundle(b.Path(sys.argv[1])).damage())"
    assert output(tool("python3.6"), "-B", "-c", check, outside.create(), cwd=REPO / "src") == "[]"


def test_pip_installs_from_the_unpacked_folder_whatever_the_umask(outside, tmp_path):
    path, mask = outside.create(only=["python"]), os.umask(0o077)
    try:
        bundle_tree.unpack(Bundle(path), tmp_path / "a mirror")
    finally:
        os.umask(mask)
    assert {mode(file) for file in (tmp_path / "a mirror").rglob("*")} == {0o644, 0o755}
    index = (tmp_path / "a mirror/simple").as_uri()
    output(sys.executable, "-m", "pip", "install", "--index-url", index, "--target", tmp_path / "lib", "six")
    assert (tmp_path / "lib/six.py").exists()
    with pytest.raises(BadInputError, match="new or empty folder"):
        bundle_tree.unpack(Bundle(path), tmp_path / "lib")


def test_the_controllers_lock_serves_each_python_and_names_no_address():
    lock = read_record(REPO / "src/fxstack/_bundle/controller-lock.json")
    assert list(lock["pythons"]) == list(controller_lock.ANSIBLE_CORE)
    for by_arch in lock["pythons"].values():
        for arch in stacks.ARCHITECTURES:
            assert {"ansible-core", "packaging", "pip", "pyyaml"} <= {
                lock["wheels"][f]["name"] for f in by_arch[arch]
            }
            assert all(file.endswith(("-any.whl", f"_{arch}.whl")) for file in by_arch[arch])
    assert "://" not in json.dumps(lock)
