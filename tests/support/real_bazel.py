"""Real bazels, and a small workspace with TensorFlow's targets and ways of fetching, on loopback."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import time
from pathlib import Path
from typing import Iterator

import pytest

from tests.support import output, script
from tests.support.workspaces import GIT, HTTP, Site, commit, serve_git, tarball

PACKAGE = "tensorflow/tools/pip_package"
SUM = "654321"  # what the workspace's program prints: a digit from each of its libraries
_TEN_YEARS = 10 * 365 * 86400
_LIBRARY = 'cc_library(name = "lib", srcs = glob(["**/a.c"]), visibility = ["//visibility:public"])'
# As rules_go does: an index with no checksum names the archive for the host's processor.
_RULES = """
def _sdk(ctx):
    ctx.download(ctx.attr.index, "index.json")
    machine = ctx.execute(["uname", "-m"]).stdout.strip()
    url, sha256 = json.decode(ctx.read("index.json"))[machine]
    ctx.download_and_extract(url, sha256 = sha256, stripPrefix = "top")
    ctx.file("BUILD", '''
toolchain_type(name = "type")
filegroup(name = "tools")
toolchain(name = "sdk", toolchain = ":tools", toolchain_type = ":type")
''')

sdk = repository_rule(_sdk, attrs = {"index": attr.string()})
"""
_PACK = """import sys, zipfile
with zipfile.ZipFile(sys.argv[2], "w") as wheel:
    wheel.write(sys.argv[1], "tensorflow/sum")
    wheel.writestr("tensorflow/__init__.py", "")
    wheel.writestr("tensorflow-2.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tensorflow\\nVersion: 2")
    wheel.writestr("tensorflow-2.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
    wheel.writestr("tensorflow-2.dist-info/RECORD", "")
"""


def programs() -> list[str]:
    """FXSTACK_TEST_BAZELS, a list like PATH, or else the bazel on PATH."""
    return (os.environ.get("FXSTACK_TEST_BAZELS") or shutil.which("bazel") or "").split(os.pathsep)


def install(program: str, prefix: Path) -> str:
    """Make it PREFIX/bin/bazel, as the recipes would run it, and give its version."""
    if not program:
        pytest.skip("needs bazel")
    named = re.search(r"bazel (\d[\d.]*\d)", output(program, "--version"))
    version = (
        named[1] if named else output("dpkg-query", "-Wf", "${source:Upstream-Version}", "bazel-bootstrap")
    )
    version = version.partition("+")[0]
    if not 4 <= int(version.split(".")[0]) <= 7:
        pytest.skip("needs bazel 4 to 7, which reads a WORKSPACE")
    options = ["--host_jvm_args=-XX:TieredStopAtLevel=1"]  # these runs are too short to repay the JIT
    if not named:  # Debian's finds its own files by the system's settings, which fxstack leaves out
        options += ["--install_base=/usr/share/bazel", "--trust_install_base"]
    conda = Path(program).parents[1]  # conda-forge's has its JDK beside it, and files that run only there
    options += [f"--install_base={base}" for base in conda.glob("share/bazel/install/*")]
    for file in conda.glob("share/bazel/install/**/*"):
        os.utime(file, (time.time() + _TEN_YEARS,) * 2)  # bazel takes an earlier date for tampering
    java = "".join(f"export JAVA_HOME={shlex.quote(str(jdk.parent))}\n" for jdk in conda.glob("lib/jvm/bin"))
    run = f'{java}exec {shlex.join([program, *options])} "$@"'
    script(prefix / "bin/bazel", f'[ "$1" = --version ] && exec echo bazel {version}\n{run}')
    return version


@contextlib.contextmanager
def loopback_only() -> Iterator[dict[str, str]]:
    """Variables with which bazel reaches no other host, whatever it is asked for."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost"}


def _forwarding(language: str, *kinds: str) -> dict[str, str]:
    names = [f"{language}_{kind}" for kind in ("binary", "import", "library", "toolchain", *kinds)]
    macros = "".join(f"def {name}(**options):\n    native.{name}(**options)\n" for name in names)
    return {f"{language}/BUILD": "", f"{language}/defs.bzl": macros, "toolchains/BUILD": ""}


def _unused(file: str, *names: str) -> dict[str, str]:
    macros = "".join(f"def {name}(**options):\n    pass\n" for name in names)
    return {str(Path(file).with_name("BUILD")): "", file: macros}


