"""`fxstack pin` with real bazel, and the recipes' build logic with and without its list."""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._fetch.download import Downloader
from fxstack._node.bazel import launch, record, serving, workspaces
from fxstack._stacks import pins
from fxstack._stacks.bazel import entries, logs
from fxstack._stacks.bazel.staging import Stager
from spack_repo.fxstack.logic import bazel_build
from tests.support import output, real_bazel, run, tool, write
from tests.support.real_bazel import PACKAGE
from tests.support.web import Server
from tests.support.workspaces import Site, tarball

pytestmark = pytest.mark.slow

HOST = os.uname().machine
(OTHER,) = {"x86_64", "aarch64"} - {HOST}


@pytest.fixture
def site(tmp_path: Path, secure: Server, certificates: Path, monkeypatch: pytest.MonkeyPatch) -> Site:
    """Over TLS, as bazel takes no download with neither that nor a checksum."""
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"):
        monkeypatch.setenv(name, str(certificates / "ca.pem"))
    return Site(tmp_path, secure)


@pytest.fixture(params=real_bazel.programs())
def version(request: pytest.FixtureRequest, tmp_path: Path, monkeypatch: pytest.MonkeyPatch):
    """Of the bazel that is first on PATH."""
    tool("gcc")
    found = real_bazel.install(request.param, tmp_path / "bazel")
    monkeypatch.setenv("PATH", f"{tmp_path}/bazel/bin:{os.environ['PATH']}")
    with real_bazel.loopback_only() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield found


def declare(site: Site, files: dict[str, str], version: str, platforms=(HOST,)) -> None:
    site.source("tensorflow", version="2.20.0", **site.publish("tensorflow.tar.gz", tarball(files)))
    site.source("bazel", version=version, url=f"{site.server.url}/unused", sha256="0" * 64)
    site.source("tensorflow-downloads", workspace="tensorflow", platforms=platforms, downloads=None)


def build(site: Site, job: Path, version: str, lasting: Path) -> tuple[str, str]:
    """As build_systems/bazel.py does it. Gives what bazel said, and the program's headers."""
    stager, source, major = Stager(Downloader(), site.cache), job / "source", int(version[0])
    stager.unpack(site.read("tensorflow"), source)
    downloads = record.downloads(site.read("tensorflow-downloads"), HOST)
    for entry in downloads or ():
        entries.stage(stager, entry, source)
    script = bazel_build.compiler_script(tool("gcc"), False, {"SPACK_RPATH_DIRS": "/opt/site/lib"})
    launch.write_tools(lasting / "bin", script, launch.python_script(tool("python3"), ""))
    wanted = workspaces.build_of("tensorflow", "2.20.0", HOST, job)
    with bazel_build.output_folder(str(job), "sum", {}) as folder:
        done = run(
            *("bazel", *launch.network_options(folder, os.environ)),
            *launch.command(folder, lasting / "repositories", major, {}),
            *(f"--disk_cache={lasting}/cache", *wanted.options, wanted.target, f"//{PACKAGE}:sum"),
            *(() if downloads is None else serving.serve(downloads, source, major)),
            cwd=source,
            env={
                **launch.environment(
                    lasting / "bin", [f"{site.folder.parent}/bazel/bin"], folder, os.environ
                ),
                **launch.network(os.environ),
            },
        )
        assert done.returncode == 0, done.stderr
        program = source / "bazel-bin" / PACKAGE / "sum"
        assert output(program) == real_bazel.SUM
        assert (folder / "base/lock").resolve().parts[:3] == ("/", "dev", "shm")
        assert "pid=" in (folder / "base/lock").read_text()
        return done.stderr, output(tool("readelf"), "--wide", "-ld", program)


