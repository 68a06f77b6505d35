"""Deploying from a bundle: admission, offline downloads, the mirror's folder, and `sh BUNDLE`."""

from __future__ import annotations

import re
import shutil
from dataclasses import replace

import pytest

from fxstack._bundle import verified, verify
from fxstack._checks.model import Needs
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._deploy import bundle_fit, transfer
from fxstack._deploy.actions import build
from fxstack._node.bundle.reader import Bundle, rpm_mismatch
from fxstack._node.release import cleanup
from fxstack._node.system import mirror
from fxstack._stacks import dataset_catalog, datasets, locks
from tests.support import call, output, run, stock, tool, tree, write
from tests.support.bundles import flip
from tests.support.bundles import outside as outside
from tests.support.nodes import facts
from tests.support.plays import Play


@pytest.fixture
def inside(outside, tmp_path):
    def context(path, node=None, **variables):
        cache = str(tmp_path / "inside")
        play = Play(
            {"cn1": node or facts()},
            **{"bundle": str(path), "stack": "mine", "cache_dir": cache, **variables},
        )
        outside.server.requests.clear()
        return play.on("cn1")

    return context


def test_the_stack_and_every_file_come_from_the_bundle(outside, inside):
    context = inside(outside.create(), index_url=outside.server.url + "/simple")
    shutil.rmtree(outside.stack.folder)
    packages, source = locks.read(context.stack, "aarch64").packages, context.stack.python_source
    transfer.download(context, packages)
    context.downloader.fetch(source.artifact, source.url, context.cache)
    dataset = dataset_catalog.declared()["fashion-mnist"]
    datasets.gather(dataset, context.cache, context.downloader)
    assert all(map(context.cache.has, [*(p.artifact for p in packages), source.artifact, *dataset.files]))
    assert outside.server.requests == []


def test_what_the_bundle_lacks_is_named_and_never_asked_for(outside, inside):
    context = inside(outside.create(only=["python"]), index_url=outside.server.url + "/simple")
    source, dataset = context.stack.python_source, dataset_catalog.declared()["fashion-mnist"]
    for attempt in (
        lambda: context.downloader.fetch(source.artifact, source.url, context.cache),
        lambda: context.downloader.read(source.url),
        lambda: context.downloader.fetch_unknown(source.url, context.cache),
        lambda: datasets.gather(dataset, context.cache, context.downloader),
    ):
        with pytest.raises(FxstackError, match=r"b\.tar does not hold"):
            attempt()
    assert outside.server.requests == []


def test_another_stack_or_architecture_is_refused(outside, inside):
    path = outside.create(only=["data"])
    with pytest.raises(BadInputError, match=r"b\.tar holds the stack mine, but fxstack_stack is tf2\.20"):
        inside(path, stack="tf2.20")
    with pytest.raises(
        BadInputError, match=r"b\.tar is for aarch64, and cn1 is x86_64. Make one with --arch x86_64"
    ):
        inside(path, facts(arch="x86_64"))


def test_preflight_names_each_part_that_the_node_would_miss(outside, inside, tmp_path):
    def findings(path, **changes):
        context = inside(path, facts(paths__prefix__path=str(tmp_path / "prefix"), **changes))
        needs = Needs(**context.stack.requirements())
        return [
            re.search(r"part (\S+);", finding.fix)[1]
            for finding in bundle_fit.findings(context, needs, ["fashion-mnist"])
        ]

    assert findings(outside.create(only=["controller"]), pythons=[]) == ["data", "python", "python-source"]
    assert findings(outside.create(only=["python", "data"])) == []


def test_a_built_horovod_spares_the_build_only_under_its_own_key(outside, inside):
    key = inside(outside.create(only=["data"])).platform["horovod_key"]
    built = stock(outside.cache, "horovod-0.28.1-cp311-cp311-linux_aarch64.whl", b"compiled")
    outside.cache.remember(key, built)
    path = outside.create(only=["python"], built=True)
    context = inside(path)
    assert build.horovod(context, 0) == {}
    assert transfer.built(context, key) == built
    assert build.horovod(replace(inside(path, facts(mpis=[])), check=True), 0) == {"changed": True}


