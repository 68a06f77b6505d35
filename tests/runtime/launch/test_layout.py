"""Each rank's cores, memory, interfaces and TF_CONFIG, on machines that exist here only as files."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.launch import layout, network, processes, topology
from fxstack._runtime.launch.request import Request
from tests.support import output, write
from tests.support.nodes import FUJITSU_MPI, OPEN_MPI

A64FX = "processor\t: 0\nCPU implementer\t: 0x46\nCPU architecture: 8\nCPU part\t: 0x001\n"
# The CPUs of each NUMA node.
FX700 = ["0-11", "12-23", "24-35", "36-47"]
FX1000 = ["0", "1", "", "", "12-23", "24-35", "36-47", "48-59"]
FX1000_IO = ["0", "1", "2", "3", *FX1000[4:]]


def machine(root: Path, nodes: list[str], allowed: str = "", cpuinfo: str = A64FX, mems: str = "") -> Json:
    for number, cpus in enumerate(nodes):
        write(root / f"sys/devices/system/node/node{number}/cpulist", cpus + "\n")
    write(root / "proc/cpuinfo", cpuinfo)
    write(root / "proc/self/status", f"Mems_allowed_list:\t{mems or f'0-{len(nodes) - 1}'}\n")
    return topology.read(topology.numbers(allowed or ",".join(nodes)), root)


def shares(node: Json, ranks: int, bind: str = "all", **asked: Any) -> str:
    divided = topology.divide("cn1", node, ranks, Request(["x"], bind=bind, **asked))
    return " ".join(f"{topology.ranges(share.cpus)}@{topology.ranges(share.memory)}" for share in divided)


@pytest.mark.parametrize(
    ("nodes", "ranks", "expected"),
    [
        (FX700, 4, "0-11@0 12-23@1 24-35@2 36-47@3"),
        (FX700, 2, "0-23@0-1 24-47@2-3"),
        (FX700, 1, "0-47@"),
        (FX700, 3, "0-15@0-1 16-31@1-2 32-47@2-3"),
        (FX1000, 4, "12-23@4 24-35@5 36-47@6 48-59@7"),
        (FX1000, 2, "12-35@4-5 36-59@6-7"),
        (FX1000, 1, "12-59@4-7"),
        (FX1000_IO, 4, "12-23@4 24-35@5 36-47@6 48-59@7"),
        (FX1000_IO, 1, "12-59@4-7"),
    ],
)
def test_a64fx_is_shared_out_by_its_memory_groups(
    tmp_path: Path, nodes: list[str], ranks: int, expected: str
) -> None:
    assert shares(machine(tmp_path, nodes), ranks) == expected


@pytest.mark.parametrize("ranks", range(4, 49, 4))
def test_no_rank_crosses_a_memory_group_when_four_divides_the_ranks(tmp_path: Path, ranks: int) -> None:
    divided = topology.divide("cn1", machine(tmp_path, FX1000), ranks, Request(["x"], bind="all"))
    assert [share.memory for share in divided] == [[4 + 4 * rank // ranks] for rank in range(ranks)]


@given(st.sets(st.integers(0, 200), min_size=1), st.data())
def test_ranks_get_equal_and_separate_parts_of_the_cpuset(cpus: set[int], data: st.DataObject) -> None:
    ranks = data.draw(st.integers(1, len(cpus)))
    node = {"a64fx": False, "cpus": [[cpu, 0] for cpu in sorted(cpus)], "nodes": [0], "memory": [0]}
    parts = [share.cpus for share in topology.divide("cn1", node, ranks, Request(["x"]))]
    assert [len(part) for part in parts] == [len(cpus) // ranks] * ranks
    assert len({cpu for part in parts for cpu in part} & cpus) == len(cpus) // ranks * ranks


def test_the_jobs_cpuset_is_all_that_is_used(tmp_path: Path) -> None:
    assert shares(machine(tmp_path, FX1000, "0-1,36-59", mems="6"), 2) == "36-47@6 48-59@"


def test_the_vendors_narrow_layouts_and_looser_binding(tmp_path: Path) -> None:
    node = machine(tmp_path, FX1000)
    assert shares(node, 1, cores_per_rank=12) == "12-23@4"
    assert shares(node, 2, cores_per_rank=11) == "12-22@4 36-46@6"
    assert (shares(node, 2, bind="cores"), shares(node, 2, bind="none")) == ("12-35@ 36-59@", "@ @")


def test_assistant_cores_do_not_count_as_room(tmp_path: Path) -> None:
    node = machine(tmp_path, FX1000)
    with pytest.raises(BadInputError, match=r"49 ranks need 49 cores on cn1.* 48 there \(CPUs 12-59\)"):
        shares(node, 49)
    with pytest.raises(BadInputError, match=r"need 52 cores.*--cores-per-rank"):
        shares(node, 4, cores_per_rank=13)
    assert shares(node, 49, oversubscribe=True).split() == ["12-59@4-7"] * 49


def test_other_processors_keep_hardware_threads_together_and_get_no_a64fx_settings(tmp_path: Path) -> None:
    for cpu in range(8):
        siblings = f"{cpu % 4},{cpu % 4 + 4}"
        write(tmp_path / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", siblings)
    node = machine(tmp_path, ["0,2,4,6", "1,3,5,7"], cpuinfo="vendor_id\t: GenuineIntel\n")
    assert shares(node, 4) == "0,4@0 2,6@0 1,5@1 3,7@1"
    variables = topology.divide("cn1", node, 4, Request(["x"]))[0].variables
    assert variables == {"OMP_NUM_THREADS": "2", "TF_NUM_INTRAOP_THREADS": "2"}


def test_a_kernel_without_numa_binds_cores_alone(tmp_path: Path) -> None:
    assert shares(topology.read(range(4), tmp_path), 2) == "0-1@ 2-3@"


def test_the_kernel_takes_the_memory_policy_and_children_inherit_it() -> None:
    if not Path("/proc/self/numa_maps").exists():
        pytest.skip("needs a kernel with NUMA")
    node = topology.read(os.sched_getaffinity(0))["memory"][-1]
    code = (
        f"import os; from fxstack._runtime.launch import topology; topology.bind_memory([{node}]); "
        "os.system('cat /proc/self/numa_maps')"
    )
    assert {line.split()[1] for line in output(sys.executable, "-c", code).splitlines()} == {f"bind:{node}"}


def nic(name: str, address: str) -> Json:
    return {"name": name, "address": address, "bridge": not name.startswith(("eth", "ib"))}


def hello(number: int, node: Json, port: int, *extra: Json) -> Json:
    """From cn`number`; cn1 is where `fxstack run` is."""
    ends = ("127.0.0.1", "127.0.0.1") if number == 1 else (f"10.0.0.{number}", "10.0.0.1")
    facts = {"topology": node, "interfaces": [nic("eth0", f"10.0.0.{number}/24"), *extra], "runnable": True}
    facts["ports"] = []
    return {"host": f"cn{number}", "port": port, "address": ends[0], "called": ends[1], **facts}


def test_every_worker_gets_the_same_cluster_and_its_own_nodes_layout(tmp_path: Path) -> None:
    nodes = {1: machine(tmp_path / "1", FX700), 2: machine(tmp_path / "2", FX1000)}
    hellos = [
        hello(n, nodes[n], 4000 + rank, nic("docker0", "172.17.0.1/16"))
        for rank, n in enumerate((1, 2, 1, 2))
    ]
    orders = layout.orders(hellos, Request(["x"], 2, tf_config=True), 3, OPEN_MPI)
    assert [topology.ranges(order["cpus"]) for order in orders] == ["0-23", "12-35", "24-47", "36-59"]
    workers = ["10.0.0.1:4000", "10.0.0.2:4001", "10.0.0.1:4002", "10.0.0.2:4003"]
    assert [json.loads(order["defaults"]["TF_CONFIG"]) for order in orders] == [
        {"cluster": {"worker": workers}, "task": {"type": "worker", "index": rank}} for rank in range(4)
    ]
    last = orders[3]
    assert last["variables"] == {"FXSTACK_RANK": "3", "FXSTACK_LOCAL_RANK": "1", "FXSTACK_ATTEMPT": "3"}
    assert (last["defaults"]["OMP_NUM_THREADS"], last["defaults"]["TF_ENABLE_ONEDNN_OPTS"]) == ("24", "1")
    assert (last["unrouted"], last["shared_memory"]) == (["docker0"], False)


def test_ranks_on_one_other_node_stay_off_the_network(tmp_path: Path) -> None:
    hellos, request = (
        [hello(2, machine(tmp_path, FX700), port) for port in (7, 8)],
        Request(["x"], tf_config=True),
    )
    order = layout.orders(hellos, request, 1, OPEN_MPI)[0]
    workers = json.loads(order["defaults"]["TF_CONFIG"])["cluster"]["worker"]
    assert (workers, order["shared_memory"]) == (["127.0.0.1:7", "127.0.0.1:8"], True)
    assert not layout.orders(hellos, request, 1, FUJITSU_MPI)[0]["shared_memory"]


@pytest.mark.parametrize(
    ("line", "chosen"),
    [
        ("btl = ^openib", True),
        ("btl = self,vader,tcp", True),
        ("btl = ^ofi,vader", False),
        ("btl=self,tcp", False),
    ],
)
def test_shared_memory_is_not_forced_on_a_site_that_turned_it_off(
    tmp_path: Path, line: str, chosen: bool
) -> None:
    write(tmp_path / "etc/openmpi-mca-params.conf", f"# btl = tcp\n{line}\n")
    assert bool(network.without_network(str(tmp_path), {"HOME": str(tmp_path)})) == chosen


def test_cores_that_pjm_has_already_shared_out_are_not_divided_again(tmp_path: Path) -> None:
    hellos = [hello(1, machine(tmp_path, FX1000, cpus), 4000) for cpus in FX1000[4:]]
    orders = layout.orders(hellos, Request(["x"], 4, bind="all"), 1, None)
    assert [(topology.ranges(o["cpus"]), *o["memory"]) for o in orders] == list(zip(FX1000[4:], range(4, 8)))


def test_a_program_that_one_node_lacks_is_refused(tmp_path: Path) -> None:
    node = machine(tmp_path, FX700)
    with pytest.raises(BadInputError, match="train is missing on cn2"):
        layout.orders(
            [hello(1, node, 1), {**hello(2, node, 1), "runnable": False}], Request(["train"]), 1, None
        )


def test_only_interfaces_that_lead_nowhere_are_left_out() -> None:
    def node(n: int) -> list[Json]:
        routed = [nic("eth0", f"10.{n}.0.5/24"), nic("br0", f"192.168.0.{n}/24")]
        return [*routed, nic("virbr0", "192.168.122.1/24"), nic("cni0", f"10.244.{n}.1/24")]

    assert network.unrouted([node(1), node(2)]) == [["virbr0", "cni0"]] * 2
    assert network.unrouted([node(1)]) == [[]]
    assert network.unrouted([[nic("br0", "10.1.0.1/24")], [nic("br0", "10.2.0.1/24")]]) == [[], []]


def test_a_shared_network_is_tried_first_and_an_address_of_our_own_last() -> None:
    own = [nic("eth0", "10.0.0.2/24"), nic("docker0", "172.17.0.1/16")]
    theirs = ["172.17.0.1", "192.0.2.1", "10.0.0.1"]
    assert network.in_order_of_trial(theirs, own) == theirs[::-1]


def test_a_sites_choice_of_interfaces_is_noticed(tmp_path: Path) -> None:
    home = {"HOME": str(tmp_path)}
    file = write(tmp_path / "etc/openmpi-mca-params.conf", "# btl_tcp_if_include = ib0\n")
    assert not network.site_chose_interfaces(str(tmp_path), home)
    assert network.site_chose_interfaces(str(tmp_path), {**home, "OMPI_MCA_btl_tcp_if_include": "ib0"})
    write(file, "btl = ^openib\nbtl_tcp_if_include = ib0\n")
    assert network.site_chose_interfaces(str(tmp_path), home)


@pytest.mark.parametrize(
    ("groups", "file", "count"),
    [
        ("0::/job", "job/memory.events", 2),
        ("4:memory:/job\n0::/", "memory/job/memory.oom_control", 2),
        ("0::/", "x", 9),
    ],
)
def test_oom_kills_are_counted_in_the_jobs_cgroup_if_it_tells(
    tmp_path: Path, groups: str, file: str, count: int
) -> None:
    assert processes.oom_kills(tmp_path) is None
    write(tmp_path / "proc/self/cgroup", groups + "\n")
    write(tmp_path / "proc/vmstat", "oom_kill 9\n")
    write(tmp_path / "sys/fs/cgroup" / file, "oom_kill_disable 0\noom_kill 2\n")
    assert processes.oom_kills(tmp_path) == count
