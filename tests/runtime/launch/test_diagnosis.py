"""Which rank is blamed, and for what. test_launch_jobs.py has real ranks fail."""

from __future__ import annotations

import pytest

from fxstack._runtime.launch import diagnosis
from fxstack._runtime.launch.diagnosis import Ending


def raised(line: str) -> str:
    return f'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    fit()\n{line}\n'


SHUT_DOWN = raised("tensorflow.python.framework.errors_impl.UnknownError: Horovod has been shut down.")


@pytest.mark.parametrize(
    ("ending", "cause", "words"),
    [
        ({"status": -9, "oom": True}, "memory", "out of memory (137)"),
        ({"status": 137, "oom": True, "memory": "5"}, "memory", "NUMA node 5; --bind cores"),
        ({"status": -9, "oom": False}, "killed", "not by the kernel"),
        ({"status": -9}, "killed", "often for lack of memory"),
        ({"status": 139, "errors": SHUT_DOWN}, "segfault", "(139)"),
        ({"status": -6, "errors": "  what():  std::bad_alloc\n"}, "memory", "bad_alloc"),
        ({"status": -6}, "signal", "SIGABRT (134)"),
        ({"status": -24}, "time-limit", "SIGXCPU"),
        (
            {"status": 1, "errors": raised("KeyError: 'a'") + raised("ValueError: {b}")},
            "exception",
            "ValueError: {b}",
        ),
        ({"status": 1, "errors": "No route to host\n" + raised("KeyError: 1")}, "exception", "KeyError"),
        ({"status": 1, "errors": raised("MemoryError")}, "memory", "MemoryError"),
        ({"status": 1, "errors": SHUT_DOWN}, "unreachable", "Horovod has been shut down"),
        (
            {"status": 1, "errors": "fxstack: 2 ranks were asked for, but this one sees 1."},
            "world-size",
            "sees 1",
        ),
        ({"status": 255, "errors": "a\nno data\n"}, "status", "255. Its last words: no data"),
        ({}, "killed", "vanished"),
    ],
)
def test_each_ending_has_its_cause(ending: dict, cause: str, words: str) -> None:
    failure = diagnosis.explain(Ending(5, "cn02", **ending))
    assert (failure.cause, failure.rank, failure.host) == (cause, 5, "cn02")
    assert failure.text.startswith("Rank 5 on cn02 failed first: ")
    assert words in failure.text


def test_a_rank_that_only_lost_its_peer_is_blamed_last() -> None:
    fine, bereft, stopped = (
        Ending(0, "a", 0),
        Ending(1, "a", 1, errors=SHUT_DOWN),
        Ending(2, "b", -15, stopped=True),
    )
    hung = Ending(4, "b", -15, stopped=True, errors=raised("KeyError: 1"))
    assert diagnosis.first_failure([fine, bereft, Ending(3, "b", -11), Ending(5, "b", 2), hung]).rank == 3
    assert diagnosis.first_failure([fine, bereft, stopped, hung]).rank == 4
    assert diagnosis.first_failure([bereft, stopped])[::2] == ("unreachable", 1)
    assert diagnosis.first_failure([fine, stopped, hung]) is None


def test_a_rank_that_left_with_0_is_blamed_by_those_that_lost_it() -> None:
    left, bereft = Ending(3, "b", 0), Ending(1, "a", 1, errors=SHUT_DOWN)
    for endings in ([left, bereft], [bereft, left]):
        failure = diagnosis.first_failure(endings)
        assert (failure.cause, failure.rank, failure.host) == ("early-exit", 3, "b")
    assert diagnosis.first_failure([bereft, Ending(3, "b", 0, stopped=True)]).cause == "unreachable"
    assert diagnosis.first_failure([left, Ending(1, "a", 1, errors=raised("KeyError: 1"))]).rank == 1


def test_ranks_are_named_by_their_nodes() -> None:
    assert diagnosis.name_ranks({6: "b", 0: "a", 1: "a", 3: "a"}) == "ranks 0-1,3 on a, rank 6 on b"


def test_open_mpi_5_has_its_own_words_for_a_node_that_never_answers() -> None:
    said = "A daemon failed to report back after being spawned. This could\nbe due to several factors"
    assert diagnosis.of_launcher("mpirun", 1, said, ["cn2"])[::3] == ("unreachable", "cn2")


def test_the_host_that_ssh_names_is_picked_from_those_that_never_called() -> None:
    said = "ssh: Could not resolve hostname cn10: Name or service not known\r\n"
    failure = diagnosis.of_launcher("mpirun", 255, said, ["cn1", "cn10"])
    assert (failure.cause, failure.host) == ("unreachable", "cn10")
    assert diagnosis.of_launcher("mpirun", 1, "unknown option", ["cn1"]).cause == "launcher"
