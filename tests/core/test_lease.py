"""Locks on LLIO, whose flock says yes to every job. A waiter's pauses are the test's turns to act."""

from __future__ import annotations

import contextlib
import fcntl
import os
from pathlib import Path
from typing import Callable
from unittest.mock import Mock

import pytest

from fxstack._core import lease, mounts
from fxstack._core.errors import BadInputError
from fxstack._core.files import locked
from fxstack._runtime.samples.output import keep_others_out
from tests.support import wait_for, write

Enter = Callable[..., Mock]


@pytest.fixture
def enter(monkeypatch: pytest.MonkeyPatch) -> Enter:
    """Into a job, or with "" onto a login node. Returns the waiter's pauses."""
    monkeypatch.setattr(fcntl, "flock", Mock())
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.001)

    def enter(job: str, pause: Callable[[float], object] | None = None) -> Mock:
        monkeypatch.setenv("PJM_JOBID", job)
        monkeypatch.setattr(mounts, "table", lambda: f"fs / {'lliofs' if job else 'lustre'} rw,flock 0 0\n")
        monkeypatch.setattr(lease, "time", Mock(sleep=Mock(side_effect=pause)))
        return lease.time.sleep

    return enter


def renewal(folder: Path) -> None:
    before = os.listdir(folder)
    wait_for(lambda: os.listdir(folder) != before)


@pytest.mark.parametrize(("first", "second"), [("1", "2"), ("1", ""), ("", "1")])
def test_another_job_waits_for_as_long_as_the_holder_lives(tmp_path, enter: Enter, first, second) -> None:
    enter(first)
    with contextlib.ExitStack() as holder:
        holder.enter_context(locked(tmp_path / "lock"))

        def pause(_: float) -> None:
            if pauses.call_count < 2 * lease._POLLS_TO_EXPIRE:
                renewal(tmp_path / "lock.held")
            else:
                holder.close()

        pauses = enter(second, pause)
        with locked(tmp_path / "lock"):
            assert pauses.call_count == 2 * lease._POLLS_TO_EXPIRE
    assert os.listdir(tmp_path) == ["lock"]


@pytest.mark.parametrize(
    ("left", "job", "waits"),
    [("job-1.a.7", "2", True), ("", "2", True), ("job-1.a.7", "1", False), ("servers.a.7", "", False)],
)
def test_a_killed_holders_lock_is_taken_over_at_once_if_flock_proves_it_dead(
    tmp_path: Path, enter: Enter, left: str, job: str, waits: bool
) -> None:
    (tmp_path / "lock.held").mkdir()
    if left:
        write(tmp_path / "lock.held" / left)
    pauses = enter(job)
    with locked(tmp_path / "lock"):
        assert pauses.call_count >= lease._POLLS_TO_EXPIRE if waits else not pauses.called
    assert os.listdir(tmp_path) == ["lock"]


def test_a_stale_listing_takes_no_lock_from_a_living_holder(tmp_path, enter: Enter, monkeypatch) -> None:
    write(tmp_path / "lock.held/job-1.a.8")
    enter("2", [None] * 3 * lease._POLLS_TO_EXPIRE + [KeyboardInterrupt])
    monkeypatch.setattr(lease, "os", Mock(urandom=os.urandom, listdir=lambda _: ["job-1.a.7"]))
    with pytest.raises(KeyboardInterrupt), locked(tmp_path / "lock"):
        pass
    assert os.listdir(tmp_path / "lock.held") == ["job-1.a.8"]


def test_two_jobs_cannot_train_into_one_folder(tmp_path: Path, enter: Enter) -> None:
    enter("1")
    with keep_others_out(tmp_path):
        enter("2", lambda _: renewal(tmp_path / ".lock.held"))
        with pytest.raises(BadInputError, match="Another job"), keep_others_out(tmp_path):
            pass
    with keep_others_out(tmp_path):
        pass


def test_other_file_systems_have_flock_alone() -> None:
    assert mounts.lock_scope("/a", "fs / xfs rw 0 0\nfs /a nfs4 rw 0 0\n", "7") == ""
