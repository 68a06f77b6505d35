"""The kernel library in a deployment: who builds it, who times it, and what is recorded."""

from __future__ import annotations

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import read_record, write_record
from fxstack._core.prefix import Prefix
from fxstack._deploy import executor, transfer
from fxstack._deploy.actions import build, kernels
from fxstack._deploy.context import Context
from fxstack._node.build import kernel_build
from fxstack._node.release import cleanup, releases
from fxstack._node.release import kernels as on_node
from fxstack._stacks import kernel_sources, stacks
from tests.support import call, edit, event, fake_release, output, prune, stock, tool, tree, wheel, write
from tests.support.bundles import outside  # noqa: F401
from tests.support.nodes import facts
from tests.support.plays import Play, platform_of

X86 = {"arch": "x86_64", "a64fx": False}


@pytest.mark.parametrize(
    ("node", "setting", "built", "timed"),
    [
        ({}, "auto", True, True),
        ({}, "stock", True, False),
        ({}, "none", False, False),
        ({"a64fx": False}, "auto", True, False),
        (X86, "auto", False, False),
        (X86, "onednn", False, False),
        (X86, "fxstack", True, False),
        (X86, "fastest", True, True),
    ],
)
def test_by_default_aarch64_builds_and_a64fx_times(node, setting, built, timed):
    found = platform_of(facts(**node), kernels=setting)
    assert (bool(found["kernels_key"]), bool(found["kernels_timer"])) == (built, timed)


def test_a_stack_without_the_library_refuses_only_the_settings_that_need_it():
    vendor = str(stacks.SHIPPED / "tf2.2")
    assert platform_of(facts(**X86), stack=vendor, kernels="onednn")["conflicts"] == []
    assert (
        "tf2.2 has no kernel library"
        in platform_of(facts(**X86), stack=vendor, kernels="fxstack")["conflicts"][0]
    )


def test_a_changed_source_is_a_new_library_and_release_but_the_same_horovod(whole_stack):
    def ids() -> list[str]:
        arm, x86 = (platform_of(facts(**node), stack=str(whole_stack)) for node in ({}, X86))
        return [arm["kernels_key"], arm["release"], arm["horovod_key"], x86["release"]]

    before = ids()
    write(whole_stack / "shared/kernels/Makefile~", "an editor's copy")
    assert ids() == before
    write(whole_stack / "shared/kernels/more.h", "// more")
    assert [a != b for a, b in zip(before, ids())] == [True, True, False, False]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("../mine/kernels", "inside the stack's"),
        ("/kernels", "inside the stack's"),
        ("shared/patches", "no Makefile"),
    ],
)
def test_a_wrong_kernels_folder_is_refused(stack_folder, folder, message):
    edit(stack_folder / "stack.yml", "\nkernels: shared/kernels", f"\nkernels: {folder}")
    with pytest.raises(BadInputError, match=message):
        stacks.find(str(stack_folder))


def test_the_build_sees_tensorflows_headers_and_links_for_64_kib_pages(prefix, tmp_path):
    file = wheel(tmp_path, "tensorflow", files={"tensorflow/include/tf.h": "int answer = 42;"})
    prefix.create()
    makefile = (
        "libfxstack_kernels.so:\n"
        "\t$(CXX) -shared -fPIC -I$(TF_DIR)/include $(dir $(MAKEFILE_LIST))a/k.cc -o $@ $(LDFLAGS)\n"
    )
    recipe = {
        "sources": {"Makefile": makefile, "a/k.cc": '#include "tf.h"\n'},
        "tensorflow": stock(prefix.store, file.name, file.read_bytes()).record(),
        "compiler": {"cxx": tool("g++")},
        "file": "built.so",
    }
    tool("make")
    arguments = {"key": "kernels-1", "build_dir": str(tmp_path / "build"), "jobs": 1}
    built = call(prefix, kernel_build.compile_library, recipe=recipe, **arguments)
    elf = output(tool("readelf"), "-Wl", prefix.store.require(Artifact.of(built)))
    assert {line.split()[-1] for line in elf.splitlines() if " LOAD " in line} == {"0x10000"}
    cleanup.clean(prefix, check=False)  # takes the wheel, and leaves what was compiled
    assert call(prefix, kernel_build.compile_library, recipe=recipe, **arguments) == built


