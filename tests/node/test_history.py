"""The way back from each release, its proofs, and what a prefix of the first format holds."""

import json
import random

import pytest

from fxstack._node.release import history, releases, state
from tests.support import event, fake_release, prune, write


def switch(prefix, name, how="deployed"):
    if name and not (prefix.releases / name).exists():
        fake_release(prefix, name)
    releases.activate(prefix, name, history.current(prefix), event(how))


def way_back(prefix):
    """Rolls back until there is nowhere to go."""
    names = []
    while previous := releases.status(prefix)["previous"]:
        assert previous not in names
        names.append(previous)
        switch(prefix, previous, "rolled back")
    return "".join(names)


@pytest.mark.parametrize(("deployed", "expected"), [("aba", "b"), ("abcb", "ca"), ("abcabc", "ba")])
def test_the_way_back_ends(prefix, deployed, expected):
    for name in deployed:
        switch(prefix, name)
    assert way_back(prefix) == expected


@pytest.mark.parametrize("seed", range(10))
def test_it_ends_after_any_sequence_and_never_reaches_a_failed_release(prefix, seed):
    choice = random.Random(seed).choice
    fake_release(prefix, "x")
    releases.record_training(prefix, "x", None)
    for _ in range(15):
        switch(prefix, choice("abcdx"), choice(["deployed", "promoted", "rolled back"]))
    assert not {"x", history.current(prefix)} & set(way_back(prefix))


def test_a_failed_release_is_neither_the_target_nor_kept_in_place_of_it(prefix):
    for name in "abc":
        switch(prefix, name)
    releases.record_training(prefix, "b", None)
    assert releases.status(prefix)["previous"] == "a"
    assert prune(prefix, 0) == ["b"]


def test_a_release_that_has_trained_stays_a_target_though_a_later_job_fails(prefix):
    switch(prefix, "a")
    releases.record_training(prefix, "a", {"job": {"release": "a"}})
    releases.record_training(prefix, "a", None)
    assert state.describe(prefix, False, False)["failing"]
    assert releases.status(prefix)["training"] is None
    switch(prefix, "b")
    assert releases.status(prefix)["previous"] == "a"


def test_a_revert_leaves_the_way_back_and_the_offer_as_they_were(prefix):
    for name in "abc":
        switch(prefix, name)
    releases.offer(prefix, "a")
    switch(prefix, "a", "promoted")
    assert releases.status(prefix)["offered"] == []
    switch(prefix, "c", "reverted")
    assert releases.status(prefix)["offered"] == ["a"]
    assert way_back(prefix) == "ba"


def test_an_activation_that_never_happened_is_not_in_the_history(prefix):
    switch(prefix, "a")
    with history.changing(prefix) as past:
        history.enter(past, "a", "b", event())
    switch(prefix, "c")
    shown = state.describe(prefix, False, False)["history"]
    assert [(each["release"], each["by"], each["fxstack"]) for each in shown] == [
        ("a", "admin@here", "1.0"),
        ("c", "admin@here", "1.0"),
    ]


def test_a_history_without_events_keeps_its_order_and_proof_and_loses_its_cycle(prefix):
    for name in "abc":
        switch(prefix, name)
    stored = {
        "format": 1,
        "came_from": {"a": "c", "b": "a", "c": "b"},
        "last_active": {"a": 1.0, "b": 2.0, "c": 2.0},
        "training": {"job": {"release": "c", "since": 2.0, "hosts": ["cn1"]}, "result": {}},
    }
    write(prefix.history, json.dumps(stored))
    assert state.describe(prefix, False, True)["releases"]["c"]["proof"] == "passed"
    switch(prefix, "d")
    assert way_back(prefix) == "cba"


@pytest.mark.parametrize("text", ["", '{"format": 1, "na', "\0" * 9])
def test_a_manifest_that_was_cut_short_makes_a_release_damaged(prefix, text):
    for name in "abc":
        switch(prefix, name)
    for name in "bc":
        write(prefix.releases / name / "manifest.json", text)
    status = releases.status(prefix)
    assert (status["damaged"], status["releases"], status["previous"]) == (["b", "c"], ["a"], "a")
    assert not state.describe(prefix, True, True)["complete"]
    assert prune(prefix, 0) == ["b"]
