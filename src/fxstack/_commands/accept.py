"""`fxstack accept`."""

from __future__ import annotations

import argparse
import os
import signal
import time
from pathlib import Path

from fxstack._commands.arguments import Commands, add_json, positive
from fxstack._commands.run import _nodes, _refuse_root, _seconds
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json

_FOR_RUNNING = ("samples", "size", "set", "layout", "hosts", "nodes", "across", "parallel", "time")
_STATUS = {"pass": 0, "recorded": 0, "fail": 1, "not comparable": 3}


def add_to(commands: Commands) -> None:
    accept = commands.add_parser(
        "accept",
        help="test the network, run the samples on each node, and judge their speed",
        allow_abbrev=False,
        epilog="Exit status: 0 passed or recorded, 1 failed, 2 bad input, 3 not comparable.",
    )
    add = accept.add_argument
    add(
        "samples",
        nargs="*",
        metavar="SAMPLE",
        help="default: the vendor's five, and `network` on several nodes",
    )
    add("--size", choices=("full", "small"), help="default: full, the vendor's configuration")
    add("--set", action="append", metavar="[SAMPLE.]NAME=VALUE", help="such as maskrcnn.data=/data/coco")
    add("--layout", action="append", metavar="RANKSxCORES", help="default: the vendor's, or what fits")
    add("--output", metavar="DIR", help="for the reports; default: a new folder here; '' for none")
    add_json(accept)

    add = accept.add_argument_group("where").add_argument
    add("--hosts", metavar="LIST", help="such as cn[01-04],cn07; default: this host")
    add(
        "--nodes",
        type=lambda text: _nodes(text).total,
        metavar="N",
        help="the first N hosts, or nodes of this job",
    )
    add("--across", action="store_true", help="also run each sample on all nodes together")
    add("--parallel", type=positive, metavar="N", help="nodes at a time; default: 512")
    add("--time", type=_seconds, metavar="T", help="limit for each run; default: 1h")
    add(
        "--from",
        dest="earlier",
        nargs="+",
        action="extend",
        metavar="REPORT",
        help="judge these reports anew",
    )

    add = accept.add_argument_group("the reference").add_argument
    add("--baseline", type=Path, metavar="FILE", help="the site's own figures")
    add("--tolerance", metavar="N%", help="how much slower passes, in this run; default: the file's, or 20%%")
    add("--record", action="store_true", help="add the runs that the baseline lacks")
    add("--replace", action="store_true", help="record also those that it has")
    accept.set_defaults(handler=_accept)


def _accept(options: argparse.Namespace) -> int:
    from fxstack._runtime.accept import judge, references, reports, table
    from fxstack._runtime.launch import logs
    from fxstack._runtime.launch.signals import noting_the_end

    tolerance = (
        None if options.tolerance is None else references.tolerance_in(options.tolerance, "--tolerance")
    )
    rules = judge.Rules(options.baseline, tolerance, options.record or options.replace, options.replace)
    baseline = rules.read()
    output = f"fxstack-accept-{time.strftime('%Y%m%d-%H%M%S')}" if options.output is None else options.output
    if output:
        reports.require_writable(Path(output))
    with noting_the_end() as signals:
        runs = _earlier(options) if options.earlier else _measure(options, signals)
        report = judge.judge(runs, rules._replace(record=rules.record and not signals), baseline)
        try:
            if output:  # first, as a closed terminal must not cost the reports
                reports.write(Path(output), report)
                logs.say(f"The reports are in {os.path.abspath(output)}")
        finally:
            print(reports.as_json(report) if options.json else table.text(report), flush=True)
    return _STATUS[report["verdict"]]


def _earlier(options: argparse.Namespace) -> list[Json]:
    from fxstack._runtime.accept import reports

    for name in _FOR_RUNNING:
        if getattr(options, name):
            raise BadInputError(
                f"--from runs nothing. Leave out {'the ' if name == 'samples' else '--'}{name}."
            )
    return reports.runs_in(map(Path, options.earlier))


def _measure(options: argparse.Namespace, signals: list[signal.Signals]) -> list[Json]:
    from fxstack._core import own_release
    from fxstack._runtime.accept import fleet, measure, network, plan

    samples = [name for word in options.samples for name in word.split(",") if name]
    chosen = plan.make(samples, options.size or "full", options.set or [], options.layout or [])
    release = own_release.required()
    hosts = measure.hosts_for(options.hosts, options.nodes, release)
    if "FXSTACK_RANK" in os.environ:
        raise BadInputError("`fxstack accept` starts its own ranks. Run it without `fxstack run`.")
    if options.across and len(hosts) == 1:
        raise BadInputError("--across needs two nodes or more. Give --hosts or --nodes.")
    if network.NAME in samples and len(hosts) == 1:
        raise BadInputError("The network test needs two nodes or more. Give --hosts or --nodes.")
    if network.NAME in samples and not release.manifest["mpi"]:
        raise BadInputError("The network test needs a release with MPI. Deploy one, or leave it out.")
    one_by_one = hosts[1:] and chosen.samples and not options.across
    if measure.placed_by_pjm(release, os.environ) and (options.hosts or one_by_one):
        raise BadInputError(
            "Under PJM, fxstack cannot start a run on a node of its choice. Give --nodes with --across, to "
            "judge the first node and all together; or submit jobs of one node, and join them with --from."
        )
    _refuse_root()
    nodes = fleet.Fleet(release, options.parallel or 512, signals)
    return measure.Session(release, chosen, hosts, options.time or 3600, nodes).run(options.across)
