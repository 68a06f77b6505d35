"""Stalls, stacks and the line on a job's time. Ranks keep the real record, for waits of their own."""

from __future__ import annotations

import os
import re
import signal

import pytest

from fxstack._core import code
from fxstack._core.files import read_record
from fxstack._runtime.launch import backtraces
from fxstack._runtime.launch.stalls import Stalls
from fxstack._runtime.launch.waiting import Record
from tests.runtime.launch.test_jobs import TWO, User, installed, user  # noqa: F401
from tests.support import output, run, tool, wait_for, write

ENTRY = """#include "wait_record.h"
extern "C" void* submit() { fxstack::Pending first; return new fxstack::Pending(first); }
extern "C" void finish(void* entry) { delete static_cast<fxstack::Pending*>(entry); }
"""
RANK = """import ctypes, os, sys, time
library = ctypes.CDLL(sys.argv[1])
library.submit.restype = ctypes.c_void_p
rank, first = int(os.environ["FXSTACK_RANK"]), os.environ["FXSTACK_ATTEMPT"] == "1"
def collective(seconds):
    entry = ctypes.c_void_p(library.submit())
    time.sleep(seconds)
    library.finish(entry)
def read_data():
    time.sleep(600)
collective(0)
open(f"pid.{rank}.new", "w").write(str(os.getpid()))
os.rename(f"pid.{rank}.new", f"pid.{rank}")
exec(sys.argv[2])
"""


@pytest.fixture(scope="module")
def program(installed: User) -> list[str]:  # noqa: F811
    library, source = installed.top / "entry.so", write(installed.top / "entry.cc", ENTRY)
    headers = code.PACKAGE / code.HOROVOD_ADDITIONS
    output(
        tool("g++"),
        "-std=c++11",
        "-Wall",
        "-Werror",
        "-shared",
        "-fPIC",
        "-I",
        headers,
        source,
        "-o",
        library,
    )
    return ["python", str(write(installed.top / "rank.py", RANK)), str(library)]


def test_a_stalled_rank_is_named_with_its_stack_and_a_retry_goes_on(user: User, program) -> None:  # noqa: F811
    work = "first and (read_data() if rank else collective(600))"
    done = user.run(*TWO, "--stall-timeout=4s", "--retries=1", "--", *program, work)
    notice, ending = re.findall(r"(?s)Stalled: rank 1 on \S+\. The others.*?in read_data", done.stderr)
    assert ("The job ends at 4 s" in notice, "A longer --stall-timeout" in ending) == (True, True)
    assert (done.returncode, "in collective" in done.stderr, user.processes()) == (0, False, [])


def test_a_suspended_rank_is_blamed_though_it_was_waiting_too(user: User, program) -> None:  # noqa: F811
    with user.start(*TWO, "--stall-timeout=8s", "--", *program, "collective(600)") as job:
        wait_for((user.home / "pid.0").exists)
        os.kill(int((user.home / "pid.0").read_text()), signal.SIGSTOP)
        assert "is suspended" in job.communicate()[1]
    failure = read_record(user.logs / "result.json")["failure"]
    assert (job.returncode, failure["cause"], failure["rank"]) == (1, "stall", 0)


def test_long_work_on_all_ranks_is_no_stall_and_the_slow_rank_is_named(user: User, program) -> None:  # noqa: F811
    work = "time.sleep(6)\nfor _ in range(20): time.sleep(0.2 * rank); collective(0.2 * (1 - rank))"
    done = user.run(*TWO, "--stall-timeout=5s", "--", *program, work)
    line = r"fxstack: In \d+ s, the ranks computed for \d+% and waited for \d+%, most for rank 1 on \S+, .*\n"
    assert (done.returncode, bool(re.fullmatch(line, done.stderr))) == (0, True), done.stderr


def test_a_running_job_shows_equal_stacks_once_and_goes_on(user: User, program) -> None:  # noqa: F811
    def ask() -> str:
        done = run(user.release / "bin/fxstack", "backtrace", **user.options())
        return done.stdout + done.stderr

    assert "No job of yours runs" in ask()
    work = "read_data() if rank == 1 else collective(600)"
    with user.start(
        "--ranks-per-node=3", "--oversubscribe", "--", "sh", "-c", '"$@"; :', "sh", *program, work
    ) as job:
        wait_for(lambda: len(list(user.home.glob("pid.?"))) == 3)
        shown = ask()
        assert job.poll() is None
    found = re.findall(r"Stack of (.*) on .*:\n(?:  .*\n)*  .* in (\w+)\n", shown)
    assert found == [("ranks 0,2", "collective"), ("rank 1", "read_data")], shown
    assert backtraces.has_ended(user.logs)


def after(seconds: int, stalls: Stalls, reports) -> Stalls:
    for second in range(seconds):
        for rank, (waiting, completed) in reports(second).items():
            stalls.note(rank, Record(waiting, completed, 0, 0))
        stalls.advance(1)
    return stalls


def test_a_rank_that_has_joined_waits_for_others_that_go_on() -> None:
    assert not after(99, Stalls(20), lambda second: {0: (True, 5), 1: (True, second)}).is_over_time


def test_a_node_that_went_silent_is_blamed_and_else_all_ranks_are() -> None:
    stalls = after(10, Stalls(20), lambda _: {0: (True, 5), 1: (True, 5)})
    assert (stalls.is_over_time, stalls.missing([0, 1])) == (False, [])
    after(10, stalls, lambda _: {0: (True, 5)})
    assert (stalls.is_over_time, stalls.missing([0, 1])) == (True, [1])


def test_time_in_suspension_does_not_count_and_zero_turns_the_limit_off() -> None:
    stalls = after(2, Stalls(20), lambda _: {0: (True, 5)})
    stalls.advance(86400)
    assert not stalls.is_over_time
    assert not after(99, Stalls(0), lambda _: {0: (True, 5)}).is_over_time


def test_a_rank_that_is_slow_at_each_checkpoint_is_mentioned_once() -> None:
    stalls, notices = Stalls(20), []
    for epoch in range(3):
        after(12, stalls, lambda _, epoch=epoch: {0: (False, epoch), 1: (True, epoch)})
        notices += [stalls.deserves_notice([0, 1]), stalls.deserves_notice([0, 1])]
    assert notices == [True] + [False] * 5
