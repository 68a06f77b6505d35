"""From a plan and hosts, a record of each run. No rank starts until every node has checked its input."""

from __future__ import annotations

import os
import statistics
from collections import Counter
from typing import Mapping

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._core.own_release import Release
from fxstack._runtime.accept import network
from fxstack._runtime.accept.fleet import Fleet, slurm_nodes
from fxstack._runtime.accept.network import jobs as network_jobs
from fxstack._runtime.accept.plan import Layout, Plan
from fxstack._runtime.launch import allocation, logs
from fxstack._scheduler import hostlist

_CHECK_SECONDS = 900  # a first read from a cold shared file system is slow
_START_SECONDS = 300  # beyond a run's own time limit
_NETWORK_SECONDS = 600  # for one of its jobs, which ends by itself unless MPI hangs as it starts


def hosts_for(listed: str | None, nodes: int | None, release: Release) -> list[str]:
    """Under PJM, only the first has a name."""
    here = os.uname().nodename
    if listed is not None:
        hosts = hostlist.parse(listed)
    elif nodes and slurm_nodes(os.environ):
        hosts = slurm_nodes(os.environ)
    else:
        hosts = [here]
        if (nodes or 1) > 1:
            hosts += allocation.hosts(release.manifest["mpi"], nodes, os.environ)[1:]
    if (nodes or 0) > len(hosts):
        raise BadInputError(f"--nodes is {nodes}, but there are {len(hosts)} hosts. Add to --hosts.")
    return [here if host == "localhost" else host for host in hosts[:nodes]]


def lost(host: str, why: str) -> Json:
    """The record of a node on which nothing could be run."""
    return {"node": host, "hardware": "", "sample": "", "layout": "", "error": why}


def placed_by_pjm(release: Release, inherited: Mapping[str, str]) -> bool:
    return allocation.scheduler_of(inherited) == "pjm" and allocation.spans_nodes(
        "pjm", release.manifest["mpi"]
    )


