"""Installing a tiny release with real uv, and running from it."""

from __future__ import annotations

import fcntl
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import cache_from_source
from pathlib import Path

import pytest
import yaml

from fxstack._core import code as own_code
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, read_record, write_record
from fxstack._core.prefix import Prefix
from fxstack._node.facts import toolchain
from fxstack._node.release import history, install, integrity, releases
from fxstack._stacks import stacks
from tests.support import (
    ARCH,
    PATIENCE,
    artifact_of,
    call,
    event,
    fake_release,
    mode,
    output,
    run,
    script,
    stock,
    tool,
    wait_for,
    wheel,
    write,
)


class Installer:
    def __init__(self, folder: Path) -> None:
        self.folder, self.python = folder, toolchain.describe_python(sys.executable)
        self.uv = wheel(folder, "uv", files={"uv-1.0.data/scripts/uv": Path(tool("uv")).read_bytes()})
        self.uv_artifact = artifact_of(self.uv.name, self.uv.read_bytes())

    def prepare(self, prefix: Prefix, version: str, whole: bool = False) -> Json:
        """Ship what the release tiny-VERSION needs. Only a `whole` one can run fxstack."""
        prefix.create()
        if not prefix.store.path(self.uv_artifact).exists():
            prefix.store.path(self.uv_artifact).parent.mkdir(parents=True)
            os.link(self.uv, prefix.store.path(self.uv_artifact))
        wheels = {"tiny": wheel(self.folder, "tiny", version)}
        if whole:
            files = {
                f"yaml/{file.name}": file.read_bytes() for file in Path(yaml.__file__).parent.glob("*.py")
            }
            wheels["pyyaml"] = wheel(self.folder, "pyyaml", version, files=files)
        manifest = {
            "name": f"tiny-{version}",
            "arch": prefix.arch,
            "python": self.python,
            "mpi": None,
            "environment": {"TINY_DEFAULT": "it's 富岳"},
            "needs": stacks.find(stacks.DEFAULT).requirements(),
            "packages": [
                {
                    "name": name,
                    "version": version,
                    **stock(prefix.store, file.name, file.read_bytes()).record(),
                }
                for name, file in wheels.items()
            ],
        }
        if whole:
            models = {number: wheel(self.folder, "models", number) for number in ("2", "1")}
            manifest["sample_packages"] = [
                {"name": "models", "version": number, **stock(prefix.store, f.name, f.read_bytes()).record()}
                for number, f in models.items()
            ]
        sources = (
            own_code.of_release()
            if whole
            else own_code.with_imports(["fxstack._runtime.startup"], without=["fxstack._runtime.kernels"])
        )
        return {"manifest": manifest, "uv": self.uv_artifact.record(), "sources": sources}


@pytest.fixture(scope="module")
def installer(tmp_path_factory: pytest.TempPathFactory) -> Installer:
    return Installer(tmp_path_factory.mktemp("wheels"))


@pytest.fixture(scope="module")
def installed(installer: Installer, tmp_path_factory: pytest.TempPathFactory) -> Prefix:
    """tiny-1, active, installed from an unfriendly login into an awkward path."""
    prefix = Prefix(tmp_path_factory.mktemp("installed") / "Bob's $apps 富岳", ARCH)
    login = "umask 077; printf 'Welcome'; export PYTHONHOME=/nowhere UV_PYTHON=/nowhere UV_NO_BINARY=1"
    assert call(prefix, install.release, login, **installer.prepare(prefix, "1", whole=True))
    assert call(prefix, releases.activate, login, name="tiny-1", expected=None, event=event())
    return prefix


def python(release: Path, code: str, **options: object) -> str:
    return output(release / "bin/python", "-c", code, **options)


def leftovers(prefix: Prefix) -> list[Path]:
    return list(prefix.state.glob("fxstack-*"))


