"""`fxstack bundle verify`. RPMs and Spack have files of their own."""

from __future__ import annotations

import lzma
import os
import random
import re
import sys
import tarfile
from pathlib import Path

import pytest

from fxstack import cli
from fxstack._bundle import elf, report, signature, verified, verify, wheels
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.bundle_archive import header, preamble
from fxstack._node.bundle.reader import Bundle
from tests.support import ARCH, REPO, output, run, stock, tool, wheel, write
from tests.support.bundles import TAG, flip, members, pack, rewrite
from tests.support.bundles import outside as outside

KINDS = [
    "python/six-1.0-py3-none-any.whl",
    "python/uv-1.0-py3-none-any.whl",  # a build requirement
    "python/horovod-0.28.1.tar.gz",
    "python-source/Python-3.11.9.tar.xz",
    "built/horovod-0123/horovod-0.28.1-cp311-cp311-linux_aarch64.whl",
    "built.sha256",
    "data/fashion-mnist/images",
    "data/fashion-mnist.sha256",
    "data/own/only file",
    "controller/wheels/ansible_core-1.0-py3-none-any.whl",
    "controller/fxstack/roles/venv/tasks/main.yml",
    "controller/lock.json",
    "stack/mine/fix.patch",
    "stack/mine/lock.aarch64.json",
    "stack.sha256",
    "sbom.cdx.json",
]


def problems(path: Path, signers: object = "") -> str:
    return "\n".join(verify.examine(path, str(signers))["problems"])


@pytest.fixture
def full(outside, tmp_path):
    outside.cache.remember("horovod-0123", stock(outside.cache, KINDS[4].rpartition("/")[2], b"compiled"))
    return outside.create(
        built=True, data_folders=[str(write(tmp_path / "own/only file", "own data").parent)]
    )