def test_a_workspace_builds_online_resumes_is_pinned_and_builds_offline(
    site: Site, version: str, tmp_path: Path
) -> None:
    declare(site, real_bazel.workspace(site, tmp_path), version, platforms=[HOST, OTHER])
    _, headers = build(site, tmp_path / "first", version, tmp_path / "lasting")
    assert set(re.findall(r"(?m)^ +LOAD .* (\w+)$", headers)) == {"0x10000"}
    assert "/opt/site/lib" in headers

    site.server.requests.clear()
    said, _ = build(site, tmp_path / "second", version, tmp_path / "lasting")
    assert "local" not in re.findall(r"\d+ processes: .*", said)[0]
    assert not {"/deep.tar.gz", "/named.tar.gz", "/outer.tar.gz"} & {path for path, _ in site.server.requests}

    assert site.pin() == ["tensorflow-downloads"]
    for arch in (HOST, OTHER):
        found = {e["name"]: e for e in record.downloads(site.read("tensorflow-downloads"), arch)}
        whole = {"cloned", "bare", "unstripped", "single", "go_sdk"}
        assert set(found) - set(real_bazel.STAND_INS) == {"outer", "deep", "named", *whole}
        assert {name for name, entry in found.items() if "files" in entry} == whole
        assert found["go_sdk"]["url"].endswith(f"/sdk-{arch}.tar.gz")
        assert found["cloned"]["commit"] == output("git", "rev-parse", "HEAD", cwd=tmp_path / "cloned")
        assert "return 20" in found["cloned"]["files"]["a.c"]

    site.server.routes.clear()
    site.server.requests.clear()
    build(site, tmp_path / "third", version, tmp_path / "elsewhere")
    assert site.server.requests == []


def with_rule(site: Site, body: str) -> dict[str, str]:
    files = real_bazel.bare_workspace(site, 'load("//:odd.bzl", "odd")\nodd(name = "odd")\n', "@odd//:BUILD")
    rule = f"""def _odd(ctx):
    {body}
    ctx.file("BUILD", "exports_files(['BUILD'])")
odd = repository_rule(_odd)
"""
    return {**files, "odd.bzl": rule}


def test_what_only_the_target_can_fetch_is_named_and_this_hosts_list_is_kept(
    site: Site, version: str
) -> None:
    """This rule asks the compiler for the processor, as pip asks Python."""
    where = site.publish(f"python-{HOST}.tar.gz", tarball({"a": ""}))
    machine = 'ctx.execute(["gcc", "-dumpmachine"]).stdout.split("-")[0]'
    body = f'ctx.download("{site.server.url}/python-%s.tar.gz" % {machine}, "a", "{where["sha256"]}")'
    declare(site, with_rule(site, body), version, platforms=[OTHER, HOST])
    with pytest.raises(
        FxstackError, match=rf"@odd for {OTHER} only on an {OTHER} host. Run `fxstack pin` on"
    ):
        site.pin()
    assert (pins.lacking(site.folder, HOST), pins.lacking(site.folder, OTHER)) == (
        [],
        ["tensorflow-downloads"],
    )


def test_a_fetch_that_bazel_does_not_log_gives_no_list(site: Site, version: str) -> None:
    url = site.publish("a", b"a")["url"]
    body = f'if ctx.execute(["{tool("curl")}", "-fsSO", "{url}"]).return_code:\n        fail("no a")'
    declare(site, with_rule(site, body), version)
    with pytest.raises(FxstackError, match="@odd still asks the network"):
        site.pin()
    assert site.read("tensorflow-downloads")["downloads"] is None


def test_another_bazel_than_the_stacks_is_refused(site: Site) -> None:
    tool("gcc")
    declare(site, {"WORKSPACE": ""}, "3.9.9")
    with pytest.raises(FxstackError, match=r"Put that version on PATH"):
        site.pin()


def test_the_stacks_published_bazel_is_checked_and_run(site: Site) -> None:
    tool("gcc")
    declare(site, {"WORKSPACE": ""}, "3.9.9")
    published = site.publish("bazel-3.9.9", b"#!/bin/sh\necho it ran; exit 1\n")
    site.source(f"bazel-{HOST}", version="3.9.9", **{**published, "sha256": "1" * 64})
    with pytest.raises(FxstackError, match="its SHA-256 is"):
        site.pin()
    site.source(f"bazel-{HOST}", version="3.9.9", **published)
    with pytest.raises(FxstackError, match="bazel stopped with:\nit ran"):
        site.pin()


