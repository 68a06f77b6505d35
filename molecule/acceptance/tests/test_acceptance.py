import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from quota import limit

FOLDER = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])
ACCEPT = "/shared/fxstack/*/current/bin/fxstack accept mnist-allreduce --size small --layout 1x1"


def reports():
    return sorted(FOLDER.glob("reports/*/report.json"))


def verdicts(report):
    return [{node["node"]: node["verdict"] for node in figure["nodes"]} for figure in report["figures"]]


@pytest.fixture
def alice(node):
    """On nodes at full speed."""
    for name in ("cn1", "cn2"):
        limit(name, 2)
    return node("cn1", user="alice")


def test_check_mode_ran_nothing_the_first_run_recorded_and_the_second_passed():
    first, second = (json.loads(file.read_text()) for file in reports())
    assert verdicts(first) == [{"cn1": "recorded", "cn2": "recorded"}]
    assert (second["verdict"], verdicts(second)) == ("pass", [{"cn1": "pass", "cn2": "pass"}])
    (entry,) = yaml.safe_load((FOLDER / "baseline.yml").read_text())["references"]
    assert entry["figures"]["train.examples_per_second"] == second["figures"][0]["reference"]


def test_it_ran_as_the_jobs_user(host):
    assert host.file("/home/alice/.keras").user == "alice"  # importing Keras makes it
    assert not host.file("/root/.keras").exists


def test_a_slowed_node_fails_by_name_and_leaves_the_baseline(controller, node):
    """Once cn2 trains, its rank is stopped five times, each for twice what the baseline's steps took.

    The node does that itself, since the steps may be over before a command from outside arrives.
    """
    before = (FOLDER / "baseline.yml").read_bytes()
    (entry,) = yaml.safe_load(before)["references"]
    examples = entry["parameters"]["steps"] * entry["parameters"]["batch"]
    pause = 2 * examples / entry["figures"]["train.examples_per_second"]
    limit("cn1", 2)
    play = controller.start("playbooks/accept.yml")
    stall = f"""
        until grep -qs 'train: step' /tmp/fxstack-accept-*/*/*/rank-0.log; do sleep .1; done
        rank=$(pgrep -f '^[^ ]*python -I -m fxstack sample')
        for _ in 1 2 3 4 5; do kill -STOP $rank; sleep {pause:.1f}; kill -CONT $rank; sleep .01; done"""
    node("cn2").check_output("timeout 900 sh -ec %s", stall)
    outcome = play.wait()
    assert outcome.status != 0
    assert "cn2 failed: mnist-allreduce 1x1" in outcome.text
    assert "Failed: cn2." in outcome.text
    assert verdicts(json.loads(reports()[-1].read_text())) == [{"cn1": "pass", "cn2": "fail"}]
    suites = ElementTree.parse(reports()[-1].with_name("junit.xml")).getroot()
    assert {suite.get("name"): suite.get("failures") for suite in suites} == {"cn1": "0", "cn2": "1"}
    assert "Failed: cn2." in reports()[-1].with_name("report.html").read_text()
    assert (FOLDER / "baseline.yml").read_bytes() == before


def test_data_that_one_node_lacks_stops_all(alice):
    alice.check_output("ln -sfn /shared/fxstack/share/fxstack/data/fashion-mnist here")
    done = alice.run(f"{ACCEPT} --hosts cn[1-2] --set data=here")
    assert "Nothing was run.\nOn cn2, mnist-allreduce: Cannot read /home/alice/here/" in done.stderr
    assert (done.rc, alice.run("ls -d fxstack-accept-*").stdout) == (2, "")


def test_an_interrupted_playbook_leaves_no_process(controller, node, alice):
    ranks = "pgrep -u alice -f '[m]nist-allreduce'"
    play = controller.start("playbooks/accept.yml", fxstack_accept_parameters={"steps": 10**6})
    node("cn2").check_output("timeout 300 sh -c %s", "until pgrep -x mpirun; do sleep .5; done")
    os.killpg(play.process.pid, 2)
    assert play.wait().status != 0
    for name in ("cn1", "cn2"):
        left = f"while {ranks} || pgrep -f 'fxstack._[a]ccept'; do sleep .5; done"
        assert node(name).run("timeout 300 sh -c %s", left).rc == 0