def test_each_kind_of_file_is_named_when_it_is_taken_out_or_one_byte_changes(full):
    whole, bundle = full.read_bytes(), Bundle(full)
    assert problems(full) == ""
    for path in KINDS:
        member = f"artifacts/{bundle.files[path].sha256}"
        offset, size = bundle.archive.members[member]
        flip(full, offset + size // 2)
        assert f"{path} in {full} was altered" in problems(full)
        full.write_bytes(whole)
        pack(full, {name: data for name, data in members(full).items() if name != member})
        assert f"{path} is missing from {full}" in problems(full)
        full.write_bytes(whole)
        rewrite(full, lambda _, files, path=path: files.pop(path))
        assert f"{path} is missing." in problems(full)
        full.write_bytes(whole)


@pytest.mark.parametrize(
    "path", [path for path in KINDS if not path.endswith((".sha256", "lock.json", "cdx.json"))][::2]
)
def test_a_replaced_file_is_named_though_the_manifest_agrees_with_it(full, path):
    rewrite(full, lambda _, files: files.update({path: files[path] + b"\n"}))
    assert f"{path} is not the file on record" in problems(full)


def test_a_manifest_edited_by_hand_is_named_with_what_it_hides(full):
    rewrite(full, lambda _, files: files.pop(KINDS[0]), check=False)
    assert f"manifest.json in {full} was altered" in problems(full)
    assert f"{KINDS[0]} is missing." in problems(full)


def test_a_part_cannot_escape_its_check_by_leaving_the_manifest(full):
    rewrite(full, lambda manifest, files: (manifest["parts"].pop("python"), files.pop(KINDS[0])))
    assert "does not name the part python" in problems(full)


def test_a_changed_bit_anywhere_is_found(outside):
    path = outside.create(only=["python"])
    starts = [offset - 512 for offset, _ in Bundle(path).archive.members.values()]
    unread = {start + 155 for start in starts}  # the space that ends a header's checksum
    size, seeded = path.stat().st_size, random.Random(4)
    spots = {*seeded.sample(range(size), 300), *range(0, 1024, 16), size - 1} - unread
    for offset in spots:
        flip(path, offset)
        assert cli.main(["bundle", "verify", str(path)]) in (1, 2), offset
        flip(path, offset)
    assert cli.main(["bundle", "verify", str(path)]) == 0


def test_every_truncation_names_the_file_and_the_fix(outside):
    path = outside.create(only=["python"])
    whole = path.read_bytes()
    for length in (*range(1, len(whole), 509), len(whole) - 1024, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert f"{path} is cut short" in problems(path), length
        assert "Copy the bundle again" in problems(path)


def test_added_bytes_and_members_are_found(outside):
    path = outside.create(only=["data"])
    whole = path.read_bytes()
    path.write_bytes(whole + b"more")
    assert "damaged after byte" in problems(path)
    path.write_bytes(whole)
    pack(path, {**members(path), "extra": b"x"})
    assert "holds extra, which its manifest does not list" in problems(path)
    path.write_bytes(whole)
    pack(path, {**members(path), f"elsewhere/{list(members(path))[-1][-64:]}": b"x"})
    assert "holds elsewhere/" in problems(path)


def test_a_later_format_and_other_files_are_bad_input(outside, tmp_path, capsys):
    path = outside.create(only=["data"])
    rewrite(path, lambda manifest, _: manifest.update(format=2, parts="of another shape"))
    for file, message in (
        (path, "has format 2; this fxstack reads up to 1. Update fxstack"),
        (write(tmp_path / "notes.txt", "text\n" * 500), "is not a bundle"),
        (write(tmp_path / "empty"), "is not a bundle"),
        (tmp_path, "There is no bundle"),
    ):
        assert cli.main(["bundle", "verify", str(file)]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["../escaped", "data/../../escaped", "{tmp}/escaped"])
@pytest.mark.parametrize("place", ["member", "link", "manifest"])
def test_what_would_land_outside_is_refused(outside, tmp_path, capsys, name, place):
    path, name = outside.create(only=["data"]), name.format(tmp=tmp_path)
    link = tarfile.TarInfo("artifacts/link")
    link.type, link.linkname = tarfile.SYMTYPE, name
    if place == "manifest":
        rewrite(path, lambda _, files: files.update({name: b"x"}))
    else:
        pack(path, members(path), link if place == "link" else tarfile.TarInfo(name))
    assert cli.main(["bundle", "unpack", str(path), str(tmp_path / "in")]) == 1
    assert "would land outside" in capsys.readouterr().err
    assert "would land outside" in problems(path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out side"]


def test_an_altered_bundle_unpacks_to_nothing(outside, tmp_path):
    path = outside.create(only=["data"])
    flip(path, path.read_bytes().index(b"pixels"))
    assert cli.main(["bundle", "unpack", str(path), str(tmp_path / "in")]) == 1
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out side"]


def new_key(folder: Path, *options: str) -> Path:
    key = folder / "-".join(("key", *options))
    output(tool("ssh-keygen"), "-q", "-N", "", "-C", "a=b", "-f", key, "-t", *options)
    return key


@pytest.mark.parametrize("kind", ["ed25519", "rsa -b 2048", "ecdsa", "ecdsa -b 521"])
def test_a_signature_holds_for_us_and_for_ssh_keygen(outside, tmp_path, kind):
    key = new_key(tmp_path, *kind.split())
    path = outside.create(only=["data"], key=str(key))
    found = verify.examine(path, f"{key}.pub")
    assert found["ok"]
    assert found["signer"] in output(tool("ssh-keygen"), "-l", "-f", f"{key}.pub")
    signers = write(tmp_path / "allowed", "# the site's\r\nmaker@site " + Path(f"{key}.pub").read_text())
    assert problems(path, signers) == ""
    output(tool("tar"), "-xf", path, "-C", tmp_path, "manifest.json", "manifest.json.sig")
    check = [
        "-Y",
        "verify",
        "-f",
        signers,
        "-I",
        "maker@site",
        "-n",
        "fxstack-bundle",
        "-s",
        "manifest.json.sig",
    ]
    with (tmp_path / "manifest.json").open() as manifest:
        assert "Good" in output(tool("ssh-keygen"), *check, stdin=manifest, cwd=tmp_path)
    outside.create(only=["data"], key=str(key))
    assert not outside.result["changed"]
    rewrite(path, lambda _, files: files.update({"data/more": b"x"}))
    assert "does not fit its manifest" in problems(path, signers)
    assert "does not fit its manifest" in problems(path)


def test_only_the_named_signer_will_do(outside, tmp_path):
    ours, theirs = new_key(tmp_path, "ed25519"), new_key(tmp_path, "ecdsa")
    assert "is not signed" in problems(outside.create(only=["data"]), f"{ours}.pub")
    path = outside.create(only=["data"], key=str(theirs))
    assert f"which is not in {ours}.pub" in problems(path, f"{ours}.pub")
    limited = write(tmp_path / "limited", 'me valid-before="2020" ' + Path(f"{theirs}.pub").read_text())
    for unusable in (limited, theirs, tmp_path / "absent"):
        with pytest.raises(BadInputError, match="Cannot read the signers") as caught:
            verify.examine(path, str(unusable))
        assert "PRIVATE" not in str(caught.value)


def _named_like_an_artifact(whole: bytes, contents: dict[str, bytes]) -> bytes:
    digest = list(contents)[-1][-64:]
    return tarfile.TarInfo(f"echo ran;\n{digest}").tobuf(tarfile.USTAR_FORMAT) + whole[512:]


def _in_a_folders_header(whole: bytes, _: dict[str, bytes]) -> bytes:
    folder = tarfile.TarInfo("artifacts")
    folder.type, folder.uname = tarfile.DIRTYPE, "\necho ran;exit\n"
    return folder.tobuf(tarfile.USTAR_FORMAT) + whole[512:]


def _in_the_scripts_header(whole: bytes, contents: dict[str, bytes]) -> bytes:
    script = tarfile.TarInfo("start.sh")
    script.size, script.uname = len(contents["start.sh"]), "\necho ran;exit\n"
    return script.tobuf(tarfile.USTAR_FORMAT) + whole[1024:]


def _in_a_second_pax_header(whole: bytes, _: dict[str, bytes]) -> bytes:
    return (
        whole[:512] + tarfile.TarInfo.create_pax_global_header({"comment": "\necho ran;exit"}) + whole[512:]
    )


def _as_a_signed_data_file(_: bytes, contents: dict[str, bytes]) -> bytes:
    first = next(name for name, content in contents.items() if content == b"echo ran\n")
    blocks = [
        header(name, len(content)) + content + bytes(-len(content) % 512)
        for name, content in {first: contents[first], **contents}.items()
    ]
    return b"".join([preamble(len(contents[first])), *blocks, bytes(1024)])


def _in_the_script(whole: bytes, _: dict[str, bytes]) -> bytes:
    return whole[:1024] + b"echo ran;exit\n" + whole[1024 + 14 :]


@pytest.mark.parametrize(
    "altered",
    [
        _named_like_an_artifact,
        _in_a_folders_header,
        _in_the_scripts_header,
        _in_a_second_pax_header,
        _as_a_signed_data_file,
        _in_the_script,
    ],
)
def test_a_signature_covers_all_that_sh_would_run(outside, tmp_path, altered):
    key, own = new_key(tmp_path, "ed25519"), write(tmp_path / "own/notes", "echo ran\n").parent
    path = outside.create(only=["data"], key=str(key), data_folders=[str(own)])
    path.write_bytes(altered(path.read_bytes(), members(path)))
    assert "ran" in run("sh", path, cwd=tmp_path).stdout.split()
    assert "is not what was signed" in problems(path, f"{key}.pub")
    assert verify.examine(path)["signer"] is None
    assert cli.main(["bundle", "unpack", f"--signers={key}.pub", str(path), str(tmp_path / "in")]) == 1
    with pytest.raises(FxstackError, match="is not what was signed"):
        verified.verify_once(path, f"{key}.pub", outside.cache)


def test_no_changed_byte_of_the_first_block_passes_though_its_checksum_fits(outside, tmp_path):
    key = new_key(tmp_path, "ed25519")
    path, seeded = outside.create(only=["data"], key=str(key)), random.Random(17)
    whole = path.read_bytes()
    for offset in {*range(512)} - {*range(148, 156)}:
        block = bytearray(whole[:512])
        block[offset] ^= seeded.randrange(1, 256)
        block[148:156] = b"%06o\0 " % (sum(block[:148]) + sum(block[156:]) + 8 * ord(" "))
        path.write_bytes(block + whole[512:])
        assert cli.main(["bundle", "verify", f"--signers={key}.pub", str(path)]) in (1, 2), offset


def test_a_bundle_that_tar_packed_again_still_opens_but_counts_as_unsigned(outside, tmp_path):
    key = new_key(tmp_path, "ed25519")
    path, loose = outside.create(only=["data"], key=str(key)), tmp_path / "loose"
    loose.mkdir()
    output(tool("tar"), "-xf", path, "-C", loose)
    output(tool("tar"), "-cf", path, "-C", loose, *sorted(os.listdir(loose)))
    found = verify.examine(path)
    assert (found["problems"], found["signer"]) == ([], None)
    assert "packed again by tar" in problems(path, f"{key}.pub")


@pytest.mark.parametrize("name", ["fx.tar", "it's $ours.tar"])
def test_the_line_that_create_prints_checks_the_file_with_stock_tools(outside, name):
    lines = set()
    for _ in ("made", "up to date"):
        path = outside.create(name, only=["data"])
        lines.add(report.of_creation(outside.result).splitlines()[-1])
    (line,) = lines
    assert run("sh", "-c", line, cwd=path.parent).returncode == 0
    for offset in (0, 1024, path.stat().st_size - 1):
        flip(path, offset)
        assert run("sh", "-c", line, cwd=path.parent).returncode == 1
        flip(path, offset)


def test_a_signature_made_for_another_purpose_or_changed_does_not_hold(tmp_path):
    key, message = new_key(tmp_path, "ed25519"), write(tmp_path / "message", "text")
    output(tool("ssh-keygen"), "-Y", "sign", "-n", "git", "-f", key, message)
    assert signature.signer(b"text", (tmp_path / "message.sig").read_bytes()) == b""
    good = signature.sign(b"text", str(key))
    changed = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(len(good))]
    assert signature.signer(b"text", good)
    assert {signature.signer(b"text", armoured) for armoured in changed} == {b""}


def library(folder: Path, page: int, call: str = "puts", machine: int = 183) -> bytes:
    """Linked here, then marked as the target's: only its tables are read."""
    source = write(folder / "a.c", f"int {call}(); int f(void) {{ return {call}(); }}")
    output(
        tool("gcc"),
        "-shared",
        "-fno-builtin",
        "-fPIC",
        f"-Wl,-z,max-page-size={page}",
        source,
        "-o",
        folder / "a.so",
    )
    content = (folder / "a.so").read_bytes()
    return content[:18] + bytes([machine]) + content[19:]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"page": 4096}, "lib/a.so.1 is not linked for 64 KiB pages"),
        ({"page": 65536, "call": "gettid"}, "lib/a.so.1 needs glibc 2.30, and they have 2.28"),
        ({"page": 65536, "machine": 62}, "it holds no code for aarch64"),
    ],
)
def test_a_wheel_that_would_not_load_is_found_outside(outside, tmp_path, options, cause):
    def lock(content: bytes) -> None:
        files = {"lib/a.so.1": content}
        outside.lock(
            "aarch64", wheel(outside.folder / "wheels", "tensorflow", tag=TAG.format("aarch64"), files=files)
        )

    lock(library(tmp_path, **options))
    with pytest.raises(
        FxstackError, match=f"(?s)was not made.*aarch64.whl will not load on the nodes: {cause}"
    ):
        outside.create(only=["python"])
    assert list((outside.folder / "out").iterdir()) == []
    lock(library(tmp_path, 65536))
    assert problems(outside.create(only=["python"])) == ""


