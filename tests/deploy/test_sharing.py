"""A run that has only some of the hosts that use a prefix."""

import dataclasses

import pytest

from fxstack._core.errors import FxstackError
from fxstack._deploy.actions import kernels, modulefile, release, removal
from fxstack._deploy.actions import prefix as upkeep
from fxstack._node.release import history, nodes, releases
from tests.support import event, fake_release, tree
from tests.support.nodes import facts
from tests.support.plays import Play, planned, write_modules

ALL = ["cn1", "cn2", "cn3"]


@pytest.fixture
def shared(prefix):
    for name in ("old", "new"):
        fake_release(prefix, name)
    write_modules(prefix)
    releases.activate(prefix, "old", None, event())
    passed = [{"host": host, "hostname": host, "software": "s1", "release": "old"} for host in ALL]
    nodes.record(prefix, passed, [])
    return prefix


def limited(prefix, *hosts, software="s1", **options):
    """The context of the first of these hosts, in a run that plans the release `new`."""
    place = {"arch": prefix.arch, "paths__prefix__path": str(prefix.root), "root": False, "deployed": True}
    found = {host: facts(install=releases.status(prefix), software=software, **place) for host in hosts}
    play = Play(found)
    play.plan = planned(list(play.nodes.values()), inventory=ALL, **options)
    play.plan["platforms"][prefix.arch].update(release="new", conflicts=[])
    return play.on(hosts[0])


CHANGES = {
    "activate": lambda context: release.activate(context, None, "deployed", ""),
    "roll back": lambda context: release.verify(context, "new", False),
    "prune": lambda context: upkeep.prune(context, 0, {context.facts["arch"]: {}}, [], []),
    "rebuild": upkeep.outdate,
    "kernels": lambda context: kernels.choose(
        dataclasses.replace(context, node={**context.node, "kernels": "stock"}), "old", None
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_changes_nothing_and_says_who_else_and_what_to_type(shared, change):
    before = tree(shared.root)
    with pytest.raises(FxstackError, match=r"also used by cn2, cn3.*-e fxstack_whole_prefix=true"):
        CHANGES[change](limited(shared, "cn1"))
    assert tree(shared.root) == before


def test_the_plan_says_so_before_anything_is_built(shared):
    assert "also used by cn3" in limited(shared, "cn1", "cn2").platform["switch_refused"]
    assert limited(shared, *ALL).platform["switch_refused"] == ""


@pytest.mark.parametrize("told", [{"whole_prefix": True}, {"forget_hosts": ["cn[2-3]"]}], ids=str)
def test_it_switches_when_told_to(shared, told):
    release.activate(limited(shared, "cn1", **told), None, "deployed", "")
    assert history.current(shared) == "new"


def test_it_leaves_the_modules_as_they_are(shared):
    said, before = [], tree(shared.root)
    context = dataclasses.replace(limited(shared, "cn1"), say=said.append)
    assert not modulefile.install(context, "other", "other", "")["changed"]
    assert (tree(shared.root), "also used by" in said[0]) == (before, True)


def test_pruning_waits_for_a_lost_host_since_its_jobs_are_unknown(shared):
    with pytest.raises(FxstackError, match="also used by cn3"):
        upkeep.prune(limited(shared, *ALL), 0, {shared.arch: {}}, [], ["cn3"])


def test_a_prefix_with_no_record_may_be_used_by_any_host_of_the_inventory(shared):
    shared.nodes.unlink()
    context = limited(shared, "cn1")
    with pytest.raises(FxstackError, match="no record yet of who uses it, and this run lacks cn2, cn3"):
        release.activate(context, None, "deployed", "")
    release.record_nodes(context, [{"host": "cn1", "hostname": "cn1", "software": "", "release": "old"}])
    assert nodes.read(shared) is None


def test_a_node_counts_as_verified_only_with_the_software_that_it_passed_with(shared):
    assert limited(shared, "cn1").node["verified"] == ["old"]
    assert (
        limited(shared, "cn1", software="s2").node["verified"]
        == limited(shared, "cn4").node["verified"]
        == []
    )


def retire(prefix, host):
    context = limited(prefix, host)
    held = {prefix.arch: {}}
    return removal.remove(
        context, elected=True, held=held, ignore_holds=[], lost_hosts=[], modulefile_link_dir=""
    )


def test_the_prefix_goes_with_the_last_node_that_is_retired(shared):
    for host, others in (("cn2", "cn1, cn3"), ("cn1", "cn3")):
        assert f"also used by {others}, which" in retire(shared, host)["kept"][0]
        assert history.current(shared) == "old"
    retire(shared, "cn3")
    assert not shared.root.exists()
