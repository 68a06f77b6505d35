"""The spack provider's planning, checks, downloads and upkeep. molecule/spack runs it for real."""

from __future__ import annotations

import ast
from pathlib import Path

import pytest

from fxstack import _checks
from fxstack._checks.model import Needs
from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._deploy import spack_downloads
from fxstack._node.facts import node_facts
from fxstack._node.release import cleanup, releases
from fxstack._node.spack import spack_build, spack_files
from fxstack._stacks import stacks
from fxstack._stacks.spack import inputs, recording
from tests.support import ARCH, GIB, REPO, artifact_of, call, edit, stock, write
from tests.support.nodes import FUJITSU_MPI, READY, facts
from tests.support.plays import Play, described, platform_of, resolved
from tests.support.web import Server

FCC = {"folder": FUJITSU_MPI["root"], "version": "4.10.0"}


def node(spack: Json | None = None, **changes: object) -> Json:
    return {**facts(**changes), "spack": {**READY, **(spack or {})}}


def choices(**variables: object) -> Json | None:
    return described(node(), provider="spack", **variables)["spack"]


def plan(found: Json, stack: object = stacks.SHIPPED / "tf2.20", **variables: object) -> Json:
    return platform_of(found, provider="spack", stack=str(stack), **variables)


def test_the_facts_report_an_adopted_spack_and_a_wrong_compiler_folder(
    prefix: Prefix, tmp_path: Path
) -> None:
    write(tmp_path / "spack/lib/spack/spack/__init__.py", '__version__ = "0.23.1"\n')
    wanted = choices(spack_root=str(tmp_path / "spack"), spack_site="fx700", spack_compiler_dir="/nowhere")
    found = call(prefix, node_facts.facts, spack=wanted)["spack"]
    assert found.keys() == READY.keys()
    assert found["version"] == "0.23.1"
    assert "/nowhere does not exist" in found["compiler_problem"]
    assert not prefix.root.exists()


@pytest.mark.parametrize(
    ("check", "found", "words"),
    [
        ("fcc", node({"compiler_problem": "/x has no bin/fcc."}), "/x has no bin/fcc"),
        ("fcc", node({"fujitsu": FCC}, arch="x86_64", a64fx=False), "fxstack_executor"),
        ("spack", node({"root": "/s", "version": "1.0.2"}), "This is Spack 1.0.2"),
        ("spack", node({"root": "/s", "version": ""}), "holds no Spack"),
        ("spack", node({"packages_root": "/p", "packages_api": "v2.5"}), "/p is not"),
        ("tools", node({"lacking_tools": ["gpg"]}), "needs gpg"),
        ("locks", node({"locks": False}), "without locks"),
        ("noexec", node(paths__build__noexec=True), "mounted noexec"),
        ("spack-path", node(paths__prefix__path="/opt/fx stack"), "plain path"),
        ("spack-path", node(paths__prefix__path="/" + "x" * 110), "at most 107"),
        ("disk", node(paths__build__free=10 * GIB), "needs 20"),
    ],
)
def test_each_problem_is_named_before_a_build(check: str, found: Json, words: str) -> None:
    needs = Needs(**stacks.find("tf2.2").requirements(), builds=True, installs=True)
    assert _checks.review(node(), needs) == []
    (finding,) = _checks.review(found, needs)
    assert (finding.level, finding.id) == ("error", check)
    assert words in finding.finding + finding.fix


def test_a_build_is_named_by_its_inputs_and_not_by_its_prefix(whole_stack: Path) -> None:
    first = plan(node(), whole_stack)["release"]
    write(whole_stack / "spack.lock", "left by spack install")
    assert plan(node(paths__prefix__path="/elsewhere"), whole_stack)["release"] == first
    others = [
        plan(node(), whole_stack, spack_variants="+wheel"),
        plan(node({"fujitsu": FCC}), whole_stack),
        plan(node(mpis=[FUJITSU_MPI]), whole_stack),
        plan(node(install__generation=5), whole_stack),
    ]
    edit(whole_stack / "shared/patches/horovod-keras-2.patch", "---", "A remark.\n---")
    assert len({first, plan(node(), whole_stack)["release"], *(other["release"] for other in others)}) == 6


def test_without_mpi_the_build_has_gloo_alone() -> None:
    assert plan(node(mpis=[]), spack_variants="+wheel")["spack_site"]["fxstack"] == {
        "require": ["+wheel ~mpi"]
    }


def test_tf2_2_on_a64fx_is_for_spack_alone() -> None:
    vendor = stacks.SHIPPED / "tf2.2"
    assert plan(node({"fujitsu": FCC}), vendor)["conflicts"] == []
    assert "Set fxstack_spack_site" in plan(node(), vendor)["conflicts"][0]
    by_wheels = platform_of(facts(), stack=str(vendor))
    assert "Set fxstack_provider: spack" in by_wheels["conflicts"][0]


def test_a_stack_without_an_environment_is_named(stack_folder: Path) -> None:
    (stack_folder / "spack.yaml").unlink()
    assert "has no spack.yaml" in plan(node(), stack_folder)["conflicts"][0]


@pytest.mark.parametrize("tag", ["cp36", "cp39", "cp310", "cp311", "cp312", "cp313"])
@pytest.mark.parametrize("arch", stacks.ARCHITECTURES)
def test_the_solver_is_locked_for_each_systems_python(tag: str, arch: str) -> None:
    assert sorted(wheel["name"] for wheel in inputs.solver(tag, arch)) == [
        "cffi",
        "clingo",
        "pycparser",
    ]


def test_all_that_spack_imports_parses_as_python_3_6() -> None:
    for file in REPO.glob("spack_repo/**/*.py"):
        ast.parse(file.read_text(), file, feature_version=(3, 6))
        assert "__future__" not in file.read_text(), file


