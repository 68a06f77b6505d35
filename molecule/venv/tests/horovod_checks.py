"""Tests of Horovod's additions in an installed release. The scenarios `venv` and `tf22` import them.

Each gives the fixtures `login`, an ordinary user's, and `release`, a quoted path.
"""

import json
from pathlib import Path

import pytest

FILES = Path(__file__).parents[1] / "files"
KINDS = ("matrix.trains", "matrix.resumes", "once.", "wrapping.", "broadcasts.", "callbacks.", "drift.", "saving.")


def send(login, pattern):
    for file in FILES.glob(pattern):
        name = file.relative_to(FILES)
        login.check_output("mkdir -p %s && printf %%s %s > %s", str(name.parent), file.read_text(), str(name))


def two_ranks(login, release, words=""):
    """Each case's failure, or ""."""
    send(login, "two_ranks/*.py")
    run = f"FXSTACK_OVERSUBSCRIBE=1 timeout 1800 {release}/bin/fxstack run --ranks-per-node 2"
    job = login.run(f"{run} -- python two_ranks {words}")
    assert '{"outcomes"' in job.stdout, job.stdout + job.stderr[-5000:]
    assert "CUDA error" not in job.stderr
    return json.JSONDecoder().raw_decode(job.stdout, job.stdout.index('{"outcomes"'))[0]["outcomes"]


def failures(cases):
    assert cases
    return "\n".join(f"{name}: {text}" for name, text in cases.items() if text)


@pytest.fixture(scope="module")
def outcomes(login, release):
    return two_ranks(login, release)


@pytest.mark.parametrize("kind", KINDS)
def test_on_two_ranks(outcomes, kind):
    assert not failures({name: failure for name, failure in outcomes.items() if name.startswith(kind)})


@pytest.fixture(scope="module")
def met(login, release):
    send(login, "meet.py")
    return json.loads(login.check_output(f"timeout 900 {release}/bin/python meet.py").splitlines()[-1])


@pytest.mark.parametrize("nodes", ["one", "two"])
def test_the_rendezvous_serves_only_its_own_job(met, nodes):
    assert [(rank["sum"], rank["own"], rank["strangers"]) for rank in met[nodes]] == [(3, 404, [403])] * 2


def test_on_one_node_the_rendezvous_listens_on_loopback(met):
    assert [rank["listening"] for rank in met["one"]] == [["127.0.0.1"]] * 2


def test_each_job_has_a_key_that_no_command_line_or_log_shows(met):
    assert (met["keys"], met["keys_shown"], met["keys_in_settings"]) == (2, 0, ["None"])