def test_a_bundle_carries_the_sources_and_only_their_own_build(outside, tmp_path):  # noqa: F811
    write(outside.stack.folder / "kernels/Makefile", "all:\n")
    edit(outside.stack.folder / "stack.yml", "glibc:", "kernels: kernels\nglibc:")
    outside.stack = stacks.find(str(outside.stack.folder))
    key = platform_of(facts(), stack=str(outside.stack.folder))["kernels_key"]
    built = stock(outside.cache, kernel_sources.file_name(outside.stack, "aarch64"), b"compiled")
    for name, artifact in {
        key: built,
        "kernels-x86": stock(outside.cache, kernel_sources.file_name(outside.stack, "x86_64"), b"other"),
        "horovod-1": stock(outside.cache, "horovod-0.28.1-cp311-cp311-linux_aarch64.whl", b"wheel"),
    }.items():
        outside.cache.remember(name, artifact)
    path = outside.create(only=["python"], built=True)
    shutil.rmtree(outside.stack.folder)

    play = Play({"cn1": facts()}, bundle=str(path), stack="mine", cache_dir=str(tmp_path / "inside"))
    context = play.on("cn1")
    assert build.kernels(context, 0) == {}
    assert transfer.built(context, key) == built
    assert not context.bundle.under("built/kernels-x86")


class Site:
    """Hosts with a prefix each, on which doctor's reports are the test's."""

    def __init__(self, folder: Path, patch: pytest.MonkeyPatch) -> None:
        self.prefixes = {host: Prefix(folder / host, "aarch64") for host in ("cn1", "cn2")}
        self.name, self.jobs, self.said = platform_of(facts())["release"], [], []
        self.fastest, self.healthy = "fxstack", True
        for prefix in self.prefixes.values():
            write_record(fake_release(prefix, self.name) / "manifest.json", {"kernels": {"library": "so"}})
        patch.setattr(kernels, "_doctor", self._doctor)
        # In this process: the real connection would start a Python for each call.
        patch.setattr(Context, "remote", property(self._remote))

    @staticmethod
    def _remote(context):
        return SimpleNamespace(call=lambda function, **given: function(context.prefix, **given))

    def _doctor(self, context, name, way, arguments, seconds):
        self.jobs.append((context.host, way or "timing"))
        if not arguments:
            return {"ok": self.healthy, "findings": [], "kernels": {"way": way}}
        if not self.fastest:
            raise executor.JobError("Slurm job 7 was cancelled.")
        ways = {
            "stock": {"problem": "failed", "detail": "died of SIGILL."},
            self.fastest: {"seconds_per_step": 1},
        }
        return {"machine": {}, "models": {"short": {"ways": ways, "fastest": self.fastest}}}

    def deploy(self, check: bool = False, rollback: bool = False, **variables: object) -> bool:
        nodes = {
            host: facts(paths__prefix__path=str(prefix.root), install=releases.status(prefix))
            for host, prefix in self.prefixes.items()
        }
        play, rollback_to = Play(nodes, **variables), self.name if rollback else None
        platform = play.plan["platforms"]["aarch64"]
        platform.update(release=self.name, conflicts=[])  # each folder stands for one path
        for node in play.nodes.values():
            node["verified"] = [node["facts"]["install"]["current"]]
        contexts = {host: replace(play.on(host, check), say=self.said.append) for host in nodes}
        self.jobs.clear()
        times = platform["kernels_timer"] and not platform["kernels_timing"] and not rollback
        results = [
            json.loads(json.dumps(kernels.measure(contexts[platform["kernels_timer"]]) if times else {}))
        ]
        chosen = {
            host: kernels.choose(contexts[host], rollback_to, results[0].get("timing")) for host in nodes
        }
        for host, found in chosen.items():
            results += (
                [] if found["is_recorded"] else [kernels.record(contexts[host], rollback_to, found["choice"])]
            )
        for host, prefix in {} if check else self.prefixes.items():
            releases.activate(prefix, self.name, nodes[host]["install"]["current"], event=event())
        return any(result.get("changed") for result in results)

    def ways(self) -> list[str | None]:
        return [read_record(prefix.kernel_record(self.name)).get("way") for prefix in self.prefixes.values()]


