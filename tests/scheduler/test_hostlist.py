"""Host lists and host files."""

from __future__ import annotations

import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack import cli
from fxstack._core import own_release
from fxstack._core.errors import BadInputError
from fxstack._scheduler import hostlist
from tests.support import script, write
from tests.support.nodes import OPEN_MPI

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("login,cn[08-10,12]", "login cn08 cn09 cn10 cn12"),
        ("cn[9-11]", "cn9 cn10 cn11"),
        ("r[1-2]n[01-02].ib", "r1n01.ib r1n02.ib r2n01.ib r2n02.ib"),
        ("192.0.2.[1-2]", "192.0.2.1 192.0.2.2"),
        (" b, a ,", "b a"),
        ("a\r\nb\tc", "a b c"),
        ("cn[1 - 2, 5]", "cn1 cn2 cn5"),
        ("\uff43\uff4e\u300c１\u30fc２\u300d\u3001\u3000login", "cn1 cn2 login"),
    ],
)
def test_a_list_expands_in_order(text: str, hosts: str) -> None:
    assert hostlist.parse(text) == hosts.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ,", "is empty"),
        ("cn[1-2", "unmatched bracket"),
        ("cn1]", "unmatched bracket"),
        ("cn[[1]]", "unmatched bracket"),
        ("cn[]", "not a range"),
        ("cn[4-1]", "not a range"),
        ("cn[01:04]", r"Write it like \[01-04,07\]"),
        ("cn[1\u20134]", "not a range"),
        ("cn1:4", "--ranks-per-node"),
        ("cn1;cn2", "not a host name"),
        ("-x", "not a host name"),
        ("cn[1-3],cn2", "cn2 is listed 2 times"),
        ("CN1,cn1", "CN1 is listed 2 times"),
        ("./hosts", "use --hostfile"),
        pytest.param("cn[1-99999]" + "x" * 300, "too long", id="long"),
        ("cn[1-999999999]", "more than 200000"),
        ("a[1-999]b[1-999]", "more than 200000"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(text: str, message: str) -> None:
    with pytest.raises(BadInputError, match=message):
        hostlist.parse(text)


def test_all_of_fugaku_fits() -> None:
    assert len(hostlist.parse("cn[000001-158976]")) == 158976


@seeded
@given(st.sets(st.integers(0, 120), min_size=1), st.integers(1, 4))
def test_any_set_of_nodes_survives_a_schedulers_abbreviation(numbers: set[int], width: int) -> None:
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    spans = [f"{a:0{width}}" + (f"-{b:0{width}}" if a < b else "") for a, b in zip(firsts, lasts)]
    assert hostlist.parse(f"cn[{','.join(spans)}]") == [f"cn{number:0{width}}" for number in sorted(numbers)]


@seeded
@given(st.lists(st.sampled_from(["cn", "0", "12", "[", "]", "[1-3]", "-", ",", " ", ":", "٣"]), max_size=6))
def test_any_text_is_refused_or_gives_distinct_plain_names(pieces: list[str]) -> None:
    try:
        hosts = hostlist.parse("".join(pieces))
    except BadInputError:
        return
    assert hostlist.parse(",".join(hosts)) == hosts == list(dict.fromkeys(hosts))
    assert all(host.isascii() and host[0] != "-" and ":" not in host for host in hosts)


@seeded
@given(
    st.lists(
        st.tuples(
            *map(
                st.sampled_from,
                (["cn", "r1n", "192.0.2."], ["", "0", "8", "9", "09", "10", "010"], ["", ".ib"]),
            )
        ).map("".join),
        min_size=1,
        unique=True,
    )
)
def test_any_list_is_read_back_in_order_once_folded(hosts: list[str]) -> None:
    assert hostlist.parse(hostlist.fold(hosts)) == hosts


def test_a_large_cluster_folds_into_one_word() -> None:
    assert (
        hostlist.fold(hostlist.parse("login,cn[00001-20000,20002],io1")) == "login,cn[00001-20000,20002],io1"
    )


def test_a_large_clusters_file_may_be_larger_than_other_files(tmp_path: Path) -> None:
    lines = "".join(f"cn{number:05} slots=4 #{'.' * 200}\n" for number in range(10_000))
    assert len(slots_in(tmp_path, lines)) == 10_000


def slots_in(folder: Path, content: str | bytes) -> list[tuple[str, int]]:
    return [host[:2] for host in hostlist.read(write(folder / "hosts", content))]


@pytest.mark.parametrize(
    "content",
    [
        "# rack 1\ncn01 slots=2  # spare\n\ncn02\tSLOTS = 2 max-slots=48",
        "cn01:2\r\ncn02:2\r\n",
        "cn01\ncn02\nCN01\ncn02\n",
        "cn01*2,cn02*2",
        "cn01 , cn02 slots=2",
        "cn[01 - 02] slots=2",
        "cn[01-02] max_slots=2",
        "cn01\u3000slots\uff1d２\u3000\uff03予備\ncn02 cpu=2",
        "cn[01-02] slots=2 # 一つの表\n".encode("cp932"),
        "cn[01-02] slots=2\r\n".encode("utf-16"),
        "cn[01-02] slots=2\n".encode("utf-8-sig"),
    ],
    ids=range(11),
)
def test_a_host_file_of_any_launcher_gives_the_same_slots(tmp_path: Path, content: str | bytes) -> None:
    assert slots_in(tmp_path, content) == [("cn01", 2), ("cn02", 2)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cn2 4", "'4' is not a host name"),
        ("cn2:2 slots=2", "not a host name"),
        ("192.0.2.1 head", "more than one name"),
        ("192.0.2.1,head", "more than one name"),
        ("cn2\tcn2-ib slots=4", "more than one name"),
        ("cn[2 - 3] cn4", "more than one name"),
        ("cn2:4 ib0", "more than one name"),
        ("me@cn2", "not a host name"),
        ("cn2 slots=0", "not a number of slots"),
        ("cn2 slots=2 slots=4", "cannot be used"),
        ("cn2 port=2222", "'port=2222' cannot be used"),
        ("slots=4", "name is missing"),
        ("[compute]", "not a range"),
        ("cn[1-200000]", "more than 200000"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(tmp_path: Path, line: str, message: str) -> None:
    with pytest.raises(BadInputError, match=f"hosts, line 2: .*{message}"):
        slots_in(tmp_path, f"cn1\n{line}\n")


@pytest.mark.parametrize(
    ("content", "options", "status", "words"),
    [
        ("cn1 slots=4\ncn2 slots=4", "", 0, "-np 8 --host cn1:4,cn2:4 "),
        ("cn1\ncn2", "", 0, "-np 2 --host cn1:1,cn2:1 "),
        ("cn1 slots=48\ncn2", "--ranks-per-node 2", 0, "-np 4 --host cn1:2,cn2:2 "),
        ("cn1 slots=4\ncn2", "--nodes 1", 0, "-np 4 --host cn1:4 "),
        ("cn1 slots=4\ncn2", "", 2, "slots=4 for cn1 and slots=1 for cn2"),
        ("cn1 slots=1 max_slots=2", "--ranks-per-node 3", 2, "max_slots=2"),
        ("cn1", "--nodes 2", 2, "there are 1 hosts"),
        ("cn1", "--submit slurm", 2, "the scheduler picks the hosts"),
        ("# none yet", "", 2, "names no host"),
    ],
)
def test_run_takes_its_hosts_and_ranks_from_the_file(
    tmp_path: Path, monkeypatch, capsys, content: str, options: str, status: int, words: str
) -> None:
    release = own_release.Release(script(tmp_path / "bin/python", "").parents[1], {"mpi": OPEN_MPI})
    monkeypatch.setattr(own_release, "required", lambda: release)
    file = write(tmp_path / "hosts", content)
    assert cli.main(["run", f"--hostfile={file}", *shlex.split(options), "--dry-run", "python"]) == status
    assert words in "".join(capsys.readouterr())


FORMS = ["{0} slots={1}", " {0}\tslots = {1} # a=b", "{0}:{1}", "{0}*{1}"]


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b.ib", "c-1"]), st.integers(1, 48), st.sampled_from(FORMS)),
        min_size=1,
    ),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n# note\n"]),
)
def test_any_host_file_adds_up_in_order(
    tmp_path_factory, lines: list[tuple[str, int, str]], end: str
) -> None:
    expected: dict[str, int] = {}
    for name, slots, _ in lines:
        expected[name] = expected.get(name, 0) + slots
    text = end.join(form.format(name, slots) for name, slots, form in lines)
    assert slots_in(tmp_path_factory.getbasetemp(), text) == list(expected.items())


@seeded
@given(st.lists(st.sampled_from([*"=:*#[],- \n0٣", "cn", "4", "slots", "[1-2]", "\uff1d"]), max_size=8))
def test_any_file_is_refused_or_gives_a_valid_list(tmp_path_factory, pieces: list[str]) -> None:
    try:
        names, slots = zip(*slots_in(tmp_path_factory.getbasetemp(), "".join(pieces)))
    except BadInputError:
        return
    assert (hostlist.parse(",".join(names)), min(slots) > 0) == (list(names), True)
