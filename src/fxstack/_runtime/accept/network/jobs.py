"""The jobs of one network test, and the record that is made of what their ranks printed."""

from __future__ import annotations

import json
import statistics
from typing import Callable, NamedTuple

from fxstack._core.files import Json
from fxstack._runtime.accept.network import probe, rounds, verdicts
from fxstack._runtime.accept.network.rounds import Pair
from fxstack._runtime.launch import transport

_MOST_STARTS = 2 * rounds.MOST + 1  # each cut link may abort a job: enough for two bad nodes
MOST = 2 * _MOST_STARTS + 1


class Ended(NamedTuple):
    output: str
    error: Json  # a failed run's keys; empty if it succeeded
    node: int | None = None  # the one that failed first


class _Test:
    def __init__(self, nodes: int, start: Callable[[str], Ended]) -> None:
        self._nodes, self._start = nodes, start
        self.links: dict[Pair, Json] = {}
        self.greetings: dict[int, Json] = {}
        self.seen: list[tuple[int, Json]] = []
        self.error: Json = {}

    def measure(self, pairs: list[Pair]) -> None:
        """Some MPIs abort on a cut link. That link is then marked, and the others get another job."""
        for _ in range(_MOST_STARTS):
            if not pairs:
                return
            ended = self._start(rounds.as_mask(self._nodes, set(pairs)))
            messages = _messages(ended.output)
            greeted = {each["node"]: each for each in messages if "host" in each}
            said = {(each["node"], each["peer"]): each for each in messages if "peer" in each}
            self.greetings.update(greeted)
            self.seen += [(each["node"], each["seen"]) for each in messages if "seen" in each]
            done = {pair for pair in pairs if pair in said and pair[::-1] in said}
            for pair in done:
                self._note(pair, said[pair], said[pair[::-1]])
            waiting = [pair for pair in pairs if pair not in done]
            own = [p for p in waiting if ended.node in p and (ended.node, sum(p) - ended.node) not in said]
            if own and ended.node in greeted:
                self._note(own[0], {}, {})
                waiting.remove(own[0])
            elif waiting:  # no link is to blame
                self.error = ended.error or {"error": "The probe printed no result."}
                return
            pairs, self.error = waiting, ended.error if waiting else {}

    def _note(self, pair: Pair, there: Json, back: Json) -> None:
        """Of two measurements, the better counts."""
        old = self.links.setdefault(pair, {"bytes_per_second": None, "latency_seconds": None})
        rates: list[float] = [each.get("bytes_per_second") or 0 for each in (there, back)]
        if all(rates):
            old["bytes_per_second"] = list(map(max, rates, old["bytes_per_second"] or rates))
            old["latency_seconds"] = min(there["latency_seconds"], old["latency_seconds"] or float("inf"))


def _messages(output: str) -> list[Json]:
    lines = [line.partition(probe.MARK)[2] for line in output.splitlines()]
    return [json.loads(line) for line in lines if line.endswith("}") and line.count("{") == line.count("}")]


def run(nodes: int, known_as: list[list[str]], start: Callable[[str], Ended]) -> Json:
    """The record's `network`, or its `error`. `start` runs the probe with one task on all nodes.

    `known_as` has each host as the user named it and as it names itself, where that is known.
    """
    test = _Test(nodes, start)
    test.measure(rounds.pairs(nodes))
    if not test.links:
        return test.error
    if not test.error:  # with fewer pairs at once, a link that only shared a switch recovers
        pairs = rounds.pairs(nodes)
        judged = verdicts.of_links([test.links[pair] for pair in pairs])
        test.measure([pair for pair, link in zip(pairs, judged) if link["state"] in verdicts.SUSPECT])
    allreduce: list[Json] = []
    if not test.error and all(link["bytes_per_second"] for link in test.links.values()):
        ended = start(probe.ALLREDUCE)
        allreduce, test.error = _messages(ended.output), ended.error
    names = _names([test.greetings.get(node, {}).get("host", "") for node in range(nodes)], known_as)
    seen = [(names[node], each) for node, each in test.seen]
    carried = any(link["bytes_per_second"] for link in test.links.values())
    network = {
        "nodes": names,
        "transport": transport.summarize(seen, probe.SMALLEST) if carried else None,
        "call_seconds": statistics.median(each["call_seconds"] for each in test.greetings.values()),
        "links": [{"ends": [names[a], names[b]], **test.links[a, b]} for a, b in sorted(test.links)],
        "allreduce": allreduce,
    }
    return {"network": network, **test.error}


def _names(reported: list[str], known_as: list[list[str]]) -> list[str]:
    """A launcher need not number the nodes in the order in which it was given them."""
    given = {own: name for name, own in known_as}
    names = [given.get(own, own) for own in reported]
    if all(names) and len(set(names)) == len(names):
        return names
    if len(known_as) == len(names):
        return [name for name, _ in known_as]
    return [f"{name or 'node'} ({number})" for number, name in enumerate(names)]
