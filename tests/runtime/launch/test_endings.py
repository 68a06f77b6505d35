"""Signals, the time to save, and output that has nowhere to go: real ranks under real mpirun."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from fxstack._core.files import read_record
from fxstack._runtime.launch import processes
from tests.runtime.launch.test_jobs import HOST, TWO, User, installed  # noqa: F401
from tests.support import PATIENCE, run, wait_for, write

MPI = """import ctypes, os, time
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
"""
# Rank 1 dies at SIGTERM. Rank 0 saves for longer than mpirun would wait, and counts its signals.
SAVER = f"""{MPI}
import signal
got = []
if os.environ["FXSTACK_RANK"] == "0":
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: got.append(signal.Signals(number).name))
print("up")
while not got:
    time.sleep(0.05)
time.sleep(3)
print("saved after", *got)
"""


@pytest.fixture
def user(installed: User) -> User:  # noqa: F811
    installed.begin()
    return installed


@contextlib.contextmanager
def two_ranks_up(user: User, *words: str) -> Iterator[subprocess.Popen[str]]:
    with user.start(*TWO, *words) as job:
        assert [job.stdout.readline(), job.stdout.readline()] == ["up\n"] * 2
        yield job


def cause(user: User) -> str:
    return read_record(user.logs / "result.json")["failure"]["cause"]


def test_usr1_and_usr2_reach_every_rank_once(user: User) -> None:
    traps = "trap 'echo one' USR1; trap 'echo two; exit 0' USR2"
    with two_ranks_up(user, "sh", "-c", f"{traps}; echo up; while :; do sleep 600 & wait; done") as job:
        os.killpg(job.pid, signal.SIGUSR1)
        assert [job.stdout.readline(), job.stdout.readline()] == ["one\n"] * 2
        job.send_signal(signal.SIGUSR2)
        assert (job.communicate(timeout=PATIENCE)[0], job.returncode) == ("two\ntwo\n", 0)


@pytest.mark.parametrize("how", ["ctrl-c", "to every process"])
def test_sigterm_comes_once_and_a_rank_has_time_to_save(user: User, how: str) -> None:
    with two_ranks_up(user, "python", "-c", SAVER) as job:
        if how == "ctrl-c":
            os.killpg(job.pid, signal.SIGINT)
        else:  # as Slurm ends a job
            processes.send(signal.SIGTERM, [*reversed(processes.descendants(job.pid)), job.pid])
        printed, said = job.communicate(timeout=PATIENCE)
    assert (job.returncode, printed, user.processes()) == (1, "saved after SIGTERM\n", []), said
    assert "and killed" not in said


def test_a_rank_that_outlasts_the_grace_is_killed_and_named(user: User) -> None:
    code = "[ $FXSTACK_RANK = 0 ] || trap '' TERM; echo up; exec sleep 600"
    with two_ranks_up(user, "--grace=2s", "sh", "-c", code) as job:
        job.terminate()
        said = job.communicate(timeout=PATIENCE)[1]
    assert f"Still running then: ranks 0-1 on {HOST}.\n" in said
    assert f"Still running after SIGTERM, and killed: rank 1 on {HOST}.\nSee " in said


def test_a_second_ctrl_c_ends_the_grace(user: User) -> None:
    with two_ranks_up(user, "--grace=1h", "sh", "-c", "trap '' TERM; echo up; exec sleep 600") as job:
        os.killpg(job.pid, signal.SIGINT)
        assert f"Waiting up to 3600 seconds for ranks 0-1 on {HOST}" in job.stderr.readline()
        os.killpg(job.pid, signal.SIGINT)
        assert f"and killed: ranks 0-1 on {HOST}" in job.communicate(timeout=PATIENCE)[1]
    assert user.processes() == []


def test_ctrl_z_suspends_the_ranks_too(user: User) -> None:
    def is_suspended(pid: int) -> bool:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "T"

    with user.start("sh", "-c", "echo $$; read line; echo $line") as job:
        rank = int(job.stdout.readline())
        job.send_signal(signal.SIGTSTP)
        wait_for(lambda: is_suspended(rank) and is_suspended(job.pid))
        job.send_signal(signal.SIGCONT)
        assert job.communicate("on\n", PATIENCE) == ("on\n", "")


def test_a_rank_that_leaves_with_0_while_another_needs_it_is_named(user: User) -> None:
    code = MPI + "if os.environ['FXSTACK_RANK'] == '1': os._exit(0)\nmpi.MPI_Barrier(mpi.ompi_mpi_comm_world)"
    done = user.run(*TWO, "python", "-c", code)
    assert f"Rank 1 on {HOST} ended with status 0 while other ranks still needed it" in done.stderr
    assert (done.returncode, cause(user), user.processes()) == (1, "early-exit", [])


@pytest.mark.parametrize(
    ("redirection", "job"),
    [(">/dev/full", "echo result"), (">&-", "echo result"), ("2>/dev/full", "echo warning >&2; sleep 600")],
)
def test_output_that_cannot_be_written_fails_the_job(user: User, redirection: str, job: str) -> None:
    command = [user.release / "bin/fxstack", "run", "--retries=1", "sh", "-c", job]
    done = run("sh", "-c", f'"$@" {redirection}', "sh", *command, **user.options())
    assert (done.returncode, cause(user), (user.logs / "attempt-2").exists()) == (1, "output", False)
    assert ("output cannot be written" in done.stderr) == ("2" not in redirection)


@pytest.mark.parametrize("expected", ["time-limit", "interrupted"])
def test_a_reader_that_stops_reading_disables_neither_the_limit_nor_sigterm(
    user: User, expected: str
) -> None:
    limit = ["--time=2s"] * (expected == "time-limit")
    with user.start(*limit, "yes", stderr=subprocess.STDOUT) as job:
        if not limit:
            wait_for(lambda: sum(log.stat().st_size for log in user.temporary.glob("fx*/*/rank*")) > 4 << 20)
            job.terminate()
        assert (job.wait(PATIENCE), cause(user), user.processes()) == (1, expected, [])


def test_a_reader_that_comes_late_gets_everything(user: User) -> None:
    with user.start("seq", "3000000") as job:
        wait_for(lambda: sum(log.stat().st_size for log in user.temporary.glob("fx*/*/rank*")) > 4 << 20)
        assert job.communicate(timeout=PATIENCE)[0].split() == list(map(str, range(1, 3000001)))
    assert job.returncode == 0


def test_ranks_see_a_terminal_only_if_the_user_does_and_get_what_is_typed(user: User) -> None:
    ask = write(user.home / "ask", "read line; [ -t 1 ] && echo terminal:$line || echo file:$line")
    with user.start("sh", str(ask)) as job:
        assert job.communicate("piped\n", PATIENCE)[0] == "file:piped\n"
    keyboard, terminal = os.openpty()
    with user.start("sh", str(ask), stdin=terminal, stdout=terminal) as job:
        os.write(keyboard, b"typed\n")
        assert job.wait(PATIENCE) == 0
    shown = b""
    while b"terminal:typed" not in shown:
        assert select.select([keyboard], [], [], PATIENCE)[0], shown
        shown += os.read(keyboard, 1000)
    os.close(keyboard)
    os.close(terminal)
