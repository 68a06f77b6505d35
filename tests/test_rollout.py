"""Moving a whole cluster or none of it: the preflight report, activation, undo and rollback."""

from __future__ import annotations

from pathlib import Path

import pytest
from support import Play, facts, fake_release

from fxstack._deploy import preflight, release
from fxstack._deploy.context import Context
from fxstack._errors import BadInputError, FxstackError
from fxstack._files import Json
from fxstack._node import releases
from fxstack._node.prefix import Prefix

NOTHING_MISSING = {"can_install": True, "missing": [], "purposes": []}


def report(
    nodes: dict[str, Json], lost: str = "", survey: Json = NOTHING_MISSING, **variables: object
) -> str:
    play = Play(nodes, train=False, **variables)  # without training, no peer is contacted
    play.register("packages", survey)
    for host in nodes:
        play.register("review", preflight.review(play.on(host)), host)
    play.lost += lost.split()
    return preflight.report(play.on("cn1"))["report"]


def test_a_healthy_cluster_has_an_empty_report() -> None:
    assert report({"cn1": facts(), "cn2": facts()}) == ""


def test_what_is_unusual_warns_and_goes_on() -> None:
    text = report({"cn1": facts(git=None), "cn2": facts(git=None)})
    assert text.startswith("WARNING [git] cn1, cn2: ")


def test_one_report_holds_every_hosts_findings() -> None:
    nodes = {"cn1": facts(git=None), "cn2": facts(paths__prefix__free=0), "cn3": facts(os__major="9")}
    with pytest.raises(FxstackError, match=r"Nothing was changed\.$") as caught:
        report(nodes)
    heads = [line.partition(":")[0] for line in str(caught.value).splitlines() if "] " in line]
    assert heads == ["ERROR [disk] cn2", "ERROR [uniform] cn1", "WARNING [git] cn1"]


def test_an_unreachable_host_stops_the_run_unless_that_is_allowed() -> None:
    nodes = {"cn1": facts(), "cn2": facts()}
    with pytest.raises(FxstackError, match=r"ERROR \[unreachable\] cn2"):
        report(nodes, lost="cn2")
    assert report(nodes, lost="cn2", allow_partial=True).startswith("WARNING [unreachable] cn2")


def test_a_difference_that_packages_will_level_is_no_error() -> None:
    nodes = {"cn1": facts(), "cn2": facts(mpis=[])}
    assert report(nodes, survey={"can_install": True, "missing": ["openmpi"], "purposes": ["mpi"]}) == ""
    with pytest.raises(FxstackError, match=r"\[uniform\].*differ in MPI"):
        report(nodes)


def test_a_missing_compiler_is_reported_once() -> None:
    with pytest.raises(FxstackError, match=r"ERROR \[compiler\]") as caught:
        report({"cn1": facts(compilers=[])})
    assert str(caught.value).count("ERROR") == 1


def holding(names: str, previous: str | None, arch: str = "aarch64") -> Json:
    return facts(arch=arch, install__releases=names.split(), install__previous=previous)


def earlier(*nodes: Json, **variables: object) -> Json:
    play = Play({f"cn{number}": node for number, node in enumerate(nodes, 1)}, **variables)
    return release.choose_earlier(play.on("cn1"))["by_arch"]


def test_each_architecture_goes_back_to_its_own_previous_release() -> None:
    nodes = holding("a b c", "b"), holding("b c", "b"), holding("x y", "x", "x86_64")
    assert earlier(*nodes) == {"aarch64": "b", "x86_64": "x"}


def test_a_named_release_moves_only_its_architecture() -> None:
    assert earlier(holding("a b c", "b"), holding("x y", "x", "x86_64"), rollback_to="a") == {"aarch64": "a"}


@pytest.mark.parametrize(
    ("nodes", "named", "message"),
    [
        ([holding("a", None)], [], r"no earlier release.*: a\."),
        ([holding("", None)], [], "there is none"),
        ([holding("a b c", "a"), holding("a b c", "b")], [], "more than one release.*a, b, c"),
        ([holding("a b c", "b")], ["a", "b"], "more than one release"),
        ([holding("tf-123 tf-789", None)], ["tf-12"], r"No host has a release tf-12\. Did you mean tf-123"),
    ],
)
def test_an_unclear_rollback_is_refused_with_the_choices(
    nodes: list[Json], named: list[str], message: str
) -> None:
    with pytest.raises(BadInputError, match=message):
        earlier(*nodes, rollback_to=named)


def test_a_rollback_needs_the_release_on_every_host() -> None:
    with pytest.raises(FxstackError, match="a is not installed on cn2"):
        earlier(holding("a b", "a"), holding("b", "a"))


