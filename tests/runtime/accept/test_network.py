"""The network test: on made-up clusters, and with real Open MPI between two daemons on loopback.

The molecule scenario `network` slows and cuts real links.
"""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Callable
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack import cli
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, write_record
from fxstack._deploy import executor
from fxstack._deploy.actions import acceptance
from fxstack._runtime.accept import measure, page, plan, reports, table
from fxstack._runtime.accept.network import jobs, probe, rounds
from fxstack._runtime.accept.network import record as network_record
from fxstack._runtime.samples import job
from tests.runtime.accept.test_accept import SITE, Page, judged, nodes, options_of, ran
from tests.runtime.accept.test_jobs import accept, user  # noqa: F401
from tests.runtime.launch.test_jobs import CPUS, HOST, User, installed  # noqa: F401
from tests.runtime.launch.test_nodes import with_ssh
from tests.support import write
from tests.support.nodes import facts
from tests.support.plays import Play

# ruff: noqa: F811

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
Rate = Callable[[int, int], float]


class Cluster:
    """Prints what the probe would. `rate` is a share of 10 GB/s from one node to another; 0 is a cut."""

    def __init__(self, count: int, rate: Rate, aborts: bool = False, over_tcp: bool = False) -> None:
        self.count, self.rate, self.aborts, self.tasks = count, rate, aborts, []
        self.seen = {"tcp": {"ib0": over_tcp << 30}, "device": "infiniband", "infiniband": "up"}

    def start(self, task: str) -> jobs.Ended:
        self.tasks.append(task)
        if task == probe.ALLREDUCE:
            return self.ended([{"bytes": 4, "seconds": 9e-6}, {"bytes": 1 << 26, "seconds": 0.02}])
        said = [{"node": n, "host": f"cn{n}", "call_seconds": 1e-7} for n in range(self.count)]
        for pairs in rounds.in_mask(self.count, task):
            for a, b in pairs:
                cut = not self.rate(a, b) * self.rate(b, a)
                if cut and self.aborts:
                    return self.ended(said)._replace(error={"error": "It called MPI_Abort."}, node=a)
                for one, other in ((a, b), (b, a)):
                    rate = None if cut else 1e10 * self.rate(one, other)
                    figures = {"bytes_per_second": rate, "latency_seconds": 2e-6, "seen": self.seen}
                    said.append({"node": one, "peer": other, **figures})
        return self.ended(said)

    def ended(self, said: list[Json]) -> jobs.Ended:
        return jobs.Ended("\n".join(["a warning", *(probe.MARK + json.dumps(each) for each in said)]), {})

    def record(self) -> Json:
        answer = jobs.run(self.count, [[f"cn{n}"] * 2 for n in range(self.count)], self.start)
        shape = {"node": f"{self.count}-node job", "sample": "network", "layout": ""}
        return {**shape, **SITE, "parameters": {}, "runs": {}, **answer}


def healthy(one: int, other: int) -> float:
    return 0.8 + (7 * one + other) % 5 / 20


def but_for(node: int, share: float) -> Rate:
    return lambda one, other: share if one == node else healthy(one, other)


@seeded
@given(st.integers(2, 3000), st.randoms(use_true_random=False))
def test_four_rounds_give_every_node_several_partners(count: int, random) -> None:
    made, pairs = rounds.rounds(count), rounds.pairs(count)
    assert len(made) <= 4
    assert all(len({node for pair in each for node in pair}) == 2 * len(each) for each in made)
    partners = Counter(node for pair in set(pairs) for node in pair)
    assert (len(set(pairs)), set(partners)) == (len(pairs), set(range(count)))
    assert min(partners.values()) >= min(3, count - 1)
    chosen = set(random.sample(pairs, min(len(pairs), 5)))
    assert {pair for each in rounds.in_mask(count, rounds.as_mask(count, chosen)) for pair in each} == chosen


@seeded
@given(st.integers(3, 400), st.data(), st.sampled_from([0, 0.1, 0.45]), st.booleans())
def test_one_bad_node_is_named_and_none_of_its_partners(count: int, data, share: float, aborts: bool) -> None:
    bad = data.draw(st.integers(0, count - 1))
    cluster = Cluster(count, but_for(bad, share), aborts)
    report = judged([cluster.record()])
    assert (report["verdict"], table.conclusion(report)) == ("fail", f"Failed: cn{bad}.")
    assert len(cluster.tasks) <= 5
    assert (probe.ALLREDUCE in cluster.tasks) == bool(share)  # it would hang on a cut link


