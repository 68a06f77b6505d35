from __future__ import annotations

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack._scheduler.quantities import nodes_in, seconds_in

seeded = settings(derandomize=True, database=None, deadline=None)
ENDINGS = ["", ":torus", ":mesh", ":noncont", ":strict", ":strict:torus", ":torus:strict-io"]


@seeded
@given(st.lists(st.integers(1, 400), min_size=1, max_size=3), st.sampled_from(ENDINGS))
def test_a_shape_counts_its_nodes_and_is_kept_as_typed(sides: list[int], ending: str) -> None:
    text = "x".join(map(str, sides)) + ending
    assert nodes_in(text) == (math.prod(sides), "" if text.isdigit() else text)


@pytest.mark.parametrize(
    "text", ["", "0", "2x0", "2x", "1x2x3x4", "2:ring", "2:torus:mesh", "2,elapse=1", "2\n", "-1", "２"]
)
def test_anything_else_is_no_shape(text: str) -> None:
    assert nodes_in(text) is None


@seeded
@given(st.integers(0, 999), st.integers(0, 23), st.integers(0, 59), st.integers(0, 59))
def test_every_way_to_write_a_time_agrees(days: int, hours: int, minutes: int, seconds: int) -> None:
    whole = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    assert seconds_in(f"{days}-{hours:02}:{minutes:02}:{seconds:02}") == whole
    assert seconds_in(f"{days * 24 + hours}:{minutes:02}:{seconds:02}") == whole
    assert seconds_in(f"{days}d{hours}h{minutes}m{seconds}s") == whole
    assert seconds_in(f"{days}-{hours}:{minutes:02}") == whole - seconds  # Slurm's hours and minutes
    assert seconds_in(f"{days}-{hours}") == whole - seconds - 60 * minutes


@pytest.mark.parametrize("text", ["", "90", "10:00", "1-", "1-24:00:00", "1-00:60", "-1:00:00", "1m1h"])
def test_what_the_schedulers_read_differently_or_not_at_all_is_no_time(text: str) -> None:
    assert seconds_in(text) == 0


@seeded
@given(st.text("0123456789x:-dhms\n"))
def test_no_text_raises(text: str) -> None:
    assert seconds_in(text) >= 0
    assert (nodes_in(text) or (1,))[0] > 0
