"""What a rank finds on its node. The second node is a loopback address behind a stand-in for SSH."""

from __future__ import annotations

import json
import os
import re
import shlex
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack._core.files import write_record
from fxstack._runtime.launch import environment
from fxstack._runtime.launch.channel import Channel
from tests.runtime.launch.test_jobs import HOST, TWO, User, installed  # noqa: F401
from tests.support import PATIENCE, output, run, script, tool, wait_for, write

BOTH = ["--hosts=localhost,127.0.0.2", "--oversubscribe"]
SHOW = ["python", "-c", "import json, os; print(json.dumps([os.getcwd(), dict(os.environ)]))"]
MINE = {"HF_HOME": "/scratch/hf", "TOKEN": "it's\na $ecret", "UCX_TLS": "rc", "EMPTY": "", "RAW": "\udcff"}
# Like sshd and a login script. Two daemons on one machine need folders of their own.
SSH = """
while case $1 in -*) ;; *) false;; esac; do case $1 in -o|-i) shift;; esac; shift; done; shift
{before}
exec env -i HOME="$HOME" PATH=/usr/bin:/bin OMPI_MCA_orte_tmpdir_base="${{0%/*}}" SSH_CLIENT=there \
    HF_HOME=/login PYTHONPATH=/login http_proxy=http://127.0.0.1:1 sh -c "$*"
"""
# Like horovodrun, it writes its environment where all can read it.
HOROVODRUN = """
while [ "$2" != -I ]; do shift; done
env >"$HOME/public"; . "$HOME/before"
HOROVOD_SIZE=2 HOROVOD_RANK=0 "$@" &
env -i FXSTACK_CONTROL="$FXSTACK_CONTROL" SSH_CLIENT=there PYTHONPATH=/login \
    HOROVOD_SIZE=2 HOROVOD_RANK=1 "$@"
wait
"""


@pytest.fixture
def user(installed: User) -> User:  # noqa: F811
    installed.begin()
    return installed


def with_ssh(user: User, before: str = "") -> None:
    user.own(script(user.temporary / "bin/ssh", SSH.format(before=before)).parent)
    user.environment["PATH"] = f"{user.temporary}/bin:/usr/bin:/bin"


def with_gloo(user: User, before: str = "") -> None:
    write_record(user.release / "manifest.json", {**user.manifest, "mpi": None})
    script(user.release / "bin/horovodrun", HOROVODRUN)
    write(user.home / "before", before)


@pytest.mark.parametrize("gloo", [False, True], ids=["mpi", "gloo"])
def test_both_nodes_get_the_users_environment_and_folder(user: User, gloo: bool) -> None:
    with_ssh(user)
    if gloo:
        with_gloo(user)
    large = {f"LARGE{number}": "\n" * 100_000 for number in range(6)}
    done = user.run(*BOTH, *SHOW, **MINE, **large, SSH_CLIENT="here", DISPLAY=":1", https_proxy="http://x")
    assert done.returncode == 0, done.stderr
    ranks = [json.loads((user.logs / f"attempt-1/rank-{rank}.log").read_text()) for rank in (0, 1)]
    assert [folder for folder, _ in ranks] == [str(user.home)] * 2
    first, second = (variables for _, variables in ranks)
    for variables in (first, second):
        assert {**MINE, **large}.items() <= variables.items()
        assert not {"PYTHONPATH", "http_proxy", "https_proxy"} & set(variables)
    assert (second["SSH_CLIENT"], "DISPLAY" in second) == ("there", False)
    different = {name for name, _ in first.items() ^ second.items()}
    own = r"(OMPI|PMIX|PRTE)_\w+|\w*RANK|TF_CONFIG|SSH_CLIENT|DISPLAY|SHLVL|OLDPWD|_"
    own += "|HOROVOD_WAIT_RECORD|FXSTACK_BACKTRACE"
    assert [name for name in different if not re.fullmatch(own, name)] == []