def test_a_release_holds_only_its_locked_packages(installed: Prefix) -> None:
    code = (
        "import importlib.metadata as m, tiny; print(sorted(d.name for d in m.distributions()), tiny.VERSION)"
    )
    assert python(installed.current.resolve(), code, cwd="/") == "['pyyaml', 'tiny'] 1"
    assert not list(installed.current.glob("lib/*/site-packages/fxstack/_deploy"))
    assert list(installed.current.glob("share/samples/**/__pycache__/*.pyc"))  # but not on the path
    assert len(list(installed.current.glob("share/samples/models-1/models-1.dist-info"))) == 1
    assert leftovers(installed) == []


def test_no_user_has_to_compile_a_module(installed: Prefix) -> None:
    release = installed.current.resolve()
    modules = [*release.glob("lib/**/*.py"), *release.glob("share/samples/**/*.py")]
    assert {"yaml", "fxstack", "samples"} <= {part for module in modules for part in module.parts}
    assert [module for module in modules if not os.path.exists(cache_from_source(str(module)))] == []
    said = run(release / "bin/python", "-B", "-v", "-c", "import tiny, yaml, fxstack.cli").stderr
    loaded = [line for line in said.splitlines() if line.startswith("# code object") and "tiny-1" in line]
    assert {line.rstrip("'\"").rpartition(".")[2] for line in loaded} == {"pyc"}


def test_every_file_has_its_checksum_bytecode_too(installed: Prefix) -> None:
    release = installed.current.resolve()
    files = {
        str(path.relative_to(release)) for path in release.rglob("*") if path.is_symlink() or path.is_file()
    }
    recorded = read_record(release / integrity.CHECKSUMS)["files"]
    assert set(recorded) == files - {integrity.CHECKSUMS, "manifest.json"}
    assert integrity.damaged_in(release) == []


def test_a_process_started_through_current_has_its_release_on_sys_path_once(installed: Prefix) -> None:
    # Twice, and importlib.metadata lists every package and entry point twice.
    paths = python(installed.current, "import sys; print(*sys.path, sep='\\n')").splitlines()
    inside = [
        Path(path).relative_to(installed.root).parts[1] for path in paths if str(installed.root) in path
    ]
    assert inside == ["releases"]


def test_everyone_reads_a_release_and_only_its_owner_writes(installed: Prefix) -> None:
    top = installed.root / installed.arch
    paths = [path for path in (top, *top.rglob("*")) if not path.is_symlink()]
    assert {mode(path) for path in paths if path.is_dir()} == {0o755}
    assert {mode(path) for path in paths if path.is_file()} == {0o644, 0o755}


def test_a_second_install_changes_nothing(installed: Prefix, installer: Installer) -> None:
    before = (installed.current / "manifest.json").read_bytes()
    assert not call(installed, install.release, **installer.prepare(installed, "1"))
    assert (installed.current / "manifest.json").read_bytes() == before


def test_the_stacks_environment_is_a_default_that_users_override(installed: Prefix) -> None:
    code = "import os; print(os.environ['TINY_DEFAULT'])"
    assert python(installed.current, code) == "it's 富岳"
    assert python(installed.current, code, env={"TINY_DEFAULT": "mine"}) == "mine"


