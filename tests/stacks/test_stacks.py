"""Reading stack.yml as people write and save it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable

import pytest

from fxstack._core import user_text
from fxstack._core.errors import BadInputError
from fxstack._stacks import stacks, yaml_file
from tests.support import edit, write


def refusal(folder: Path) -> str:
    with pytest.raises(BadInputError) as caught:
        stacks.find(str(folder))
    return str(caught.value)


def test_the_default_stack_is_shipped() -> None:
    stack = stacks.find(stacks.DEFAULT)
    assert stack.requirements() == {
        "stack": "tf2.20",
        "platforms": ["x86_64", "aarch64"],
        "glibc": "2.28",
        "gcc_minimum": 11,
        "python_version": "3.11",
    }
    assert stack.environment["TF_USE_LEGACY_KERAS"] == "1"
    assert sorted(stack.horovod_patches) == sorted(stacks.SHARED.glob("patches/*"))


@pytest.mark.parametrize("name", ["tf220", "TF2.20", "tf-2.20"])
def test_an_unknown_stack_is_refused_with_the_nearest(name: str) -> None:
    with pytest.raises(BadInputError, match=re.escape(f"no stack {name!r}. Did you mean tf2.20?")):
        stacks.find(name)


@pytest.mark.parametrize("spelling", ["./mine", "mine/", "mine/stack.yml", "~/mine"])
def test_a_sites_stack_is_found_by_path(
    stack_folder: Path, monkeypatch: pytest.MonkeyPatch, spelling: str
) -> None:
    monkeypatch.chdir(stack_folder.parent)
    monkeypatch.setenv("HOME", str(stack_folder.parent))
    assert stacks.find(spelling).folder == stack_folder


def test_a_folder_name_that_cannot_name_a_release_is_refused(stack_folder: Path) -> None:
    assert "Rename the folder" in refusal(stack_folder.rename(stack_folder.with_name("my stack")))


def test_a_folder_without_a_stack_file_is_refused(tmp_path: Path) -> None:
    assert f"Cannot read {tmp_path}/none/stack.yml" in refusal(tmp_path / "none")


@pytest.mark.parametrize("text", ["2.20", "010", "1e3", "no", "on", "null", "1:30", "2024-01-01"])
def test_unquoted_scalars_stay_text(tmp_path: Path, text: str) -> None:
    assert yaml_file.load(write(tmp_path / "a.yml", f"key: {text}\n")).entries()["key"].text() == text


def test_an_unquoted_version_keeps_its_last_zero(stack_folder: Path) -> None:
    edit(stack_folder / "stack.yml", '"2.28"', "2.30")
    assert stacks.find(str(stack_folder)).glibc == "2.30"


SAVED_AS: dict[str, Callable[[str], bytes]] = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no-final-newline": lambda text: text.rstrip().encode(),
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
    "unindented-lists": lambda text: re.sub(r"(?m)^  - ", "- ", text).encode(),
    "japanese-comment": lambda text: ("# 富岳の設定\n" + text).encode(),
    "shift-jis-comment": lambda text: ("# 一つの表\n" + text).encode("cp932"),
    "capitals": lambda text: text.replace("glibc:", "GLIBC:").replace("aarch64]", "AArch64]").encode(),
    "hyphen": lambda text: text.replace("gcc_minimum", "gcc-minimum").encode(),
    "full-width": lambda text: text.replace("gcc_minimum: 11", "gcc_minimum\uff1a\u3000１１").encode(),
    "no-break-spaces": lambda text: text.replace(" ", "\u00a0").encode(),
    "tabs": lambda text: re.sub(r"(?m)(?<=:) |^  |(?<=^  )  ", "\t", text).encode(),
    "capital-hash": lambda text: re.sub(r"[0-9a-f]{64}", lambda found: found[0].upper(), text).encode(),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_the_way_a_file_was_saved_does_not_change_the_stack(stack_folder: Path, variant: str) -> None:
    file, expected = stack_folder / "stack.yml", stacks.find(str(stack_folder))
    file.write_bytes(SAVED_AS[variant](file.read_text(encoding="utf-8")))
    assert stacks.find(str(stack_folder)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\npackages:", "\npakages:", "pakages is not a known key. Did you mean packages?"),
        ("  patches:", "  Patch:", "horovod.Patch is not a known key. Did you mean patches?"),
        ("glibc:", "GLIBC: 2.17\nglibc:", "glibc is GLIBC again"),
        ("format: 1", "Format: 2", "Update fxstack"),
        ("gcc_minimum: 11\n", "", "lacks the key gcc_minimum"),
        ("gcc_minimum: 11", "gcc_minimum: 11.2", "gcc_minimum must be a major version such as 11"),
        ("gcc_minimum: 11", "gcc_minimum: 十一", "gcc_minimum must be a major version"),
        ("gcc_minimum: 11", "gcc_minimum: [11]", "not a list or mapping"),
        ("gcc_minimum: 11", "gcc_minimum: 11\ngcc_minimum: 12", "gcc_minimum is given twice"),
        ("[x86_64, aarch64]", "[x86_64, arm64]", "platforms[1] is not an architecture. Did you mean aarch64"),
        ("[x86_64, aarch64]", "[]", "platforms is empty"),
        ("[x86_64, aarch64]", "aarch64", "platforms must be a list"),
        ('version: "3.11"', "version: 3.11.4", "python.version must be a version with two parts"),
        ('version: "3.11"', "version: 3.12", "python.source.version must be a release of Python 3.12"),
        ("sha256: ", "sha256: 0", "python.source.sha256 must be 64 hexadecimal digits"),
        ("url: https://", "url: ", "python.source.url must be the URL of a tar file"),
        ("- pip\n", "- --pre\n", "must be a requirement"),
        ("- pip\n", "- pip @ file:///pip.whl\n", "must be a requirement"),
        ("- pip\n", "- pip: 24\n", "not a list or mapping"),
        ("keras-2.patch", "keras2.patch", "Did you mean shared/patches/horovod-keras-2.patch?"),
        ("NO_GCE_CHECK", "NO-GCE-CHECK", "is not a name for an environment variable"),
        ("format: 1", "format: one", "format must be a whole number"),
    ],
)
def test_a_mistake_is_refused_by_place(stack_folder: Path, old: str, new: str, message: str) -> None:
    edit(stack_folder / "stack.yml", old, new)
    text = refusal(stack_folder)
    assert message in text
    assert str(stack_folder / "stack.yml") in text


def test_a_later_format_is_named_before_its_unknown_keys(stack_folder: Path) -> None:
    edit(stack_folder / "stack.yml", "format: 1", "novelty: yes\nformat: 2")
    assert "Update fxstack" in refusal(stack_folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"", "lacks the key format", id="empty"),
        pytest.param(b"- a\n", "must be a mapping", id="list"),
        pytest.param(b"format: 1\npython:\n\tversion: 3.11\n  source: a\n", "line 3: a tab", id="tab-indent"),
        pytest.param(b"```yaml\nformat: 1\n```\n", "line 1", id="markdown-fence"),
        pytest.param(b"format: 1\n---\nformat: 1\n", "line 2", id="two-documents"),
        pytest.param(b"format: &a [*a]\n", "line 1", id="self-reference"),
        pytest.param(b"? [a]\n: b\n", "line 1", id="list-as-key"),
        pytest.param("format: 富岳\n".encode("shift_jis"), "as UTF-8", id="shift-jis"),
        pytest.param(b"- " * 2000, "nested too deeply", id="deep"),
        pytest.param(b"#" * (user_text.MAX_BYTES + 1), "larger than 1 MiB", id="huge"),
    ],
)
def test_a_malformed_file_is_refused_with_the_cause(stack_folder: Path, content: bytes, message: str) -> None:
    write(stack_folder / "stack.yml", content)
    assert message in refusal(stack_folder)


def test_optional_keys_may_be_left_out_or_empty(stack_folder: Path) -> None:
    file = stack_folder / "stack.yml"
    file.write_text(file.read_text().partition("  patches:")[0] + "  patches:\n")
    stack = stacks.find(str(stack_folder))
    assert (stack.horovod_patches, stack.environment) == ([], {})


def test_a_copy_takes_the_shared_files_unless_it_has_its_own(stack_folder: Path, tmp_path: Path) -> None:
    own = write(stack_folder / "shared/patches/horovod-job-key.patch", "changed")
    stack = stacks.find(str(stack_folder))
    assert [patch for patch in stack.horovod_patches if stacks.SHARED not in patch.parents] == [own]
    stack.copy_to(tmp_path / "carried")
    carried = stacks.find(str(tmp_path / "carried"))
    assert all(carried.folder in file.parents for file in (*carried.horovod_patches, carried.kernels))
    assert {name: file.read_bytes() for name, file in carried.files().items()} == {
        name: file.read_bytes() for name, file in stack.files().items()
    }