def rollout(*roots: Path, before: str | None = "old", **variables: object) -> tuple[Play, list[Prefix]]:
    """One host for each of `roots`, with `before` active and the release `new` to go to."""
    prefixes, nodes = [Prefix(root, "aarch64") for root in roots], {}
    for number, prefix in enumerate(prefixes, 1):
        for name in ("old", "new"):
            fake_release(prefix, name)
        releases.activate(prefix, before, None, remember=True)
        nodes[f"cn{number}"] = facts(paths__prefix__path=str(prefix.root), install=releases.status(prefix))
    play = Play(nodes, **variables)
    play.register("target", {"release": "new", "rollback": False})
    return play, prefixes


def activate(play: Play, host: str) -> bool:
    return release.activate(play.on(host))["changed"]


def test_check_mode_predicts_an_activation_without_making_it(tmp_path: Path) -> None:
    play, (prefix,) = rollout(tmp_path)
    assert release.activate(play.on("cn1", check=True))["changed"]
    assert releases.current(prefix) == "old"


def test_a_shared_prefix_is_activated_once_and_stays_so(tmp_path: Path) -> None:
    play, prefixes = rollout(tmp_path, tmp_path)
    assert [activate(play, host) for host in ("cn1", "cn2")] == [True, False]
    assert release.undo(play.on("cn1")) == release.require_all_hosts(play.on("cn1")) == {}
    assert releases.current(prefixes[0]) == "new"


@pytest.mark.parametrize("before", ["old", None])
def test_losing_a_host_during_activation_takes_the_others_back(tmp_path: Path, before: str | None) -> None:
    play, prefixes = rollout(tmp_path / "1", tmp_path / "2", before=before)
    activate(play, "cn1")
    play.lost.append("cn2")
    assert release.undo(play.on("cn1"))["changed"]
    assert list(map(releases.current, prefixes)) == [before, before]
    with pytest.raises(FxstackError, match=r"^cn2 failed or cannot be reached.*fxstack_allow_partial"):
        release.require_all_hosts(play.on("cn1"))


def test_a_shared_prefix_goes_back_though_the_lost_host_is_the_one_that_moved_it(tmp_path: Path) -> None:
    play, prefixes = rollout(tmp_path / "shared", tmp_path / "shared", tmp_path / "local")
    for host in ("cn1", "cn2", "cn3"):
        activate(play, host)
    play.lost.append("cn1")
    for host in ("cn2", "cn3"):
        release.undo(play.on(host))
    assert list(map(releases.current, prefixes)) == ["old"] * 3


def test_a_partial_rollout_stands_when_it_is_allowed(tmp_path: Path) -> None:
    play, prefixes = rollout(tmp_path / "1", tmp_path / "2", allow_partial=True)
    activate(play, "cn1")
    play.lost.append("cn2")
    assert release.undo(play.on("cn1")) == release.require_all_hosts(play.on("cn1")) == {}
    assert list(map(releases.current, prefixes)) == ["new", "old"]


@pytest.mark.parametrize(("partial", "usable"), [(False, ["old"]), (True, ["new", "old"])])
def test_a_release_that_fails_verification_is_rejected_unless_others_may_go_on(
    tmp_path: Path, partial: bool, usable: list[str]
) -> None:
    play, (prefix,) = rollout(tmp_path, allow_partial=partial)
    play.registered["cn1"]["probe"]["facts"]["job_user"]["name"] = "nobody"
    with pytest.raises(FxstackError, match="new failed verification and was not activated"):
        release.verify(play.on("cn1"))
    assert (releases.current(prefix), releases.status(prefix)["releases"]) == ("old", usable)


@pytest.mark.parametrize(
    ("partial", "rollback", "lost", "expected"),
    [
        (False, False, "", "cn1"),
        (False, False, "cn1", "cn2"),
        (True, False, "", "cn1 cn2"),
        (False, True, "", ""),
    ],
)
def test_one_node_starts_the_programs_unless_each_may_go_on_alone(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, partial: bool, rollback: bool, lost: str, expected: str
) -> None:
    play, _ = rollout(tmp_path / "a", tmp_path / "b", allow_partial=partial)
    play.register("target", {"release": "new", "rollback": rollback})
    play.lost += lost.split()
    monkeypatch.setattr(Context, "call", lambda self, step, **arguments: arguments["starts"])
    live = [host for host in ("cn1", "cn2") if host != lost]
    assert [host for host in live if release.verify(play.on(host))["verified"]] == expected.split()
