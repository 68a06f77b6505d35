import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from fxlab.engine import find_engine
from fxlab.settings import Lab

NODES = ("cn1", "cn2", "login")
FXSTACK = "/shared/fxstack/*/current/bin/fxstack"
HOSTS = f"--hosts {','.join(NODES)}"
# The ranks share this machine's cores, and the tests must know MPI's ports.
TUNING = "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_btl_tcp_port_min_v4=20000"
MBIT = 40


class Wires:
    """Works on the nodes' networks from outside, since their own root may not."""

    def __init__(self):
        self.lab = Lab.from_environment()
        self.engine = find_engine(self.lab)

    def run(self, node, command, text=None):
        pid = self.engine("inspect", "--format={{.State.Pid}}", self.lab.container(node)).strip()
        subprocess.run(
            ["nsenter", "--net", f"--target={pid}", *command.split()], input=text, text=True, check=True
        )

    def limit(self, node, mbit):
        self.run(node, f"tc qdisc replace dev eth0 root tbf rate {mbit}mbit burst 64k latency 200ms")

    def block(self, node, rule):
        chain = f"chain in {{ type filter hook input priority 0; {rule}; }}"
        self.run(node, "nft --file -", f"table ip fault {{\n{chain}\n}}\n")

    def mend(self):
        for node in NODES:
            self.limit(node, MBIT)
            self.run(node, "nft --file -", "table ip fault\ndelete table ip fault\n")


@pytest.fixture
def wires():
    for tool in ("nsenter", "tc", "nft"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    made = Wires()
    made.mend()
    return made


@pytest.fixture
def accept(node):
    def run():
        done = node("cn1", user="alice").run(f"{TUNING} {FXSTACK} accept network {HOSTS} --json --output=")
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        (network,) = report["networks"]
        failed = {each["node"]: each["text"] for each in network["findings"] if each["failed"]}
        errors = [run["error"] for run in report["runs"] if "error" in run]
        assert (done.rc, errors) == (int(bool(failed)), [])
        return network, failed

    return run


def test_the_playbook_passes_a_healthy_cluster_and_measures_the_wires_rate(wires, controller):
    text = controller.play("playbooks/accept.yml").require_success().text
    assert "Messages go over TCP on eth0." in text
    folder = sorted(Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"], "reports").iterdir())[-1]
    (network,) = json.loads((folder / "report.json").read_text())["networks"]
    assert [0.7 < min(link["bytes_per_second"]) * 8 / (MBIT * 1e6) < 1.1 for link in network["links"]] == [
        True
    ] * 3
    assert network["allreduce"][-1]["bytes"] >= 256 << 10
    anonymous = (folder / "anonymous.json").read_text()
    assert [name for name in (*NODES, "alice", "/shared") if name in anonymous] == []


def test_a_slowed_node_is_named(wires, accept):
    wires.limit("cn2", MBIT // 4)
    network, failed = accept()
    assert (list(failed), bool(network["allreduce"])) == (["cn2"], True)


@pytest.mark.parametrize("fate", ["drop", "reject with tcp reset"])
def test_a_node_that_ssh_reaches_and_mpi_does_not_is_named(wires, accept, fate):
    wires.block("cn2", f"tcp dport 20000-20099 {fate}; tcp sport 20000-20099 {fate}")
    assert accept()[1] == {"cn2": "all 2 of its links are cut"}


def test_one_cut_link_is_named_and_neither_of_its_nodes(wires, accept, node):
    address = node("cn1").check_output("getent ahostsv4 login").split()[0]
    wires.block("cn2", f"ip saddr {address} drop")
    assert accept()[1] == {"cn2/login": "the link between them is cut"}


def test_horovods_own_allreduce_names_its_transport(wires, node):
    command = f"{TUNING} {FXSTACK} run --hosts cn1,cn2 -- fxstack sample allreduce --json"
    result = json.loads(node("cn1", user="alice").check_output(command).splitlines()[-1])
    assert result["transport"] == {
        "kind": "tcp",
        "interfaces": ["eth0"],
        "infiniband": {"absent": ["cn1", "cn2"]},
    }