def test_run_resolves_current_once_and_ignores_the_users_python_path(
    installed: Prefix, tmp_path: Path
) -> None:
    write(tmp_path / "fxstack.py", "raise SystemExit('shadowed')")
    command = [installed.current / "bin/fxstack", "run", "--dry-run", "--hosts=cn[1-3]", "--nodes=2"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    printed = output(*command, "--", "python", "a b", cwd=tmp_path, env=environment)
    words = output("sh", "-c", f"printf '%s\\n' {printed}").splitlines()
    python = f"{installed.releases}/tiny-1/bin/python"
    assert words[-8:] == [
        "-H",
        "cn1:1,cn2:1",
        python,
        "-I",
        "-m",
        "fxstack._runtime.launch.rank",
        python,
        "a b",
    ]


def test_doctor_in_a_release_reports_what_does_not_import(installed: Prefix) -> None:
    done = run(installed.current / "bin/fxstack", "doctor", "--json")
    report = json.loads(done.stdout)
    findings = {found["id"]: found["finding"] for found in report["findings"]}
    assert (done.returncode, report["ok"], report["release"]) == (1, False, "tiny-1")
    assert "No module named 'tensorflow'" in findings["imports"]
    assert "not-current" not in findings


def test_a_release_with_a_manifest_of_a_later_format_does_not_run(installed: Prefix) -> None:
    file = installed.current / "manifest.json"
    manifest = read_record(file)
    write_record(file, manifest, version=2)
    try:
        done = run(installed.current / "bin/fxstack", "run", "--dry-run", "true")
    finally:
        write_record(file, manifest)
    assert (done.returncode, "Update fxstack" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.parametrize("damaged", ["tiny", "pyyaml", "models", "uv"])
def test_a_wheel_with_the_wrong_hash_leaves_current_as_it_was(
    prefix: Prefix, installer: Installer, tmp_path: Path, damaged: str
) -> None:
    releases.activate(prefix, fake_release(prefix, "old").name, None, event=event())
    arguments = installer.prepare(prefix, "1", whole=True)
    file = next(prefix.store.root.glob(f"artifacts/*/{damaged}-1*"))
    wheel(tmp_path, damaged, "1", files={"other.py": ""}).replace(file)
    with pytest.raises(FxstackError, match=f"{file.name} is missing or damaged"):
        call(prefix, install.release, **arguments)
    assert (history.current(prefix), os.listdir(prefix.releases), leftovers(prefix)) == ("old", ["old"], [])


def test_a_killed_install_is_not_complete_and_the_next_finishes_it(
    prefix: Prefix, installer: Installer, programs: Path, tmp_path: Path
) -> None:
    releases.activate(prefix, fake_release(prefix, "old").name, None, event=event())
    arguments, orphan = installer.prepare(prefix, "1"), tmp_path / "orphan"
    # sync is the last command before the manifest is written.
    killer = script(programs / "sync", f"echo $$ > {orphan}; kill -9 $PPID; exec sleep {PATIENCE}")
    with pytest.raises(FxstackError, match="Run again if it was killed"):
        call(prefix, install.release, **arguments)
    try:  # its child may still be writing, so the lock stays taken
        with (prefix.state / f"locks/install-{ARCH}").open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        os.kill(int(orphan.read_text()), signal.SIGKILL)
    assert (history.current(prefix), releases.status(prefix)["releases"]) == ("old", ["old"])
    assert leftovers(prefix)

    killer.unlink()
    half_written = write(prefix.releases / "tiny-1/half-written")
    assert call(prefix, install.release, **arguments)
    assert python(prefix.releases / "tiny-1", "import tiny; print(tiny.VERSION)") == "1"
    assert (half_written.exists(), leftovers(prefix)) == (False, [])


def test_concurrent_installs_and_a_job_that_outlives_its_activation(
    prefix: Prefix, installer: Installer, tmp_path: Path
) -> None:
    requests = [installer.prepare(prefix, version) for version in "112"]
    with ThreadPoolExecutor(3) as pool:
        changed = list(pool.map(lambda request: call(prefix, install.release, **request), requests))
    assert (sorted(changed[:2]), changed[2]) == ([False, True], True)

    releases.activate(prefix, "tiny-1", None, event=event())
    code = (
        f"import os, sys; open({str(tmp_path / 'started')!r}, 'w'); input(); import tiny; "
        "print(tiny.VERSION, flush=True); "
        "os.execv(sys.executable, [sys.executable, '-c', 'import tiny; print(tiny.VERSION)'])"
    )
    command = [prefix.current / "bin/python", "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        wait_for((tmp_path / "started").exists)
        releases.activate(prefix, "tiny-2", "tiny-1", event=event())
        assert job.communicate(b"\n", PATIENCE)[0].split() == [b"1", b"1"]
    assert python(prefix.current, "import tiny; print(tiny.VERSION)") == "2"


def test_uv_is_not_held_to_the_logins_limit_on_open_files(installer: Installer, prefix: Prefix) -> None:
    assert call(prefix, install.release, "ulimit -S -n 16", **installer.prepare(prefix, "1"))
