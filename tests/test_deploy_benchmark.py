import sys

import pytest

from benchmarks.deploy.cost import measure
from benchmarks.deploy.output import changed_by

OUTPUT = """
TASK [fxstack.hpc.venv : Validating arguments against arg spec 'main' - Compile, and install the release] ***
ok: [cn1]

TASK [fxstack.hpc.venv : Ship the wheels and install the release] **************
ok: [cn1]
changed: [cn2]

TASK [fxstack.hpc.modulefile : Link it] ****************************************
changed: [cn1]

PLAY RECAP *********************************************************************
"""


def test_only_the_named_tasks_hosts_count():
    assert changed_by(OUTPUT, "Ship the wheels and install the release") == ["cn2"]
    assert changed_by(OUTPUT, "Link it") == ["cn1"]


def test_a_task_that_did_not_run_is_not_one_that_changed_nothing():
    with pytest.raises(SystemExit, match="found 0"):
        changed_by(OUTPUT, "install the release")


def test_a_forks_cpu_time_counts_but_is_not_serial(tmp_path):
    script = """
import os, time
while time.process_time() < 0.2: pass
if os.fork(): os.wait()
else:
    while time.process_time() < 0.6: pass
"""
    cost = measure([sys.executable, "-c", script], tmp_path / "log", lambda: 0)
    assert cost.serial_cpu > 0.15
    assert cost.controller_cpu - cost.serial_cpu > 0.55


def test_a_failed_run_has_no_cost(tmp_path):
    with pytest.raises(SystemExit, match="sh failed:\nthe cause"):
        measure(["sh", "-c", "echo the cause; exit 3"], tmp_path / "log", lambda: 0)