def test_a_stored_list_opens_until_its_source_changes(site: Site) -> None:
    """As version 1 was first written: with "skip", and with one entry for both architectures."""
    site.source("tensorflow", version="1", url="https://example.org/a.tgz", sha256="a" * 64)
    site.source("bazel", version="7.4.1", url="https://example.org/b.zip", sha256="b" * 64)
    both = {"name": "zlib", "url": "https://example.org/z.tgz", "sha256": "c" * 64, "ids": ["one"]}
    arm = {
        "name": "numpy",
        "wheel": "numpy-1-cp311-cp311-linux_aarch64.whl",
        "sha256": "d" * 64,
        "arch": "aarch64",
    }
    listing = {"workspace": "tensorflow", "platforms": ["x86_64", "aarch64"], "skip": {"Go": ["rule:go_*"]}}
    site.source("tensorflow-downloads", **listing, downloads=[both, arm], inputs="53975ecce2e9")
    assert pins.lacking(site.folder) == []
    stored = site.read("tensorflow-downloads")
    assert [record.downloads(stored, arch) for arch in listing["platforms"]] == [[both], [both, arm]]
    site.source("tensorflow", version="2", url="https://example.org/a.tgz", sha256="e" * 64)
    with pytest.raises(BadInputError, match='Set its "downloads" to null'):
        site.pin()
    assert site.read("tensorflow-downloads") == stored


def test_pips_wheels_are_listed_by_project(site: Site, tmp_path: Path) -> None:
    wheel = write(tmp_path / "external/pypi_ml_dtypes/ml_dtypes-1-py3-none-any.whl", "wheel")
    collector = entries.Collector(Stager(Downloader(), site.cache), tmp_path, tmp_path / "external", tmp_path)
    (entry,) = collector.entries([], {})
    assert (entry["name"], entry["wheel"]) == ("ml-dtypes", wheel.name)
    entries.stage(Stager(Downloader(), site.cache), entry, tmp_path / "source")
    lock = write(tmp_path / "source/requirements_lock_3_11.txt", "ml-dtypes==1\n")
    serving.use_staged_wheels(tmp_path / "source", "3.11")
    assert (
        lock.read_text()
        == f"--no-index\n--find-links=file://{tmp_path}/source/.fxstack/wheels\nml-dtypes==1\n"
    )
    assert (tmp_path / "source/.fxstack/wheels" / wheel.name).read_text() == "wheel"


def test_an_address_with_a_login_gets_into_no_list(site: Site, tmp_path: Path) -> None:
    download = logs.Download(
        "private", ("https://me:secret@example.org/a.tgz",), "sha256/a", "", True, "", ""
    )
    write(tmp_path / "content_addressable/sha256/a/file")
    with pytest.raises(FxstackError, match=r"^@private has no http or https address without a login$"):
        entries.Collector(Stager(Downloader(), site.cache), tmp_path, tmp_path, tmp_path).entries(
            [download], {}
        )


def varint(number: int) -> bytes:
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(number: int, value: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(value)) + value


@settings(derandomize=True)
@given(
    st.lists(st.text(min_size=1, max_size=200), min_size=1),
    st.binary(min_size=32, max_size=32),
    st.booleans(),
)
def test_the_log_is_read_back(urls: list[str], digest: bytes, by_integrity: bool) -> None:
    checksum = (
        field(5, b"sha256-" + base64.b64encode(digest)) if by_integrity else field(3, digest.hex().encode())
    )
    download = b"".join(field(1, url.encode()) for url in urls) + varint(4 << 3) + b"\1" + checksum
    events = [field(2, b"repository @@it") + field(4, download), field(3, field(2, b"uname"))] * 2
    found = logs.downloads(b"".join(varint(len(event)) + event for event in events))
    assert found == [logs.Download("it", tuple(urls), f"sha256/{digest.hex()}", "", False, "", "")]


@settings(derandomize=True)
@given(st.binary(max_size=60))
def test_any_other_log_is_read_or_called_damaged(log: bytes) -> None:
    try:
        assert all(isinstance(download, logs.Download) for download in logs.downloads(log))
    except FxstackError as error:
        assert "damaged" in str(error)
