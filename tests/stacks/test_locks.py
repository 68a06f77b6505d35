"""Reading locks, the shipped ones, and writing them with real uv."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from fxstack import cli
from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._fetch import index
from fxstack._fetch.download import Downloader
from fxstack._fetch.pip_settings import PipSettings
from fxstack._stacks import extras, locks, stacks
from tests.support import REPO, artifact_of, edit, tool, tree, wheel, write
from tests.support.web import Server

STACKS = [stacks.find(file.parent.name) for file in sorted(stacks.SHIPPED.glob("*/stack.yml"))]
shipped = pytest.mark.parametrize(
    ("stack", "arch"), [pytest.param(s, arch, id=f"{s.name}-{arch}") for s in STACKS for arch in s.platforms]
)
every_lock = pytest.mark.parametrize(
    ("stack", "arch", "provider"),
    [
        pytest.param(stack, arch, provider, id=f"{stack.name}-{arch}-{provider}")
        for stack in STACKS
        for provider in ("wheel", "spack")
        for arch in stack.platforms_for(provider)
    ],
)


def read(folder: Path, arch: str = "aarch64", provider: str = "wheel") -> locks.Lock:
    return locks.read(stacks.find(str(folder)), arch, provider)


def versions(lock: locks.Lock) -> dict[str, str]:
    return {package.name: package.version for package in lock.packages}


@shipped
def test_a_shipped_lock_is_current_and_meets_its_stack(stack: stacks.Stack, arch: str) -> None:
    lock = locks.read(stack, arch)
    for text in stack.packages + stack.build_packages:
        requirement = Requirement(text)
        package = lock.named(canonicalize_name(requirement.name))
        assert package.version in requirement.specifier
        assert package.use == "run" or text not in stack.packages
    assert [(p.name, p.version) for p in lock.used_for("source")] == [("horovod", stack.horovod)]


@every_lock
def test_a_shipped_lock_holds_no_url(stack: stacks.Stack, arch: str, provider: str) -> None:
    assert "/" not in locks.path(stack, arch, provider).read_text()


@every_lock
def test_every_shipped_wheel_loads_on_its_target(stack: stacks.Stack, arch: str, provider: str) -> None:
    minor, glibc = int(stack.python.split(".")[1]), int(stack.glibc.split(".")[1])
    pythons = {("py3", "none"), (f"cp3{minor}", f"cp3{minor}"), (f"cp3{minor}", "none")}
    pythons |= {(f"cp3{older}", "abi3") for older in range(2, minor + 1)}
    systems = ["1", "2010", "2014", *(f"_2_{older}" for older in range(5, glibc + 1))]
    platforms = {"any", *(f"manylinux{system}_{arch}" for system in systems)}
    for package in locks.read(stack, arch, provider).used_for("run", "build"):
        name, version, _, tags = parse_wheel_filename(package.file)
        assert (name, str(version)) == (package.name, package.version)
        assert any((t.interpreter, t.abi) in pythons and t.platform in platforms for t in tags), package.file


@pytest.mark.parametrize("stack", STACKS, ids=lambda stack: stack.name)
def test_both_architectures_get_the_same_versions(stack: stacks.Stack) -> None:
    from_git = stack.spack.from_git if stack.spack else {}
    x86, arm = (
        {
            p.name: (p.version, p.use)
            for p in locks.read(stack, arch, "spack").packages
            if p.name not in from_git
        }
        for arch in stacks.ARCHITECTURES
    )
    assert x86 == arm


def test_tf2_2_puts_no_published_binary_on_a64fx() -> None:
    lock = locks.read(stacks.find("tf2.2"), "aarch64", "spack")
    assert all(package.file.endswith("-none-any.whl") for package in lock.used_for("run"))
    compiled = {
        "numpy": "1.18.4",
        "scipy": "1.4.1",
        "h5py": "2.10.0",
        "grpcio": "1.29.0",
        "horovod": "0.19.5",
    }
    assert compiled.items() <= versions(locks.Lock(lock.used_for("source"))).items()


def test_tf2_2s_wheels_leave_the_manuals_versions_only_where_the_docs_say() -> None:
    wheels, source = (versions(locks.read(stacks.find("tf2.2"), "x86_64", p)) for p in ("wheel", "spack"))
    differing = {
        name: (source[name], wheels[name])
        for name in wheels
        if source.get(name, wheels[name]) != wheels[name]
    }
    page = (REPO / "docs/stacks.md").read_text()
    documented = re.findall(r"(?m)^\| `([\w-]+)` \| (\S+) \| (\S+) \| wheel \|", page)
    assert differing == {name: (manual, ours) for name, manual, ours in documented}


@pytest.mark.parametrize(
    ("old", "new"),
    [("- pip\n", "- pip\n  - six\n"), ("- setuptools", "- wheel"), ('"2.28"', "2.34"), ("0.28.1", "0.28.0")],
)
def test_a_lock_is_stale_once_its_inputs_change(stack_folder: Path, old: str, new: str) -> None:
    edit(stack_folder / "stack.yml", old, new)
    with pytest.raises(BadInputError, match=r"not made from this stack\.yml\. Run: fxstack lock"):
        read(stack_folder)


def test_reordering_or_describing_a_stack_keeps_its_lock(stack_folder: Path) -> None:
    before = read(stack_folder)
    edit(stack_folder / "stack.yml", "  - psutil\n  - pyyaml\n", "  - pyyaml\n  - psutil\n")
    edit(stack_folder / "stack.yml", "description: ", "description: Our ")
    assert read(stack_folder) == before


def test_a_lock_checked_out_on_windows_reads_the_same(stack_folder: Path) -> None:
    before, file = read(stack_folder), stack_folder / "lock.aarch64.json"
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read(stack_folder) == before


def test_a_missing_lock_or_another_architectures_is_refused(stack_folder: Path) -> None:
    (stack_folder / "lock.x86_64.json").replace(stack_folder / "lock.aarch64.json")
    with pytest.raises(BadInputError, match="has no lock for x86_64"):
        read(stack_folder, "x86_64")
    with pytest.raises(BadInputError, match="not made from"):
        read(stack_folder, "aarch64")


@pytest.mark.parametrize(
    "change",
    [{"sha256": "abc"}, {"file": "../a.whl"}, {"use": "test"}, {"version": 2}, {"url": "x"}, {"name": "a b"}],
    ids=str,
)
def test_a_malformed_entry_is_refused(stack_folder: Path, change: dict[str, object]) -> None:
    file = stack_folder / "lock.aarch64.json"
    record = json.loads(file.read_text())
    record["packages"][0].update(change)
    file.write_text(json.dumps(record))
    with pytest.raises(BadInputError, match="malformed entry"):
        read(stack_folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [("<<<<<<< HEAD\n{}", "is damaged"), ("[]", "no format number"), ('{"format": 2}', "Update fxstack")],
)
def test_a_file_that_is_no_lock_is_refused(stack_folder: Path, content: str, message: str) -> None:
    write(stack_folder / "lock.aarch64.json", content)
    with pytest.raises(FxstackError, match=message):
        read(stack_folder)


@pytest.fixture
def tiny(stack_folder: Path, server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A stack with no locks yet, and a loopback index to lock it against."""
    files = tmp_path / "files"
    server.publish(
        wheel(files, "app", requires=("native", 'arm-only; platform_machine == "aarch64"')),
        wheel(files, "arm-only"),
        wheel(files, "models", requires=("on-no-index",)),
        wheel(files, "builder", requires=("native",)),
        wheel(files, "intel", tag="cp311-cp311-manylinux_2_17_x86_64"),
        write(files / "horovod-0.28.1.tar.gz", "source"),
    )
    for arch in stacks.ARCHITECTURES:
        (stack_folder / f"lock.{arch}.json").unlink()
        server.publish(
            wheel(files, "native", "1.0", f"cp311-cp311-manylinux_2_17_{arch}"),
            wheel(files, "native", "1.0", f"cp311-cp311-manylinux_2_28_{arch}"),
            wheel(files, "native", "1.0", f"cp312-cp312-manylinux_2_28_{arch}"),
            wheel(files, "native", "2.0", f"cp311-cp311-manylinux_2_34_{arch}"),
        )
    document = yaml.safe_load((stack_folder / "stack.yml").read_text())
    document.update(packages=["app"], build_packages=["builder"], sample_packages=[])
    (stack_folder / "stack.yml").write_text(yaml.safe_dump(document))
    # Asking pip takes seconds each time; test_index.py covers it.
    monkeypatch.setattr(index, "ask_pip", lambda: PipSettings(f"{server.url_as('me:hunter2')}/simple"))
    # Without this, uv starts every Python on PATH in search of the stack's version.
    monkeypatch.setenv("PATH", str(Path(tool("uv")).parent))
    return stack_folder