class Session:
    def __init__(self, release: Release, plan: Plan, hosts: list[str], seconds: int, fleet: Fleet) -> None:
        self._plan, self._seconds, self._fleet, self._hosts = plan, seconds, fleet, hosts
        self._pjm, manifest = placed_by_pjm(release, os.environ), release.manifest
        self._software = {"stack": manifest["stack"], "release": release.path.name}
        self._software["fcc"] = manifest["compiler"].get("name") == "fj"
        self._has_mpi = bool(manifest["mpi"])
        self._facts: dict[str, Json] = {}
        self._cores: dict[str, int] = {}
        self._records: list[Json] = []

    def run(self, across: bool) -> list[Json]:
        self._survey(self._hosts[:1] if self._pjm else self._hosts)
        alone = {host: self._cases(host) for host in self._facts if self._plan.samples}
        self._check(alone, self._across() if across else {})
        self._test_network()
        self._measure({host: cases for host, cases in alone.items() if host in self._facts})
        self._measure(self._across() if across else {})
        return self._records

    def _test_network(self) -> None:
        """First, since it takes a minute. Each kind of hardware by itself, as their adapters may differ."""
        if not self._plan.network or len(self._hosts if self._pjm else self._facts) < 2:
            return
        if not self._has_mpi:
            logs.say("The network is not tested, since this release has no MPI")
            return
        kinds = [hosts for hosts in self._kinds().values() if self._pjm or len(hosts) > 1]
        for hosts in kinds or filter(None, [list(self._facts)]):
            count = len(self._hosts if self._pjm else hosts)
            ranks = int(os.environ.get("PJM_PROC_BY_NODE") or 1) if self._pjm else 1
            seconds = min(self._seconds, _NETWORK_SECONDS)
            case: Json = {"node": f"{count}-node job", "sample": network.NAME, "layout": "", "alone": False}
            case["launch"] = [self._where(hosts), f"--ranks-per-node={ranks}", f"--time={seconds}s"]
            case.update(nodes=count, stride=ranks, known_as=[[h, self._facts[h]["name"]] for h in hosts])
            logs.say(f"Testing the network of {count} nodes")
            patience = network_jobs.MOST * (seconds + _START_SECONDS)
            ((_, _, answer),) = self._ask({"localhost": [case]}, measure=True, seconds=patience)
            self._record(hosts[0], case, answer)

    def _kinds(self) -> dict[str, list[str]]:
        kinds: dict[str, list[str]] = {}
        for host, facts in self._facts.items():
            kinds.setdefault(facts["hardware"], []).append(host)
        return kinds

    def _where(self, hosts: list[str]) -> str:
        return f"--nodes={len(self._hosts)}" if self._pjm else f"--hosts={hostlist.fold(hosts)}"

    def _survey(self, hosts: list[str]) -> None:
        requests = {host: {"cases": [], "measure": False} for host in hosts}
        ended = self._fleet.ask(
            requests, _CHECK_SECONDS, lambda h, said: self._facts.update({h: said["facts"]})
        )
        self._give_up({host: ended.get(host, "") for host in hosts if host not in self._facts})
        self._facts = {host: self._facts[host] for host in hosts if host in self._facts}
        # Layouts go by what most nodes of a kind have, so that one which has lost some cores fails.
        for kind in {facts["hardware"] for facts in self._facts.values()}:
            counts = (facts["cores"] for facts in self._facts.values() if facts["hardware"] == kind)
            self._cores[kind] = max(statistics.multimode(counts))

    def _give_up(self, hosts: Json) -> None:
        if self._fleet.signals:  # nothing is measured yet, so there is nothing to report
            raise KeyboardInterrupt
        for host, why in hosts.items():
            logs.say(f"{host} is left out: {why}")
            self._facts.pop(host, None)
            self._records.append(lost(host, why))

    def _layouts(self, sample: str, host: str) -> list[Layout]:
        cores = self._cores[self._facts[host]["hardware"]]
        layouts = self._plan.layouts_of(sample, cores)
        placed = int(os.environ.get("PJM_PROC_BY_NODE") or 0) if self._pjm else 0
        for layout in layouts:
            if layout.ranks * layout.cores > cores:
                raise BadInputError(f"The layout {layout} needs more than the {cores} cores of {host}.")
            if placed and (layout.ranks > placed or layout.cores > max(1, cores // placed)):
                raise BadInputError(
                    f"PJM has divided each node among {placed} ranks, which does not suit {sample} in "
                    f"{layout}. Give it a job with --mpi proc={max(layouts).ranks * len(self._hosts)}; "
                    "`fxstack accept --from` joins the jobs' reports."
                )
        return layouts

    def _case(self, sample: str, layout: Layout, host: str, where: str = "--nodes=1") -> Json:
        launch = [where, f"--ranks-per-node={layout.ranks}", f"--cores-per-rank={layout.cores}"]
        return {
            "node": host if layout.nodes == 1 else f"{layout.nodes}-node job",
            "like": host,
            "sample": sample,
            "flags": self._plan.flags(sample, self._facts[host]["hardware"], layout.ranks),
            "layout": str(layout),
            "ranks": layout.ranks * layout.nodes,
            "launch": [*launch, f"--time={self._seconds}s"],
            "alone": layout.nodes == 1,
        }

    def _cases(self, host: str) -> list[Json]:
        return [self._case(s, layout, host) for s in self._plan.samples for layout in self._layouts(s, host)]

    def _across(self) -> dict[str, list[Json]]:
        """For each kind of hardware, its nodes together in each sample's widest layout. Started from here."""
        cases = []
        for hosts in self._kinds().values():
            count = len(self._hosts if self._pjm else hosts)
            for sample in self._plan.samples if count > 1 else ():
                layout = max(self._layouts(sample, hosts[0]))._replace(nodes=count)
                cases.append(self._case(sample, layout, hosts[0], self._where(hosts)))
        return {"localhost": cases} if cases else {}

    def _ask(self, cases: dict[str, list[Json]], measure: bool, seconds: int) -> list[tuple[str, Json, Json]]:
        """Each case with its host and its answer."""
        answers: dict[tuple[str, int], Json] = {}
        totals = Counter((case["sample"], case["layout"]) for own in cases.values() for case in own)
        done: Counter[tuple[str, str]] = Counter()

        def hear(host: str, said: Json) -> None:
            if "case" not in said:
                return
            case, answers[host, said["case"]] = cases[host][said["case"]], said
            key = (case["sample"], case["layout"])
            done[key] += 1
            if measure and "error" in said and not self._fleet.signals:
                logs.say(f"{' '.join(key).strip()} failed on {case['node']}: {said['error'].splitlines()[0]}")
            elif measure and case["layout"] and done[key] == totals[key] and not self._fleet.signals:
                logs.say(f"{' '.join(key)} is done ({sum(done.values())} of {sum(totals.values())} runs)")

        requests = {host: {"cases": own, "measure": measure} for host, own in cases.items()}
        ended = self._fleet.ask(requests, seconds, hear)

        def silence(host: str) -> Json:
            stopped = self._fleet.signals or host not in ended
            return {"error": "The run was interrupted." if stopped else f"The node was lost. {ended[host]}"}

        return [
            (host, case, answers.get((host, number)) or silence(host))
            for host, own in cases.items()
            for number, case in enumerate(own)
        ]

    def _check(self, alone: dict[str, list[Json]], across: dict[str, list[Json]]) -> None:
        if alone:  # the first node reads the data for the run of all, too
            first = next(iter(alone))
            alone = {**alone, first: alone[first] + across.get("localhost", [])}
        answers = self._ask(alone, measure=False, seconds=_CHECK_SECONDS)
        refusals: dict[str, dict[str, None]] = {}
        for host, case, answer in answers:
            if "refusal" in answer:
                refusals.setdefault(f"{case['sample']}: {answer['refusal']}", {})[host] = None
        if refusals:
            lines = [f"On {hostlist.abbreviate(list(hosts))}, {text}" for text, hosts in refusals.items()]
            raise BadInputError(
                "\n".join(["Nothing was run.", *lines[:10], "To give a sample's --NAME, set SAMPLE.NAME."])
            )
        self._give_up({host: answer["error"] for host, _, answer in answers if "error" in answer})

    def _measure(self, cases: dict[str, list[Json]]) -> None:
        if cases and not self._fleet.signals:
            where = "across the nodes" if "localhost" in cases else f"on {hostlist.abbreviate(list(cases))}"
            logs.say(f"Running {', '.join(self._plan.samples)} {where}")
        for _, case, answer in self._ask(cases, measure=True, seconds=self._seconds + _START_SECONDS):
            self._record(case["like"], case, answer)

    def _record(self, host: str, case: Json, answer: Json) -> None:
        record = {"node": case["node"], **{key: self._facts[host][key] for key in ("hardware", "machine")}}
        record.update(self._software, sample=case["sample"], layout=case["layout"])
        self._records.append({**record, **{key: answer[key] for key in answer if key != "case"}})
