"""Deriving bazel's downloads from workspaces in upstream's idioms, and real bazel building from them."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

import pytest
from support import Server, output, run, tool, wheel, write
from workspaces import GIT, HTTP, Site, commit, serve_git, tarball

from fxstack import _git, _pins
from fxstack._artifacts import Artifact
from fxstack._download import Downloader, file_name
from fxstack._errors import BadInputError, FxstackError
from spack_repo.fxstack.logic import bazel_build

# A rule of the project's own behind a macro, a folder as a repository, and one that is generated.
REPO_BZL = """
def _fetch(ctx):
    if ctx.name not in ctx.os.environ.get("SYSTEM_LIBS", "").split(","):
        ctx.download_and_extract(ctx.attr.urls, "", ctx.attr.sha256, "", ctx.attr.strip_prefix)
    for patch in ctx.attr.patches:
        ctx.patch(ctx.path(Label(patch)), strip = 1)

_archive = repository_rule(_fetch, attrs = {
    "urls": attr.string_list(), "sha256": attr.string(), "strip_prefix": attr.string(),
    "patches": attr.string_list(),
})

def archive(name, **options):
    if not native.existing_rule(name):
        _archive(name = name, **options)

def _inner(ctx):
    ctx.symlink(ctx.path(ctx.attr.top).dirname.get_child("inner"), ".")

vendored = repository_rule(_inner, attrs = {"top": attr.label(default = "//:WORKSPACE")})

def _settings(ctx):
    ctx.file("BUILD")
    machine = ctx.execute(["uname", "-m"]).stdout.strip()
    ctx.template("host.bzl", Label("//:host.tpl"), {"%{machine}": machine}, False)

settings = repository_rule(_settings)

def _probe(ctx):
    ctx.execute(["gcc", "--version"])

probe = repository_rule(_probe)