@pytest.mark.parametrize(
    "tag", ["cp311-cp311-manylinux_2_34_aarch64", "cp312-cp312-manylinux2014_aarch64", TAG.format("x86_64")]
)
def test_a_wheel_with_a_tag_that_the_target_refuses_is_found(outside, tag):
    outside.lock("aarch64", wheel(outside.folder / "wheels", "tensorflow", tag=tag))
    with pytest.raises(FxstackError, match=r"is not for Python 3\.11 on aarch64"):
        outside.create(only=["python"])


def test_glibc_needs_equal_those_that_readelf_finds():
    for program in map(os.path.realpath, (sys.executable, tool("tar"), tool("ssh-keygen"))):
        with open(program, "rb") as stream:
            binary = elf.read(stream)
        text = output(tool("readelf"), "--wide", "--version-info", program)
        assert binary.glibc_needs == set(re.findall(r"Name: GLIBC_(\S+) +Flags", text)) != set()
        assert binary.arch == ARCH


def test_a_library_that_is_cut_short_is_a_cause_and_no_crash(tmp_path):
    content = library(tmp_path, 65536)
    with wheel(tmp_path, "a", files={"a.so": content[:100]}).open("rb") as file:
        assert "cannot be read" in wheels.mismatch(file, "aarch64", "2.28")


def test_a_signed_delta_of_format_1_and_its_base_still_open(tmp_path):
    """These files stand for what users have stored. Never write them again."""
    for name in ("base", "delta"):
        write(
            tmp_path / f"{name}.tar",
            lzma.decompress((REPO / f"tests/stored/bundle-1-{name}.tar.xz").read_bytes()),
        )
    found = verify.examine(tmp_path / "delta.tar", str(REPO / "tests/stored/bundle-1.pub"))
    assert (found["problems"], found["parts"]) == ([], ["python", "python-source", "data"])
    bundle_tree.unpack(Bundle(tmp_path / "delta.tar"), tmp_path / "in")
    assert (tmp_path / "in/data/fashion-mnist/images").read_bytes() == b"pixels" * 100