@pytest.mark.parametrize(("share", "text"), [(0.2, "from cn3 to cn1, the link has 2"), (0, "is cut")])
def test_one_bad_link_is_named_and_neither_of_its_nodes(share: float, text: str) -> None:
    report = judged([Cluster(4, lambda *ends: share if ends == (3, 1) else healthy(*ends)).record()])
    assert (table.conclusion(report), text in table.text(report)) == ("Failed: cn1/cn3.", True)


@pytest.mark.parametrize("count", [2, 3, 8, 385])
def test_a_healthy_cluster_passes_in_two_jobs_and_its_transport_is_named(count: int) -> None:
    cluster = Cluster(count, healthy)
    report = judged([cluster.record()])
    assert (report["verdict"], len(cluster.tasks), table.findings(report)) == ("pass", 2, {})
    assert "over InfiniBand" in table.text(report)
    assert "Allreduce: 4 B in 9 us, 64 MiB in 20 ms." in table.text(report)


def test_a_link_that_was_only_crowded_recovers_when_it_is_measured_again() -> None:
    cluster = Cluster(8, lambda one, _: 0.3 if one == 2 and len(cluster.tasks) == 1 else 1)
    assert (judged([cluster.record()])["verdict"], len(cluster.tasks)) == ("pass", 3)


def test_tcp_over_infiniband_fails_however_even_it_is() -> None:
    report = judged([Cluster(4, healthy, over_tcp=True).record()])
    assert (report["verdict"], "went over TCP on ib0" in table.text(report)) == ("fail", True)


def test_a_job_that_never_starts_blames_no_link() -> None:
    ended = jobs.Ended("", {"error": "MPI_Init failed."}, 1)
    assert jobs.run(3, [], lambda _: ended) == ended.error


def test_nodes_keep_their_names_in_whatever_order_the_launcher_numbers_them() -> None:
    answer = jobs.run(2, [["b-ib", "cn1"], ["a-ib", "cn0"]], Cluster(2, healthy).start)
    assert answer["network"]["nodes"] == ["a-ib", "b-ib"]


def test_the_page_draws_the_bad_node_and_junit_fails_it() -> None:
    report = judged([Cluster(8, but_for(5, 0.2)).record(), *nodes(100)])
    shown = Page(page.html(report))
    tags = Counter((tag, attributes.get("class")) for tag, attributes in shown.tags)
    assert (tags["svg", None], tags["path", "fail"], tags["polyline", None]) == (5, 1 + 4, 1)
    suites = ElementTree.fromstring(reports.junit(report))
    assert [suite.get("name") for suite in suites if suite.get("failures") == "1"] == ["cn5"]


@pytest.mark.parametrize("rate", [healthy, but_for(1, 0), lambda *_: 0], ids=["sound", "cut", "all cut"])
def test_a_stored_test_is_judged_again_alike(tmp_path: Path, capsys, rate: Rate) -> None:
    report = judged([Cluster(3, rate).record()])
    reports.write(tmp_path, report)
    for name in ("report.json", "anonymous.json"):
        status = cli.main(["accept", "--output=", "--json", "--from", str(tmp_path / name)])
        again = json.loads(capsys.readouterr().out)
        assert (status, again["verdict"]) == (int(rate is not healthy), report["verdict"])
        assert again["networks"][0]["bytes_per_second"] == report["networks"][0]["bytes_per_second"]


@settings(seeded, max_examples=300)
@given(st.data(), st.sampled_from([None, 0, -1, "a", [], {}, [1], ["a", "b"], float("nan")]))
def test_a_damaged_record_is_refused_or_can_be_reported(data: st.DataObject, junk: object) -> None:
    record = Cluster(3, healthy).record()
    holder, key = record, "network"
    while isinstance(holder[key], (dict, list)) and holder[key] and data.draw(st.integers(0, 4)):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = junk
    if network_record.is_valid(record["network"]):
        report = judged([record])
        assert page.html(report) and reports.without_names(report)