@pytest.mark.parametrize(
    "variables",
    [
        {"spack_archives": {"spak": {"url": "file:///a.tar", "sha256": "0" * 64}}},
        {"spack_archives": {"spack": {"url": "file:///a.tar"}}},
        {"spack_variants": "+wheel; reboot"},
        {"spack_compiler_dir": "tcsds"},
    ],
)
def test_a_malformed_setting_is_named(variables: Json) -> None:
    with pytest.raises(BadInputError, match=f"fxstack_{next(iter(variables))}"):
        resolved(**variables)


def test_an_archives_url_stays_on_the_controller() -> None:
    archives = {"spack": {"url": "https://me:secret@127.0.0.1/spack.tar", "sha256": "0" * 64}}
    assert "secret" not in str(choices(spack_archives=archives))


def test_sources_come_by_hash_from_the_first_address_that_has_them(server: Server, tmp_path: Path) -> None:
    context = Play({"cn1": facts()}, cache_dir=str(tmp_path)).on("cn1")
    wanted = artifact_of("a.tar.gz", b"right")
    server.routes.update({"/1/a.tar.gz": b"wrong", "/2/a.tar.gz": b"right"})
    entry = {"package": "a", "path": "p", "sha256": wanted.sha256, "urls": [f"{server.url}/1/a.tar.gz"]}
    with pytest.raises(FxstackError, match="No address gave the source of a"):
        spack_downloads.sources(context, [entry])
    entry["urls"].append(f"{server.url}/2/a.tar.gz")
    assert spack_downloads.sources(context, [entry]) == {"p": wanted}
    for unpinned in ({**entry, "sha256": None}, {"package": "a", "git": server.url, "commit": None}):
        with pytest.raises(FxstackError, match="no SHA-256 or full commit"):
            spack_downloads.sources(context, [unpinned])


def test_the_role_records_what_a_stack_lacks_and_leaves_the_stack_alone(
    server: Server, stack_folder: Path, tmp_path: Path
) -> None:
    for file in stack_folder.glob("sources/*"):
        file.unlink()
    server.routes["/a.tar.gz"] = b"source"
    text = f'{{"format": 1, "version": "1", "url": "{server.url}/a.tar.gz", "sha256": null}}'
    file = write(stack_folder / "sources/a.json", text)
    context = Play({"cn1": facts()}, cache_dir=str(tmp_path / "cache"), stack=str(stack_folder)).on("cn1")
    recording.record(context.stack, "aarch64", context.downloader, context.cache, print)
    assert (
        artifact_of("", b"source").sha256
        in recording.recorded(context.stack, context.cache)["stacks/mine/sources/a.json"]
    )
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("stack", "variants", "compiles", "clang"),
    [("tf2.20", "", False, False), ("tf2.20", "~wheel", True, True), ("tf2.2", "", True, False)],
)
def test_only_upstreams_source_build_asks_for_clang(
    stack: str, variants: str, compiles: bool, clang: bool
) -> None:
    chosen = choices(spack_variants=variants, stack=stack)
    assert (chosen["compiles_tensorflow"], chosen["needs_clang"]) == (compiles, clang)


def test_a_later_job_skips_what_an_earlier_one_built(
    prefix: Prefix, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    write(tmp_path / "done/.spack/install_times.json")
    spack_build.build(
        prefix, "key", str(tmp_path), [{"prefix": str(tmp_path / "done"), "label": "Building"}], 1
    )
    assert capsys.readouterr().out == ""


def test_a_new_generation_renames_every_build(prefix: Prefix) -> None:
    def ids() -> list[str]:
        found = platform_of(facts(arch=ARCH, pythons=[], install=releases.status(prefix)))
        return [found["release"], found["horovod_key"], found["python"]["built"]]

    before = ids()
    cleanup.start_generation(prefix, 1)
    assert not set(before) & set(ids())


def test_cleaning_deletes_downloads_and_keeps_what_was_compiled(store: Store) -> None:
    download, compiled = stock(store, "a.whl", b"12345"), stock(store, "horovod.whl", b"compiled")
    store.remember("horovod-abc", compiled)
    assert cleanup.delete_downloads(store, check=True) == 5
    assert store.has(download)
    assert [cleanup.delete_downloads(store, check=False) for _ in range(2)] == [5, 0]
    assert (store.has(download), store.recall("horovod-abc")) == (False, compiled)


def test_check_mode_counts_all_that_cleaning_frees(prefix: Prefix) -> None:
    prefix.create()
    layout = spack_files.Layout(prefix, "")
    stock(prefix.store, "a.whl", b"1")
    write(layout.sources / "a", "12")
    write(layout.cache / "blobs/a", "1234")
    assert [cleanup.clean(prefix, check) for check in (True, False, True)] == [7, 7, 0]


def test_bazels_last_count_is_the_progress(tmp_path: Path) -> None:
    log = write(tmp_path / "log", b"\xff[+] /usr\n")
    assert spack_build._bazel_progress(log) == ""
    write(log, "[12 / 90] Compiling a.cc\n[1,204 / 9,876] Compiling b.cc\n")
    assert spack_build._bazel_progress(log) == "bazel: 1,204 of 9,876 actions"


def test_a_lock_goes_when_its_inputs_change_unless_it_comes_with_them(prefix: Prefix) -> None:
    name, source = "stacks/s/spack.lock", "stacks/s/sources/a.json"
    lock = spack_files.Layout(prefix, "key").build / name
    for files, kept in [
        ({source: "1", name: "lock"}, True),
        ({source: "1"}, True),
        ({source: "2", name: "lock"}, True),
        ({source: "3"}, False),
    ]:
        spack_files.lay_out(prefix, "key", files, [], {"stack": "s"})
        assert lock.exists() == kept
