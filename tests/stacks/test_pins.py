"""`fxstack pin`, and git sources as archives."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import read_record
from fxstack._core.proxy import Proxy
from fxstack._fetch import git as git_sources
from fxstack._fetch.download import Downloader
from fxstack._stacks import pins, stacks
from tests.support import REPO, script, tool, write
from tests.support.web import Reply, Server
from tests.support.workspaces import Site, commit, git, serve_git


@pytest.fixture
def site(tmp_path: Path, server: Server) -> Site:
    return Site(tmp_path, server)


def members(store: Store, url: str, revision: str, submodules: bool = False) -> dict[str, tarfile.TarInfo]:
    with tarfile.open(store.path(git_sources.archive(url, revision, submodules, Downloader(), store))) as tar:
        return {member.name: member for member in tar if not member.isdir()}


def test_only_what_is_null_is_recorded(site: Site, tmp_path: Path) -> None:
    head = commit(tmp_path / "code", {"a": "1"})
    where = site.publish("a.tar.gz", b"content")
    site.source("file", version="1", url=where["url"], sha256=None, expand=False)
    site.source("code", version="1", git=str(tmp_path / "code"), ref="main", commit=None)
    kept = site.source("kept", version="1", url=where["url"], sha256="0" * 64)
    before = kept.read_bytes()
    assert pins.lacking(site.folder) == site.pin() == ["code", "file"]
    assert site.read("file") == {"format": 1, "version": "1", **where, "expand": False}
    assert site.read("code")["commit"] == head
    commit(tmp_path / "code", {"a": "2"})
    assert pins.lacking(site.folder) == site.pin() == []
    assert (site.read("code")["commit"], kept.read_bytes()) == (head, before)


def test_a_failure_keeps_what_was_done_and_the_next_run_goes_on(site: Site) -> None:
    site.source("a", version="1", url=site.publish("a", b"a")["url"], sha256=None)
    site.source("b", version="1", url=f"{site.server.url}/b", sha256=None)
    with pytest.raises(FxstackError, match=r"(?s)Cannot record .*b.json.*404"):
        site.pin()
    assert pins.lacking(site.folder) == ["b"]
    site.publish("b", b"b")
    assert site.pin() == ["b"]
    assert [path for path, _ in site.server.requests].count("/a") == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(b"\n<!DOCTYPE html>Log in"), "a web page"),
        (Reply(), "nothing"),
        (Reply(b"ab", cut=True), "transfer closed"),
    ],
)
def test_no_hash_is_recorded_of_what_is_not_the_source(site: Site, reply: Reply, message: str) -> None:
    site.server.routes["/a"] = [reply]
    site.source("a", version="1", url=f"{site.server.url}/a", sha256=None)
    with pytest.raises(FxstackError, match=message):
        site.pin()
    assert site.read("a")["sha256"] is None


@pytest.mark.parametrize("keys", [("url", "sha256"), ("git", "commit")])
def test_no_network_is_named(site: Site, keys: tuple[str, str]) -> None:
    with Server() as gone:
        site.source("a", version="1", ref="main", **{keys[0]: f"{gone.url}/a", keys[1]: None})
    with pytest.raises(FxstackError, match="the controller's network, or set fxstack_proxy"):
        site.pin()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"version": "1"}, "exactly one of"),
        ({"version": "1", "url": "http://h/a"}, 'needs "sha256"'),
        ({"version": "1", "url": "http://h/a", "sha256": "abc"}, 'no valid "sha256"'),
        ({"version": None, "url": "http://h/a", "sha256": None}, 'no valid "version"'),
        ({"version": "1", "url": "http://h/a", "sha256": None, "expand": None}, 'null "expand"'),
        ({"version": "1", "git": "/a", "commit": None}, 'no valid "ref"'),
        ({"version": "1", "git": "/a", "commit": "dc4d11216b"}, 'no valid "commit"'),
        ({"workspace": "other", "downloads": None}, "other.json beside it"),
    ],
)
def test_a_malformed_source_is_named(site: Site, record: dict, message: str) -> None:
    site.source("a", **record)
    with pytest.raises(BadInputError, match=f"a.json .*{message}"):
        pins.lacking(site.folder)


def test_the_command_says_what_it_did(stack_folder: Path, site: Site, capsys: pytest.CaptureFixture) -> None:
    shutil.rmtree(stack_folder / "sources")
    site.folder = stack_folder
    site.source("a", version="1", url=site.publish("a", b"a")["url"], sha256=None)
    for said in ("Recorded a.", "Every source of mine is on record."):
        assert pins.main(stacks.find(str(stack_folder)), None) == 0
        assert said in capsys.readouterr().out
    assert site.read("a")["sha256"] == hashlib.sha256(b"a").hexdigest()


@pytest.mark.parametrize("name", ["tf2.2", "tf2.20"])
def test_the_shipped_sources_are_well_formed_and_agree_with_the_stack(name: str) -> None:
    stack = stacks.find(name)
    pins.lacking(stack.folder)
    source, listing = (
        read_record(REPO / f"stacks/{name}/sources/tensorflow{end}.json") for end in ("", "-downloads")
    )
    pinned = f"tensorflow=={stack.spack.from_git['tensorflow']}" if stack.spack else stack.packages[0]
    assert pinned == f"tensorflow=={source['version']}"
    assert stack.spack or listing["environment"]["HERMETIC_PYTHON_VERSION"] == stack.python


def test_tags_branches_and_short_commits_resolve_to_full_commits(tmp_path: Path) -> None:
    folder = tmp_path / "code"
    first = commit(folder, {"a": "1"})
    git(folder, "tag", "--annotate", "--message=One", "v1")
    git(folder, "tag", "light")
    second = commit(folder, {"a": "2"})
    git(folder, "branch", "other/v1")
    found = [
        git_sources.resolve(folder.as_uri(), ref, Downloader()) for ref in ("v1", "light", "main", first[:10])
    ]
    assert found == [first, first, second, first]
    for ref in ("v2", "0123456789"):
        with pytest.raises(FxstackError, match=f"has no tag, branch or commit {ref}"):
            git_sources.resolve(folder.as_uri(), ref, Downloader())


def test_an_archive_is_the_whole_checkout_and_is_fetched_once(tmp_path: Path, store: Store) -> None:
    folder = tmp_path / "code"
    commit(tmp_path / "part", {"inner": "1"})
    script(folder / "run", "true")
    (folder / "link").symlink_to("run")
    commit(folder, {".gitattributes": "run export-ignore"})
    git(folder, "submodule", "add", str(tmp_path / "part"))
    wanted = commit(folder, {})
    commit(folder, {"later": "1"})

    assert "spack-src/part/inner" not in members(store, str(folder), wanted)
    found = members(store, str(folder), wanted, submodules=True)
    assert set(found) == {
        f"spack-src/{n}" for n in (".gitattributes", ".gitmodules", "link", "part/inner", "run")
    }
    assert (found["spack-src/run"].mode, found["spack-src/link"].linkname) == (0o755, "run")
    elsewhere = git_sources.archive(str(folder), wanted, True, Downloader(), Store(tmp_path / "other"))
    shutil.rmtree(folder)
    assert git_sources.archive(str(folder), wanted, True, Downloader(), store) == elsewhere
    assert not [path for path in (store.root / "partial").iterdir() if path.suffix != ".lock"]


def test_a_server_that_gives_only_whole_histories(tmp_path: Path, server: Server, store: Store) -> None:
    wanted = commit(tmp_path / "code", {"a": "1"})
    commit(tmp_path / "code", {"b": "2"})
    url = serve_git(server, tmp_path / "code")
    assert set(members(store, url, wanted)) == {"spack-src/a"}
    with pytest.raises(FxstackError, match="has no commit"):
        members(store, url, "1" * 40)


@pytest.mark.parametrize("url", ["--upload-pack=x", "ext::sh", "relative", "https://me:s3cret@127.0.0.1/a"])
def test_an_unsafe_git_address_is_refused_unechoed(url: str) -> None:
    with pytest.raises(BadInputError) as refusal:
        git_sources.resolve(url, "main", Downloader())
    assert url not in str(refusal.value)


def test_git_trusts_the_sites_ca(tmp_path: Path, secure: Server, certificates: Path) -> None:
    head = commit(tmp_path / "code", {"a": "1"})
    url = serve_git(secure, tmp_path / "code")
    with pytest.raises(FxstackError, match="certificate"):
        git_sources.resolve(url, "main", Downloader())
    proxy = Proxy.from_setting({"ca_file": str(certificates / "ca.pem")})
    assert git_sources.resolve(url, "main", Downloader(proxy)) == head


def test_git_logs_in_to_the_proxy_with_no_password_in_its_arguments(
    tmp_path: Path, server: Server, programs: Path
) -> None:
    head = commit(tmp_path / "code", {"a": "1"})
    script(programs / "git", f'echo "$@" >> {write(tmp_path / "log")}; exec {tool("git")} "$@"')
    url = serve_git(server, tmp_path / "code")
    with Server() as proxy:  # it answers for the server, as a caching proxy would
        proxy.routes = {server.url + path: body for path, body in server.routes.items()}
        first = f"{url}/info/refs?service=git-upload-pack"
        proxy.routes[first] = [
            Reply(status=407, **{"Proxy-Authenticate": "Basic"}),
            Reply(proxy.routes[first]),
        ]
        downloader = Downloader(Proxy(proxy.url, "me", "s3cret", no_proxy=["direct.invalid"]))
        assert git_sources.resolve(url, "main", downloader) == head
    assert proxy.requests[-1][1]["Proxy-Authorization"] == "Basic " + base64.b64encode(b"me:s3cret").decode()
    assert not server.requests
    assert "ls-remote" in (tmp_path / "log").read_text()
    assert "s3cret" not in (tmp_path / "log").read_text() + str(os.environ)
