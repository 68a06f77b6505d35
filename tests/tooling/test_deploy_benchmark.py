import sys

import pytest

from benchmarks.deploy import growth
from benchmarks.deploy.cost import Cost, measure
from benchmarks.deploy.output import changed_by, require_unchanged

pytestmark = pytest.mark.slow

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


def recap(**changes):
    rows = [f"{host:26} : ok=46   changed={count:<4} unreachable=0" for host, count in changes.items()]
    return OUTPUT + "\n".join(rows)


def test_a_run_counts_as_unchanged_only_if_each_host_ran_and_none_changed():
    require_unchanged(recap(cn10=0, cn2=0), ["cn2", "cn10"])
    for output in (recap(cn10=0, cn2=1), recap(cn10=0), recap(cn10=0, cn2=0, cn3=0), ""):
        with pytest.raises(SystemExit, match="Expected no change on each of 2 hosts"):
            require_unchanged(output, ["cn2", "cn10"])


def cost(cpu, memory=0):
    return Cost(seconds=0, controller_cpu=cpu, serial_cpu=0, controller_memory=memory, nodes_cpu=0)


def test_growth_is_the_median_of_each_timed_pairs_own_ratio():
    timed = [(cost(1), cost(12)), (cost(2), cost(16)), (cost(3), cost(27))]
    watched = cost(1, 10), cost(99, 50)
    assert growth.describe(timed, watched) == (
        "9.00 times the controller's CPU time (median of 3: 8.00 to 12.00), 5.00 times its memory"
    )
    assert growth.describe(timed[:1], watched).startswith("12.00 times the controller's CPU time, 5.00")


def test_memory_is_read_only_if_watched(tmp_path):
    command = [sys.executable, "-c", "import time; held = b'x' * 50_000_000; time.sleep(3)"]
    assert measure(command, tmp_path / "log", lambda: 0).controller_memory > 50_000_000
    assert measure(command, tmp_path / "log", lambda: 0, watch_memory=False).controller_memory == 0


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
