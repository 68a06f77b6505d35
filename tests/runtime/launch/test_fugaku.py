"""What Fugaku's guide asks of a job, against the PJM double: memory, stack, local folders and shapes."""

from __future__ import annotations

import json
import os
import resource
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from fxstack._runtime.launch import allocation, archive, stage, topology
from fxstack._runtime.launch.request import Request
from tests.runtime.launch.test_jobs import SUBMIT, WHERE, User, installed, pjm, user  # noqa: F401
from tests.runtime.launch.test_layout import FX1000, machine
from tests.support import GIB, REPO, output, write

# ruff: noqa: F811

# A thread's stack, as glibc sizes it for one that asks for no size.
THREAD_STACK = (
    "import ctypes as c; libc, attr, size = c.CDLL(None), (c.c_long * 16)(), c.c_size_t(); "
    "libc.pthread_getattr_default_np(attr); libc.pthread_attr_getstacksize(attr, c.byref(size)); "
    "print(size.value >> 20)"
)


def test_memory_may_spill_unless_binding_is_asked_for(tmp_path: Path, user: User) -> None:
    shares = topology.divide("cn1", machine(tmp_path, FX1000), 4, Request(["x"]))
    assert [(topology.ranges(share.cpus), share.memory) for share in shares] == [(c, []) for c in FX1000[4:]]
    assert "--bind=cores" in user.run(*SUBMIT, "--dry-run", "true").stdout
    assert "--bind=all" in user.run(*SUBMIT, "--dry-run", "--bind=all", "true").stdout


def test_threads_get_8_mib_under_pjms_unlimited_stack_and_a_users_limit_stays(user: User, pjm: Path) -> None:
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("needs a stack with no hard limit")
    assert user.run(*SUBMIT, "python", "-c", THREAD_STACK).stdout == "8\n"
    user.use()
    limited = ["sh", "-c", 'ulimit -s 32768; exec "$@"', "sh", user.release / "bin/fxstack", "run"]
    assert output(*limited, "python", "-c", THREAD_STACK, **user.options()) == "32"


def test_a_shape_reaches_pjsub_and_counts_its_nodes(user: User, pjm: Path) -> None:
    asked = ["--nodes=2x3x2:torus", "--ranks-per-node=4", "--time=1-00:00:00", "--dry-run", "true"]
    shown = user.run(*SUBMIT, *asked).stdout
    assert "-L node=2x3x2:torus -L elapse=24:00:00 -g hp000000 --mpi proc=48" in shown
    assert "--nodes=12 " in shown
    assert user.run(*SUBMIT, "--nodes=1x1:mesh", "echo", "ran").stdout == "ran\n"
    refused = user.run("--submit=slurm", *asked)
    assert (refused.returncode, "give --nodes 12" in refused.stderr) == (2, True)


def test_staging_takes_the_jobs_own_folder_and_leaves_a_transferred_file_alone(user: User, pjm: Path) -> None:
    site = json.loads((pjm / "site.json").read_text())
    write(pjm / "site.json", json.dumps({**site, "localtmp": str(user.temporary)}))
    if shutil.disk_usage(user.temporary).total < 2 * GIB:
        pytest.skip("needs a temporary folder of 2 GiB")
    for _ in range(2):
        done = user.run(*SUBMIT, "--stage", "python", "-c", WHERE, FXSTACK_STAGE_CACHE=str(user.home))
        assert done.stdout.startswith(f"{user.temporary}/fxstack-stage-"), done.stderr
    deeds, times = zip(*map(str.split, (pjm / "spool/llio").read_text().splitlines()))
    assert (deeds, len(set(times))) == (("refused", "transferred", "purged"), 1)


def test_a_job_that_asked_for_no_local_disk_stages_in_memory(tmp_path: Path, monkeypatch) -> None:
    sizes = {str(write(tmp_path / name / "file").parent): size for name, size in (("a", 0), ("b", 20 * GIB))}
    local, in_memory = sizes
    monkeypatch.setattr(allocation, "_IN_MEMORY", in_memory)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: Mock(total=sizes[folder]))
    job = {"PJM_JOBID": "7", "PJM_LOCALTMP": local}
    assert (stage.default_folder(job), stage.default_folder({})) == (in_memory, "/var/tmp")
    sizes[local] = 10 * GIB
    assert stage.default_folder(job) == local


def test_an_old_archive_stays_while_it_is_used(tmp_path: Path) -> None:
    files = [write(tmp_path / name) for name in ("a.tar", "b.tar", "b.used", "c.tar", "a.tar.cn1.7")]
    for file in files:
        os.utime(file, (0, 0))
    write(tmp_path / "a.used")
    assert [file.name for file in files if not archive._is_stale(file)] == ["a.tar"]


def test_the_inventory_pins_no_compiler_and_builds_in_the_jobs_own_folder() -> None:
    settings = yaml.safe_load((REPO / "inventories/fx1000/hosts.yml").read_text())["all"]["vars"]
    assert (settings.get("fxstack_mpi_root"), settings["fxstack_build_dir"]) == (None, allocation._IN_MEMORY)
