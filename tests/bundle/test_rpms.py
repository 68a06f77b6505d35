"""The bundle's RPMs, from real repositories and into a real dnf."""

from __future__ import annotations

import base64
import bz2
import dataclasses
import hashlib
import io
import itertools
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fxstack._bundle import create, rpms, verify
from fxstack._bundle.request import Request
from fxstack._bundle.rpms import dependencies, metadata, wanted
from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.bundle_archive import Entry
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import stacks
from fxstack._stacks.os_packages import NAMES
from tests.support import output, tool, write
from tests.support import rpm_repositories as fixture
from tests.support.rpm_repositories import KEY, MODULAR, Root, Rpm

ARCH = "aarch64"


@pytest.fixture(scope="module")
def dvd(tmp_path_factory):
    return fixture.make_dvd(tmp_path_factory.mktemp("dvd"), ARCH)


@pytest.fixture
def copy(dvd, tmp_path):
    return Path(shutil.copytree(dvd, tmp_path / "a copy"))


def request(folder, *repositories, **options):
    downloader = Downloader()
    usual = {"stack": stacks.find("tf2.20"), "arch": ARCH, "say": lambda _: None, "only": ["rpms"]}
    return Request(
        cache=Store(folder / "cache"),
        downloader=downloader,
        index=Index(downloader),
        rpm_repositories=list(map(str, repositories)),
        **{**usual, **options},
    )


def unpacked(folder, *repositories, **options):
    create.bundle(request(folder, *repositories, **options), folder / "b.tar", None, "")
    bundle_tree.unpack(Bundle(folder / "b.tar"), folder / "tree")
    return folder


@pytest.fixture(scope="module")
def made(dvd, tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("made"), dvd)


def gaps(made, tree, without=""):
    """Of a bundle whose manifest lists just what `tree` has."""
    data = {str(p.relative_to(tree)): p.read_bytes() for p in tree.glob("rpms/**/*") if p.is_file()}
    data.pop(without, None)
    bundle = SimpleNamespace(
        arch=ARCH,
        parts=Bundle(made / "b.tar").parts,
        files={
            path: Entry(hashlib.sha256(content).hexdigest(), len(content)) for path, content in data.items()
        },
        read=data.__getitem__,
        open=lambda path: io.BytesIO(data[path]),
        under=lambda folder: [path for path in data if path.startswith(folder + "/")],
    )
    return "\n".join(rpms.gaps(bundle))


@pytest.fixture
def tree(made, tmp_path):
    return Path(shutil.copytree(made / "tree", tmp_path / "tree"))


def regenerate(tree):
    text = (tree / "rpms/repodata/modules.yaml").read_text()
    fixture.index(tree / "rpms", modules=text)


def rewrite_primary(repository, old, new):
    (file,) = repository.glob("repodata/*primary.xml*")
    before = hashlib.sha256(file.read_bytes()).hexdigest()
    with file.open("rb") as stream:
        text = b"".join(metadata.unpacked(stream)).decode()
    assert old in text
    after = hashlib.sha256(write(file, text.replace(old, new)).read_bytes()).hexdigest()
    repomd = repository / "repodata/repomd.xml"
    repomd.write_text(repomd.read_text().replace(f">{before}<", f">{after}<"))


def serve(server, folder, at):
    for path in folder.rglob("*"):
        if path.is_file():
            server.routes[f"{at}/{path.relative_to(folder)}".replace("+", "%2B")] = path.read_bytes()


def node(dvd, folder, arch, *names):
    files = [dvd / f"BaseOS/Packages/{name}.{arch}.rpm" for name in ("kernel-core-1-1.el8", *names)]
    return Root(folder / "root", arch, *files)


@pytest.mark.parametrize("glibc", ["2.28-251.el8", "2.28-251.el8_10.2"])
def test_dnf_installs_all_on_any_glibc_of_the_release(dvd, made, tmp_path, glibc):
    root = node(dvd, tmp_path, ARCH, f"glibc-{glibc}", "selinux-policy-1-1.el8")
    done = root.install(made / "tree/rpms", *Bundle(made / "b.tar").parts["rpms"]["provides"])
    assert done.returncode == 0, done.stdout + done.stderr
    expected = [f"glibc{part}-{glibc}" for part in ("", "-devel", "-gconv-extra")]
    expected += [f"{name}-{MODULAR}" for name in ("python36-3.6.8", "nginx-1.14.1", "perl-SSL-1")]
    expected += ["lsof-selinux-1-1.el8", "libX-2-1.el8", "libold-1-1.el8", "tcsh-6-1.el8"]
    assert {f"{name}.{ARCH}" for name in expected} <= root.installed()


