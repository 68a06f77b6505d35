import pytest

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
