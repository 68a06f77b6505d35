"""`fxstack import-env`, on files of our own in each of the vendor's dialects."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from fxstack._core.errors import BadInputError
from fxstack._core.proxy import Proxy
from fxstack._deploy.settings import resolve
from fxstack._stacks import import_env, stacks
from tests.support import REPO, output, run, tool, write
from tests.support.plays import SPECS

FILES = Path(__file__).with_name("env_src")
MANUAL, LATER = (FILES / "manual.src").read_text(), (FILES / "2.7.src").read_text()


@pytest.fixture
def convert(tmp_path: Path):
    def converted(content: str | bytes, **environment: str) -> tuple[dict, str]:
        """The variables, and the comments as one line."""
        text = import_env.convert(write(tmp_path / "env.src", content), {"HOME": "/home/u", **environment})
        return yaml.safe_load(text), " ".join(
            line[1:].strip() for line in text.splitlines() if line[:1] == "#"
        )

    return converted


@pytest.mark.parametrize(
    ("name", "prefix", "site", "root", "jobs"),
    [
        ("manual", "/home/u/tf/aarch64", "fx1000", "/opt/FJSVxtclanga/tcsds-1.2.33", 40),
        ("2.7", "/home/u/tf27", "fx700", "/opt/FJSVstclanga/cp-1.0.21.01", 6),
        ("early", "/data/group/tf", "fx1000", "/opt/FJSVxtclanga/tcsds-1.2.29", 0),
    ],
)
def test_each_dialect_gives_variables_that_the_roles_accept(convert, name, prefix, site, root, jobs) -> None:
    variables, comments = convert((FILES / f"{name}.src").read_text())
    settings = resolve(SPECS, variables, variables.get)
    assert (stacks.find(settings["stack"]).name, settings["provider"]) == ("tf2.2", "spack")
    assert (settings["prefix"], settings["spack_site"], settings["build_jobs"]) == (prefix, site, jobs)
    assert (settings["spack_compiler_dir"], settings["mpi"], settings["mpi_root"]) == (root, "fujitsu", root)
    assert name in comments.partition("From an env.src")[2][:40]
    assert ("can run out" in comments) == (jobs > 8)
    assert "no counterpart" not in comments


@pytest.mark.parametrize(
    "content",
    [
        MANUAL.replace("\n", "\r\n").encode(),
        MANUAL.encode("utf-8-sig"),
        MANUAL.replace("インストール先", "一覧表").encode("cp932"),  # its last byte is a backslash
        MANUAL.encode("euc_jp"),
        MANUAL.encode("utf-16"),
        MANUAL.replace(":=40", ":=４０").encode(),
        MANUAL.rstrip().encode(),
        MANUAL.replace("\nPREFIX=", "\n  export PREFIX=").encode(),
    ],
    ids=["crlf", "bom", "shift-jis", "euc-jp", "utf-16", "full-width-number", "no-last-newline", "export"],
)
def test_how_a_file_was_saved_changes_nothing(convert, content: bytes) -> None:
    assert convert(content) == convert(MANUAL)


@pytest.mark.parametrize(
    ("text", "site", "comment"),
    [
        (MANUAL.replace("fcc=true", "fcc=false"), "fx1000", "CHECK: fjenv_use_fcc=false means true"),
        (MANUAL.replace("fcc=true", "fcc="), "gcc", "builds with GCC"),
        (MANUAL.replace("fjenv_use_fcc=", "#"), "gcc", "builds with GCC"),
        (MANUAL.replace("fjenv_use_fcc=true", ": ${fjenv_use_fcc:=no}"), "fx1000", "=no means true"),
        (MANUAL.replace("#fjenv_offline_install=true", "fjenv_offline_install=0"), "fx1000", "install is on"),
        (LATER.replace("fcc:=true", "fcc:=false"), "gcc", "builds with GCC"),
        (LATER.replace("fcc:=true", "fcc:=yes"), "gcc", "only `true` means true"),
        ("fjenv_use_fcc=false\n" + LATER.split("\n", 3)[3], "gcc", "builds with GCC"),
        ("PREFIX=/a\nTCSDS_PATH=/apps/fujitsu", "fx700", "does not tell the machine"),
    ],
    ids=range(9),
)
def test_flags_mean_what_their_dialect_says(convert, text: str, site: str, comment: str) -> None:
    variables, comments = convert(text)
    assert variables["fxstack_spack_site"] == site
    assert comment in comments


def test_the_environment_counts_only_where_the_file_asks_it(convert) -> None:
    variables, comments = convert(LATER, MAX_JOBS="52", fjenv_use_fcc="false", https_proxy="http://p:1")
    assert (variables["fxstack_build_jobs"], variables["fxstack_spack_site"]) == (40, "gcc")
    assert "fxstack_proxy" not in variables
    assert "PREFIX takes HOME from the environment" in comments
    assert convert(MANUAL, fjenv_use_fcc="", fjenv_src_sourced="Y", PREFIX="/x") == convert(MANUAL)


def test_nothing_is_run_and_each_such_line_is_reported(convert, tmp_path: Path) -> None:
    mark = tmp_path / "ran"
    _, comments = convert(f"touch {mark}\nX=$(touch {mark})\nCC='fcc -Kfast'\nPREFIX=/a TCSDS_PATH=/b")
    assert not mark.exists()
    for expected in (
        "CHECK: line 1 needs a shell",
        "CHECK: line 2 needs",
        "X (line 2)",
        "CC (line 3) is not",
    ):
        assert expected in comments


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("PREFIX=$(pwd)/tf", "line 3 needs a shell to run, and PREFIX depends on it"),
        ("[ -d /b ] && TCSDS_PATH=/c", "line 3 needs a shell to run, and TCSDS_PATH"),
        ("PREFIX=/my folder", "line 3 .* in quotes if it has spaces"),
        ("PREFIX=$WORK/tf", r"line 3: PREFIX uses WORK, .* WORK=\.\.\. fxstack import-env"),
        ('PREFIX="~/tf"', "line 3: PREFIX is not a path"),
        ("PREFIX=\u201c/tf\u201d", "line 3: PREFIX is not a path"),
        ("PREFIX=/tf\u3000", "line 3: PREFIX has an invisible character"),
        ("PREFIX='/tf\nfxstack_train: false'", "line 3: PREFIX has an invisible character"),
        ("\u3000PREFIX=/tf", "line 3 has a full-width"),
        ("PREFIX\uff1d/tf", "line 3 has a full-width"),
        ("export\u00a0PREFIX=/tf", "line 3 has a full-width or no-break"),
        ("PREFIX=/tf\u3000# 設定 1", "line 3 has a full-width"),
        ("PREFIX=/tf \uff03設定", "line 3 has a full-width"),
        ("MAX_JOBS=many", "line 3: MAX_JOBS is not a number"),
        ("MAX_JOBS=0", "line 3: MAX_JOBS is not a number"),
        ("unset PREFIX", "does not set PREFIX"),
        ("TCSDS_PATH=", "does not set TCSDS_PATH"),
        ("\0", "Save it as UTF-8"),
        pytest.param("#" * (1 << 20), "larger than 1 MiB", id="large"),
    ],
)
def test_a_setting_is_never_guessed(convert, line: str, message: str) -> None:
    with pytest.raises(BadInputError, match=rf"env\.src.*{message}"):
        convert(f"PREFIX=/a\nTCSDS_PATH=/b\n{line}\n")


def test_a_path_in_another_encoding_is_refused(convert) -> None:
    with pytest.raises(BadInputError, match=r"line 1: PREFIX .* is not UTF-8"):
        convert("PREFIX=/データ\nTCSDS_PATH=/b".encode("euc_jp"))


def test_a_hundred_levels_of_nesting_are_read(convert) -> None:
    text = "if true; then\n" * 100 + "PREFIX=/a TCSDS_PATH=/b\n" + "fi\n" * 100
    assert convert(text)[0]["fxstack_prefix"] == "/a"


def test_a_proxy_comes_without_its_password(convert) -> None:
    lines = "export http_proxy=me%40lab:hunter2@proxy.example.org:8080\nexport https_proxy=$http_proxy\n"
    variables, comments = convert(MANUAL + lines + "no_proxy='localhost, .example.org',$no_proxy")
    proxy = Proxy.from_setting(resolve(SPECS, variables, variables.get)["proxy"])
    assert proxy[:3] == ("http://proxy.example.org:8080", "me@lab", "{{ vault_proxy_password }}")
    assert proxy.no_proxy == ["localhost", ".example.org"]
    assert "hunter2" not in comments
    assert "different proxies" not in comments
    assert "write http://" not in comments


def test_a_proxy_that_is_written_https_is_pointed_out(convert) -> None:
    assert "write http://" in convert(MANUAL + "export https_proxy=https://proxy.example.org:8080\n")[1]


@pytest.mark.parametrize("password", ["x$hunter2", "x hunter2", "x&hunter2", "x'hunter2"])
def test_no_error_shows_a_password(convert, password: str) -> None:
    with pytest.raises(BadInputError, match="line 3") as caught:
        convert(f"PREFIX=/a\nTCSDS_PATH=/b\nhttps_proxy=http://me:{password}@proxy.example.org:8080\n")
    assert "hunter2" not in str(caught.value)


def test_ansible_reads_an_odd_path_as_text(tmp_path: Path) -> None:
    prefix = '/データ/a "b" \\n #{{ 1 + 1 }}'
    source = write(tmp_path / "env.src", f"PREFIX='{prefix}'\nTCSDS_PATH=/b")
    write(tmp_path / "group_vars/all.yml", output(sys.executable, "-m", "fxstack", "import-env", source))
    inventory = write(tmp_path / "hosts", "here ansible_connection=local")
    environment = {**os.environ, "ANSIBLE_HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
    command = [tool("ansible"), "-i", inventory, "here", "-m", "debug", "-a", "msg={{fxstack_prefix}}"]
    shown = output(*command, env=environment, cwd=tmp_path)
    assert json.loads(shown.partition("=>")[2]) == {"msg": prefix}


def test_the_command_keeps_notes_and_errors_off_standard_output(tmp_path: Path) -> None:
    done = run(sys.executable, "-m", "fxstack", "import-env", FILES / "manual.src", cwd=REPO)
    assert (done.returncode, yaml.safe_load(done.stdout)["fxstack_stack"]) == (0, "tf2.2")
    assert "CHECK" in done.stderr
    for wrong in (tmp_path / "none", tmp_path):
        done = run(sys.executable, "-m", "fxstack", "import-env", wrong)
        assert (done.returncode, done.stdout) == (2, "")
        assert f"Cannot read {wrong}" in done.stderr