for_build_files = rule(implementation = _probe, attrs = {"deps": attr.label_list(providers = [CcInfo])})
"""
PROJECT = {"repo.bzl": REPO_BZL, "host.tpl": 'MACHINE = "%{machine}"\n', "BUILD": ""}
OURS = 'load("//:repo.bzl", "archive", "probe", "settings", "vendored")\n'


@pytest.fixture
def site(tmp_path: Path, server: Server) -> Site:
    return Site(tmp_path, server)


def files_of(downloads: list[dict]) -> set[str]:
    return {file_name(entry["url"]).replace(".tar.gz", "") for entry in downloads}


def macro(body: str) -> str:
    return f"{HTTP}def deps():\n    {body}\n"


def test_loads_are_followed_through_archives_patches_and_generated_repositories(site: Site) -> None:
    old, new = (f'http_archive(name = "deep", {site.archive(name)})' for name in ("unpatched", "patched"))
    grpc = site.archive("grpc", {"deps.bzl": macro(old)})
    workspace = f"""workspace(name = "org_project")
{OURS}
vendored(name = "inner")
settings(name = "settings")
probe(name = "local_probe")
archive(name = "grpc", patches = ["@org_project//:grpc.patch"], {grpc})
archive(name = "grpc", {site.archive("second")})
archive(name = "zlib", {site.archive("zlib")})
load("@grpc//:deps.bzl", "deps")
deps()
load("@inner//:deps.bzl", inner_deps = "deps")
inner_deps()
load("@settings//:host.bzl", "MACHINE")
TOOLS = dict(aarch64 = dict({site.archive("arm")}), x86_64 = dict({site.archive("x86")}))
archive(name = "tool", **TOOLS[MACHINE])
"""
    files = {
        **PROJECT,
        "WORKSPACE": workspace,
        "grpc.patch": f"--- a/deps.bzl\n+++ b/deps.bzl\n@@ -3 +3 @@\n-    {old}\n+    {new}\n",
        "inner/deps.bzl": macro(f'http_archive(name = "llvm", {site.archive("llvm")})'),
    }
    found = site.derive(files, platforms=["x86_64", "aarch64"], environment={"SYSTEM_LIBS": "zlib"})
    by_file = {entry["url"].replace(site.server.url, ""): entry.get("arch") for entry in found}
    common = dict.fromkeys(["/grpc.tar.gz", "/patched.tar.gz", "/llvm.tar.gz"])
    assert by_file == {**common, "/arm.tar.gz": "aarch64", "/x86.tar.gz": "x86_64"}
    assert all(site.cache.has(Artifact(file_name(entry["url"]), entry["sha256"])) for entry in found)


def test_of_one_name_the_last_before_a_load_counts(site: Site) -> None:
    a, b, c = (f'http_archive(name = "same", {site.archive(name)})\n' for name in "abc")
    assert files_of(site.derive({"WORKSPACE": HTTP + a + b + GIT + c})) == {"b"}


def test_bazels_own_repositories_are_added_unless_the_workspace_has_them(site: Site) -> None:
    files = {"WORKSPACE": f'{HTTP}http_archive(name = "rules_java", {site.archive("mine")})'}
    cc, java = site.archive("cc"), site.archive("java")
    seven = {
        "workspace_deps.bzl": f"WORKSPACE_REPOS = dict(rules_cc = dict({cc}), rules_java = dict({java}))"
    }
    part = f'{HTTP}http_archive(name = "rules_cc", {cc})\nhttp_archive(name = "rules_java", {java})'
    two = {
        "src/main/java/com/google/devtools/build/lib/bazel/rules/java/jdk.WORKSPACE": part,
        "compile.sh": "",
    }
    assert files_of(site.derive(files, seven)) == files_of(site.derive(files, two)) == {"mine", "cc"}
    with pytest.raises(FxstackError, match="does not say which repositories it adds"):
        site.derive(files, {"compile.sh": ""})


def test_skip_leaves_out_all_but_what_is_loaded(site: Site) -> None:
    names = ("model_a", "python_x86_64", "python_aarch64")
    workspace = HTTP + OURS + "".join(f'http_archive(name = "{n}", {site.archive(n)})\n' for n in names)
    workspace += f'archive(name = "ours", {site.archive("ours")})\n'
    workspace += f'http_archive(name = "model_rules", {site.archive("rules", {"a.bzl": "A = 1"})})\n'
    files = {**PROJECT, "WORKSPACE": workspace + 'load("@model_rules//:a.bzl", "A")'}
    found = site.derive(files, skip={"why": ["model_*", "python_{other}", "rule:_archive"]})
    assert files_of(found) == {"python_aarch64", "rules"}


def rule(body: str, given: str = "") -> dict[str, str]:
    text = f"def _run(ctx):\n    {body}\nodd = repository_rule(_run)\n"
    return {"odd.bzl": text, "WORKSPACE": f'load(":odd.bzl", "odd")\nodd(name = "it", {given})\n'}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"WORKSPACE": "new_kind_of_rule(name = 'a')"}, r"new_kind_of_rule is not known \[@//:WORKSPACE:1\]"),
        ({"WORKSPACE": "load('@nowhere//:a.bzl', 'deps')\ndeps()"}, "@nowhere is not declared"),
        ({"WORKSPACE": "load(':a.bzl', 'A')\nA[0]", "a.bzl": "A = [1]\nA.append(odd)"}, "odd is not known"),
        ({"WORKSPACE": "def ("}, "cannot be parsed"),
        ({"README": ""}, "WORKSPACE cannot be read"),
        (rule("ctx.execute(['go', 'get'])", "importpath = 'a'"), r"it \(rule:odd\): it runs go"),
        (rule("ctx.download('https://unused.invalid/a', 'a')"), "no checksum for https://unused.invalid/a"),
        (rule(f"ctx.download('file:///a', 'a', '{'0' * 64}')"), "no http or https address"),
        (rule("ctx.download(ctx.read('/etc/hostname'))"), "no such file"),
        (rule("ctx.file('../other/a', '')\n    ctx.download"), "outside its own folder"),
        ({"WORKSPACE": GIT + "git_repository(name = 'a', remote = '/a', tag = 'v')"}, "no http or https"),
    ],
)
def test_what_is_not_understood_gives_no_list(site: Site, files: dict[str, str], message: str) -> None:
    with pytest.raises(FxstackError, match=message):
        site.derive(files)
    assert _pins.lacking(site.folder) == ["code-downloads"]


def test_macros_that_shell_commands_have_patched_are_not_believed(site: Site) -> None:
    archive = site.archive("a", {"deps.bzl": macro("pass")})
    workspace = f'{HTTP}http_archive(name = "a", patch_cmds = ["sed -i s/a/b/ deps.bzl"], {archive})\n'
    assert files_of(site.derive({"WORKSPACE": workspace})) == {"a"}
    with pytest.raises(FxstackError, match="shell commands patch it"):
        site.derive({"WORKSPACE": workspace + 'load("@a//:deps.bzl", "deps")\ndeps()'})


def test_every_dead_or_altered_download_is_named_and_the_rest_are_kept(site: Site) -> None:
    workspace = HTTP + "".join(f'http_archive(name = "{n}", {site.archive(n)})\n' for n in "abc")
    served = dict(site.server.routes)
    del site.server.routes["/a.tar.gz"]
    site.server.routes["/b.tar.gz"] = b"altered"
    with pytest.raises(FxstackError, match=r'(?s)a \(rule:http_archive\).*404.*b \(rule.*SHA-256.*"skip"'):
        site.derive({"WORKSPACE": workspace})
    site.server.routes.update(served)
    site.pin()
    assert [path for path, _ in site.server.requests].count("/c.tar.gz") == 1


def test_a_list_from_other_sources_is_refused_and_kept(site: Site) -> None:
    site.derive({"WORKSPACE": ""})
    site.source("code", version="2", **site.publish("code.tar.gz", tarball({"WORKSPACE": "# 2"})))
    with pytest.raises(BadInputError, match='Set its "downloads" to null'):
        site.pin()
    assert site.read("code-downloads")["downloads"] == []


def test_pips_files_are_chosen_for_each_architecture(
    site: Site, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    good = [f"cp311-cp311-manylinux_2_17_{arch}.manylinux2014_{arch}" for arch in ("x86_64", "aarch64")]
    bad = ["cp312-cp312-manylinux2014_aarch64", "cp311-cp311-musllinux_1_2_aarch64", "cp311-cp311-win_amd64"]
    projects = {
        "NumPy==1.0": [wheel(tmp_path, "numpy", tag=tag) for tag in good + bad],
        "six==1.0": [wheel(tmp_path, "six", tag="py2.py3-none-any"), write(tmp_path / "six-1.0.tar.gz", "a")],
        "lit==1.0": [write(tmp_path / "lit-1.0.tar.gz", "b")],
        "nvidia-nccl==1.0": [wheel(tmp_path, "nvidia-nccl")],
        "colorama==1.0 ; sys_platform == 'win32'": [wheel(tmp_path, "colorama")],
    }
    lock = "# made by pip-compile\n"
    for pin, files in projects.items():
        site.server.publish(*files)
        hashes = [site.publish("any", file.read_bytes())["sha256"] for file in files]
        lock += " \\\n    --hash=sha256:".join([pin, *hashes]) + "\n    # via another\n"
    site.server.publish(wheel(tmp_path, "six", "2.0"))
    monkeypatch.setenv("PIP_INDEX_URL", f"{site.server.url}/simple")
    files = {
        "lock.txt": lock,
        "pip.bzl": "pip_repository = repository_rule(lambda ctx: ctx.execute(['python']))",
        "WORKSPACE": 'load(":pip.bzl", "pip_repository")\n'
        'pip_repository(name = "pypi", requirements_lock = "//:lock.txt")\n'
        'pip_repository(name = "unused", requirements_lock = "//:none.txt")\n'
        'load("@pypi//:requirements.bzl", "install_deps")\ninstall_deps()',
    }
    settings = {"environment": {"HERMETIC_PYTHON_VERSION": "3.11"}, "skip": {"GPUs": ["pip:nvidia-*"]}}
    found = site.derive(files, platforms=["x86_64", "aarch64"], **settings)
    assert {entry["wheel"]: entry.get("arch") for entry in found} == {
        f"numpy-1.0-{good[0]}.whl": "x86_64",
        f"numpy-1.0-{good[1]}.whl": "aarch64",
        "six-1.0-py2.py3-none-any.whl": None,
        "lit-1.0.tar.gz": None,
    }
    assert not any("url" in entry for entry in found)


def forwarding(language: str, *kinds: str) -> dict[str, str]:
    names = [f"{language}_{kind}" for kind in ("binary", "import", "library", "toolchain", *kinds)]
    macros = "".join(f"def {name}(**options):\n    native.{name}(**options)\n" for name in names)
    return {f"{language}/BUILD": "", f"{language}/defs.bzl": macros, "toolchains/BUILD": ""}


def unused(file: str, *names: str) -> dict[str, str]:
    macros = "".join(f"def {name}(**options):\n    pass\n" for name in names)
    return {str(Path(file).with_name("BUILD")): "", file: macros}


# What bazel's own toolchain files load, so that it has nothing to ask another host for.
STAND_INS = {
    "rules_cc": forwarding("cc", "toolchain_suite"),
    "rules_java": forwarding("java", "runtime"),
    "rules_python": unused("python/defs.bzl", "py_binary", "py_library", "py_runtime_pair", "py_test"),
    "bazel_skylib": unused("bzl_library.bzl", "bzl_library"),
}


def test_real_bazel_builds_from_the_list_with_the_server_gone_and_a_later_job_resumes(tmp_path: Path) -> None:
    program, compiler = os.environ.get("FXSTACK_TEST_BAZEL") or tool("bazel"), tool("gcc")
    major = int([*re.findall(r"bazel (\d+)", output(program, "--version")), 4][0])  # Debian's 4 names none
    if not 4 <= major <= 7:
        pytest.skip("needs bazel 4 to 7, which reads a WORKSPACE and can be forbidden to download")
    library = 'cc_library(name = "lib", srcs = ["a.c"], visibility = ["//visibility:public"])'
    with Server() as server:
        site = Site(tmp_path, server)
        revision = commit(tmp_path / "cloned", {"a.c": "int cloned(void) { return 0; }\n"})
        deep = site.archive("deep", {"BUILD": library, "a.c": "int deep(void) { return 1; }"})
        outer = site.archive(
            "outer", {"BUILD": "", "deps.bzl": macro(f'http_archive(name = "deep", {deep})')}
        )
        named = site.archive("named", {"BUILD": library, "a.c": "int named(void) { return 300; }"})
        bare = site.publish("bare.tar.gz", tarball({"a.c": "int bare(void) { return 4000; }"}))["url"]
        workspace = HTTP + GIT + OURS
        workspace += "".join(
            f'http_archive(name = "{n}", {site.archive(n, f)})\n' for n, f in STAND_INS.items()
        )
        workspace += f"""archive(name = "outer", {outer})