def test_what_horovodrun_makes_public_does_not_open_the_environment(user: User) -> None:
    with_gloo(user, 'until [ -e "$HOME/go" ]; do sleep .05; done')
    user.environment["TOKEN"] = "planted"
    with user.start(*TWO, "true") as job:
        public = user.home / "public"
        wait_for(lambda: public.exists() and public.read_text().endswith("\n"))
        greeting, key, port = re.search("FXSTACK_CONTROL=(.*)", public.read_text())[1].split(",")[:3]
        file, heard = Path(f"/tmp/fxstack-key-{greeting}"), []
        with socket.create_connection(("127.0.0.1", int(port)), PATIENCE) as connection:
            link = Channel(connection)
            link.say({"key": key})
            for frames in iter(link.receive, None):
                heard += [json.loads(data) for _, data in frames]
        assert (heard, file.stat().st_mode & 0o777) == ([{"greeting": greeting}], 0o600)
        assert ("planted" in public.read_text(), file.read_text() in public.read_text()) == (False, False)
        write(user.home / "go")
        assert (job.wait(PATIENCE), file.exists()) == (0, False)


def test_a_node_that_gloo_cannot_log_in_to_is_named(user: User) -> None:
    with_ssh(user, "echo 'ssh: connect to host 127.0.0.2: No route to host' >&2; exit 255")
    with_gloo(user)
    done = user.run(*BOTH, "true")
    assert (done.returncode, "A peer cannot be reached (127.0.0.2)" in done.stderr) == (1, True)


def test_a_node_without_the_working_folder_refuses_the_job(user: User) -> None:
    with_ssh(user, 'cd "$HOME"; mv work gone')
    user.own(write(user.home / "work/train.py", "print('mine')").parent)
    write(user.home / "train.py", "print('another')")
    options = {**user.options(), "cwd": user.home / "work"}
    done = run(user.release / "bin/fxstack", "run", *BOTH, "--retries=1", "python", "train.py", **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert f"cannot be entered on {HOST}: {user.home}/work (No such file" in done.stderr


def test_on_one_node_neither_we_nor_the_ranks_listen_on_the_network(user: User) -> None:
    listening = shlex.join([tool("ss"), "-Hltnp"])
    user.use(
        launcher=str(script(user.top / "looker", f'{listening} | grep pid=$PPID, >ours; exec mpirun "$@"'))
    )
    code = (
        "import ctypes, os; mpi = ctypes.CDLL('libmpi.so.40', ctypes.RTLD_GLOBAL); mpi.MPI_Init(None, None)\n"
        f"os.system('{listening} | grep -c pid=%d,' % os.getpid())\n"
        "mpi.MPI_Barrier(mpi.ompi_mpi_comm_world); mpi.MPI_Finalize()"
    )
    done = user.run(*TWO, f"--hosts={HOST}", "python", "-c", code)
    assert (done.returncode, done.stdout) == (0, "0\n0\n"), done.stderr
    assert re.fullmatch(r"127\.0\.0\.1:\d+", (user.home / "ours").read_text().split()[3])


def test_a_rank_keeps_what_its_launcher_and_its_node_gave_it(tmp_path: Path) -> None:
    outer = {"SLURM_PROCID": "0", "OMPI_COMM_WORLD_RANK": "0", "HOSTNAME": "login", "SSH_AUTH_SOCK": "/agent"}
    job = {"SLURM_JOB_ID": "7", "OMPI_MCA_pml": "ucx", "HOME": str(tmp_path), "TMPDIR": "/nowhere", "A": "1"}
    job.update(PMIX_INSTALL_PREFIX="/opt/mpi", OMPI_CC="fcc")
    users = environment.shared({**outer, **job})
    assert users == job
    given = {"SLURM_PROCID": "3", "OMPI_MCA_pml": "ob1", "HOSTNAME": "cn2", "TMPDIR": "/tmp"}
    own = {**given, "HOME": "/", "A": "2", "B": "2"}
    assert environment.of_rank(users, own, by_scheduler=False) == {**job, **given}
    assert environment.of_rank(users, own, by_scheduler=True) == {**job, **own}


@pytest.mark.parametrize("shell", [["sh"], ["bash", "--posix"]], ids=" ".join)
@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(value=st.text("'\"$`\\\n !*#=a富"))
def test_any_value_reaches_a_submitted_job_and_another_jobs_do_not(shell: list[str], value: str) -> None:
    others = {"SLURM_JOB_ID": "1", "PJM_NODE": "1", "TMPDIR": "/nowhere", "a.b": "1", "BASH_VERSINFO": "1"}
    text = environment.as_script({"ZETA": value, "IFS": "a", **others}).decode()
    show = 'printf "<%s>" "$ZETA$SLURM_JOB_ID$PJM_NODE$TMPDIR"'
    assert output(*shell, "-c", text + show, env={"PATH": os.defpath}) == f"<{value}>"