def test_the_anonymous_report_has_the_figures_and_none_of_the_sites_words(tmp_path: Path) -> None:
    network = json.loads(json.dumps(Cluster(3, healthy, over_tcp=True).record()).replace('"cn', '"secret'))
    network["network"]["transport"]["interfaces"] = ["enxsecret"]
    machine = {"os": "secretos", "kernel": "4.18.0-553.secret", "cores": 48, "other": "secret"}
    own = {"node": "secret1", "stack": "secret", "release": "secret-1a", "machine": machine}
    finished = ran(77, given={"data": "/home/secret"}, data="secret", **own)
    finished["runs"]["train"]["model"] = "/home/secret/model"
    error = "Rank 0 on secret2 failed first: Python exception: OSError: /home/secret"
    failed = ran(1, **{**own, "node": "secret2"}, error=error, cause="exception")
    baseline = write(tmp_path / "secret.yml", "format: 1\nreferences: []\n")
    reports.write(tmp_path, judged([network, finished, failed, measure.lost("secret9", "secret")], baseline))
    text = (tmp_path / "anonymous.json").read_text()
    assert "secret" not in text
    report = json.loads(text)
    assert (report["figures"][0]["typical"], len(report["networks"][0]["links"])) == (77, 3)
    (run,) = [run for run in report["runs"] if run["node"] == report["figures"][0]["nodes"][0]["node"]]
    assert run["machine"] == {"kernel": "4.18.0-553", "cores": 48}
    assert run["node"] == report["networks"][0]["nodes"][1]["node"]
    assert "It failed (exception, OSError)." in text


def test_four_resnet_ranks_get_a_batch_that_fits_fugaku_unless_one_is_given(monkeypatch) -> None:
    default, given = (plan.make([], "full", words, []) for words in ([], ["resnet50.batch=61"]))
    assert "--batch=48" in default.flags("resnet50", "FX1000", 4)
    assert given.flags("resnet50", "FX1000", 4) == ["--batch=61", "--size=full"]
    assert default.flags("resnet50", "FX700", 4) == default.flags("resnet50", "FX1000", 1) == ["--size=full"]
    monkeypatch.setattr(job, "runs_upstream", lambda _: True)
    assert default.flags("resnet50", "FX1000", 4) == ["--size=full"]


@pytest.mark.parametrize(
    ("mpi", "knows", "first"), [("fujitsu", True, True), ("fujitsu", False, True), ("openmpi", True, False)]
)
def test_the_role_tests_the_network_first_where_it_can(
    monkeypatch, mpi: str, knows: bool, first: bool
) -> None:
    asked = []

    def send(_, function, arguments: Json) -> object:
        if executor.JOB_TITLES.get(function) != "accept":
            return {"current": "tf2.2-a", "kind": mpi}
        asked.append((arguments["launch"][0], arguments["arguments"][-1]))
        if "network" in asked[-1] and not knows:  # as an older release answers
            raise FxstackError("ended with status 2:\nfxstack: network is not a sample that can be timed.")
        return []

    play = Play({"login": facts()}, train_nodes=3, executor="pjm")
    context = play.on("login")
    monkeypatch.setattr(executor.Executor, "send", send)
    acceptance.run(context, options_of(play.settings))
    assert asked == [("--nodes=3", "network")] * first + [
        ("--nodes=1", "resnet50"),
        ("--nodes=1", "maskrcnn"),
    ]


def test_real_mpi_is_measured_and_seen_to_use_tcp(user: User) -> None:
    with_ssh(user)
    # Both daemons are on one node, where fxstack would choose shared memory.
    tcp = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    if len(CPUS) < 2:
        pytest.skip("needs 2 cores")
    done = accept(user, "network", "--hosts=localhost,127.0.0.2", "--json", **tcp)
    assert done.returncode == 0, done.stdout + done.stderr
    (network,) = json.loads(done.stdout)["networks"]
    (link,) = network["links"]
    assert (network["transport"], link["ends"], link["state"]) == ("TCP on lo", [HOST, "127.0.0.2"], "sound")
    assert (network["allreduce"][0]["bytes"], user.processes()) == (4, [])


def test_it_is_refused_by_name_where_it_cannot_run(user: User) -> None:
    assert "needs two nodes or more" in accept(user, "network").stderr
    write_record(user.release / "manifest.json", {**user.manifest, "mpi": None})
    done = accept(user, "network", "--hosts=localhost,127.0.0.2")
    assert (done.returncode, "needs a release with MPI" in done.stderr) == (2, True)