def test_dnf_installs_for_x86_64_beside_a_library_that_cannot_be_upgraded(tmp_path):
    dvd = fixture.make_dvd(tmp_path / "dvd", "x86_64")
    repository = unpacked(tmp_path, dvd, arch="x86_64") / "tree/rpms"
    root = node(dvd, tmp_path, "x86_64", "glibc-2.28-251.el8", "libffi-3.1-24.el8", "libffi-tools-3.1-24.el8")
    done = root.install(repository, "--nobest", *wanted.ALWAYS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "libffi-devel-3.1-24.el8.x86_64" in root.installed()


def test_the_infiniband_transport_fits_a_node_whose_ucx_is_older(dvd, made, tmp_path):
    root = Root(tmp_path / "root", ARCH, dvd / f"AppStream/Packages/ucx-1.15-1.el8.{ARCH}.rpm")
    done = root.install(made / "tree/rpms", "--nobest", "--exclude=ucx", "ucx-ib")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"ucx-ib-1.15-1.el8.{ARCH}" in root.installed()


def test_it_holds_no_more_than_it_should(made):
    bundle = Bundle(made / "b.tar")
    held = " ".join(bundle.under("rpms/Packages"))
    unwanted = r"/(glibc-2|kernel-core|coreutils-single|nginx-1.22|ruby|strace|gcc-toolset-13|tar|zlib)|el8_9"
    assert not re.search(unwanted, held)
    assert fixture.PERL_524 not in held
    optional = ("ucx-ib", "ucx-rdmacm", "ucx-cma", "environment-modules")
    provides = sorted({*wanted.ALWAYS, *optional, "nginx", "python3.11", "gcc-toolset-12-gcc-c++"})
    assert bundle.parts["rpms"] == {"distribution": "rocky", "release": "8.10", "provides": provides}
    assert verify.examine(made / "b.tar")["problems"] == []


def test_spack_and_further_names_add_theirs(dvd, tmp_path):
    part = rpms.gather(request(tmp_path, dvd, provider="spack", rpm_names=["strace"]))
    assert {"strace", "python3.11-devel", *NAMES["el"]["spack"]} <= set(part.record["provides"])
    purls = {item.component.purl for item in part.items if item.path.endswith(".rpm")}
    nginx = "pkg:rpm/rocky/nginx@1.14.1-1.module%2Bel8.10.0%2B1%2Babc?arch=aarch64&distro=rocky-8.10&epoch=1"
    assert nginx in purls


def test_a_stack_that_the_repositories_lag_behind(dvd, tmp_path):
    stack, said = dataclasses.replace(stacks.find("tf2.20"), python="3.13", gcc_minimum=14), []
    provides = rpms.gather(request(tmp_path, dvd, stack=stack, say=said.append)).record["provides"]
    assert {"python3.11", *NAMES["el"]["python-build"]} <= set(provides)
    assert "no C++ compiler of GCC 14" in said[-1]


@pytest.mark.parametrize(("checksum", "compression"), [("sha1", "bz2"), ("sha512", "xz"), ("sha256", "gz")])
def test_a_server_with_a_login_gives_the_same_bytes(made, copy, server, tmp_path, checksum, compression):
    modern = checksum.replace("sha1", "sha256")  # createrepo_c no longer writes SHA-1
    fixture.reindex(copy, ARCH, f"--checksum={modern}", f"--general-compress-type={compression}")
    for half in ("BaseOS", "AppStream"):
        if checksum == "sha1":
            as_sha1(copy / half)
        serve(server, copy / half, f"/8.10/{half}/{ARCH}/os")
    server.routes[f"/8.10/{KEY}"] = (copy / KEY).read_bytes()
    url, said = server.url_as("me:p#s/s@word") + "/$releasever", []

    rpms.gather(request(tmp_path, url, os_release="8.10", dry_run=True))
    assert not [path for path, _ in server.requests if path.endswith(".rpm")]
    unpacked(tmp_path, url, os_release="8.10", say=said.append)
    assert (tmp_path / "b.tar").read_bytes() == (made / "b.tar").read_bytes()
    login = "Basic " + base64.b64encode(b"me:p#s/s@word").decode()
    assert {headers["Authorization"] for _, headers in server.requests} == {login}
    assert "word" not in " ".join(said)


def as_sha1(repository):
    sha1 = {
        hashlib.sha256(data).hexdigest(): hashlib.sha1(data).hexdigest()
        for data in map(Path.read_bytes, repository.rglob("*.rpm"))
    }

    def convert(text):
        text = re.sub(r'(?<=[>"])[0-9a-f]{64}(?=[<"])', lambda found: sha1.get(found[0], found[0]), text)
        return text.replace('"sha256"', '"sha"')

    for file in repository.glob("repodata/*-*"):
        before = hashlib.sha256(file.read_bytes()).hexdigest()
        with file.open("rb") as stream:
            text = b"".join(metadata.unpacked(stream)).decode()
        packed = bz2.compress(convert(text).encode())
        sha1[before] = hashlib.sha1(write(file, packed).read_bytes()).hexdigest()
    repomd = repository / "repodata/repomd.xml"
    repomd.write_text(convert(repomd.read_text()))


def test_zstd(monkeypatch):
    packed = pytest.importorskip("zstandard").compress(b"<metadata/>")
    assert b"".join(metadata.unpacked(io.BytesIO(packed))) == b"<metadata/>"
    for module in ("zstandard", "compression.zstd"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FxstackError, match="pip install zstandard"):
        metadata.unpacked(io.BytesIO(packed))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arch": "x86_64"}, "has packages for aarch64, and none for x86_64"),
        ({"os_release": "8.9"}, "is rocky 8.10, but --os-release is 8.9"),
        ({"os_release": "el8"}, "Give a release such as 8.8"),
        ({"rpm_names": ["glibc"]}, "never upgrades the kernel or glibc"),
        ({"rpm_names": ["strase"]}, "Did you mean strace"),
        ({"rpm_names": ["ruby"]}, "module stream ruby:3.1, which is no default"),
        ({"rpm_names": ["uninstallable"]}, "needs stranded; .* no repository has libgone.so.1"),
        ({"rpm_keys": [__file__]}, "holds no armoured public key"),
        ({"rpm_keys": ["/nonexistent"]}, "There is no key at /nonexistent"),
    ],
)
def test_bad_options(dvd, tmp_path, options, message):
    with pytest.raises(BadInputError, match=message):
        rpms.gather(request(tmp_path, dvd, **options))