def test_a_bundle_is_read_once_until_it_or_its_base_or_the_signers_change(
    outside, store, monkeypatch, tmp_path
):
    base = outside.create("base.tar", only=["data"])
    delta = outside.create("delta.tar", since=base, only=["data", "python"])
    reads, real = [], verify.problems
    monkeypatch.setattr(verify, "problems", lambda *arguments: reads.append(1) or real(*arguments))
    assert verified.verify_once(delta, "", store) == verified.verify_once(delta, "", store)
    flip(base, base.read_bytes().index(b"pixels"))
    for _ in range(2):
        with pytest.raises(FxstackError, match=r"(?s)images in .*base\.tar was altered.*Nothing was changed"):
            verified.verify_once(delta, "", store)
    assert len(reads) == 2
    flip(base, base.read_bytes().index(b"qixels"))
    assert verified.verify_once(delta, "", store)["stack"] == "mine"
    output(tool("ssh-keygen"), "-q", "-N", "", "-t", "ed25519", "-f", tmp_path / "key")
    with pytest.raises(FxstackError, match="is not signed"):
        verified.verify_once(delta, str(tmp_path / "key.pub"), store)


@pytest.mark.parametrize(
    ("distribution", "release", "fits"),
    [
        ("centos", "8.1", True),
        ("centos", "8", True),
        ("centos", "8.10", False),
        ("centos", "9", False),
        ("rhel", "8.1", False),
    ],
)
def test_rpms_are_only_for_their_own_distribution_and_minor_release(distribution, release, fits):
    mismatch = rpm_mismatch(
        {"distribution": "centos", "release": "8.1"}, {"id": distribution, "release": release}
    )
    assert mismatch == (
        "" if fits else f"The bundle's RPMs are for centos 8.1, and this is {distribution} {release}."
    )


def test_a_failed_publication_leaves_the_mirror_as_it_was(outside, prefix, tmp_path):
    def publish(path):
        which = {"folder": str(tmp_path / "www"), "name": "mine-aarch64", "identity": Bundle(path).archive.id}
        return call(prefix, mirror.publish, file=str(path), **which) and call(
            prefix, mirror.holds_bundle, **which
        )

    assert publish(outside.create(only=["python"]))
    before, newer = tree(tmp_path / "www"), outside.create("new.tar", only=["data"])
    flip(newer, newer.read_bytes().index(b"pixels"))
    with pytest.raises(FxstackError, match="was altered"):
        publish(newer)
    assert tree(tmp_path / "www") == before
    assert publish(outside.create("new.tar", only=["data"]))
    assert [file.name for file in (tmp_path / "www").rglob("*.whl")] == []
    call(prefix, cleanup.remove, check=False)
    assert not (tmp_path / "www").exists()


def test_the_mirror_takes_over_nothing_of_the_sites(outside, prefix, tmp_path):
    path, own = outside.create(only=["data"]), write(tmp_path / "www/mine-aarch64/kept")
    which = {"folder": str(tmp_path / "www"), "name": "mine-aarch64", "identity": Bundle(path).archive.id}
    with pytest.raises(FxstackError, match="fxstack did not write it"):
        call(prefix, mirror.publish, file=str(path), **which)
    assert own.exists()


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_start_refuses_what_it_cannot_use_and_writes_nothing(outside, tmp_path, shell):
    def start(path, *arguments):
        done = run(tool(shell), path, *arguments, cwd=tmp_path)
        return done.returncode, done.stderr

    path = outside.create("it's a $bundle.tar", only=["controller", "data"])
    status, text = start(path, "--dir", outside.folder)
    assert (status, "holds something else" in text) == (2, True)
    status, text = start(path)  # this lock has wheels for no Python
    assert (status, "Ansible needs one of Python" in text) == (1, True)
    flip(path, path.read_bytes().index(b"pixelspixels"))
    assert start(path) == (1, f"fxstack: {Bundle(path).damage()[0]}\n")
    status, text = start(outside.create(only=["data"]))
    assert (status, "holds no controller" in text) == (2, True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out side"]