@pytest.fixture
def site(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Site:
    return Site(tmp_path, monkeypatch)


def test_one_node_times_once_and_every_prefix_gets_its_choice(site, tmp_path):
    before = tree(tmp_path)
    assert (site.deploy(check=True), site.jobs, tree(tmp_path)) == (True, [], before)
    assert site.deploy()
    assert site.jobs == [("cn1", "timing"), ("cn1", "fxstack"), ("cn2", "fxstack")]
    assert site.ways() == ["fxstack", "fxstack"]
    assert "Kernels, stock: failed: died of SIGILL." in site.said
    assert (site.deploy(), site.jobs) == (False, [])

    site.prefixes["cn1"].kernel_record(site.name).unlink()  # as on a new node
    assert (site.deploy(), site.jobs, site.ways()) == (True, [("cn1", "fxstack")], ["fxstack", "fxstack"])


def test_a_forced_way_is_lifted_without_timing_again(site):
    site.deploy()
    assert (site.deploy(kernels="onednn"), site.ways()) == (True, ["onednn", "onednn"])
    assert (site.deploy(), site.ways()) == (True, ["fxstack", "fxstack"])
    assert ("cn1", "timing") not in site.jobs


def test_a_forced_way_that_was_never_timed_leaves_nothing_when_it_is_lifted(site):
    assert (site.deploy(kernels="stock"), site.ways()) == (True, ["stock", "stock"])
    assert (site.deploy(kernels="none"), site.ways()) == (True, [None, None])


def test_a_lost_timing_job_fails_no_deployment_and_is_tried_again(site):
    site.fastest = ""
    site.deploy()
    assert site.ways() == [None, None]
    assert "job 7 was cancelled" in site.said[0]
    site.fastest = "onednn"
    assert (site.deploy(), site.ways()) == (True, ["onednn", "onednn"])


def test_the_active_release_is_not_given_a_library_that_fails(site):
    site.healthy = False
    site.deploy(kernels="stock")  # TensorFlow's own kernels only get a report
    with pytest.raises(FxstackError, match="failed verification"):
        site.deploy(kernels="fxstack")
    assert site.ways() == ["stock", "stock"]


def test_a_rollback_times_nothing_and_keeps_the_releases_own_choice(site):
    assert (site.deploy(rollback=True), site.ways()) == (False, [None, None])
    site.deploy()
    assert (site.deploy(rollback=True), site.ways()) == (False, ["fxstack", "fxstack"])
    assert (site.deploy(rollback=True, kernels="stock"), site.ways()) == (True, ["stock", "stock"])


def test_pruning_and_removal_take_the_record_and_the_library(prefix):
    prefix.create()
    library = stock(prefix.store, "kernels.so", b"compiled")
    for name in ("old", "new"):
        write_record(fake_release(prefix, name) / "manifest.json", {"kernels": None})
        call(prefix, on_node.record, release=name, choice={"way": "stock"})
    write_record(prefix.releases / "old/manifest.json", {"kernels": library.record()})
    releases.activate(prefix, "new", None, event=event())
    assert prune(prefix, 0, check=False) == ["old"]
    assert [file.name for file in prefix.kernel_record("new").parent.iterdir()] == ["new.json"]
    assert not prefix.store.has(library)
    cleanup.remove(prefix, check=False)
    assert not prefix.root.exists()