def test_bad_addresses(dvd, tmp_path, server):
    server.routes["/portal/repodata/repomd.xml"] = b"<html>Log in</html>"
    for address, message in {
        dvd / "BaseOS": r"(?s)cannot install python3, git:.*both BaseOS and AppStream",
        dvd / "AppStream": "Add the nodes' BaseOS",
        dvd / KEY: "mount or unpack it",
        "ftp://me:secret@127.0.0.1/x": "Give an http or https URL",
        server.url_as("me:secret#1") + "/$releasever": "Give --os-release",
        server.url_as("me:secret/1") + "/$basearch": "/aarch64 is no repository",
        server.url_as("me:secret") + "/portal": "whether a proxy wants a login",
    }.items():
        with pytest.raises(FxstackError, match=message) as caught:
            rpms.gather(request(tmp_path, address))
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("half", "old", "new", "message"),
    [
        ("AppStream", ">Rocky<", ">Red Hat, Inc.<", "is from Red Hat, Inc."),
        ("AppStream", "+el8.10.0+", "+el8.8.0+", "has the packages of 8.8"),
        ("AppStream", "+el8.10.0+", "_el8.11.0+", "has the packages of 8.11"),
        ("AppStream", "el8", "el9", "is for release 9"),
        ("BaseOS", 'ver="8.10"', 'ver="8.8"', "is rocky 8.9"),
        ("BaseOS", "rocky-release", "almalinux-release", "is almalinux 8.10"),
    ],
)
def test_nothing_is_mixed(dvd, copy, tmp_path, half, old, new, message):
    rewrite_primary(copy / half, old, new)
    if message.endswith("of 8.8"):  # its updates are of that release too
        rewrite_primary(copy / half, "el8_10", "el8_8")
    with pytest.raises(BadInputError, match=f"is rocky 8.10, but .* {message}"):
        rpms.gather(request(tmp_path, dvd, copy / half))


def test_an_add_on_repository_needs_its_key(dvd, tmp_path):
    fixture.build([Rpm("site-tool", "Requires: strace", release="1.el8_2")], ARCH, tmp_path / "site")
    fixture.index(tmp_path / "site")
    with pytest.raises(FxstackError, match=r"site-tool.* is not signed"):
        unpacked(tmp_path, dvd, tmp_path / "site", rpm_names=["site-tool"])
    fixture.sign(list(tmp_path.glob("site/*.rpm")), tmp_path / "site.asc")
    fixture.index(tmp_path / "site")
    with pytest.raises(FxstackError, match=r"lacks the key \w{16}, which signed .*site-tool.*--rpm-key"):
        unpacked(tmp_path, dvd, tmp_path / "site", rpm_names=["site-tool"])
    both = write(tmp_path / "both", (dvd / KEY).read_text() + "Words\n" + (tmp_path / "site.asc").read_text())
    unpacked(tmp_path, dvd, tmp_path / "site", rpm_names=["site-tool"], rpm_keys=[both.as_uri()])
    assert len(list(tmp_path.glob("tree/rpms/keys/*.asc"))) == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda dvd: (dvd / KEY).rename(dvd / "RPM-GPG-KEY-beta"), "Found no RPM-GPG-KEY.*--rpm-key"),
        (lambda dvd: next(dvd.rglob("hwdata*")).unlink(), "hwdata.* is missing, though"),
        (lambda dvd: write(next(dvd.rglob("*primary*")), "x"), "primary.* does not have the hash"),
        (lambda dvd: fixture.index(dvd / "AppStream"), "is modular, but no module metadata lists it"),
        (lambda dvd: rewrite_primary(dvd / "BaseOS", ">hwdata<", ">../x<"), "no name for a package"),
    ],
)
def test_a_damaged_dvd(copy, tmp_path, damage, message):
    damage(copy)
    with pytest.raises(FxstackError, match=message):
        rpms.gather(request(tmp_path, copy))


