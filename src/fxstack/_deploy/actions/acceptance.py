"""Running the samples on the nodes, and judging them on the controller, where the baseline is."""

from __future__ import annotations

import time
from pathlib import Path

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._deploy.context import Context, Task
from fxstack._node.release import acceptance, jobs, releases
from fxstack._runtime.accept import judge, measure, network, plan, references, reports, table
from fxstack._runtime.launch import spans_nodes
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._runtime.samples.parameters import FOLDER
from fxstack._scheduler import hostlist

_FOLDERS = {each.name for sample in SAMPLES.values() for each in sample.parameters if each.kind is FOLDER}
_NOT_KNOWN = f"{network.NAME} is not a sample"


def _assignments(settings: Json) -> list[str]:
    """fxstack_accept_parameters as `--set` takes them."""
    flat: Json = {}
    for key, value in settings["parameters"].items():
        flat.update({f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value})
    for key, value in flat.items():
        if not isinstance(value, (str, int, float)):
            raise BadInputError(f"fxstack_accept_parameters: {key} needs one value, not {value!r}.")
        if key.rpartition(".")[2] in _FOLDERS and not str(value).startswith("/"):
            raise BadInputError(f"fxstack_accept_parameters: {key} must be a path on the nodes, from / on.")
        if isinstance(value, bool):  # what YAML makes of on and off
            flat[key] = "on" if value else "off"
    return [f"{key}={value}" for key, value in flat.items()]


def _plan(settings: Json) -> plan.Plan:
    samples, size, layouts = (settings[name] for name in ("samples", "size", "layouts"))
    return plan.make(samples, size, _assignments(settings), layouts)


def _rules(settings: Json) -> judge.Rules:
    file, text, record = (settings[name] for name in ("baseline", "tolerance", "record"))
    tolerance = references.tolerance_in(text, "fxstack_accept_tolerance") if text else None
    baseline = Path(file).expanduser().absolute() if file else None
    return judge.Rules(baseline, tolerance, record != "none", record == "all")


def check(_: Task, settings: Json) -> Json:
    if settings["timeout"] < 1 or settings["parallel"] < 1 or not settings["reports"]:
        raise BadInputError("fxstack_accept_timeout and _parallel must be 1 or more, and _reports a folder.")
    _plan(settings)
    try:
        _rules(settings).read()
    except BadInputError as error:
        raise BadInputError(f"{error} See fxstack_accept_baseline and fxstack_accept_record.") from None
    reports.require_writable(Path(settings["reports"]).expanduser())
    return {"datasets": needed_datasets(settings)}


def needed_datasets(settings: Json) -> list[str]:
    names = set()
    for sample, given in _plan(settings).samples.items():
        if "data" not in given and sample.startswith("mnist"):
            names.add(given.get("dataset", "fashion-mnist"))
        if "data" not in given and sample.startswith(("opennmt", "bert")):
            names.add("ding-de-en")
        if sample.startswith("bert"):  # the first weights do not bear on speed
            names.update(["bert-vocab", *["bert-weights"] * (given.get("weights") == "published")])
    return sorted(names)


def run(context: Context, settings: Json) -> Json:
    if context.check:
        return {}
    release = context.remote.call(releases.status)["current"]
    if not release:
        raise FxstackError(f"No release is active in {context.prefix.root}. Run site.yml.")
    words = [f"--size={settings['size']}", f"--parallel={settings['parallel']}"]
    words += [f"--time={settings['timeout']}s"]
    words += [f"--layout={text}" for text in settings["layouts"]]
    runs: list[Json] = []
    for launch, arguments in _jobs(context, settings, release):
        try:
            runs += context.remote.call(
                acceptance.measure,
                release=release,
                user=context.job_user,
                launch=launch,
                arguments=words + arguments,
            )
        except FxstackError as error:
            if _NOT_KNOWN in str(error) and not settings["samples"]:
                context.say(f"The network is not tested: {release} is older than that test. Run site.yml")
                continue
            if not runs:
                raise
            runs.append(measure.lost("a later job", " ".join(str(error).split())))
    # Each call tells of a node that it could not reach.
    return {"runs": list({(r["node"], r["hardware"], r["sample"], r["layout"]): r for r in runs}.values())}


def _jobs(context: Context, settings: Json, release: str) -> list[tuple[list[str], list[str]]]:
    """What to ask of the scheduler, and of `fxstack accept`, for each time that it is called."""
    chosen = _plan(settings)
    names = list(context.platform["trainers"].values())
    nodes = settings["nodes"] if context.runs_jobs else len(names)
    shapes = {1: list(chosen.samples)} if chosen.samples else {}
    first = _network_job(context, settings, release, nodes, names) if chosen.network else []
    if context.executor == "pjm":  # it fixes a node's ranks for the whole job, and picks their node
        spans = spans_nodes("pjm", context.remote.call(jobs.mpi_of, release=release))
        nodes, shapes = nodes if spans and settings["across"] else 1, {}
        for sample in chosen.samples:
            shapes.setdefault(max(chosen.layouts_of(sample, context.facts["cpus"])).ranks, []).append(sample)
    where = [f"--nodes={nodes}" if context.runs_jobs else f"--hosts={hostlist.fold(names)}"]
    where += ["--across"] * (settings["across"] and nodes > 1)
    return first + [
        ([where[0], f"--ranks-per-node={ranks}"], [*where, *chosen.as_settings(samples), *samples])
        for ranks, samples in shapes.items()
    ]


def _network_job(
    context: Context, settings: Json, release: str, nodes: int, names: list[str]
) -> list[tuple[list[str], list[str]]]:
    """A call of its own, since under PJM the samples may take one node where this takes all."""
    mpi = context.remote.call(jobs.mpi_of, release=release)
    if nodes < 2 or not mpi or (context.runs_jobs and not spans_nodes(context.executor, mpi)):
        if settings["samples"]:
            raise FxstackError(
                "The network test needs two nodes or more, and a release whose MPI can be started on them. "
                "Take it out of fxstack_accept_samples."
            )
        return []
    where = f"--nodes={nodes}" if context.runs_jobs else f"--hosts={hostlist.fold(names)}"
    return [([where, "--ranks-per-node=1"], [where, network.NAME])]


def report(context: Context, settings: Json, results: list[Json], lost_hosts: list[str]) -> Json:
    rules = _rules(settings)
    if context.check:
        chosen = _plan(settings)
        names = [*[f"the {network.NAME} test"] * chosen.network, *chosen.samples]
        return {"text": f"Would run {', '.join(names)}.", "accepted": True}
    runs = [run for result in results for run in result.get("runs", [])]
    if not runs:
        raise FxstackError("Nothing was measured. See the errors above.")
    lost = set(lost_hosts) & set(context.plan["trainers"])
    runs += [measure.lost(host, "It failed or was unreachable in an earlier task.") for host in lost]
    folder = Path(settings["reports"]).expanduser().absolute() / time.strftime("%Y%m%d-%H%M%S")
    try:
        judged = judge.judge(runs, rules, rules.read())
    except BadInputError as error:  # the baseline was sound before the runs
        reports.write(folder, judge.judge(runs, judge.Rules(), references.References([])))
        raise BadInputError(
            f"{error} The runs are kept: `fxstack accept --from {folder}` judges them."
        ) from None
    reports.write(folder, judged)
    refused = [judge.FAIL, *[judge.NOT_COMPARABLE] * settings["require_reference"]]
    return {
        "changed": bool(judged["recorded"]),
        "text": f"{table.text(judged)}\nThe reports are in {folder}",
        "conclusion": table.conclusion(judged),
        "accepted": judged["verdict"] not in refused,
    }
