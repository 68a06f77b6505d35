"""Host lists."""

from __future__ import annotations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack import _hosts
from fxstack._errors import BadInputError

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
    ],
)
def test_a_list_expands_in_order(text: str, hosts: str) -> None:
    assert _hosts.parse(text) == hosts.split()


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
        ("cn[1-999999999]", "more than 200000"),
        ("a[1-999]b[1-999]", "more than 200000"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(text: str, message: str) -> None:
    with pytest.raises(BadInputError, match=message):
        _hosts.parse(text)


def test_all_of_fugaku_fits() -> None:
    assert len(_hosts.parse("cn[000001-158976]")) == 158976


@seeded
@given(st.sets(st.integers(0, 120), min_size=1), st.integers(1, 4))
def test_any_set_of_nodes_survives_a_schedulers_abbreviation(numbers: set[int], width: int) -> None:
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    spans = [f"{a:0{width}}" + (f"-{b:0{width}}" if a < b else "") for a, b in zip(firsts, lasts)]
    assert _hosts.parse(f"cn[{','.join(spans)}]") == [f"cn{number:0{width}}" for number in sorted(numbers)]


@seeded
@given(st.lists(st.sampled_from(["cn", "0", "12", "[", "]", "[1-3]", "-", ",", " ", ":", "٣"]), max_size=6))
def test_any_text_is_refused_or_gives_distinct_plain_names(pieces: list[str]) -> None:
    try:
        hosts = _hosts.parse("".join(pieces))
    except BadInputError:
        return
    assert _hosts.parse(",".join(hosts)) == hosts == list(dict.fromkeys(hosts))
    assert all(host.isascii() and host[0] != "-" and ":" not in host for host in hosts)