def test_any_missing_file_is_named(made):
    assert gaps(made, made / "tree") == ""
    for path in Bundle(made / "b.tar").under("rpms"):
        assert path in gaps(made, made / "tree", without=path)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("python36-*", "No RPM provides python3, which nodes may need"),
        ("gcc-toolset-12-*", "No RPM provides gcc-toolset-12-gcc-c++"),
        ("perl-SSL-*", "No RPM provides perl(SSL), which git-1-1.el8.aarch64.rpm needs"),
        ("hwdata-*", "No RPM provides /usr/share/hwdata/pci.ids"),
        ("libX-*", "No RPM provides (libX >= 2 with libX < 3)"),
        ("libffi-3.1-24*", "No RPM provides libffi = 3.1-24.el8"),
        ("glibc-devel-2.28-251.el8.*", "glibc-devel-2.28-251.el8.aarch64.rpm is missing"),
    ],
)
def test_regenerated_repodata_hides_nothing(made, tree, file, message):
    next(tree.glob(f"rpms/Packages/{file}")).unlink()
    regenerate(tree)
    assert message in gaps(made, tree)


def test_regenerated_repodata_needs_its_modules(made, tree):
    regenerate(tree)
    assert gaps(made, tree) == ""
    fixture.index(tree / "rpms")
    assert f"python36-3.6.8-{MODULAR}.aarch64.rpm is modular, but no module metadata" in gaps(made, tree)


def test_rpms_that_do_not_belong(dvd, made, tree):
    fixture.build([Rpm("stray")], "x86_64", tree / "rpms/Packages")
    shutil.copy(dvd / "BaseOS/Packages/glibc-2.28-251.el8.aarch64.rpm", tree / "rpms/Packages")
    assert "stray-1-1.el8.x86_64.rpm is not in rpms/repodata" in gaps(made, tree)
    regenerate(tree)
    found = gaps(made, tree)
    assert "stray-1-1.el8.x86_64.rpm is for x86_64, not aarch64" in found
    assert "glibc-2.28-251.el8.aarch64.rpm would let dnf upgrade" in found
    write(tree / "rpms/Packages/make-1-1.el8.aarch64.rpm", "no RPM")
    assert "make-1-1.el8.aarch64.rpm does not have the hash" in gaps(made, tree)


def test_versions_are_ordered_as_by_rpm():
    versions = "1 01 1.0 1_0 1.0. 1.0a 1.a 1.A 1.0~rc1 1.0~~ 1.0^ 1.0^git1 1.0.1 1.10 1.9 a 8.el8 8.el8_10.2"
    pairs = list(itertools.product(versions.split(), repeat=2))
    script = " ".join(f'print(rpm.vercmp("{one}", "{other}") .. " ")' for one, other in pairs)
    expected = output(tool("rpm"), "--eval", f"%{{lua:{script}}}").split()
    assert [dependencies.compare(*pair) for pair in pairs] == list(map(int, expected))


@pytest.mark.parametrize(
    ("need", "met"),
    [
        ("(a = 1)", True),
        ("(a > 1)", False),
        ("(a >= 1-3)", False),
        ("(a < 1:0)", True),
        ("(perl(B) >= 9)", True),
        ("(a and (x or perl(B)))", True),
        ("(a and x)", False),
        ("(x if a)", False),
        ("(x if y)", True),
        ("(a if y else x)", False),
        ("(x unless a)", True),
        ("(x unless y else a)", False),
    ],
)
def test_rich_dependencies(need, met):
    offered = [dependencies.parse_rich(text) for text in ("(a = 1-2)", "(perl(B))")]

    def present(part):
        return any(offer.name == part.name and offer.overlaps(part) for offer in offered)

    assert dependencies.holds(dependencies.parse_rich(need), present) == met
