"""What alice can do from the login node alone, through the double of PJM."""

import json

import pytest

PREFIX = "/shared/fxstack"


@pytest.fixture
def alice(node):
    return node("login", user="alice")


def jobs(alice):
    lines = alice.check_output("for job in /shared/tcs/spool/*.json; do cat $job; echo; done").splitlines()
    return list(map(json.loads, lines))


def test_two_nodes_without_sshd_trained_in_one_job(alice):
    result = json.loads(alice.check_output(f"cat {PREFIX}/.fxstack/history-*.json"))["training"]["result"]
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "mpi")
    assert json.loads(alice.check_output(f"cat {PREFIX}/*/current/manifest.json"))["mpi"]["kind"] == "fujitsu"
    assert [job["ranks"] for job in jobs(alice) if job["nodes"] == 2] == [2]
    for name in ("cn1", "cn2"):
        assert "Connection refused" in alice.run(f"! ssh -o BatchMode=yes {name} true").stderr


def test_a_run_with_nothing_to_change_submits_one_job_and_leaves_none_of_pjms_files(controller, alice):
    before = len(jobs(alice))
    assert controller.converge("--limit=login").require_success().changed == 0
    assert [job["name"].split("-")[1] for job in jobs(alice)[before:]] == ["probe"]
    assert alice.check_output("find /shared ~ -name '.fxstack-job-*' -o -name 'output.9*'") == ""


def test_a_missing_project_group_stops_preflight_with_pjms_words(controller):
    outcome = controller.play("playbooks/preflight.yml", "--limit=login", fxstack_scheduler_account="")
    assert outcome.status != 0
    assert "PJM 0071" in outcome.text
