"""Releases side by side, under the real Lmod and Environment Modules."""

import os
import shlex
from pathlib import Path

import pytest

from fxstack._core.prefix import Prefix
from fxstack._node.release import history, modulefile, releases
from tests.support import ARCH, event, fake_release, prune, run, tree, write
from tests.support.plays import write_modules

# They conflict as packages, so a machine has one of them. The scenario modulefile has both.
SYSTEMS = {"lmod": "/usr/share/lmod/lmod/libexec/lmod", "environment-modules": "/usr/lib/modulecmd.tcl"}


@pytest.fixture
def prefix(tmp_path):
    return Prefix(tmp_path / "fx stack", ARCH)


@pytest.fixture(params=SYSTEMS)
def shell(request, prefix, tmp_path):
    program = SYSTEMS[request.param]
    if not os.path.exists(program):
        pytest.skip(f"needs {request.param}")
    modulefile.link(prefix, str(tmp_path / "modules"), check=False)
    function = f'module() {{ eval "$({program} bash "$@")"; }}; '
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "MODULEPATH": str(tmp_path / "modules")}
    return lambda script: run("bash", "-c", function + script, env=environment)


def install(prefix, name):
    path = fake_release(prefix, name)
    write(path / "etc/search-paths", f"PATH={path}/bin\n")
    packages = '[{"name": "tensorflow",\n "version": "2.20.0"}, {"name": "horovod",\n "version": "0.28.1"}]'
    write(path / "manifest.json", f'{{"format": 1, "packages": {packages}}}')


def deploy(prefix, *names, how="deployed"):
    for name in names:
        install(prefix, name)
        releases.activate(prefix, name, history.current(prefix), event(how))


def offer(prefix, name):
    install(prefix, name)
    releases.offer(prefix, name)


def loaded(shell, module):
    return Path(shell(f"module load {shlex.quote(module)}; printenv FXSTACK_RELEASE").stdout.strip()).name


@pytest.fixture
def week(prefix):
    write_modules(prefix)
    deploy(prefix, "tf2.20-ff", "tf2.2-aa", "tf2.20-11", "my-tf-55")
    offer(prefix, "tf2.20-zz")
    offer(prefix, "tf2.22-zz")
    offer(prefix, "tf2.20-bad")
    releases.record_training(prefix, "tf2.20-bad", None)
    install(prefix, "tf2.20-unverified")


def test_each_name_gives_its_release(week, shell):
    expected = {
        "fxstack": "my-tf-55",
        "fxstack/my-tf": "my-tf-55",
        "fxstack/tf2.20": "tf2.20-11",
        "fxstack/tf2.2": "tf2.2-aa",
        "fxstack/tf2.20-ff": "tf2.20-ff",
        "fxstack/tf2.20-zz": "tf2.20-zz",
        "fxstack/tf2.22": "",
        "fxstack/tf2.20-bad": "",
        "fxstack/tf2.20-unverified": "",
    }
    assert {module: loaded(shell, module) for module in expected} == expected


def test_avail_marks_the_default_and_list_and_help_say_what_it_is(week, shell):
    words = shell("COLUMNS=40 module avail fxstack").stderr
    assert "fxstack/tf2.20-zz" in words and "bad" not in words and "unverified" not in words
    line = next(line for line in words.splitlines() if "fxstack/my-tf-55" in line)
    assert any(mark in line.partition("my-tf-55")[2].split("fxstack")[0] for mark in ("D", "default"))
    assert "fxstack/my-tf-55" in shell("module load fxstack; module list").stderr
    assert "TensorFlow 2.20.0 and Horovod 0.28.1, release my-tf-55" in shell("module help fxstack").stderr


def test_a_rollback_moves_the_default_and_the_stacks_name(week, prefix, shell):
    for name in ("tf2.20-11", "tf2.2-aa"):
        releases.activate(prefix, name, history.current(prefix), event("rolled back"))
    assert [loaded(shell, name) for name in ("fxstack", "fxstack/tf2.20")] == ["tf2.2-aa", "tf2.20-ff"]


def test_with_no_active_release_a_candidate_is_not_the_default(prefix, shell):
    write_modules(prefix)
    offer(prefix, "tf2.20-aa")
    assert [loaded(shell, name) for name in ("fxstack", "fxstack/tf2.20-aa")] == ["", "tf2.20-aa"]
    assert "no active release" in shell("module load fxstack").stderr


def test_a_job_script_may_load_it_again_after_a_switch(week, prefix, shell):
    move = f"ln -sfn releases/tf2.20-11 {shlex.quote(str(prefix.current))}"
    done = shell(f"set -e; module load fxstack; {move}; module load fxstack; printenv PATH")
    assert (done.returncode, done.stdout.count("/releases/")) == (0, 1), done.stderr


def test_the_modulefile_of_the_first_release_of_fxstack_becomes_the_folder(prefix, shell):
    deploy(prefix, "tf2.20-aa", "tf2.20-00")
    prefix.claim(prefix.modules_link)
    write(prefix.modules_link, "#%Module1.0\n")
    before = tree(prefix.root)
    assert write_modules(prefix, check=True) and tree(prefix.root) == before
    assert [bool(write_modules(prefix)) for _ in range(2)] == [True, False]
    assert [loaded(shell, name) for name in ("fxstack", "fxstack/tf2.20-aa")] == ["tf2.20-00", "tf2.20-aa"]


def test_pruning_takes_a_module_away_but_not_another_architectures(prefix):
    other = Prefix(prefix.root, "sparc")
    write_modules(prefix)
    deploy(other, "tf-other")
    deploy(prefix, "old-1", "tf-2", "tf-3")
    for name in releases.usable(prefix):
        write(prefix.releases / name / "etc/in-use")
    assert prune(prefix, 0) == ["old-1"]
    assert sorted(os.listdir(prefix.modules)) == [".modulerc", ".none", "tf-2", "tf-3", "tf-other"]
    assert os.listdir(prefix.stacks) == ["tf"]


def test_a_shell_that_loaded_the_single_modulefile_can_load_again(prefix, shell):
    deploy(prefix, "tf2.20-aa")
    write_modules(prefix)
    link, aside = (shlex.quote(f"{prefix.modules_link}{end}") for end in ("", ".new"))
    old = f"mv {link} {aside}; printf '#%%Module1.0\\nsetenv FXSTACK_RELEASE old\\n' >{link}"
    done = shell(
        f"{old}; module load fxstack; mv {aside} {link}; module load fxstack; printenv FXSTACK_RELEASE"
    )
    assert Path(done.stdout.strip()).name == "tf2.20-aa", done.stderr