http_archive(name = "named", canonical_id = "one", {named})
http_archive(name = "bare", url = "{bare}", strip_prefix = "top", build_file = "//:lib.BUILD")
new_git_repository(name = "cloned", remote = "{serve_git(server, tmp_path / "cloned")}",
    commit = "{revision}", build_file = "//:lib.BUILD", patches = ["//:a.patch"], patch_args = ["-p1"])
load("@outer//:deps.bzl", "deps")
deps()
"""
        parts = ("deep", "cloned", "named", "bare")
        files = {
            **PROJECT,
            "WORKSPACE": workspace,
            "lib.BUILD": library,
            "a.patch": "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n"
            "-int cloned(void) { return 0; }\n+int cloned(void) { return 20; }\n",
            "BUILD": f'cc_binary(name = "sum", srcs = ["sum.c"], deps = {[f"@{n}//:lib" for n in parts]})',
            "sum.c": "#include <stdio.h>\nint deep(), cloned(), named(), bare();\n"
            'int main() { printf("%d", deep() + cloned() + named() + bare()); }',
        }
        downloads = site.derive(files)

    tools = tmp_path / "lasting/bin"
    script = bazel_build.compiler_script(compiler, False, {"SPACK_RPATH_DIRS": "/opt/site/lib"})
    bazel_build.write_tools(tools, script, bazel_build.python_script(tool("python3"), ""))
    logs = []
    for job in ("first", "second"):
        source = tmp_path / job / "source"
        for name, text in files.items():
            write(source / name, text)
        stage_as_spack_does(downloads, site, source)
        with bazel_build.output_folder(str(tmp_path / job), "sum", {}) as folder:
            command = bazel_build.command(folder, tmp_path / "lasting/cache", 1, major)
            command.remove("--nosystem_rc")  # Debian's bazel finds its own files by it
            command += [*bazel_build.serve(downloads, source), "--spawn_strategy=local", "//:sum"]
            done = run(
                program, *command, cwd=source, env=bazel_build.environment(tools, [], folder, os.environ)
            )
            assert done.returncode == 0, done.stderr
            assert output(source / "bazel-bin/sum") == "4321"
            headers = output(tool("readelf"), "--wide", "-ld", source / "bazel-bin/sum")
            logs.append(re.findall(r"\d+ processes: .*", done.stderr)[0])
        assert not folder.exists()
    assert set(re.findall(r"(?m)^ +LOAD .* (\w+)$", headers)) == {"0x10000"}
    assert "/opt/site/lib" in headers
    assert ["local" in log for log in logs] == [True, False]
    assert "cache hit" in logs[1]


def stage_as_spack_does(downloads: list[dict], site: Site, source: Path) -> None:
    for entry in downloads:
        if "git" in entry:
            artifact = _git.archive(entry["git"], entry["commit"], False, Downloader(), site.cache)
        else:
            artifact = Artifact(file_name(entry["url"]), entry["sha256"])
        file, staged = site.cache.path(artifact), source / bazel_build.STAGED
        if "files" in entry:
            (staged / "repositories" / entry["name"]).mkdir(parents=True)
            output("tar", "xf", file, "--strip-components=1", cwd=staged / "repositories" / entry["name"])
        else:
            shutil.copytree(file.parent, staged / "files" / entry["sha256"])
