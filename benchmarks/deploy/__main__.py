"""Times deployments to the lab against the same work by hand: make benchmark-deploy."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import Callable

from fxlab import index

from benchmarks.deploy import growth
from benchmarks.deploy.cost import Cost
from benchmarks.deploy.site import Site

LOCAL, SHARED = "/opt/fxstack", "/shared/fxstack"
FORKS = 10  # verifying takes over 1 GiB on a node, and the lab's nodes share one machine's memory
ROUNDS = 5


def shown(title: str, cost: Cost) -> Cost:
    memory = f", {cost.controller_memory / 1e6:4.0f} MB" if cost.controller_memory else ""
    print(
        f"{title:34} {cost.seconds:6.1f} s {cost.cpu:6.1f} CPU s; the controller "
        f"{cost.controller_cpu:5.1f} CPU s ({cost.serial_cpu:4.1f} serial){memory}",
        flush=True,
    )
    return cost


def on_one_node(work: Path) -> list[str]:
    with Site(work, 1, LOCAL) as site:
        hand = shown("By hand, one node", site.by_hand())
    with Site(work, 1, LOCAL) as site:
        first = shown("One node from nothing", site.deploy(work / "cache"))
        again = shown("Nothing to change", site.deploy_again(work / "cache", 1))
        facts = shown("Only gathering facts", site.gather_facts())
    with Site(work, 1, LOCAL) as site:
        cached = shown("One node from the cache", site.deploy(work / "cache"))
    return [
        f"One node from nothing: {hand.seconds / first.seconds:.2f} times faster than by hand",
        f"One node from the cache: {hand.seconds / cached.seconds:.2f} times faster than by hand",
        f"Nothing to change: {again.seconds / first.seconds:.3f} of a first run, "
        f"and {again.seconds / facts.seconds:.2f} times a run that gathers facts",
    ]


def on_four_nodes(work: Path) -> list[str]:
    """The nodes share the machine's cores, so only CPU time counts."""
    with Site(work, 4, LOCAL) as site:
        four = shown("Four nodes from nothing", site.deploy(work / "empty-cache"))
    with Site(work, 4, LOCAL) as site:
        hand = shown("By hand, four nodes", site.by_hand())
    return [f"Four nodes from nothing: {hand.cpu / four.cpu:.2f} times fewer CPU seconds than by hand"]


def unchanged(site: Site, cache: Path, few: int, watch_memory: bool) -> growth.Pair:
    small, large = (
        shown(f"{count} nodes, nothing to change", site.deploy_again(cache, count, watch_memory))
        for count in (few, len(site.nodes))
    )
    return small, large


def at_scale(work: Path, few: int, many: int) -> list[str]:
    cache, forks = work / "cache", f"--forks={FORKS}"
    if not cache.exists():
        with Site(work, 1, LOCAL) as site:
            shown("Filling the cache", site.deploy(cache))
    with Site(work, few, SHARED) as site:
        small = shown(f"{few} nodes, shared, from the cache", site.deploy(cache, forks))
    with Site(work, many, SHARED) as site:
        large = shown(f"{many} nodes, shared, from the cache", site.deploy(cache, forks))
        writers = site.changed_by("Ship the wheels and install the release")
        watched = unchanged(site, cache, few, watch_memory=True)
        timed = [unchanged(site, cache, few, watch_memory=False) for _ in range(ROUNDS)]
    return [
        f"{many / few:.0f} times the nodes, deploying: {growth.describe([(small, large)], (small, large))}",
        f"{many / few:.0f} times the nodes, nothing to change: {growth.describe(timed, watched)}",
        f"Hosts of the {many} that wrote the release: {len(writers)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--nodes", type=int, default=30, choices=range(4, 64), metavar="N", help="default: 30"
    )
    parser.add_argument("--only", choices=("one", "four", "scale"), help="run one part of the benchmark")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fxstack-benchmark-", dir="/var/tmp") as folder:
        work = Path(folder)
        index.write(work / "index")
        parts: dict[str, Callable[[], list[str]]] = {
            "one": lambda: on_one_node(work),
            "four": lambda: on_four_nodes(work),
            "scale": lambda: at_scale(work, 3, options.nodes),
        }
        lines = [line for name, run in parts.items() if options.only in (None, name) for line in run()]
        print("\n".join(["", *lines]))


if __name__ == "__main__":
    main()
