"""The YAML that users type, and a sample's parameters in it. test_stack.py has stack files."""

from __future__ import annotations

import contextlib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples import parameters
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._stacks import yaml_file
from tests.support import write

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
CLEAN = "size: small\nsteps: 15\nrate: 0.01\nauto_shard: off\noutput: 実験\u3000１\n"
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


@pytest.fixture(scope="module")
def file(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("yaml") / "run.yml"


def values(file: Path, content: str | bytes) -> Json:
    return parameters.resolve(SAMPLES["mnist-multiworker"].parameters, {}, write(file, content))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(": ", ":\t").replace("\n", "\t# note\n"),
        CLEAN.replace(": ", "\uff1a").replace("\n", "\u3000\n"),
        CLEAN.replace("size: small", "Size : SMALL").replace("auto_shard: off", "auto-shard: False"),
        CLEAN.replace("rate: 0.01", "rate:0.01".translate(FULL_WIDTH)),
    ],
    ids=["clean", "tabs", "full-width-colon", "case", "full-width"],
)
def test_the_way_parameters_are_typed_changes_nothing(file: Path, text: str) -> None:
    expected = {"size": "small", "steps": 15, "rate": 0.01, "auto_shard": "off", "output": "実験\u3000１"}
    assert values(file, text).items() >= expected.items()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("steps:15", "line 1: no space after the colon"),
        ("seed: 1\nsteps:15\nrate: 1", "line 2: no space after the colon"),
        ("steps = 15\nrate = 1", "line 1: an = where"),
        ("steps: 1,500", "whole number"),
        ("rate: 0,01", "a number above 0"),
        ("steps: 1\nSteps: 2", "Steps is steps again"),
        ("output: \u201cout\u201d", "curly or full-width quotes"),
        ("output: null", "Delete the line, or write ./null"),
        ("output: ~", "Delete the line, or write ~/"),
        ('output: "C:\\U99999999"', "for a backslash"),
        ("output: 実験".encode("cp932"), "output has text that is not UTF-8"),
        ('output: "表"\nseed: 1'.encode("cp932"), "line 1: text that is not UTF-8"),
        ("seed: 1\nsteps: \x1b[1m2", "line 2: a control character"),
        ("a:\n  b: 1\n\u3000c: 2", "line 3: a full-width space among other indents"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not plain text"),
    ],
    ids=range(15),
)
def test_what_is_ambiguous_is_refused_with_the_cause(file: Path, content: str | bytes, message: str) -> None:
    with pytest.raises(BadInputError, match=message):
        values(file, content)


@pytest.mark.parametrize("last", ["", "? *a9\n: x"], ids=["as a value", "as a key"])
def test_aliases_count_as_all_that_they_stand_for(file: Path, last: str) -> None:
    lines = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9)]
    with pytest.raises(BadInputError, match="line 6: more than 10000 values"):
        yaml_file.load(write(file, "\n".join(["a0: &a0 x", *lines, last])))
    assert yaml_file.load(write(file, "a: &a [x]\nb: *a")).value == {"a": ["x"], "b": ["x"]}


def test_checked_keys_go_by_their_proper_names(file: Path) -> None:
    document = yaml_file.load(write(file, "Warmup-Steps: 1"))
    document.mapping([], ["warmup_steps", "seed"])
    assert list(document.entries()) == ["warmup_steps"]


def test_the_limits_on_nesting_and_size(file: Path) -> None:
    assert yaml_file.load(write(file, "[" * 20 + "]" * 20)).items()
    with pytest.raises(BadInputError, match="over 20 levels"):
        yaml_file.load(write(file, "[" * 21 + "]" * 21))
    with pytest.raises(BadInputError, match="larger than 1 MiB"):
        yaml_file.load(Path("/dev/zero"))


WORDS = st.sampled_from(["2.20", "no", "~", "a b", "a\tb", "a: b", "#", "富岳\u3000\uff1a", "1:30", "-", ""])
KEYS = st.sampled_from(["a", "B", "c_d", "1"])


@seeded
@given(
    st.dictionaries(
        KEYS, st.recursive(WORDS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6)
    ),
    st.sampled_from([None, False, True]),
    st.sampled_from(["\n", "\r\n", "\r", " \t\n", "\u3000# 注\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_document_reads_as_it_was_written(file: Path, data: Json, flow, end: str, encoding: str) -> None:
    text = yaml.safe_dump(data, default_flow_style=flow, allow_unicode=True, width=10**6)
    assert yaml_file.load(write(file, text.replace("\n", end).encode(encoding))).value == data


@seeded
@given(
    st.integers(0, len(CLEAN)),
    st.lists(st.sampled_from([*"\t\n :-[{&*!|>?'\"\\%\u3000\uff1a\x00", "&a ", "*a"]), max_size=4),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(file: Path, at: int, damage: list[str]) -> None:
    with contextlib.suppress(BadInputError):
        assert values(file, CLEAN[:at] + "".join(damage) + CLEAN[at:]).keys() == values(file, "").keys()


@seeded
@given(st.integers(1, 10**9), st.floats(1e-9, 1e3), st.booleans())
def test_any_number_survives_either_width(file: Path, steps: int, rate: float, wide: bool) -> None:
    found = values(file, f"steps: {steps}\nrate: {rate}".translate(FULL_WIDTH if wide else {}))
    assert (found["steps"], found["rate"]) == (steps, rate)
