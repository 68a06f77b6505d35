"""Moving a whole cluster or none of it: the preflight report, activation, undo and rollback."""

from __future__ import annotations

from pathlib import Path

import pytest

from fxstack._checks.model import no_missing_packages
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._core.remote import Remote
from fxstack._deploy.actions import preflight, release, release_plan
from fxstack._node.release import history, releases
from tests.support import event, fake_release
from tests.support.nodes import facts
from tests.support.plays import Play


def report(nodes: dict[str, Json], lost: str = "", allow_partial: bool = False, **missing: object) -> str:
    play, packages = Play(nodes), {**no_missing_packages(), "can_install": True, **missing}
    options = {
        "open_firewall": False,
        "place_keys": False,
        "datasets": [],
        "data_source": "",
        "modulefile_link_dir": "",
    }
    # Without training, no peer is contacted.
    results = [
        preflight.check(play.on(host), packages=packages, train=False, train_executor="ssh", **options)
        for host in nodes
        if host != lost
    ]
    return preflight.report(play.on("cn1"), results, lost.split(), allow_partial)["report"]


def test_a_healthy_cluster_has_an_empty_report() -> None:
    assert report({"cn1": facts(), "cn2": facts()}) == ""


def test_what_is_unusual_warns_and_goes_on() -> None:
    text = report({"cn1": facts(a64fx=False), "cn2": facts(a64fx=False)})
    assert text.startswith("WARNING [a64fx] cn1, cn2: ")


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
    assert report(nodes, missing=["openmpi"], purposes=["mpi"]) == ""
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
    return release_plan.for_rollback(None, list(play.nodes.values()), play.settings["rollback_to"])[
        "releases"
    ]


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
        ([holding("a b c", "a"), holding("a b c", "b")], [], "more than one earlier release.*a, b, c"),
        ([holding("a b c", "b")], ["a", "b"], "more than one earlier release"),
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
        releases.activate(prefix, before, None, event=event())
        nodes[f"cn{number}"] = facts(paths__prefix__path=str(prefix.root), install=releases.status(prefix))
    play = Play(nodes, **variables)
    play.plan["platforms"]["aarch64"].update(release="new", conflicts=[])  # each folder stands for one path
    return play, prefixes


def activate(play: Play, host: str) -> bool:
    return release.activate(play.on(host), None, "deployed", "")["changed"]


def test_check_mode_predicts_an_activation_without_making_it(tmp_path: Path) -> None:
    play, (prefix,) = rollout(tmp_path)
    assert release.activate(play.on("cn1", check=True), None, "deployed", "")["changed"]
    assert history.current(prefix) == "old"


def test_a_shared_prefix_is_activated_once_and_stays_so(tmp_path: Path) -> None:
    play, prefixes = rollout(tmp_path, tmp_path)
    assert [activate(play, host) for host in ("cn1", "cn2")] == [True, False]
    assert history.current(prefixes[0]) == "new"


@pytest.mark.parametrize("before", ["old", None])
def test_losing_a_host_during_activation_takes_the_others_back(tmp_path: Path, before: str | None) -> None:
    play, prefixes = rollout(tmp_path / "1", tmp_path / "2", before=before)
    activate(play, "cn1")
    assert release.revert(play.on("cn1"), None)["changed"]
    assert list(map(history.current, prefixes)) == [before, before]


def test_a_shared_prefix_goes_back_though_the_lost_host_is_the_one_that_moved_it(tmp_path: Path) -> None:
    play, prefixes = rollout(tmp_path / "shared", tmp_path / "shared", tmp_path / "local")
    for host in ("cn1", "cn2", "cn3"):
        activate(play, host)
    for host in ("cn2", "cn3"):
        release.revert(play.on(host), None)
    assert list(map(history.current, prefixes)) == ["old"] * 3


@pytest.mark.parametrize(("partial", "usable"), [(False, ["old"]), (True, ["new", "old"])])
def test_a_release_that_fails_verification_is_rejected_unless_others_may_go_on(
    tmp_path: Path, partial: bool, usable: list[str]
) -> None:
    play, (prefix,) = rollout(tmp_path, allow_partial=partial)
    play.nodes["cn1"]["facts"]["job_user"]["name"] = "nobody"
    with pytest.raises(FxstackError, match="new failed verification and was not activated"):
        release.verify(play.on("cn1"), None, partial)
    assert (history.current(prefix), releases.status(prefix)["releases"]) == ("old", usable)


@pytest.mark.parametrize(
    ("partial", "rollback_to", "expected"),
    [(False, None, ["cn1"]), (True, None, ["cn1", "cn2"]), (False, "new", [])],
)
def test_one_node_starts_the_programs_unless_each_may_go_on_alone(
    tmp_path, monkeypatch, partial, rollback_to, expected
):
    play, _ = rollout(tmp_path / "a", tmp_path / "b")
    monkeypatch.setattr(Remote, "send", lambda self, function, arguments: {"software": "", **arguments})
    assert [
        host
        for host in play.nodes
        if release.verify(play.on(host), rollback_to, partial)["verified"]["starts"]
    ] == expected


def test_a_rollback_of_another_architecture_leaves_a_host_alone(tmp_path: Path) -> None:
    play, (prefix,) = rollout(tmp_path)
    assert (
        release.verify(play.on("cn1"), "", False)
        == release.activate(play.on("cn1"), "", "deployed", "")
        == {}
    )
    assert history.current(prefix) == "old"