def test_locking_resolves_for_each_target_and_is_repeatable(
    tiny: Path, server: Server, capsys: pytest.CaptureFixture[str]
) -> None:
    assert cli.main(["lock", str(tiny)]) == 0
    for arch, extra in (("x86_64", {}), ("aarch64", {"arm_only-1.0-py3-none-any.whl": "run"})):
        packages = read(tiny, arch).packages
        assert {package.file: package.use for package in packages} == {
            "app-1.0-py3-none-any.whl": "run",
            f"native-1.0-cp311-cp311-manylinux_2_28_{arch}.whl": "run",
            "builder-1.0-py3-none-any.whl": "build",
            "horovod-0.28.1.tar.gz": "source",
            **extra,
        }
        for package in packages:
            assert package.artifact == artifact_of(package.file, server.routes[f"/files/{package.file}"])
        assert not re.search(r"127\.0\.0\.1|hunter2", (tiny / f"lock.{arch}.json").read_text())
    before = tree(tiny)
    assert cli.main(["lock", str(tiny)]) == 0
    assert tree(tiny) == before
    assert re.findall(r"written|unchanged", capsys.readouterr().out) == ["written"] * 2 + ["unchanged"] * 2


def test_sample_packages_are_pure_and_come_without_their_requirements(
    tiny: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    edit(tiny / "stack.yml", "sample_packages: []", "sample_packages: [Models==1.0]")
    assert cli.main(["lock", str(tiny)]) == 0
    assert [package.file for package in read(tiny).used_for("sample")] == ["models-1.0-py3-none-any.whl"]
    edit(tiny / "stack.yml", "Models==1.0", "intel==1.0")
    with pytest.raises(FxstackError, match="was not made from this stack"):
        read(tiny)
    assert cli.main(["lock", str(tiny)]) == 1
    assert "intel 1.0 has no pure wheel" in capsys.readouterr().err


def test_no_lock_is_written_unless_every_target_resolves(
    tiny: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    edit(tiny / "stack.yml", "- app", "- intel")
    assert cli.main(["lock", str(tiny)]) == 1
    message = capsys.readouterr().err
    assert "does not resolve for aarch64" in message
    assert "hunter2" not in message
    assert not list(tiny.glob("lock.*"))


def test_a_source_without_a_hash_is_not_locked(
    tiny: Path, server: Server, capsys: pytest.CaptureFixture[str]
) -> None:
    server.routes["/simple/horovod/"] = b'<a href="horovod-0.28.1.tar.gz">horovod</a>'
    assert cli.main(["lock", str(tiny)]) == 1
    assert "no SHA-256 for horovod-0.28.1.tar.gz" in capsys.readouterr().err


def test_the_users_uv_settings_do_not_reach_the_lock(
    tiny: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # A deployment asks only the index, so it could never fetch this wheel.
    with Server() as other:
        other.publish(wheel(tmp_path / "other", "app", "9.0"))
        monkeypatch.setenv("UV_EXTRA_INDEX_URL", f"{other.url}/simple")
        assert cli.main(["lock", str(tiny)]) == 0
    assert read(tiny).named("app").version == "1.0"


@pytest.fixture
def from_source(tiny: Path, server: Server, tmp_path: Path) -> Path:
    """The tiny stack with a spack section."""
    files = tmp_path / "files"
    server.publish(
        wheel(files, "app", "2.0", requires=("native",)),
        *(write(files / name, name) for name in ("app-1.0.tar.gz", "native-0.9.zip", "native-0.9-py2.7.egg")),
        wheel(files, "native", "0.9", "cp27-cp27mu-manylinux1_x86_64"),
    )
    document = yaml.safe_load((tiny / "stack.yml").read_text())
    document["spack"] = {
        "platforms": list(stacks.ARCHITECTURES),
        "packages": ["App==1.0", "native==0.9"],
        "from_git": ["intel==1.0"],
        "build_packages": ["arm-only"],
    }
    (tiny / "stack.yml").write_text(yaml.safe_dump(document))
    return tiny


def test_a_spack_section_gets_pure_wheels_and_sdists_and_guides_the_wheels(
    from_source: Path, server: Server
) -> None:
    assert cli.main(["lock", str(from_source)]) == 0
    for arch, extra in (
        ("x86_64", {"intel-1.0-cp311-cp311-manylinux_2_17_x86_64.whl": "run"}),
        ("aarch64", {}),
    ):
        packages = read(from_source, arch, "spack").packages
        assert {package.file: package.use for package in packages} == {
            "app-1.0-py3-none-any.whl": "run",
            "native-0.9.zip": "source",
            "arm_only-1.0-py3-none-any.whl": "build",
            "horovod-0.28.1.tar.gz": "source",
            **extra,
        }
        for package in packages:
            assert package.artifact == artifact_of(package.file, server.routes[f"/files/{package.file}"])
        # app 2.0 is newer, and native 0.9 has no wheel for this Python.
        assert {"app": "1.0", "native": "1.0"}.items() <= versions(read(from_source, arch)).items()
    edit(from_source / "stack.yml", "App==1.0", "App==2.0")
    for provider in ("wheel", "spack"):
        with pytest.raises(BadInputError, match="not made from"):
            read(from_source, provider=provider)


@pytest.mark.parametrize(
    ("new", "status", "message"),
    [
        ("native==1.0", 1, "neither a pure wheel nor an sdist of native 1.0"),
        ("native==7", 1, "no file of native 7"),
        ("native>=0.9", 2, "spack.packages[1] must be a name and one version"),
        ("Intel==1.0", 2, "names intel a second time"),
        ("horovod==0.28.1", 2, "whose version is horovod.version"),
    ],
)
def test_a_wrong_pin_writes_no_lock(
    from_source: Path, capsys: pytest.CaptureFixture[str], new: str, status: int, message: str
) -> None:
    edit(from_source / "stack.yml", "native==0.9", new)
    assert cli.main(["lock", str(from_source)]) == status
    assert message in capsys.readouterr().err
    assert not list(from_source.glob("*lock.*"))


def test_an_override_replaces_a_packages_own_requirement(tiny: Path, server: Server, tmp_path: Path) -> None:
    server.publish(wheel(tmp_path / "files", "strict", requires=("native==0.1",)))
    edit(tiny / "stack.yml", "- app\n", "- strict\noverrides: [native==1.0]\n")
    assert cli.main(["lock", str(tiny)]) == 0
    assert read(tiny).named("native").version == "1.0"
    edit(tiny / "stack.yml", "native==1.0", "native<2")
    with pytest.raises(BadInputError, match="not made from"):
        read(tiny)


@pytest.fixture
def newer(tiny: Path, server: Server, tmp_path: Path) -> Path:
    """`tiny` is locked; since then the index has got a newer `native`, and packages that a site wants."""
    assert cli.main(["lock", str(tiny)]) == 0
    files = tmp_path / "files"
    server.publish(
        wheel(files, "native", "1.5"),
        wheel(files, "tables", requires=("native", "zones")),
        wheel(files, "zones"),
        wheel(files, "picky", requires=("native>=1.5",)),
    )
    return tiny


def test_locking_keeps_the_versions_that_still_fit_and_prints_what_changed(newer, capsys):
    def changes(*options):
        capsys.readouterr()
        assert cli.main(["lock", str(newer), *options]) == 0
        return sorted(set(re.findall(r"(?m)^  (.*)", capsys.readouterr().out)))

    edit(newer / "stack.yml", "- app", "- app\n- tables")
    assert changes() == ["added tables 1.0", "added zones 1.0"]
    assert changes("--upgrade") == ["changed native from 1.0 to 1.5"]
    edit(newer / "stack.yml", "- tables", "")
    assert changes() == ["removed tables 1.0", "removed zones 1.0"]


@pytest.fixture
def extend(newer, tmp_path):
    def extended(*packages, arch="aarch64", cache="cache", dry_run=False):
        said = []
        place = (tmp_path / "site", Store(tmp_path / cache), index.Index(Downloader()))
        site, wanted = extras.Site(*place, said.append, dry_run), extras.requirements(packages)
        return extras.extended(stacks.find(str(newer)), wanted, arch, "wheel", site), " ".join(said)

    return extended


def test_a_sites_packages_are_locked_beside_its_inventory_and_the_stack_stays(extend, newer, tmp_path):
    before = tree(newer)
    stack, said = extend("tables")
    assert "added tables 1.0, added zones 1.0" in said and "changed" not in said
    assert versions(locks.read(stack, "aarch64")) == {
        **versions(read(newer)),
        "tables": "1.0",
        "zones": "1.0",
    }
    assert (stack.name, tree(newer)) == (newer.name, before)
    assert list(tree(tmp_path / "site" / newer.name)) == ["lock.aarch64.json"]
    assert extend(" tables", "tables") == (stack, "")


def test_the_run_after_a_check_still_says_what_it_locks(extend):
    assert "added tables 1.0" in extend("tables", dry_run=True)[1]
    assert "added tables 1.0" in extend("tables")[1]


def test_another_controller_takes_that_lock_and_asks_no_index(extend, server):
    first, _ = extend("tables")
    server.routes.clear()
    second, said = extend("tables", cache="other")
    assert (tree(second.folder), said) == (tree(first.folder), "")


def test_a_further_package_moves_only_what_it_must(extend, server, tmp_path):
    extend("tables")
    server.publish(wheel(tmp_path / "files", "zones", "2.0"))
    assert ": changed native from 1.0 to 1.5, added picky 1.0 Wrote" in extend("tables", "picky")[1]


def test_a_package_needs_a_wheel_only_for_the_architecture_in_use(extend, tmp_path):
    assert locks.read(extend("intel", arch="x86_64")[0], "x86_64").named("intel")
    before = tree(tmp_path / "site")
    with pytest.raises(FxstackError, match="does not resolve for aarch64"):
        extend("intel")
    assert tree(tmp_path / "site") == before


def test_check_mode_writes_no_lock_for_the_site(extend, tmp_path):
    assert extend("tables", dry_run=True)[0].extra_packages == ["tables"]
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize("text", ["", "<3", "--index-url=x", "a @ file:///b", "a\n-r b"])
def test_what_is_no_requirement_is_refused(text):
    with pytest.raises(BadInputError, match="is not a requirement"):
        extras.requirements([text])
