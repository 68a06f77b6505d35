"""Which transport Open MPI is told to take, and which it took. InfiniBand exists here only as files."""

from __future__ import annotations

import json
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack._core.files import Json
from fxstack._runtime.launch import fabric, layout, transport
from fxstack._runtime.launch.request import Request
from tests.runtime.launch.test_jobs import TWO, User, installed, user  # noqa: F401
from tests.runtime.launch.test_layout import FX700, hello, machine
from tests.support import write
from tests.support.nodes import FUJITSU_MPI, OPEN_MPI

# ruff: noqa: F811

ACTIVE, INIT, DOWN = "4: ACTIVE", "2: INIT", "1: DOWN"
VERBS = "7f00-7f01 -w-s 00000000 00:06 1 /dev/infiniband/uverbs0\n"
PAYLOAD = 1 << 15


def adapter(root: Path, state: str, layer: str = "InfiniBand", rate: str = "100 Gb/sec (4X EDR)") -> Path:
    for name, text in {"state": state, "link_layer": layer, "rate": rate}.items() if state else ():
        write(root / f"sys/class/infiniband/mlx5_0/ports/1/{name}", text + "\n")
    return root


@pytest.fixture
def site(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Open MPI's parameter files, in place of this machine's."""
    files: list[str] = []
    monkeypatch.setattr(fabric, "parameter_files", lambda *_: files)
    return files


@pytest.mark.parametrize(
    ("states", "pml"),
    [((ACTIVE, ACTIVE), None), (("", ""), "ob1"), ((ACTIVE, DOWN), "ob1"), ((ACTIVE, ""), "ob1")],
)
def test_ucx_is_left_to_win_only_if_every_node_has_a_working_port(tmp_path, site, states, pml) -> None:
    hellos = [
        {**hello(n, machine(tmp_path, FX700), 1), "ports": fabric.ports(adapter(tmp_path / str(n), state))}
        for n, state in enumerate(states, 1)
    ]
    for order in layout.orders(hellos, Request(["x"]), 1, OPEN_MPI):
        chosen = fabric.settings(order["rdma"], "", {})
        assert (chosen.get("OMPI_MCA_pml"), chosen["OMPI_MCA_btl"]) == (pml, "^openib,uct,ofi")
    fujitsu = layout.orders(hellos, Request(["x"]), 1, FUJITSU_MPI)[0]
    assert (fujitsu["rdma"], fujitsu["defaults"]["HOROVOD_MPI_THREADS_DISABLE"]) == (None, "1")


def test_roce_is_not_forced_onto_tcp(tmp_path: Path) -> None:
    assert fabric.is_shared([fabric.ports(adapter(tmp_path, ACTIVE, "Ethernet"))] * 2)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("# pml = cm", "btl mtl pml"),
        ("pml = ^ucx", "btl mtl pml"),
        ("pml = cm", "btl"),
        ("pml=^ob1", "btl"),
        ("btl = self,tcp", "mtl pml"),
        ("btl_tcp_if_include = ib0", "btl mtl pml"),
    ],
)
def test_what_the_site_chose_stays(site: list[str], line: str, names: str) -> None:
    site.append(line)
    assert sorted(fabric.settings(False, "", {})) == [f"OMPI_MCA_{name}" for name in names.split()]


def test_horovod_asks_for_no_threads_unless_the_user_does(user: User) -> None:
    show = [*TWO, "printenv", "HOROVOD_MPI_THREADS_DISABLE"]
    assert user.run(*show).stdout == "1\n1\n"
    assert user.run(*show, HOROVOD_MPI_THREADS_DISABLE="0").stdout == "0\n0\n"


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(state=st.text("0123456789: ACTIVEN\n", min_size=1), rate=st.text("0123456789. Gb/sec(X"))
def test_any_text_in_a_ports_files_gives_a_port(tmp_path_factory, state: str, rate: str) -> None:
    (port,) = fabric.ports(adapter(tmp_path_factory.mktemp("node"), state, rate=rate))
    assert port["gbit"] >= 0
    assert port["state"] == fabric.DOWN or "ACTIVE" in state or "INIT" in state


def seen(root: Path, over_tcp: int, maps: str = "") -> Json:
    """On real sockets, which have carried a payload before."""
    write(root / "proc/self/maps", maps)
    server = socket.create_server(("127.0.0.1", 0))
    with server, socket.create_connection(server.getsockname()) as sender, server.accept()[0] as receiver:
        sender.sendall(bytes(PAYLOAD))
        receiver.recv(PAYLOAD, socket.MSG_WAITALL)
        watch = transport.Watch(root)
        sender.sendall(bytes(over_tcp))
        receiver.recv(over_tcp, socket.MSG_WAITALL)
        return json.loads(json.dumps(watch.seen()))


@pytest.mark.parametrize(
    ("states", "over_tcp", "maps", "words", "problem"),
    [
        ((ACTIVE, ACTIVE), 99, VERBS, "InfiniBand", ""),
        ((ACTIVE, ACTIVE), PAYLOAD, VERBS, "TCP on lo", "install UCX's InfiniBand transport"),
        ((ACTIVE, DOWN), PAYLOAD, "", "TCP on lo", "The port is down on cn2"),
        ((INIT, INIT), PAYLOAD, "", "TCP on lo", "No subnet manager has set up cn1, cn2"),
        ((DOWN, DOWN), PAYLOAD, "", "TCP on lo, with every InfiniBand port down", ""),
        ((ACTIVE, ""), PAYLOAD, "", "TCP on lo, with no InfiniBand on cn2", ""),
        (("", ""), PAYLOAD, "", "TCP on lo", ""),
        (("", ""), 99, "7f00-7f01 r-xp 0 0:0 1 /usr/lib64/libtofucom.so\n", "Tofu", ""),
        ((ACTIVE, ACTIVE), 99, "", "a transport that could not be told", ""),
        ((ACTIVE,), PAYLOAD, "", "no network, on one node", ""),
    ],
)
def test_tcp_fails_where_there_is_infiniband(tmp_path, states, over_tcp, maps, words, problem) -> None:
    ranks = [(f"cn{n}", seen(adapter(tmp_path / str(n), s), over_tcp, maps)) for n, s in enumerate(states, 1)]
    verdict = transport.verdict(transport.summarize(ranks, PAYLOAD))
    assert (verdict.words, problem in verdict.problem, bool(verdict.problem)) == (words, True, bool(problem))


def test_a_nodes_ranks_count_together_though_most_use_shared_memory(tmp_path: Path) -> None:
    ranks = [(node, seen(tmp_path, PAYLOAD // 4)) for node in ("cn1", "cn2") for _ in range(4)]
    assert transport.summarize(ranks, PAYLOAD)["kind"] == transport.TCP


def test_an_older_releases_result_fails_no_check() -> None:
    assert transport.verdict(None).problem == ""