# What bazel's own toolchain files load, and would fetch from another host.
STAND_INS = {
    "rules_cc": _forwarding("cc", "toolchain_suite"),
    "rules_java": _forwarding("java", "runtime"),
    "rules_python": _unused("python/defs.bzl", "py_binary", "py_library", "py_runtime_pair", "py_test"),
    "bazel_skylib": _unused("bzl_library.bzl", "bzl_library"),
}


def bare_workspace(site: Site, rules: str = "", sources: str = "") -> dict[str, str]:
    """TensorFlow's target, which needs only the labels in `sources`."""
    own = "".join(f'http_archive(name = "{n}", {site.archive(n, f)})\n' for n, f in STAND_INS.items())
    configs = ("nogcp", "nonccl", "mkl_aarch64_threadpool")
    return {
        "WORKSPACE": HTTP + GIT + own + rules,
        ".bazelrc": "".join(f"build:{name} --define={name}=1\n" for name in configs)
        + "build --spawn_strategy=local\n",
        "BUILD": "",
        f"{PACKAGE}/BUILD": f'filegroup(name = "wheel", srcs = {sources.split()})',
    }


def workspace(site: Site, folder: Path) -> dict[str, str]:
    """One with a repository of each kind. Its wheel holds a program that prints SUM."""

    def code(name: str, value: int) -> str:
        return f"int {name}(void) {{ return {value}; }}\n"

    commit(folder / "cloned", {"a.c": code("cloned", 0)})
    deep = site.archive("deep", {"BUILD": _LIBRARY, "a.c": code("deep", 1)})
    macro = f'{HTTP}def deps():\n    http_archive(name = "deep", {deep})\n'
    named = site.archive("named", {"BUILD": _LIBRARY, "a.c": code("named", 300)})
    bare = site.publish("bare.tar.gz", tarball({"part/a.c": code("bare", 4000), "other": ""}))["url"]
    unstripped = site.publish("unstripped.tar.gz", tarball({"a.c": code("unstripped", 50000)}))["url"]
    single = site.publish("single.c", code("single", 600000).encode())["url"]
    sdks = {
        arch: list(site.publish(f"sdk-{arch}.tar.gz", tarball({"bin/tool": f"\0{arch}"})).values())
        for arch in ("x86_64", "aarch64")
    }
    rules = f"""
http_archive(name = "outer", {site.archive("outer", {"BUILD": "", "deps.bzl": macro})})
http_archive(name = "named", canonical_id = "one", {named})
http_archive(name = "never_used", {site.archive("never_used")})
http_archive(name = "bare", url = "{bare}", strip_prefix = "top/part", build_file = "//:lib.BUILD")
http_archive(name = "unstripped", url = "{unstripped}", build_file = "//:lib.BUILD")
http_file(name = "single", urls = ["{single}"], downloaded_file_path = "single.c")
new_git_repository(name = "cloned", remote = "{serve_git(site.server, folder / "cloned")}",
    branch = "main", build_file = "//:lib.BUILD", patches = ["//:a.patch"], patch_args = ["-p1"])
load("@outer//:deps.bzl", "deps")
deps()
load("//:rules.bzl", "sdk")
sdk(name = "go_sdk", index = "{site.publish("index.json", json.dumps(sdks).encode())["url"]}")
register_toolchains("@go_sdk//:sdk")
"""
    libraries = ("deep", "cloned", "named", "bare", "unstripped")
    calls = [f"{name}()" for name in (*libraries, "single")]
    return {
        **bare_workspace(site, rules),
        "rules.bzl": _RULES,
        "lib.BUILD": _LIBRARY,
        "a.patch": f"--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-{code('cloned', 0)}+{code('cloned', 20)}",
        f"{PACKAGE}/pack.py": _PACK,
        f"{PACKAGE}/sum.c": f"#include <stdio.h>\nint {', '.join(calls)};\n"
        f'int main(void) {{ printf("%d", {" + ".join(calls)}); }}',
        f"{PACKAGE}/BUILD": f"""
cc_binary(name = "sum", srcs = ["sum.c", "@single//file"], deps = {[f"@{n}//:lib" for n in libraries]})
genrule(name = "wheel", srcs = ["pack.py", ":sum"], outs = ["wheel_house/tensorflow-2-py3-none-any.whl"],
    cmd = "python3 $(location pack.py) $(location :sum) $@")
""",
    }
